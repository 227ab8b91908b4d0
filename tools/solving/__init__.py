"""A child process that imports PyTorch and runs the networks, while its parent reads the scans.

A thread would not do: imports and the LAZ decoder both hold the GIL.
"""
