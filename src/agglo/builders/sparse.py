"""The route for sparse rows, with an inverted index instead of a distance matrix."""

import numpy as np

from agglo._base.distances import open_points
from agglo._base.limits import require_memory
from agglo._base.sparse import SparseRows
from agglo._base.sparse_points import split_frequent, unit_sparse_rows
from agglo._core.linkage import nn_chain
from agglo._core.linkage.sparse import sparse_space
from agglo._core.runtime.threads import Team
from agglo.builders import matrix
from agglo.builders.coordinates import with_copies
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling, unmerged

ROUTE = "inverted"
# Two copies of the rows, the index, and two buffers of 30 bytes for the centroids.
_BYTES_PER_ENTRY, _BYTES_PER_ROW = 100, 320
# Odd, with the bits of the golden ratio: a product with it mixes a number's bits.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def is_given(problem: Problem) -> bool:
    """Say whether the problem's rows are sparse."""
    return isinstance(problem.given.values, SparseRows)


def obstacle(problem: Problem) -> str:
    """Say why the problem's sparse rows need the matrix, if they do."""
    method, metric = problem.method, problem.given.metric
    is_mean_square = method.averages and metric in ("cosine", "sqeuclidean")
    if method.spanning or method.grows_with_size:
        return ""
    if is_mean_square and method.uses_sizes:
        return ""
    return (
        "sparse rows need the distance matrix, except under single and Ward linkage, "
        "and under average linkage with the cosine or sqeuclidean metric"
    )


def merge(problem: Problem, team: Team) -> tuple[np.ndarray, int]:
    """Return the merges, with heights times 2 ** exponent, and the exponent."""
    points, method = problem.points, problem.method
    assert points is not None
    if method.spanning:
        source = open_points(points, team)
        return matrix.merge_source(source, method, None, team), points.exponent
    need = _BYTES_PER_ENTRY * points.rows.size + _BYTES_PER_ROW * len(points.rows)
    require_memory(
        need, f"Linkage of {len(points.rows):,} sparse rows", "Use a sample."
    )
    is_cosine = points.metric == "cosine"
    rows = unit_sparse_rows(points.rows) if is_cosine else points.rows
    first = first_copies(rows)
    # One of each set of equal rows is kept, in an order that suits the cache.
    kept, sizes = distinct(first, problem.sizes)
    order = _commonest(rows)[kept].argsort(kind="stable")
    kept, sizes = kept[order], sizes[order]
    # The squared distance between unit rows is twice their cosine distance.
    merges, exponent = unmerged(len(kept)), points.exponent + is_cosine
    top = ceiling(problem, points.exponent) * (1 + is_cosine)
    top *= abs(top) if method.euclidean else 1
    if len(merges):
        rows, frequent = split_frequent(rows.take(kept))
        space = sparse_space.SparseSpace(
            rows, frequent, sizes, method.averages, is_cosine, team
        )
        nn_chain.Chain(merges, True, top).advance(space, len(merges))
    if method.euclidean:
        np.sqrt(merges[:, 2], out=merges[:, 2])
    return with_copies(merges, kept, first, team), exponent


def first_copies(rows: SparseRows) -> np.ndarray:
    """Return, for each row, the first row that equals it."""
    hashes = rows.columns.astype(np.uint64) * _MIXER + rows.values.view(np.uint64)
    for _ in range(2):
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
    totals = np.append(np.uint64(0), np.cumsum(hashes))[rows.starts]
    _, firsts, groups = np.unique(np.diff(totals), True, True)
    first = firsts[groups]
    if len(later := np.flatnonzero(first != np.arange(len(rows)))):
        table = rows.to_scipy()
        collided = later[np.diff((table[later] != table[first[later]]).indptr) > 0]
        first[collided] = collided
    return first


def distinct(
    first: np.ndarray, sizes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that are their own `first`, and their sizes with all copies."""
    kept = np.flatnonzero(first == np.arange(len(first))).astype(np.intc)
    return kept, np.bincount(first, sizes)[kept].astype(np.float64)


def _commonest(rows: SparseRows) -> np.ndarray:
    """Return a key for each row's most frequent column. Keys sort by frequency.

    Most products come from those columns. Sorting by the key puts their rows together.
    """
    keys = rows.frequencies * rows.shape[1] + np.arange(rows.shape[1])
    return np.maximum.reduceat(np.append(keys[rows.columns], 0), rows.starts[:-1])
