"""Hierarchical clustering on principal components: the tree, k and the cut."""
