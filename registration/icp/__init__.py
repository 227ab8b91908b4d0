"""Plane-to-plane ICP."""
