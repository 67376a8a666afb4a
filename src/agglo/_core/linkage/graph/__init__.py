"""Linkage in which only clusters that a graph makes adjacent may merge."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
