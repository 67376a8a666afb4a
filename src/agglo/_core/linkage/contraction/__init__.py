"""The steps of contraction, which builders/contraction.py puts together."""

from agglo._core import tuned_importer

__getattr__ = tuned_importer(__name__)
