"""Cut a tree into flat clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, check_choice
from agglo._base.limits import require_memory
from agglo._core.tree import cuts, walks
from agglo.tree.forests import linked, roots
from agglo.tree.layout import child_sizes, leaf_order, node_sizes
from agglo.tree.statistics import link_statistics, peak_heights, peak_statistics
from agglo.tree.validate import as_doubles, as_linkage

CRITERIA = ("inconsistent", "distance", "maxclust", "monocrit", "maxclust_monocrit")


def _as_numbers(values: ArrayLike, name: str) -> np.ndarray:
    """Return one number, or a list of them, as a vector. Infinity is allowed."""
    numbers = np.atleast_1d(as_doubles(values, name))
    if numbers.ndim > 1:
        raise ValueError(
            f"{name} must be a number or a list of them, but has shape {numbers.shape}."
        )
    if np.isnan(numbers).any():
        place = f" at position {np.isnan(numbers).argmax()}" * (len(numbers) > 1)
        raise ValueError(f"{name} has a missing value (NaN){place}.")
    return numbers


def as_number(value: ArrayLike, name: str) -> float:
    """Return one number that is not NaN."""
    numbers = _as_numbers(value, name)
    if len(numbers) != 1:
        raise ValueError(f"{name} must be one number, but has {len(numbers)}.")
    return float(numbers[0])


def _label(tree: np.ndarray, keys: np.ndarray, limits: np.ndarray) -> np.ndarray:
    require_memory(
        8 * len(limits) * len(tree),
        f"Labelling {len(tree) + 1:,} observations in {len(limits):,} cuts",
        "Ask for only the cuts you need.",
    )
    return cuts.label_by_appearance(tree, keys, limits).T


def _parts_and_splits(tree: np.ndarray, min_size: int) -> tuple[int, Any]:
    """Count a forest's parts of `min_size`, and list the rows that add a cluster."""
    links = len(linked(tree))
    if min_size == 1:
        return len(tree) + 1 - links, range(links)
    # Undoing a merge adds a cluster only if both of its sides are large enough.
    splits = np.flatnonzero(child_sizes(tree)[:links].min(axis=1) >= min_size)
    return int(np.count_nonzero(node_sizes(tree, roots(tree)) >= min_size)), splits


def count_range(tree: np.ndarray, min_size: int) -> tuple[int, int]:
    """Return the fewest and the most clusters of `min_size` that a cut can give."""
    parts, splits = _parts_and_splits(tree, min_size)
    return parts, parts + len(splits)


def rows_below_cut(tree: np.ndarray, counts: Sequence[int], min_size: int) -> list[int]:
    """For each count of clusters of `min_size`, count the rows that the cut keeps.

    The next row is the lowest that must be undone.
    """
    links = len(linked(tree))
    parts, splits = _parts_and_splits(tree, min_size)
    of_size = f" of at least {min_size:,} observations" * (min_size > 1)
    if counts and min(counts) < parts:
        raise ValueError(
            f"k is {min(counts)}, but Z is a forest of {parts:,} parts{of_size}, "
            f"with no links between them. Ask for at least {parts:,} clusters."
        )
    if counts and max(counts) > (most := parts + len(splits)):
        raise ValueError(
            f"k is {max(counts)}, but Z has at most {most:,} separate "
            f"cluster{'s' * (most != 1)}{of_size}. Lower k or min_size."
        )
    return [int(splits[parts - k]) if k > parts else links for k in counts]


def undo_merges(
    tree: np.ndarray, counts: Sequence[int], min_size: int = 1
) -> np.ndarray:
    """Return a column of labels for each count of clusters of a checked tree.

    Branches smaller than `min_size` are not counted, but they get labels too.
    """
    limits = np.array(rows_below_cut(tree, counts, min_size), np.float64) - 1
    steps = np.arange(len(tree), dtype=np.float64)
    if min_size > 1:
        # A cluster stays whole if undoing it would leave only side branches.
        links = len(linked(tree))
        steps[:links][child_sizes(tree)[:links].max(axis=1) < min_size] = -1
    return _label(tree, steps, limits)


