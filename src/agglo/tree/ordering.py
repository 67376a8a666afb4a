"""Optimal leaf ordering."""

import numpy as np

from agglo._base.limits import require_memory
from agglo._core.team import Team
from agglo._core.tree import leafpath
from agglo.tree.layout import leaf_order, swap_children
from agglo.tree.validate import check_pairs


def reorder_leaves(Z: np.ndarray, distances: np.ndarray, team: Team) -> np.ndarray:
    """Return a checked tree with its leaves in the order of the shortest path.

    `distances` is a checked, condensed float64 matrix.
    """
    n = len(Z) + 1
    check_pairs(Z, distances, "y")
    require_memory(
        8 * n * n,
        f"The optimal ordering of {n:,} leaves",
        "Keep the tree's own order, or cluster a sample.",
    )
    team.report(0)
    return swap_children(Z, leafpath.choose_swaps(Z, distances, *leaf_order(Z), team))
