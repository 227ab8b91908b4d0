"""From scans and shapes to training batches."""
