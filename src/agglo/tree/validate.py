"""The one check of a linkage matrix, and SciPy's questions about validity."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_floats, check_finite
from agglo._core.tree import walks
from agglo.tables.frames import to_pandas


def as_doubles(values: ArrayLike, name: str) -> np.ndarray:
    """Return `values` as a C-contiguous float64 array, copied only if needed."""
    return as_floats(values, name).astype(np.float64, copy=False)


def _as_four_columns(values: ArrayLike, name: str) -> np.ndarray:
    matrix = as_doubles(values, name)
    if matrix.ndim != 2 or matrix.shape[1] != 4 or len(matrix) == 0:
        raise ValueError(
            f"{name} must have 4 columns and a row for each merge of at least two "
            f"observations, but has shape {matrix.shape}."
        )
    return matrix


def _refuse_result(Z: Any, name: str) -> None:
    """Say where the tree is, if `Z` is an estimator or a result that holds one."""
    if hasattr(Z, "fit"):
        is_ours = type(Z).__module__.startswith("agglo.")
        advice = (
            "Pass the linkage_matrix_ of a fitted "
            f"{'' if is_ours else 'agglo.'}AgglomerativeClustering or MixedClustering"
        )
    elif hasattr(Z, "Z") and not hasattr(Z, "__array__"):
        advice = "Pass its attribute Z"
    else:
        return
    raise ValueError(
        f"{name} must be a linkage matrix, not this {type(Z).__name__}. {advice}."
    )


def as_linkage(Z: ArrayLike, name: str = "Z", negated: bool = False) -> np.ndarray:
    """Return `Z` as a float64 matrix that kernels can trust, or raise ValueError.

    With `negated`, the finite heights may instead all be 0 or less, as in a tree of
    negated similarities. The result may be the caller's own array: never write to it.
    """
    if type(Z) is not np.ndarray:
        _refuse_result(Z, name)
    tree = _as_four_columns(Z, name)
    if len(tree) == 1 and tree[0, 3] != 2:
        # SciPy's own tests pass one-row trees with any count.
        tree = np.array([[*tree[0, :3], 2.0]])
    fault = walks.find_fault(tree)
    if fault and negated and _is_negated(tree):
        fault = walks.find_fault(np.where([0, 0, 1, 0], np.abs(tree), tree))
    if fault:
        row, column, count = fault
        raise ValueError(
            f"{name} is not a linkage matrix: row {row}, column {column} has "
            f"{tree[row, column]:.15g}, {_explain(tree, row, column, count)}."
        )
    return tree


def as_two_trees(Z1: ArrayLike, Z2: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Check two linkage matrices of the same observations."""
    first, second = as_linkage(Z1, "Z1", True), as_linkage(Z2, "Z2", True)
    if len(first) != len(second):
        raise ValueError(
            f"Z1 has {len(first) + 1:,} leaves, but Z2 has {len(second) + 1:,}. Both "
            "trees must be of the same observations, in the same order."
        )
    return first, second


def _is_negated(tree: np.ndarray) -> bool:
    heights = tree[tree[:, 2] != np.inf, 2]
    return bool(((heights <= 0) & (heights > -np.inf)).all())


def _explain(tree: np.ndarray, row: int, column: int, count: int) -> str:
    value, n = float(tree[row, column]), len(tree) + 1
    if column == 2 and row and tree[row - 1, 2] == np.inf:
        return "but only infinite heights can follow an infinite height"
    if column == 2 and _is_negated(tree):
        return (
            "but here a height must be a number that is not negative. A tree of "
            "negated similarities can be drawn, or cut by agglo.cut. For other uses, "
            "first add the highest possible similarity to its heights, as in "
            "Z + [0, 0, 1, 0]"
        )
    if column == 2:
        return "but a height must be a number that is not negative"
    if column == 3:
        excess = f" (excessive observations: the tree has {n})" if value > n else ""
        return f"but the two clusters hold {count} observations{excess}"
    if value < 0 or not value.is_integer():
        return "but clusters are numbered with whole numbers from 0"
    if value >= n + row:
        return f"but only clusters 0 to {n + row - 1} are formed by then"
    return "which uses the same cluster more than once"


def as_leaf_labels(labels: Any, n: int) -> list[Any]:
    """Return a label for each of `n` leaves, by position."""
    if len(names := list(to_pandas(labels, "labels"))) != n:
        raise ValueError(
            "Dimensions of Z and labels must be consistent. "
            f"Z has {n} leaves, but there are {len(names)} labels."
        )
    return names


