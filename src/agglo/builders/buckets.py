"""Give clusters their candidates, by comparing those that share a k-means bucket."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agglo._core.linkage.approximate import buckets
from agglo._core.linkage.approximate.candidate_graph import CandidateGraph
from agglo.builders.groups import compare_within, find_groups

# Up to this many clusters, comparing all pairs takes no longer than making buckets.
ALL_PAIRS = 6000
# The fewest clusters for each centre. With fewer, rounding the clusters takes longer
# than their products.
_FEWEST_AT_HOME = 64
# Lloyd's algorithm takes a few steps, each on a new sample of this many clusters for
# each centre.
_STEPS, _SAMPLE_PER_CENTRE = 2, 16
# A bucket may grow to this many times the mean size, which bounds the work.
_FULLEST = 6
# Comparing well-separated groups may take this many times the buckets' work.
_MOST_GROUP_WORK = 6
# The middle and the spread of the clusters are estimated from this many.
_SAMPLE = 255


class Filled(NamedTuple):
    """Bucket b holds members[starts[b]:starts[b + 1]]. `home_of` is by slot."""

    members: np.ndarray
    starts: np.ndarray
    home_of: np.ndarray
    # The slots of each well-separated group, whose pairs have all been compared.
    groups: Sequence[np.ndarray] = ()
    magnify: float = 1  # as for `Buckets`


def one_bucket(graph: CandidateGraph, slots: np.ndarray) -> Filled:
    """Put all `slots` into one bucket."""
    starts = np.array([0, len(slots)], np.intp)
    return Filled(slots, starts, np.zeros_like(graph.parents))


def search(
    graph: CandidateGraph,
    slots: np.ndarray,
    n_probes: int,
    rng: np.random.Generator,
    share: float,
) -> Filled:
    """Add to the lists of `slots`. This is `share` of the progress bar's work."""
    m = len(slots)
    origin, magnify = _middle_and_scale(graph, slots)
    kernel = buckets.Buckets(graph, magnify)
    if m <= ALL_PAIRS:
        filled = one_bucket(graph, slots)
        kernel.compare(
            slots, filled.starts, np.array([m], np.intc), origin[None], share
        )
        return filled

    # With n_probes √m buckets, filling them costs about as much as searching them.
    count = min(m // _FEWEST_AT_HOME, n_probes * math.isqrt(m))
    centres = graph.centroids(_sample(slots, count, rng))
    for _ in range(_STEPS):
        some = _sample(slots, _SAMPLE_PER_CENTRE * count, rng)
        nearest = kernel.find_nearest(some, centres, origin, 1, 0.1 * share / _STEPS)
        kernel.move_centres(*_fill(some, nearest, count, m), centres)
    nearest = kernel.find_nearest(
        slots, centres, origin, min(n_probes, count), 0.3 * share
    )
    most = max(_FULLEST * n_probes * m // count, ALL_PAIRS)
    members, starts = _fill(slots, nearest, count, most)
    home_of, homes = np.zeros_like(graph.parents), np.bincount(nearest[0], None, count)
    home_of[slots] = nearest[0]
    work = m * count + (np.diff(starts) ** 2).sum() / 2
    groups = find_groups(graph, slots, nearest, centres, _MOST_GROUP_WORK * work)
    del nearest
    kernel.compare(members, starts, homes.astype(np.intc), centres, 0.6 * share)
    compare_within(graph, groups, magnify)
    # Ties can give many clusters the same nearest bucket, which cannot hold them all.
    for bucket in np.flatnonzero(homes > most):
        crowd = slots[home_of[slots] == bucket]
        for part in np.array_split(crowd, 1 if 2 * len(crowd) <= m + 1 else 2):
            search(graph, part, n_probes, rng, 0)
    return Filled(members, starts, home_of, groups, magnify)


def _middle_and_scale(
    graph: CandidateGraph, slots: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return an origin and a scale for float32, which outliers do not affect."""
    sample = graph.centroids(slots[:: len(slots) // _SAMPLE + 1].copy())
    origin = np.median(sample, axis=0)
    spreads = np.sort(np.abs(sample - origin).max(axis=1))
    spread = spreads[len(spreads) // 2] or spreads[-1]
    return origin, math.ldexp(1, min(-math.frexp(spread)[1], 500))


def _sample(slots: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(slots, min(count, len(slots)), replace=False))


def _fill(
    slots: np.ndarray, nearest: np.ndarray, count: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the members and starts of `count` buckets, of at most `most` each."""
    sizes = sum(np.bincount(rank, minlength=count) for rank in nearest)
    starts = np.append(0, np.cumsum(np.minimum(sizes, most))).astype(np.intp)
    return buckets.fill(slots, nearest, starts), starts
