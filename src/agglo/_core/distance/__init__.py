"""Distances, read from a matrix or computed from rows."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
