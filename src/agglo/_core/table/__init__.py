"""Kernels for tables of mixed columns."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
