"""A k-d tree of centroids, for few columns."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
