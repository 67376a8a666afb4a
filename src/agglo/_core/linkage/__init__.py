"""Agglomerative clustering: the algorithms, and the spaces that they work on."""
