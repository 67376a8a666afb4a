"""Factor analysis of mixed data, which has PCA and MCA as its special cases."""