def as_support(support: Any, tree: np.ndarray) -> list[np.ndarray]:
    """Return the `au` and `bp` of a result of `agglo.support`, or the numbers given.

    Each array has a value for each row of the checked `tree`.
    """
    if not all(hasattr(support, field) for field in ("Z", "au", "bp")):
        values = as_doubles(support, "support")
        if values.shape != (len(tree),):
            raise ValueError(
                f"support must have a number for each of the {len(tree)} merges of Z, "
                f"but has shape {values.shape}."
            )
        return [values]
    # Ordering the leaves exchanges children, but changes no merge.
    if not np.array_equal(np.sort(support.Z[:, :2]), np.sort(tree[:, :2])):
        raise ValueError(
            "support was computed for another tree than Z. Pass its attribute Z."
        )
    return [support.au, support.bp]


def check_pairs(tree: np.ndarray, distances: np.ndarray, name: str) -> None:
    """Refuse condensed distances whose number of observations is not the tree's."""
    n = len(tree) + 1
    if len(distances) != n * (n - 1) // 2:
        raise ValueError(
            f"Z has {n} leaves, which make {n * (n - 1) // 2} pairs, but {name} gives "
            f"{len(distances)} distances. Pass the data that the tree was built from."
        )


def as_inconsistency(R: ArrayLike, name: str = "R") -> np.ndarray:
    """Return `R` as a float64 inconsistency matrix, or raise ValueError."""
    matrix = _as_four_columns(R, name)
    if (row := walks.find_bad_statistic(matrix)) >= 0:
        if (matrix[row:, [0, 1, 3]] == np.inf).all() and (matrix[row:, 2] >= 0).all():
            return matrix  # the merges between the parts of a forest
        check_finite(matrix[: row + 1], name)
        column = int(np.argmax(matrix[row] < 0))
        kind = ("mean height", "standard deviation", "count of links")[column]
        raise ValueError(f"{name} has a negative {kind} at row {row}, column {column}.")
    return matrix


def _passes(
    check: Callable[[ArrayLike, str], np.ndarray],
    values: ArrayLike,
    name: str,
    warning: bool,
    throw: bool,
) -> bool:
    try:
        if (dtype := np.asarray(values).dtype) != np.float64:
            raise TypeError(f"{name} must contain doubles (float64), not {dtype}.")
        check(values, name)
    except (TypeError, ValueError) as error:
        if throw:
            raise
        if warning:
            from scipy.cluster.hierarchy import ClusterWarning

            warnings.warn(str(error), ClusterWarning, stacklevel=3)
        return False
    return True


def is_valid_linkage(
    Z: ArrayLike, warning: bool = False, throw: bool = False, name: str | None = None
) -> bool:
    """Say whether `Z` is a linkage matrix of float64, in O(n) time.

    Each row must join two clusters that exist and are still unused, at a
    height that is not negative, and must count their observations. Only the last
    heights may be infinite, which makes `Z` a forest.

    Parameters
    ----------
    Z : array_like
    warning : bool
        Give the first fault as a `ClusterWarning`.
    throw : bool
        Raise it instead: TypeError for the data type, else ValueError.
    name : str, optional
        What the message calls the matrix.

    Examples
    --------
    >>> is_valid_linkage([[0, 1, 1.0, 2], [2, 3, 2.0, 3]])
    True
    >>> is_valid_linkage([[0, 1e9, 1.0, 2]])
    False
    """

    def check(tree: ArrayLike, name: str) -> np.ndarray:
        # SciPy does not look at the height if there is only one merge.
        return as_linkage(tree, name, negated=np.shape(tree) == (1, 4))

    return _passes(check, Z, name or "Z", warning, throw)


def is_valid_im(
    R: ArrayLike, warning: bool = False, throw: bool = False, name: str | None = None
) -> bool:
    """Say whether `R` could be a result of `inconsistent`, in O(n) time.

    It must have four float64 columns, the first three not negative. They must be
    finite, except in the last rows of a forest. The other parameters are those of
    `is_valid_linkage`.

    Examples
    --------
    >>> is_valid_im([[1.0, -0.5, 1, 0]])
    False
    """
    return _passes(as_inconsistency, R, name or "R", warning, throw)


def num_obs_linkage(Z: ArrayLike) -> int:
    """Count the observations of the linkage matrix `Z`, after an O(n) check.

    Examples
    --------
    >>> num_obs_linkage([[0, 1, 1.0, 2], [2, 3, 2.0, 3]])
    3
    """
    return len(as_linkage(Z)) + 1


def is_monotonic(Z: ArrayLike) -> bool:
    """Say whether no row of `Z` is lower than the row before it, in O(n) time.

    Examples
    --------
    >>> is_monotonic([[0, 1, 2.0, 2], [2, 3, 1.8, 3]])
    False
    """
    heights = as_linkage(Z)[:, 2]
    return bool((heights[1:] >= heights[:-1]).all())
