"""Plane-to-plane ICP."""

from .directions import weak_directions

__all__ = ["weak_directions"]
