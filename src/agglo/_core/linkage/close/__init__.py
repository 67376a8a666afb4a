"""Linkage up to a height, from the pairs that are within it."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