def _renumber(labels: np.ndarray, min_size: int, leaves: np.ndarray | None) -> None:
    """Give small clusters -1. Number the others in the order of `leaves`, if given."""
    sizes = np.bincount(labels)
    if leaves is None:
        clusters = np.arange(len(sizes))
    else:
        in_order = labels[leaves]
        clusters = in_order[np.diff(in_order, prepend=-1) != 0]
    clusters = clusters[sizes[clusters] >= min_size]
    numbers = np.full(len(sizes), -1)
    numbers[clusters] = np.arange(len(clusters))
    labels[:] = numbers[labels]


def cut(
    Z: ArrayLike,
    k: ArrayLike | None = None,
    *,
    height: ArrayLike | None = None,
    min_size: int = 1,
    order: str = "appearance",
) -> np.ndarray:
    """Cut a tree into exactly `k` clusters, or at a height.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    k : int or list of int
        The number of clusters, from 1 to n. The last k - 1 rows of `Z` are undone,
        so tied heights and inversions cannot change the count. A forest has at least
        as many clusters as parts.
    height : float or list of float
        Instead of `k`: keep each subtree that has no merge above this height.
    min_size : int
        The fewest observations in a cluster. Observations in smaller branches get the
        label -1. With `k`, rows are undone from the last until there are `k` clusters
        of this size. A cluster stays whole if both of its children are too small.
    order : {"appearance", "leaves"}
        Number the clusters by their first observation, or from left to right as the
        tree is drawn.

    Returns
    -------
    ndarray of int64, shape (n,), or (n, len(k)) for a list
        Each observation's cluster, numbered from 0. By default these are the labels
        of R's ``cutree``, minus 1.

    Raises
    ------
    ValueError
        If the tree does not have `k` separate branches of `min_size` observations.

    Notes
    -----
    Takes O(n) time and memory for each cut.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 1.0, 2], [4, 5, 4.0, 4]]
    >>> cut(Z, 3)
    array([0, 0, 1, 2])
    >>> cut(Z, height=1)
    array([0, 0, 1, 1])
    >>> cut(Z, [2, 4]).T
    array([[0, 0, 1, 1],
           [0, 1, 2, 3]])
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 1.0, 2], [5, 6, 4.0, 4], [4, 7, 9.0, 5]]
    >>> cut(Z, 2, min_size=2)
    array([ 0,  0,  1,  1, -1])
    """
    tree = as_linkage(Z, negated=True)
    min_size = as_count(min_size, "min_size")
    check_choice(order, "order", ("appearance", "leaves"))
    if k is not None and height is None:
        asked = np.array(k, dtype=object, ndmin=1)
        counts = [as_count(count, "k", 1, len(tree) + 1) for count in asked]
        labels, is_list = undo_merges(tree, counts, min_size), np.ndim(k) > 0
    elif height is not None and k is None:
        labels = _label(tree, peak_heights(tree), _as_numbers(height, "height"))
        is_list = np.ndim(height) > 0
    else:
        raise ValueError(
            "Pass either k, the number of clusters, or height, but not both."
        )
    if min_size > 1 or order == "leaves":
        leaves = leaf_order(tree)[0] if order == "leaves" else None
        for column in labels.T:
            _renumber(column, min_size, leaves)
    return labels if is_list else labels[:, 0]


def cut_tree(
    Z: ArrayLike, n_clusters: ArrayLike | None = None, height: ArrayLike | None = None
) -> np.ndarray:
    """Cut a tree as SciPy's function of this name does.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    n_clusters : int or list of int, optional
        Numbers of clusters.
    height : float or list of float, optional
        Heights. Only merges strictly below a height are made.

    Returns
    -------
    ndarray of int64, shape (n, number of cuts)
        Labels from 0, by first appearance. With neither argument, there is a
        column for every count from n down to 1.

    Notes
    -----
    Takes O(n) time for each cut, and O(n log n) if a cut is between merges of equal
    height. Such merges are made deepest first, as in SciPy. `cut` follows the rows of
    `Z` instead.

    Examples
    --------
    >>> cut_tree([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], n_clusters=[2, 3]).T
    array([[0, 0, 1],
           [0, 1, 2]])
    """
    tree = as_linkage(Z)
    n, peaks = len(tree) + 1, peak_heights(tree)
    if height is not None:
        if n_clusters is not None:
            raise ValueError("Pass n_clusters or height, but not both.")
        return _label(tree, peaks, np.nextafter(_as_numbers(height, "height"), -np.inf))
    if n_clusters is None:
        merges = np.arange(n)
    else:
        counts = _as_numbers(n_clusters, "n_clusters")
        if (counts < 1).any():
            raise ValueError(f"n_clusters must be at least 1, not {counts.min():g}.")
        merges = n - np.ceil(np.minimum(counts, n)).astype(np.intp)
    return _label(tree, _rank_merges(tree, peaks, merges), merges - 1.0)


