"""Timing every feature on simulated scans, beside other tools. `run` lists them.

Nothing is imported here, since the peers' processes would be charged for it.
"""
