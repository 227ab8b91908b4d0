"""Measuring alignment against true poses. `run.evaluate` is the one call."""
