"""Find the groups of a sample that valleys in its density separate.

Take two points in a cloud, and the rows in a tube around the line through them. If the
cloud is normal, uniform, or has any other log-concave density, those rows have one mode
along the line (Prékopa 1973). The density between the two points is then never lower
than at both of them. An interval where the density is significantly lower is a valley.

The points are the centres of neighbouring clusters of Ward's tree. As in ISO-SPLIT
(Magland and Barnett 2015), clusters with no valley between them belong to one group.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from agglo.builders import linkage
from agglo.partition.groups import group_means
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
_BINS = 32
# In bins: the half-widths of the intervals around a centre, and the ends of valleys. A
# valley is at least 12 bins wide. A narrower one is too often a chance gap, because the
# tree puts its boundaries at such gaps.
_PEAKS = np.array([1, 2, 4, 6, 8, 12])
_ENDS = 1, 2, 4, 8, 12, 16, 20, 24, 28, 30, 31
_VALLEYS = np.array([(a, b) for a, b in combinations(_ENDS, 2) if b - a >= 12]).T
# The deviance of a weak and of a strong valley. In simulations, tables with no groups
# reach the first a few times in 100, and the second a few times in 1,000.
_WEAK, _STRONG = 9.0, 12.0
# A strong valley has at most this share of the density at the lower centre. Between
# two normal groups, that takes a little over four standard deviations.
_STRONG_DEPTH = 0.25
# An edge is a bridge if its middle half is denser than that.
_MIDDLE = _VALLEYS.T.tolist().index([_BINS // 4, 3 * _BINS // 4])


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
    best = 1, _WEAK
    bridged: list[np.ndarray] = []
    for clusters in cut(Z, counts[::-1]).T:
        centres, sizes = group_means(jittered, clusters, weights)
        if len(large := find_large(sizes)) < 2:
            continue
        edges = large[_spanning_tree(centres[large])]
        along, in_tube = _project(jittered, weights, clusters, centres, edges)
        score, depth = _test(along, in_tube, weights)
        score -= 2 * np.log(len(edges))  # Bonferroni's correction
        is_strong = _is_strong(score, depth)
        # A real group also shows in a cut with few other clusters. A single valley in a
        # deep cut is more often a chance gap, so it must be clearer.
        if is_strong.any() and score.max() < _STRONG - 2 * np.log(is_strong.mean()):
            is_strong[:] = False
        parts = _label_parts(edges, is_strong, len(sizes))
        labels = parts[clusters]
        if is_strong.any():
            # Test all the rows of the two clusters, also those outside the tube. If the
            # valley is still there, no chain of clusters can go around it.
            pairs = edges[is_strong]
            in_pair = (pairs[:, :1] == clusters) | (pairs[:, 1:] == clusters)
            is_certain = _is_strong(*_test(along[is_strong], in_pair, weights))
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


def _spanning_tree(centres: np.ndarray) -> np.ndarray:
    """Return the edges of Prim's tree from centre 0, as (reached, new), in order."""
    lengths = np.square(centres[:, np.newaxis] - centres).sum(axis=2)
    reached, edges = [0], []
    for _ in range(len(centres) - 1):
        lengths[:, reached[-1]] = np.inf
        old, new = divmod(int(lengths[reached].argmin()), len(centres))
        edges.append((reached[old], new))
        reached.append(new)
    return np.array(edges)


def _project(
    points: np.ndarray,
    weights: np.ndarray,
    clusters: np.ndarray,
    centres: np.ndarray,
    edges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's position along each edge, and whether it is in the edge's tube.

    The edge's two centres are at the positions 0 and 1.
    """
    lengths = np.square(centres).sum(axis=1)[:, np.newaxis]
    squares = lengths + np.square(points).sum(axis=1) - 2 * centres @ points.T
    first, second = edges.T
    spans = np.square(centres[first] - centres[second]).sum(axis=1)[:, np.newaxis]
    spans = spans.clip(1e-30)  # equal centres put every row off the histogram's ends
    along = (squares[first] - squares[second]) / (2 * spans) + 0.5
    across = squares[first] - spans * np.square(along)

    members = (clusters == np.arange(len(centres))[:, np.newaxis]) * weights
    members /= members.sum(axis=1, keepdims=True)
    usual = ((members[first] + members[second]) * across).sum(axis=1, keepdims=True) / 2
    # On one axis every row is in the tube. The margin allows for rounding.
    return along, across <= _TUBE * usual + 1e-6 * spans


def _count(
    along: np.ndarray, is_counted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return a cumulative histogram for each edge.

    The edge's two centres are at entries `_BINS` and 2 * `_BINS`.
    """
    inside = is_counted & (along > -1) & (along < 2)
    edge, row = inside.nonzero()
    width = 3 * _BINS + 2
    bins = edge * width + ((along[inside] + 1) * _BINS).astype(np.intp) + 1
    counts = np.bincount(bins, weights[row], len(along) * width)
    return counts.reshape(-1, width).cumsum(axis=1)


def _test(
    along: np.ndarray, is_counted: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the deviance and the depth of each edge's possible valleys.

    A valley is compared with an interval around each centre, by the likelihood ratio
    against a flat density. Of all densities with one mode, a flat one is the most
    similar to a valley. The result is the weaker of the two centres' results.
    """
    cumulative, (starts, ends) = _count(along, is_counted, weights), _VALLEYS
    valley = (cumulative[:, _BINS + ends] - cumulative[:, _BINS + starts])[..., None]
    valley_width, peak_width = (ends - starts)[:, np.newaxis], 2 * _PEAKS
    scores, depths = [], []
    for centre, room in (_BINS, starts), (2 * _BINS, _BINS - ends):
        peak = (cumulative[:, centre + _PEAKS] - cumulative[:, centre - _PEAKS])[
            :, None
        ]
        # The floor makes an empty interval add nothing to the likelihood.
        low, high = valley.clip(1e-9) / valley_width, peak.clip(1e-9) / peak_width
        flat = (valley + peak).clip(1e-9) / (valley_width + peak_width)
        deviance = 2 * (valley * np.log(low / flat) + peak * np.log(high / flat))
        deviance *= (low < high) & (room[:, np.newaxis] >= _PEAKS)
        best = deviance.argmax(axis=2)[..., np.newaxis]
        scores.append(np.take_along_axis(deviance, best, 2)[..., 0])
        depths.append(np.take_along_axis(low / high, best, 2)[..., 0])
    return np.minimum(*scores), np.maximum(*depths)
