"""Test clusters by the bootstrap: `stability` resamples rows, and `support` columns."""
