"""Kernels for flat partitions and for splitting."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
