"""The Open3D window. It runs as a child process, because a graphics driver can crash one.

Nothing here imports PyTorch, so that it opens at once. `pointlk.tools.viewing` is the way in.
"""
