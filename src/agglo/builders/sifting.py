"""Single linkage in one pass, which keeps only the edges that may be in the tree."""

import numpy as np

from agglo._base.limits import has_room
from agglo._core.distance.source import Source
from agglo._core.linkage.mst import filtered_prim
from agglo._core.runtime.threads import Team
from agglo.builders.methods import Method

# Below this many points the matrix stays in the cache, and plain Prim is as quick.
_FEWEST = 1400


def suits(method: Method, n: int) -> bool:
    """Say whether to sift. The tree is the same either way, so memory may decide."""
    return method.spanning and n >= _FEWEST and has_room(filtered_prim.bytes_needed(n))


class Sifting:
    """The pass over a source, whose distances need not have been checked.

    `range` is the range of the distances, as from `scan.survey`, or None if the pass
    did not find it.
    """

    route = "sifting"

    def __init__(self, source: Source, team: Team) -> None:
        self.n, self.sieve = source.n, filtered_prim.Sieve(source, team)
        self.range = self.sieve.range

    def merge(self) -> np.ndarray | None:
        """Return the edges in SciPy's order, or None if too many tie."""
        if self.range is None:
            return None
        self.sieve.grow_tree(edges := np.empty((self.n - 1, 4)))
        return edges
