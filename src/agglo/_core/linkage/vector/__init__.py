"""Spaces that work from coordinates, without a distance matrix."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
