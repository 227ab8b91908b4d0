"""What the scans say of a pose, and the verdict that follows."""
