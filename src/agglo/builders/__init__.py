"""Everything that makes a linkage matrix."""

from agglo.builders.agglomerative import linkage
from agglo.builders.auditing import Audit, audit
from agglo.builders.splitting import divisive
from agglo.builders.vector import linkage_vector

__all__ = ["Audit", "audit", "divisive", "linkage", "linkage_vector"]
