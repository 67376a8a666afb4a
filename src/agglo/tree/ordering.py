"""Optimal leaf ordering."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.distances import condensed
from agglo._base.infinite import condensed_with_stand_in
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric
from agglo._base.observations import read_observations
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo._core.tree import leafpath
from agglo.tree.forests import count_parts
from agglo.tree.layout import leaf_order, swap_children
from agglo.tree.validate import as_linkage, check_pairs


def optimal_leaf_ordering(
    Z: ArrayLike,
    y: ArrayLike,
    metric: Metric = "euclidean",
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_options: Any,
) -> np.ndarray:
    """Flip a tree's branches so that the path through its leaves is the shortest.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    y : array_like
        The condensed distances or the rows that the tree was built from. For a
        forest the distances may include +inf. The path then has as few infinite steps
        as possible.
    metric, n_jobs, progress, **metric_options
        As in `agglo.linkage`.

    Returns
    -------
    ndarray, shape (n - 1, 4)
        `Z` with the children exchanged in some rows, so that the distances between
        neighbouring leaves have the least sum. The reversed order is equally good. Of
        the two, this is the one in which the root's children are not exchanged.

    Notes
    -----
    Takes 8 n² bytes. The time is O(n³) at worst, and near O(n²) on real data.
    The method is that of Bar-Joseph and others (2001, 2003).

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 3]]
    >>> optimal_leaf_ordering(Z, [[0], [1], [3]])[:, :2].tolist()
    [[1.0, 0.0], [2.0, 3.0]]
    """
    tree = as_linkage(Z)
    check_room(len(tree) + 1)
    given = read_observations(y, metric, metric_options, as_scipy=True)
    with start_team("leaf ordering", n_jobs, progress) as team:
        if count_parts(tree) > 1:
            return reorder_leaves(tree, condensed_with_stand_in(given, team)[0], team)
        return reorder_leaves(tree, condensed(given, team), team)


def check_room(n: int) -> None:
    require_memory(
        8 * n * n,
        f"The optimal ordering of {n:,} leaves",
        "Keep the tree's own order, or cluster a sample.",
    )


def reorder_leaves(Z: np.ndarray, distances: np.ndarray, team: Team) -> np.ndarray:
    """Return a checked tree with its leaves in the order of the shortest path.

    `distances` is a checked, condensed float64 matrix.
    """
    check_pairs(Z, distances, "y")
    check_room(len(Z) + 1)
    team.report(0)
    return swap_children(Z, leafpath.choose_swaps(Z, distances, *leaf_order(Z), team))