def _rank_merges(tree: np.ndarray, peaks: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Number the rows in SciPy's order, as far as it matters to cuts at `stops`."""
    order = np.argsort(peaks, kind="stable")
    rising = peaks[order]
    stops = stops[(stops > 0) & (stops < len(tree))]
    tied = rising[stops][rising[stops] == rising[stops - 1]]
    # With inversions SciPy's order is wrong, so the order of the rows is kept.
    if len(tied) and np.array_equal(peaks, tree[:, 2]):
        rows = walks.breadth_first(tree)[::-1]
        rows = rows[(peaks[rows] >= tied.min()) & (peaks[rows] <= tied.max())]
        first = np.searchsorted(rising, tied.min())
        order[first : first + len(rows)] = rows[np.argsort(peaks[rows], kind="stable")]
    ranks = np.empty(len(tree))
    ranks[order] = np.arange(len(tree))
    return ranks


def fcluster(
    Z: ArrayLike,
    t: float,
    criterion: str = "inconsistent",
    depth: int = 2,
    R: ArrayLike | None = None,
    monocrit: ArrayLike | None = None,
) -> np.ndarray:
    """Form flat clusters from a tree, with SciPy's criteria and numbering.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    t : float
        A threshold, or for the ``maxclust`` criteria the most clusters to form.
    criterion : str
        What makes a subtree one cluster:

        - ``"inconsistent"``: no merge in it has an inconsistency above `t`;
        - ``"distance"``: no merge in it is above `t`;
        - ``"maxclust"``: the same, at the lowest height that gives at most `t`
          clusters. Tied heights can give fewer; `cut` gives an exact count;
        - ``"monocrit"``: `monocrit` is at most `t` for its top row;
        - ``"maxclust_monocrit"``: the same, at a threshold that gives at most `t`
          clusters.
    depth : int
        The depth passed to `inconsistent`, if `R` is not given.
    R : array_like, shape (n - 1, 4), optional
        The inconsistency matrix.
    monocrit : array_like, shape (n - 1,), optional
        A statistic for each row that never decreases toward the root.

    Returns
    -------
    ndarray of int32, shape (n,)
        Each observation's cluster, numbered from 1.

    Notes
    -----
    Takes O(n) time and memory.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 4.0, 4]]
    >>> fcluster(Z, 2, "maxclust")
    array([1, 1, 2, 2], dtype=int32)
    >>> fcluster(Z, 1.5, "distance")
    array([1, 1, 2, 3], dtype=int32)
    """
    tree = as_linkage(Z)
    check_choice(criterion, "criterion", CRITERIA)
    limit = as_number(t, "t")
    if criterion == "inconsistent":
        statistics = link_statistics(tree, depth, "depth") if R is None else R
        keys = peak_statistics(tree, statistics, 3)
    elif criterion in ("distance", "maxclust"):
        keys = peak_heights(tree)
    else:
        keys = _as_numbers([] if monocrit is None else monocrit, "monocrit")
        if len(keys) != len(tree):
            raise ValueError(
                f"criterion={criterion!r} needs monocrit, with a value for each of the "
                f"{len(tree)} rows of Z."
            )
    if criterion.startswith("maxclust"):
        if limit < 1:
            raise ValueError(f"t, the most clusters, must be at least 1, not {t}.")
        if limit >= len(tree) + 1:
            return np.arange(1, len(tree) + 2, dtype=np.int32)
        limit = _threshold_for(tree, keys, int(limit))
    return cuts.label_by_branch(tree, keys, limit)


def _threshold_for(tree: np.ndarray, keys: np.ndarray, most: int) -> float:
    """Find a key that, as a threshold, gives at most `most` clusters."""
    # A row is split if every key from it to the root is above the threshold.
    least = np.partition(cuts.path_minima(tree, keys), -most)[-most]
    # For sorted keys, this search finds `least`. For other keys, it finds the same
    # threshold as SciPy's search.
    low, high = -1, len(keys)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if keys[middle] < least else (low, middle)
    return keys[high]
