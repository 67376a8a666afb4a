"""Read flat labellings, and compare them with a tree or with each other."""

import numpy as np
from numpy.typing import ArrayLike

from agglo._core.tree import cuts
from agglo.tree.validate import as_linkage

# How missing values print. A real string such as "None" is an ordinary label.
_MISSING = ("None", "nan", "<NA>", "NaT")


def find_missing(labels: np.ndarray) -> np.ndarray:
    """Mark the labels that are missing: None, NaN, NaT or pandas' NA."""
    if labels.dtype.kind != "O":
        return labels != labels
    return np.array([not isinstance(v, str) and str(v) in _MISSING for v in labels])


def find_unassigned(labels: np.ndarray) -> np.ndarray:
    """Mark the rows that are in no cluster, to which a cut gives the integer -1.

    A cut numbers its clusters from 0. If there is no label 0, as with the classes -1
    and 1, then -1 is an ordinary label.
    """
    if labels.dtype.kind != "i":
        return np.zeros(labels.shape, bool)
    marked = labels == -1
    return marked & (marked.all() or (labels == 0).any())


def as_codes(labels: np.ndarray, name: str) -> np.ndarray:
    """Return whole numbers from 0 to at most n that are equal where `labels` are."""
    if labels.ndim != 1:
        raise ValueError(
            f"{name} must be one-dimensional, but has shape {labels.shape}."
        )
    if labels.dtype.kind == "O":  # objects cannot always be sorted
        seen: dict[object, int] = {}
        return np.array([seen.setdefault(v, len(seen)) for v in labels], np.int64)
    if labels.dtype.kind in "iu":
        codes = labels.astype(np.int64)
        # Read as unsigned, a negative label is very large, and so fails this test.
        if codes.view(np.uint64).max(initial=0) <= len(codes):
            return codes
    return np.unique(labels, return_inverse=True)[1].astype(np.int64, copy=False)


def is_isomorphic(T1: ArrayLike, T2: ArrayLike) -> bool:
    """Say whether two labellings make the same clusters, whatever their names.

    Takes O(n) time for labels from 0 to n, else O(n log n).

    Examples
    --------
    >>> is_isomorphic([1, 1, 2], ["b", "b", "a"])
    True
    >>> is_isomorphic([1, 2, 3, 4], [1, 2, 1, 2])
    False
    """
    first, second = as_codes(np.asarray(T1), "T1"), as_codes(np.asarray(T2), "T2")
    if len(first) != len(second):
        raise ValueError(f"T1 has {len(first)} labels, but T2 has {len(second)}.")
    return cuts.same_partition(first, second)


def leaders(Z: ArrayLike, T: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Find the node at the top of each flat cluster, in O(n) time.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    T : array_like of int, shape (n,)
        Labels from `fcluster` or `cut`. Each cluster must be a whole subtree.

    Returns
    -------
    L, M : ndarray, shape (k,)
        Node ``L[i]`` holds exactly the observations labelled ``M[i]``.

    Examples
    --------
    >>> L, M = leaders([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [1, 1, 2])
    >>> L.tolist(), M.tolist()
    ([2, 3], [2, 1])
    """
    tree, labels = as_linkage(Z), np.asarray(T)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"T must hold integers, not {labels.dtype}.")
    if labels.shape != (len(tree) + 1,):
        raise ValueError(
            f"T must have a label for each of the {len(tree) + 1} leaves of Z, "
            f"but has shape {labels.shape}."
        )
    nodes, members = cuts.find_leaders(tree, labels.astype(np.int64))
    led = np.sort(labels[members])
    if len(repeated := led[1:][led[1:] == led[:-1]]):
        a, b = nodes[labels[members] == repeated[0]][:2]
        raise ValueError(
            f"T is not a cut of Z: cluster {repeated[0]} is split between nodes "
            f"{a} and {b}."
        )
    return nodes.astype(np.int32), labels[members]
