"""What a network can be taught. Each task gives the loop a loss and a held-out score."""
