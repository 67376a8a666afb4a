"""Gives Python the names of the formulas in `lance_williams.pxd`."""
