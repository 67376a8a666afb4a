"""Statistics of each merge of a tree."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count
from agglo._core.tree import walks
from agglo.tree.forests import highest_link, linked
from agglo.tree.validate import as_inconsistency, as_linkage


def unit_near(largest: float) -> float:
    """Return a power of two near `largest`. Divide by it before squaring values.

    The squares then cannot overflow. The division is exact, so it adds no rounding.
    """
    return math.ldexp(1.0, max(math.frexp(largest)[1] - 1, -1022))


def peak_heights(tree: np.ndarray) -> np.ndarray:
    """Return the greatest height at or below each row of a checked tree."""
    return walks.subtree_maxima(tree, tree[:, 2])


def link_statistics(tree: np.ndarray, depth: int, name: str) -> np.ndarray:
    """Return the inconsistency matrix of a checked tree."""
    whole = isinstance(depth, Real) and float(depth).is_integer()
    levels = min(as_count(int(depth) if whole else depth, name, 0), len(tree))
    R = walks.link_statistics(tree, levels, unit_near(highest_link(tree)))
    if (count := len(linked(tree))) < len(tree):
        R[count:, [0, 1, 3]] = np.inf
    return R


def peak_statistics(tree: np.ndarray, R: ArrayLike, column: int) -> np.ndarray:
    """Return the greatest of a column of `R` at or below each row of a checked tree."""
    matrix = as_inconsistency(R)
    if len(matrix) != len(tree):
        raise ValueError(
            f"R has {len(matrix)} rows, but Z has {len(tree)}. Pass inconsistent(Z)."
        )
    return walks.subtree_maxima(tree, matrix[:, column])


def inconsistent(Z: ArrayLike, d: int = 2) -> np.ndarray:
    """Compare each merge's height with the heights just below it.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    d : int
        How many levels of links to use. The merge itself is the first level.

    Returns
    -------
    R : ndarray, shape (n - 1, 4)
        Those links' mean height, standard deviation and number, and the
        inconsistency coefficient: (height - mean) / deviation. Where the parts of a
        forest join, the mean, deviation and coefficient are infinite.

    Notes
    -----
    Takes O(n d) time and O(n) memory.

    Examples
    --------
    >>> inconsistent([[0, 1, 1.0, 2], [2, 3, 3.0, 3]]).round(2).tolist()
    [[1.0, 0.0, 1.0, 0.0], [2.0, 1.41, 2.0, 0.71]]
    """
    return link_statistics(as_linkage(Z), d, "d")


def maxdists(Z: ArrayLike) -> np.ndarray:
    """Return the greatest height at or below each row of `Z`, in O(n) time.

    It differs from the row's own height only above an inversion.

    Examples
    --------
    >>> maxdists([[0, 1, 2.0, 2], [2, 3, 1.8, 3]])
    array([2., 2.])
    """
    return peak_heights(as_linkage(Z))


def maxRstat(Z: ArrayLike, R: ArrayLike, i: int) -> np.ndarray:
    """Return the greatest of ``R[:, i]`` at or below each row of `Z`, in O(n) time.

    `R` comes from `inconsistent`, and `i` is from 0 to 3.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 3.0, 3]]
    >>> maxRstat(Z, inconsistent(Z), 0)
    array([1., 2.])
    """
    tree = as_linkage(Z)
    if not isinstance(i, Integral):
        raise TypeError(f"i must be an integer from 0 to 3, not {i!r}.")
    return peak_statistics(tree, R, as_count(i, "i", 0, 3))


def maxinconsts(Z: ArrayLike, R: ArrayLike) -> np.ndarray:
    """Return the greatest inconsistency at or below each row of `Z`, in O(n) time.

    `R` comes from `inconsistent`.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 3.0, 3]]
    >>> maxinconsts(Z, inconsistent(Z)).round(2)
    array([0.  , 0.71])
    """
    return peak_statistics(as_linkage(Z), R, 3)
