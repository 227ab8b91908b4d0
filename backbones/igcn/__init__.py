"""IGCN (Liu et al., 2022)."""
