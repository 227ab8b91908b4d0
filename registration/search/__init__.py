"""Pose hypotheses from matched patches, and from moving a pose along its weak direction."""
