"""Clusters of sparse rows, searched through an inverted index."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
