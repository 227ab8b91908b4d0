"""Rigid motions, voxels, neighbours and planes: what every stage is built from."""
