"""Well-separated groups of clusters, in which all pairs are compared.

Hundreds of noisy copies of one row are such a group. It has no structure that buckets
could find. All its clusters list the same few candidates, so their lists are soon
empty.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from agglo._core.linkage.approximate import buckets
from agglo._core.linkage.approximate.candidate_graph import CandidateGraph

# In a smaller group, a list of candidates holds a large share of the members.
_SMALLEST_GROUP = 64
# A group is compared in pieces of this size, which suit Ctrl-C and the threads.
_PIECE = 3000


def find_groups(
    graph: CandidateGraph,
    slots: np.ndarray,
    nearest: np.ndarray,
    centres: np.ndarray,
    work: float,
) -> list[np.ndarray]:
    """Return the smallest well-separated groups whose pairs fit within `work`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def squares(points: np.ndarray, which: np.ndarray) -> np.ndarray:
        points = points - centres[which]
        return np.einsum("ij,ij->i", points, points)

    m, count = len(slots), len(centres)
    homes, first = np.unique(nearest[0], return_index=True)
    last = m - 1 - np.unique(nearest[0, ::-1], return_index=True)[1]
    # Two members give each bucket a squared radius, and some neighbouring buckets.
    radii = np.zeros(count)
    radii[homes] = np.minimum(
        *(squares(graph.centroids(slots[at]), homes) for at in (first, last))
    )
    own, others = centres[homes], np.concatenate([nearest[:, first], nearest[:, last]])
    touch = np.array([squares(own, rank) for rank in others])
    # Two buckets touch if their centres are within twice the smaller radius.
    touch = touch <= 4 * np.minimum(radii[homes], radii[others])
    ends = np.broadcast_to(homes, others.shape)[touch], others[touch]
    links = coo_array((np.ones(len(ends[0])), ends), shape=(count, count))
    part_of = connected_components(links, directed=False)[1]
    sizes = np.bincount(parts := part_of[nearest[0]], minlength=count).astype(float)
    found = np.flatnonzero((sizes >= _SMALLEST_GROUP) & (2 * sizes <= m))
    found = found[np.argsort(sizes[found], kind="stable")]
    affordable = found[np.cumsum(sizes[found] ** 2) <= work]
    kept = np.flatnonzero(np.isin(parts, affordable))
    kept = kept[np.argsort(parts[kept], kind="stable")]
    edges = np.flatnonzero(np.diff(parts[kept])) + 1
    return np.split(slots[kept], edges) if len(kept) else []


def compare_within(
    graph: CandidateGraph, groups: Sequence[np.ndarray], magnify: float
) -> None:
    """Offer each pair in a group to both lists. `magnify` is as for `Buckets`."""
    filled = []
    for group in groups:
        pieces = np.array_split(group, 2 + len(group) // _PIECE)
        filled += [np.concatenate(two) for two in itertools.combinations(pieces, 2)]
    if filled:
        sizes = np.array([len(bucket) for bucket in filled], np.intc)
        members, starts = np.concatenate(filled), np.append(0, np.cumsum(sizes))
        centres = graph.centroids(members[starts[:-1]])
        kernel = buckets.Buckets(graph, magnify)
        kernel.compare(members, starts.astype(np.intp), sizes, centres, 0)
