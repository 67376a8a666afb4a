"""The choice of k, and the verdict on whether the data has groups at all."""

from agglo.partition.choosing.interface import choose_k, suggest_k

__all__ = ["choose_k", "suggest_k"]
