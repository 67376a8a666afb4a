"""How much two trees of the same observations agree."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.limits import require_memory
from agglo._base.work import start_team
from agglo._core.runtime.threads import Team
from agglo._core.tree import common_pairs, walks
from agglo.tree.forests import linked
from agglo.tree.layout import child_sizes, swap_children
from agglo.tree.statistics import unit_near
from agglo.tree.validate import as_two_trees

# The peak of the arrays made here, in bytes for each leaf.
_BYTES_PER_LEAF = 300
# A variance below this share of the mean square is only rounding error.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The agreement of two trees, from `compare`.

    Attributes
    ----------
    cophenetic : float
        Pearson's correlation, over all pairs of observations, of the heights at which
        the two trees join them. It is NaN if a tree has only one height.
    bakers_gamma : float
        Spearman's correlation, over all pairs, of the greatest k at which each tree
        keeps them together. It depends on the order of the merges, not their heights.
    robinson_foulds : int
        The number of branches that only one of the trees has. A branch is the set of
        observations under a merge. The result is from 0 to 2 (n - 2).
    fowlkes_mallows : ndarray, shape (n,)
        ``fowlkes_mallows[k]`` compares the two cuts into k clusters, from 0 to 1. It is
        the number of pairs that are together in both cuts, divided by the geometric
        mean of the numbers of such pairs in each cut. It is NaN where there is no cut,
        as for k = 0.
    """

    cophenetic: float
    bakers_gamma: float
    robinson_foulds: int
    fowlkes_mallows: np.ndarray

    def __repr__(self) -> str:
        n = len(self.fowlkes_mallows)
        first = enumerate(self.fowlkes_mallows[2:7], 2)
        return (
            f"Comparison of two trees of {n:,} leaves\n"
            f"  cophenetic       {self.cophenetic:.4f}\n"
            f"  bakers_gamma     {self.bakers_gamma:.4f}\n"
            f"  robinson_foulds  {self.robinson_foulds:,} of at most {2 * n - 4:,}\n"
            f"  fowlkes_mallows  {', '.join(f'{v:.3f} (k = {k})' for k, v in first)}"
        )


class _Arranged:
    """A checked tree with its larger children on the left, as `common_pairs` needs."""

    def __init__(self, tree: np.ndarray) -> None:
        sizes = child_sizes(tree)
        self.tree = tree = swap_children(tree, sizes[:, 0] < sizes[:, 1])
        self.pairs = sizes[:, 0] * sizes[:, 1].astype(float)  # joined by each row
        self.links = len(linked(tree))
        starts = walks.leaf_starts(tree).astype(np.intc)
        self.places = starts[: len(tree) + 1]
        first = starts[len(tree) + 1 :]
        self.spans = np.column_stack(
            [
                first,
                starts[tree[:, 1].astype(np.intp)],
                first + tree[:, 3].astype(np.intc),
            ]
        )
        # For each place in the drawing, the row that joins it to the place before.
        self.joins = np.zeros(len(tree) + 1, np.intc)
        self.joins[self.spans[:, 1]] = np.arange(len(tree))

    def heights(self) -> np.ndarray:
        """Return the finite heights, in a unit in which they can be squared."""
        heights = self.tree[: self.links, 2]
        return heights / unit_near(np.abs(heights).max(initial=0))

    def ranks(self) -> np.ndarray:
        """Return the mean rank of each row's pairs. A forest's unlinked pairs tie."""
        ranks = np.cumsum(self.pairs) - self.pairs / 2
        ranks[self.links :] = self.pairs.sum() - self.pairs[self.links :].sum() / 2
        return ranks

    def centred(self, values: np.ndarray) -> np.ndarray:
        """Subtract the mean over pairs. Rows that have no value get 0."""
        result = np.zeros(len(self.tree))
        if count := len(values):
            shifted = values - values[-1]  # which keeps a constant exactly constant
            result[:count] = shifted - np.average(shifted, weights=self.pairs[:count])
        return result


