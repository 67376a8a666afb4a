"""Kernels that read a linkage matrix."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
