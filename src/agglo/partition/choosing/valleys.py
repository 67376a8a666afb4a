"""Find the groups of a sample that valleys in its density separate.

Take two points in a cloud, and the rows in a tube around the line through them. If the
cloud is normal, uniform, or has any other log-concave density, those rows have one mode
along the line (Prékopa 1973). The density between the two points is then never lower
than at both of them. An interval where the density is significantly lower is a valley.

The points are the centres of neighbouring clusters of Ward's tree. As in ISO-SPLIT
(Magland and Barnett 2015), clusters with no valley between them belong to one group.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from agglo._base.linear_algebra import multiply
from agglo._core.table import separation
from agglo.builders import linkage
from agglo.tree import cut

MOST_GROUPS = 50
# The cuts that are searched. One that is a little too deep still shows every valley.
_CUTS = (*range(2, 11), 12, 15, 19, 24, 30, 39, MOST_GROUPS)
# A smaller cluster is a few outliers, not a group.
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.008
# The tube's squared radius, divided by the mean squared distance from the line to the
# rows of the two clusters.
_TUBE = 2.0
# The line is divided into bins, with this many from one centre to the other.
_BINS = separation.BINS
# In bins: the half-widths of the intervals around a centre, and the ends of valleys. A
# valley is at least 12 bins wide. A narrower one is too often a chance gap, because the
# tree puts its boundaries at such gaps.
_PEAKS = np.array([1, 2, 4, 6, 8, 12])
_ENDS = 1, 2, 4, 8, 12, 16, 20, 24, 28, 30, 31
_VALLEYS = np.array([(a, b) for a, b in combinations(_ENDS, 2) if b - a >= 12])
# The deviance of a weak and of a strong valley. In simulations, tables with no groups
# reach the first a few times in 100, and the second a few times in 1,000.
_WEAK, _STRONG = 9.0, 12.0
# A strong valley has at most this share of the density at the lower centre. Between
# two normal groups, that takes a little over four standard deviations.
_STRONG_DEPTH = 0.25
# An edge is a bridge if its middle half is denser than that.
_MIDDLE = _VALLEYS.tolist().index([_BINS // 4, 3 * _BINS // 4])


class Groups(NamedTuple):
    """What the valleys show.

    `labels` has each row's well separated group, or -1 for an outlier. `depth` is the
    density of the clearest valley, as a share of that at the lower centre beside it.
    """

    verdict: str
    labels: np.ndarray
    n_groups: int
    depth: float


def find_large(sizes: np.ndarray) -> np.ndarray:
    """Return the clusters that are large enough to be a group, given their sizes."""
    return np.flatnonzero(sizes >= max(_FEWEST_ROWS, _LEAST_SHARE * sizes.sum()))


def find_groups(
    points: np.ndarray, jittered: np.ndarray, weights: np.ndarray
) -> Groups:
    """Search the cuts of Ward's tree of `points` for valleys among `jittered`."""
    found = Groups("none", np.zeros(len(points), int), 1, 1.0)
    counts = [k for k in _CUTS if k * _FEWEST_ROWS <= weights.sum()]
    if not counts:
        return found
    unequal = weights if np.ptp(weights) else None
    Z = linkage(points, "ward", "euclidean", weights=unequal, n_jobs=1, progress=False)
    jittered, by_axis = map(np.ascontiguousarray, (jittered, jittered.T))
    best, lengths = (1, _WEAK), np.square(jittered).sum(axis=1)
    bridged: list[np.ndarray] = []
    for clusters in cut(Z, counts[::-1]).T.astype(np.int64, order="C"):
        centres, sizes = separation.cluster_means(jittered, clusters, weights)
        if len(large := find_large(sizes)) < 2:
            continue
        edges = large[separation.spanning_tree(centres[large])]
        squares = np.square(centres).sum(axis=1)[:, np.newaxis] + lengths
        squares -= multiply(2 * centres, by_axis)
        in_tube, in_pair = separation.count_along(
            squares, weights, clusters, centres, edges, _TUBE
        )
        score, depth = _test(in_tube)
        score -= 2 * math.log(len(edges))  # Bonferroni's correction
        is_strong = _is_strong(score, depth)
        # A real group also shows in a cut with few other clusters. A single valley in a
        # deep cut is more often a chance gap, so it must be clearer.
        if is_strong.any() and score.max() < _STRONG - 2 * math.log(is_strong.mean()):
            is_strong[:] = False
        parts = _label_parts(edges, is_strong, len(sizes))
        labels = parts[clusters]
        if is_strong.any():
            # Test all the rows of the two clusters, also those outside the tube. If the
            # valley is still there, no chain of clusters can go around it.
            pairs = edges[is_strong]
            is_certain = _is_strong(*_test(in_pair[is_strong]))
            labels = _join_bridged(labels, bridged, parts[pairs[is_certain]])
        is_open = depth[:, _MIDDLE] <= _STRONG_DEPTH
        bridged.append(_label_parts(edges, is_open, len(sizes))[clusters])
        count = 1 + int(labels.max())
        if (count, score.max()) > best:
            best = count, score.max()
            verdict = "strong" if count > 1 else "weak"
            found = Groups(verdict, labels, count, depth.flat[score.argmax()])
    return found


def _is_strong(score: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Mark the edges that have a strong valley, given the result of `_test`."""
    return ((score >= _STRONG) & (depth <= _STRONG_DEPTH)).sum(axis=1) > 0


def _label_parts(edges: np.ndarray, is_removed: np.ndarray, k: int) -> np.ndarray:
    """Label the parts that are left of a spanning tree. Other clusters get -1."""
    parts, count = np.full(k, -1), 0
    parts[edges[0, 0]] = 0
    for (old, new), removed in zip(edges.tolist(), is_removed.tolist(), strict=True):
        count += removed
        parts[new] = count if removed else parts[old]
    return parts


def _join_bridged(
    labels: np.ndarray, bridged: list[np.ndarray], separate: np.ndarray
) -> np.ndarray:
    """Join the groups that a deeper cut connects by bridges.

    The straight line between two pieces of a curved group can leave the group. A chain
    of smaller clusters then goes around that valley. But a chain can also go down into
    a real valley in small steps. So a chain is ignored if it connects one of the pairs
    of groups in `separate`.
    """
    count, width = labels.max() + 1, MOST_GROUPS + 1
    names = np.arange(count)
    for parts in bridged:
        cells = (labels + 1) * width + parts + 1  # row and column 0 are for outliers
        table = np.bincount(cells, minlength=(count + 1) * width).reshape(-1, width)[1:]
        has_most = 2 * table[:, 1:] > table.sum(axis=1, keepdims=True)
        for shared in has_most.T[has_most.sum(axis=0) > 1]:
            if not shared[separate].all(axis=1).any():
                names[np.isin(names, names[shared])] = names[shared].min()
    return np.append(np.unique(names, return_inverse=True)[1], -1)[labels]


def _test(histograms: np.ndarray) -> np.ndarray:
    """Return the deviance and the depth of each edge's possible valleys.

    A valley is compared with an interval around each centre, by the likelihood ratio
    against a flat density. Of all densities with one mode, a flat one is the most
    similar to a valley. The result is the weaker of the two centres' results.
    """
    return separation.score_valleys(histograms, _VALLEYS, _PEAKS)
