"""Single linkage, as a minimum spanning tree."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
