"""What is made of a backbone's features: descriptors, classes and parts."""
