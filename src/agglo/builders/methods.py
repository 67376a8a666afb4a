"""The linkage methods, and which algorithm runs each on a space."""

import numpy as np

from agglo._core.linkage import generic, nn_chain
from agglo._core.linkage.space import Space

# In the order of the enum in _core/merge/rules.pxd.
METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")
# These square the distances, and mean something only if those are Euclidean.
GEOMETRIC = ("ward", "centroid", "median")
# A union can be nearer than its parts, so these trees are not sorted by height.
INVERTING = ("centroid", "median")
WEIGHABLE = ("average", "ward", "centroid")


def agglomerate(space: Space, method: str, faithful: bool = True) -> np.ndarray:
    """Merge a space down to one cluster, and return the merges for `assemble`.

    Unless the work must be `faithful` to SciPy's order, it takes a quicker one.
    """
    merges = np.empty((space.n - 1, 4))
    if method in INVERTING:
        generic.merge_closest(space, merges)
    else:
        nn_chain.follow_chain(space, merges, not faithful)
    return merges
