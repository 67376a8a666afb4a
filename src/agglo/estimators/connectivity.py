"""Read scikit-learn's `connectivity`, and join its components as scikit-learn does."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from agglo._base.limits import require_memory
from agglo._base.sparse import checked_structure
from agglo.estimators.neighbours import least_distances, nearest_rows

# An added edge stores its two ends in the lists below, and again in the graph.
_EDGE_BYTES = 48


def read_connectivity(
    connectivity: Any, rows: Any, kept: Any
) -> tuple[Any, np.ndarray]:
    """Return the graph of the `kept` rows, and the connected component of each."""
    matrix = connectivity(rows) if callable(connectivity) else connectivity
    if np.shape(matrix) != (shape := (rows.shape[0],) * 2):
        raise ValueError(
            f"connectivity must be an adjacency matrix of shape {shape}, or a function "
            f"that returns one, but its shape is {np.shape(matrix)}."
        )
    if sparse.issparse(matrix):
        matrix = checked_structure(matrix, "connectivity")
    matrix = check_array(
        matrix, accept_sparse=["csr", "coo"], input_name="connectivity"
    )
    # `matrix != 0` would change the user's matrix, by putting it in canonical form.
    graph = sparse.csr_array(matrix.astype(bool))
    graph.eliminate_zeros()
    if not isinstance(kept, slice):
        graph = graph[kept][:, kept]
    count, parts = sparse.csgraph.connected_components(graph, directed=False)
    if count > 1:
        warnings.warn(
            f"The number of connected components of the connectivity matrix is {count}."
            " Each pair of them is joined by an edge between their closest rows.",
            stacklevel=4,
        )
    return graph, parts


def join_parts(
    graph: Any, parts: np.ndarray, rows: Any, metric: Any, n_jobs: int | None
) -> Any:
    """Join each pair of components by an edge between their closest rows.

    In a tie, the first rows are used. `metric` is as for `nearest_rows`.
    """
    if (count := int(parts.max()) + 1) == 1:
        return graph
    require_memory(
        _EDGE_BYTES * count * (count - 1) // 2,
        f"Joining all pairs of {count:,} connected components",
        "Use a connected graph, or agglo.linkage, which does not join the components.",
    )
    order = np.argsort(parts, kind="stable")
    bounds = np.searchsorted(parts[order], np.arange(count + 1))
    ends = [np.array(graph.nonzero())]
    for part in range(count - 1):
        own, later = order[bounds[part] : bounds[part + 1]], order[bounds[part + 1] :]
        starts = bounds[part + 1 :] - bounds[part + 1]
        least = least_distances(*_pair(rows, later, own, metric), metric, n_jobs)
        lowest = np.minimum.reduceat(least, starts[:-1]).repeat(np.diff(starts))
        reached = np.flatnonzero(least == lowest)
        closest = later[reached[reached.searchsorted(starts[:-1])]]
        tables = _pair(rows, closest, own, metric)
        ends.append(
            np.array([closest, own[nearest_rows(*tables, metric, n_jobs, True)]])
        )
    low, high = np.hstack(ends)
    return sparse.coo_array((np.ones(len(low), bool), (low, high)), graph.shape)


def _pair(
    rows: Any, new: np.ndarray, fitted: np.ndarray, metric: Any
) -> tuple[Any, Any]:
    """Return the two tables that `nearest_rows` takes, for two sets of rows."""
    if metric == "precomputed":
        return rows[np.ix_(new, fitted)], None
    return rows[new], rows[fitted]
