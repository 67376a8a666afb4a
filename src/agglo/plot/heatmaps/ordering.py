"""The order of a heatmap's rows or columns: their tree, clusters and blocks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from agglo._base.checks import as_count
from agglo._base.incomplete import UndefinedDistance, undefined_incomplete_rows
from agglo._base.metrics import PAIRWISE_METRICS, metric_name
from agglo._base.observations import warn_at_caller
from agglo._base.points import undefined_rows
from agglo._base.wording import count_of, list_names
from agglo.tree.flat import cut
from agglo.tree.layout import leaf_order
from agglo.tree.validate import as_linkage


@dataclass(frozen=True)
class Request:
    """What the arguments ask for the rows, or for the columns."""

    noun: str  # "row" or "column"
    count: int
    index: Any  # their names, or None
    linkage: Any  # True, False or a tree
    method: str
    metric: Any
    optimal_ordering: bool
    k: Any
    groups: Any
    split: Any
    labels: Any

    @cached_property
    def names(self) -> list[Any] | None:
        """Return the names, unless they only count from 0."""
        names = None if self.index is None else list(self.index)
        is_count = names and all(type(x) is int and x == i for i, x in enumerate(names))
        return None if is_count else names

    def name(self, position: int) -> Any:
        return position if self.names is None else self.names[position]


@dataclass(frozen=True)
class Ordering:
    """How the rows, or the columns, are arranged."""

    order: np.ndarray  # positions in the table, in the order shown
    blocks: np.ndarray  # each shown row's block, counting up from 0
    tree: np.ndarray | None
    clusters: np.ndarray | None  # in the table's order; -1 is outside the tree


def arrange(rows: np.ndarray, request: Request, groups: np.ndarray | None) -> Ordering:
    """Order `rows` by the tree that was given, or by a new one, or by their groups.

    `groups` has a number for each row, if a grouping makes the blocks.
    """
    n, noun, given = len(rows), request.noun, request.linkage
    groups = np.zeros(n, int) if groups is None else groups
    in_tree = np.ones(n, bool)
    if given is False or (given is True and n < 2):
        tree = None
    elif given is True or given is None:
        in_tree = _comparable(rows, request)
        tree = _link_groups(rows, groups, in_tree, request)
    else:
        tree = as_linkage(given, f"{noun}_linkage", negated=True)
        if len(tree) + 1 != n:
            raise ValueError(
                f"{noun}_linkage has {len(tree) + 1} leaves, but X has {n} {noun}s."
            )
    order = np.argsort(groups, kind="stable") if tree is None else leaf_order(tree)[0]
    if _blocks(groups[order])[-1] >= len(np.unique(groups)):
        raise ValueError(
            f"{noun}_linkage mixes the groups of {noun}_split. Leave out "
            f"{noun}_linkage, and each group gets a tree of its own."
        )
    clusters = None if request.k is None else _cut(tree, groups, in_tree, request)
    block_labels = (
        clusters if clusters is not None and request.split is True else groups
    )
    return Ordering(order, _blocks(block_labels[order]), tree, clusters)


def _blocks(labels: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(labels[1:] != labels[:-1])])


def _cut(
    tree: np.ndarray | None, groups: np.ndarray, in_tree: np.ndarray, request: Request
) -> np.ndarray:
    argument = "k" if request.noun == "row" else "column_k"
    if tree is None or not in_tree.any():
        raise ValueError(
            f"{argument} needs a tree of the {request.noun}s, but there is none."
        )
    fewest, most = len(np.unique(groups[in_tree])), int(in_tree.sum())
    k = as_count(request.k, argument, fewest, most)
    # Each row outside the tree is a cluster of its own in the forest.
    labels = cut(tree, k + len(in_tree) - most)
    clusters = np.full(len(in_tree), -1)
    clusters[in_tree] = np.unique(labels[in_tree], return_inverse=True)[1]
    return clusters


def _comparable(rows: np.ndarray, request: Request) -> np.ndarray:
    """Mark the rows whose distances are defined, and warn about the other rows."""
    if callable(request.metric) or request.metric == "precomputed":
        return np.ones(len(rows), bool)
    metric, missing = metric_name(request.metric), np.isnan(rows)
    if missing.any() and metric not in (*PAIRWISE_METRICS, "nan_euclidean"):
        first = request.name(int(missing.any(axis=1).argmax()))
        raise ValueError(
            f"X has a missing value in {request.noun} {first!r}, which the {metric} "
            f"metric does not allow. These metrics allow it: "
            f"{', '.join(PAIRWISE_METRICS)}."
        )
    find = undefined_incomplete_rows if missing.any() else undefined_rows
    is_undefined, how = find(rows, metric)
    is_undefined, how = is_undefined | missing.all(axis=1), how or "missing"
    if names := [request.name(i) for i in np.flatnonzero(is_undefined).tolist()]:
        warn_at_caller(
            f"The {metric} distance is undefined for "
            f"{count_of(len(names), request.noun)} of X, whose values are all {how}: "
            f"{list_names(names, 5)}. Such {request.noun}s are drawn last, outside "
            "the tree."
        )
    return ~is_undefined


def _link_groups(
    rows: np.ndarray, groups: np.ndarray, in_tree: np.ndarray, request: Request
) -> np.ndarray:
    """Build a tree for each group, and join them at an infinite height."""
    parts = []
    for group in np.unique(groups):
        if len(members := np.flatnonzero((groups == group) & in_tree)):
            parts.append((members, _link(rows, members, request)))
        outside = np.flatnonzero((groups == group) & ~in_tree)
        parts += [(member, np.empty((0, 4))) for member in outside[:, None]]
    return parts[0][1] if len(parts) == 1 else _forest(parts, len(rows))


def _link(rows: np.ndarray, members: np.ndarray, request: Request) -> np.ndarray:
    from agglo.builders import linkage

    if len(members) < 2:
        return np.empty((0, 4))
    are_distances = request.metric == "precomputed"
    if len(members) < len(rows):
        rows = rows[np.ix_(members, members)] if are_distances else rows[members]
    options: dict[str, Any] = {}
    is_named = not callable(request.metric) and not are_distances
    if is_named and metric_name(request.metric) in PAIRWISE_METRICS:
        options = {"missing": "pairwise"} if np.isnan(rows).any() else {}
    try:
        return linkage(
            rows, request.method, request.metric, request.optimal_ordering, **options
        )
    except UndefinedDistance as error:
        names = [repr(request.name(int(members[i]))) for i in error.rows]
        raise UndefinedDistance(error.describe(names, request.noun, "X")) from None
    except ValueError as error:
        table = "X transposed" if request.noun == "column" else "X"
        some = "" if len(members) == request.count else "some rows of "
        error.add_note(f"In the tree of the {request.noun}s, y is {some}{table}.")
        raise


def _forest(parts: list[tuple[np.ndarray, np.ndarray]], n: int) -> np.ndarray:
    """Put the trees of some leaves side by side, as one linkage matrix."""
    # Merges are sorted by height, except that each tree keeps its own order.
    peaks = np.concatenate([np.maximum.accumulate(tree[:, 2]) for _, tree in parts])
    new_rows = np.argsort(np.argsort(peaks, kind="stable"))
    forest, roots, done = np.empty((n - 1, 4)), [], 0
    for members, tree in parts:
        own = new_rows[done : done + len(tree)]
        nodes = np.concatenate([members, n + own])
        forest[own] = np.column_stack([nodes[tree[:, :2].astype(int)], tree[:, 2:]])
        roots.append(nodes[-1])
        done += len(tree)
    forest[done:, 0] = [roots[0], *range(n + done, 2 * n - 2)]
    forest[done:, 1] = roots[1:]
    forest[done:, 2] = np.inf
    forest[done:, 3] = np.cumsum([len(members) for members, _ in parts])[1:]
    return forest
