"""From a cloud to a prepared scan."""
