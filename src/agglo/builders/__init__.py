"""Everything that makes a linkage matrix."""

from agglo.builders.agglomerative import linkage

__all__ = ["linkage"]
