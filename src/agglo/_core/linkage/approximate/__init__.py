"""Linkage among candidates that an approximate search has found."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