def compare(
    Z1: ArrayLike, Z2: ArrayLike, *, progress: bool | None = None
) -> Comparison:
    """Measure how much two trees of the same observations agree.

    Parameters
    ----------
    Z1, Z2 : array_like, shape (n - 1, 4)
        Linkage matrices. Leaf i must be the same observation in both.
    progress : bool, optional
        As for `linkage`.

    Returns
    -------
    Comparison
        The ``cophenetic`` correlation, ``bakers_gamma``, the ``robinson_foulds``
        distance, and ``fowlkes_mallows[k]`` for each k.

    Notes
    -----
    Takes O(n log n) time and O(n) memory, for trees of any shape. Nothing is sampled.
    Merges at the same height are taken in the order of their rows, as in `cut`. For
    forests, the cophenetic correlation uses only the pairs that are linked in both.

    The measures are those of Sokal and Rohlf (1962), Baker (1974), Robinson and Foulds
    (1981), and Fowlkes and Mallows (1983), as R's dendextend computes them.

    Examples
    --------
    >>> Z1 = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 4.0, 4]]
    >>> Z2 = [[0, 1, 1.0, 2], [2, 4, 2.0, 3], [3, 5, 4.0, 4]]
    >>> compare(Z1, Z2)
    Comparison of two trees of 4 leaves
      cophenetic       0.3585
      bakers_gamma     0.3651
      robinson_foulds  2 of at most 4
      fowlkes_mallows  0.408 (k = 2), 1.000 (k = 3)
    """
    trees = as_two_trees(Z1, Z2)
    n = len(trees[0]) + 1
    require_memory(
        _BYTES_PER_LEAF * n, f"Comparing trees of {n:,} leaves", "Use a sample."
    )
    first, second = map(_Arranged, trees)
    places = np.empty(n, np.intc)
    places[first.places] = second.places
    with start_team("compare", 1, progress) as team:
        cophenetic = _correlate(
            first, second, places, first.heights(), second.heights(), team
        )
        team.report(1 / 3)
        gamma = _correlate(first, second, places, first.ranks(), second.ranks(), team)
        team.report(2 / 3)
        spans = np.stack([first.spans, second.spans])
        together = common_pairs.count_together(places, spans, team)
    by_rows = together / np.sqrt(np.cumsum(first.pairs) * np.cumsum(second.pairs))
    by_rows[min(first.links, second.links) :] = np.nan
    by_k = np.append(np.nan, by_rows[::-1])
    return Comparison(cophenetic, gamma, _count_unshared(first, second), by_k)


def _correlate(
    first: _Arranged,
    second: _Arranged,
    places: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    team: Team,
) -> float:
    """Return the correlation of `x` and `y` over all pairs of leaves.

    In each tree, a pair has the value of the row that joins it. `x` and `y` may lack
    the last rows. Only the pairs that have a value in both trees are counted.
    """

    def total(a: np.ndarray, b: np.ndarray) -> float:
        return common_pairs.sum_products(places, first.joins, second.joins, a, b, team)

    has_x, has_y = (np.arange(len(places) - 1) < len(values) for values in (x, y))
    x, y = first.centred(x), second.centred(y)
    xy = total(x, y)
    if has_x.all() and has_y.all():
        xx, yy = (first.pairs * x * x).sum(), (second.pairs * y * y).sum()
    else:
        u, v = has_x.astype(float), has_y.astype(float)
        count, x_sum, y_sum = max(total(u, v), 1), total(x, v), total(u, y)
        xx, yy = (
            (squares - plain**2 / count)
            * (plain**2 / count < squares * (1 - _ROUNDING))
            for plain, squares in ((x_sum, total(x * x, v)), (y_sum, total(u, y * y)))
        )
        xy -= x_sum * y_sum / count
    if not (xx and yy):
        return math.nan
    return min(max(xy / math.sqrt(xx * yy), -1.0), 1.0)


def _count_unshared(first: _Arranged, second: _Arranged) -> int:
    """Count the branches that only one tree has, by the method of Day (1985).

    A branch of the second tree can be shared only if its leaves fill a range of places
    in the first.
    """
    tree, n = second.tree, len(second.places)
    children = tree[:, :2].astype(np.intp)
    is_leaf, places = children < n, first.places[np.minimum(children, n - 1)]
    least, last = (
        sign
        * walks.subtree_maxima(
            tree, np.maximum(*np.where(is_leaf, sign * places, -np.inf).T)
        )
        for sign in (-1, 1)
    )
    # The whole tree is not a branch. Neither is a union of the parts of a forest.
    counts = [min(each.links, n - 2) for each in (first, second)]
    is_range = (last - least + 1 == tree[:, 3])[: counts[1]]
    keys = (least.astype(np.int64) * n + last.astype(np.int64))[: counts[1]][is_range]
    starts, _, stops = first.spans[: counts[0]].T.astype(np.int64)
    shared = np.intersect1d(keys, starts * n + stops - 1, assume_unique=True)
    return sum(counts) - 2 * len(shared)
