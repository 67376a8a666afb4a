"""Find small groups of rows that are well separated from all other rows."""

from typing import NamedTuple

import numpy as np

from agglo._core.table import separation
from agglo.partition import group_means
from agglo.segmentation.hcpc.hierarchy import Hierarchy

# Niches are searched for among the branches of a cut into this many clusters.
_DEPTH = 30
# The least distance from a group's centre to the centre of the nearest large cluster.
# It is measured in standard deviations of a usual axis, and in radii of that cluster.
_DEVIATIONS, _RADII = 3.0, 1.25
# A quarter of the line between the two centres must be nearly empty. That interval
# starts at one of these positions, and has under a tenth of the group's weight. A long
# tail has no such interval.
_INTERVAL, _STARTS, _MOST_BETWEEN = 0.25, (0.3, 0.4, 0.5), 0.1
# A leaf can be in the nearest large cluster, the candidate, or another small cluster.
_NEAR, _OWN, _BESIDE = 1, 2, 3


class Group(NamedTuple):
    """Well separated rows, and the first cut of the tree that gives them a cluster."""

    rows: np.ndarray
    weight: float
    depth: int


def find_apart(tree: Hierarchy, largest: float, variance: float) -> list[Group]:
    """Return the groups that weigh less than `largest`, with the heaviest first.

    `variance` is the variance of a usual axis.
    """
    pieces, splits = tree.top(_DEPTH)
    leaf_weights = tree.weigh_leaves(tree.weights)
    totals = np.bincount(pieces, leaf_weights)
    centers = group_means(tree.leaf_centers, pieces, leaf_weights)[0]
    clusters, is_taken = np.zeros(len(totals), int), np.zeros(len(totals), bool)
    found = []
    for newest, split in enumerate(splits, 1):
        clusters[split.right] = newest
        weights = np.bincount(clusters, totals)
        is_small = weights < largest
        for part in split:
            own = clusters[part[0]]
            if not is_small[own] or is_small.all() or is_taken[part].any():
                continue
            means = separation.cluster_means(centers, clusters, totals)[0]
            squares = np.square(means - means[own]).sum(axis=1)
            near = np.where(is_small, np.inf, squares).argmin()
            if squares[near] < _DEVIATIONS**2 * variance:
                continue
            roles = np.select(
                [clusters == near, clusters == own, is_small[clusters] & ~is_taken],
                [_NEAR, _OWN, _BESIDE],
            )
            is_near = (clusters == near)[pieces]
            offsets = np.square(tree.leaf_centers[is_near] - means[near]).sum(axis=1)
            radius = np.average(offsets, weights=leaf_weights[is_near])
            # Among many axes, a few rows can be beyond a narrow gap by chance.
            if squares[near] < _RADII**2 * (radius + tree.leaf_inertia):
                continue
            rows = _beyond_gap(tree, roles[pieces], means[near], means[own])
            if len(rows):
                is_taken[part] = True
                weight = len(rows) if tree.weights is None else tree.weights[rows].sum()
                found.append(Group(rows, float(weight), newest + 1))
    return sorted(found, key=lambda group: -group.weight)


def _beyond_gap(
    tree: Hierarchy, leaf_roles: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Return the group's rows, if an empty interval separates them from the cluster."""
    roles = leaf_roles.astype(np.int8)[tree.leaves]
    rows = np.flatnonzero(roles)
    roles, offsets = roles[rows], tree.rows[rows] - start.astype(tree.rows.dtype)
    weights = np.ones(len(rows)) if tree.weights is None else tree.weights[rows]
    square = np.square(end - start).sum()
    squares = np.einsum("ij,ij->i", offsets, offsets)
    way = np.einsum("ij,j->i", offsets, ((end - start) / square).astype(offsets.dtype))
    between, first = min(
        (weights[(way > first) & (way < first + _INTERVAL)].sum(), first)
        for first in _STARTS
    )
    is_beyond = way > first + _INTERVAL / 2
    members = is_beyond & (roles == _OWN)
    # A piece of a larger group has other rows within half of that distance.
    is_close = squares - 2 * square * way + square < square / 4
    between += weights[
        (is_beyond & (roles == _NEAR)) | (is_close & (roles == _BESIDE))
    ].sum()
    return (
        rows[members] if between < _MOST_BETWEEN * weights[members].sum() else rows[:0]
    )
