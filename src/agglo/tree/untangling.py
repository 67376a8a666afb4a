"""Flip the branches of two trees so that few lines cross between their leaves.

Whether the lines of two leaves cross depends only on the two rows that join them, one
in each tree. Give each row the sign -1 if it is flipped, and 1 if not. Let s and t be
the two trees' signs. For any two rows, let the matrix A hold the number of parallel
pairs minus the number of crossing pairs. The total of that excess is then s A t. The
best signs are NP-hard to find (Fernau, Kaufmann and Poths 2005).
"""

from typing import Any

import numpy as np

from agglo._base.limits import require_memory
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo.tree.layout import leaf_order, swap_children

# Rows are numbered in 16 bits, and this many leaves already take seconds.
MOST_LEAVES = 10_000
_RANDOM_STARTS = 30
# The part of the progress bar that stands for making A.
_COUNTING_SHARE = 0.5


def untangle_trees(
    first: np.ndarray, second: np.ndarray, progress: bool | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return two checked trees with the children exchanged in some rows.

    No lines cross if that is possible. Otherwise no change to one tree alone helps.
    """
    with start_team("untangling", 1, progress) as team:
        s, t = _choose_signs(_count_excess(first, second, team), team)
    return swap_children(first, s < 0), swap_children(second, t < 0)


def _choose_signs(excess: Any, team: Team) -> tuple[np.ndarray, np.ndarray]:
    """Improve each of several starts until it stops changing, and return the best."""
    # The trees as given come first, so that they are kept if nothing is better.
    shape = excess.shape[0], _RANDOM_STARTS + 2
    t = np.random.default_rng(0).choice([-1, 1], shape)
    t[:, 0], t[:, 1] = 1, _follow_strongest(excess)
    s, scores, active = np.ones_like(t), np.full(shape[1], -1), np.arange(shape[1])
    # Given one tree's signs, the best sign of each row of the other is independent.
    while len(active):
        team.report(1 - (1 - _COUNTING_SHARE) * len(active) / shape[1])
        pull = excess @ t[:, active]
        s[:, active] = np.where(pull == 0, s[:, active], np.sign(pull))
        pull = excess.T @ s[:, active]
        t[:, active] = np.where(pull == 0, t[:, active], np.sign(pull))
        previous, scores[active] = scores[active], np.abs(pull).sum(axis=0)
        active = active[scores[active] != previous]
    return s[:, scores.argmax()], t[:, scores.argmax()]


def _spans(tree: np.ndarray) -> tuple[np.ndarray, list[tuple[slice, slice]]]:
    """Return the leaves in order, and the places of each row's two children."""
    order, starts = leaf_order(tree)
    lefts, rights = starts[tree[:, :2].astype(np.intp)].T
    stops = lefts + tree[:, 3].astype(np.intp)
    ends = zip(lefts, rights, stops, strict=True)
    return order, [(slice(a, b), slice(b, c)) for a, b, c in ends]


def _count_excess(first: np.ndarray, second: np.ndarray, team: Team) -> Any:
    """Return the sparse matrix A, in O(n²) time."""
    from scipy.sparse import csr_array

    n = len(first) + 1
    require_memory(12 * n * n, f"Untangling {n:,} leaves", "Pass untangle=False.")
    # For two places in the second tree: twice their row, plus 1 if they are reversed.
    joins = np.zeros((n, n), np.int16)
    order, spans = _spans(second)
    for row, (left, right) in enumerate(spans):
        joins[left, right], joins[right, left] = 2 * row, 2 * row + 1
    first_order, spans = _spans(first)
    places = np.argsort(order)[first_order]
    columns, values = [], []
    for row, (left, right) in enumerate(spans):
        team.report(_COUNTING_SHARE * row / n)
        found = joins[np.ix_(places[left], places[right])]
        parallel, crossing = (
            np.bincount(found.ravel(), minlength=2 * n).reshape(-1, 2).T
        )
        columns.append(np.flatnonzero(row_excess := parallel - crossing))
        values.append(row_excess[columns[-1]])
    ends = np.cumsum([0, *map(len, columns)])
    return csr_array((np.hstack(values), np.hstack(columns), ends), (n - 1, n - 1))


def _follow_strongest(excess: Any) -> np.ndarray:
    """Return the second tree's signs from a maximum spanning forest of A.

    If some signs make every term of s A t positive, these signs are among them.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

    count, entries = excess.shape[0], excess.tocoo()
    edges = (entries.row.astype(np.intc), (entries.col + count).astype(np.intc))
    graph = coo_array((1 / np.abs(entries.data), edges), (2 * count, 2 * count))
    a, b = np.sort(minimum_spanning_tree(graph).nonzero(), axis=0)
    if not len(a):
        return np.ones(count)
    # Make a vertex for each row and sign, and link the signs that agree with A.
    differ = np.ravel(excess[a, b - count]) < 0
    edges = np.append(2 * a, 2 * a + 1), np.append(2 * b + differ, 2 * b + ~differ)
    graph = coo_array((np.ones(2 * len(a)), edges), (4 * count, 4 * count))
    parts = connected_components(graph, directed=False)[1][2 * count :]
    return np.where(parts[::2] < parts[1::2], 1, -1)
