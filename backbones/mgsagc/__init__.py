"""MG-SAGC (Wu and Lang, 2020)."""
