"""Read a graph: an adjacency matrix, or a sparse matrix of distances."""

from typing import Any, NamedTuple

import numpy as np

from agglo._base.checks import as_array
from agglo._base.limits import require_memory
from agglo._base.metrics import Metric, metric_name
from agglo._base.observations import Observations, read_observations, refuse_options
from agglo._base.sparse import checked_structure, is_sparse
from agglo._core.linkage.graph.edge_list import distinct_edges
from agglo._core.runtime.threads import Team
from agglo.tables.alignment import align_rows
from agglo.tables.frames import column_names, row_index, select_columns

# The kernels number both ends of each edge, and every cluster, in 32 bits.
_MOST_ENTRIES = 2**30 - 1
# The bytes for reading one entry of a sparse matrix, and twice that if it is copied.
_ENTRY_BYTES = 24
# A dense matrix is searched this many cells at a time, so that Ctrl-C works.
_BAND = 2**22


class Edges(NamedTuple):
    """The lower and the higher end of each edge, in a condensed matrix's order."""

    low: np.ndarray
    high: np.ndarray


def read_graph(
    y: Any,
    metric: Metric | None,
    options: dict[str, Any],
    connectivity: Any,
    name: str = "y",
    as_scipy: bool = False,
) -> tuple[Observations, Edges | None]:
    """Read the observations as `read_observations` does, and the graph if any."""
    if (
        is_sparse(y)
        and isinstance(metric, str)
        and metric_name(metric) == "precomputed"
    ):
        given = _read_sparse_distances(y, options, name)
        if connectivity is None:
            return given, _edges(given.n, *_stored_entries(given.values)[:2])
    else:
        given = read_observations(y, metric, options, name, as_scipy)
    if connectivity is None:
        return given, None
    if given.values.ndim == 2:
        connectivity = _align(connectivity, y)
    return given, _adjacent_edges(connectivity, given.n)


def _align(connectivity: Any, table: Any) -> Any:
    """Put the rows and columns of a labelled adjacency matrix in the table's order."""
    if (labels := row_index(connectivity)) is None or row_index(table) is None:
        return connectivity
    aligned = align_rows(connectivity, table, "connectivity")
    names, wanted = column_names(aligned) or [], list(row_index(aligned))
    if aligned.shape != (len(wanted),) * 2:
        return aligned
    if labels.is_unique and {*names} == {*wanted}:
        return select_columns(aligned, wanted)
    if aligned is connectivity:
        return aligned
    # Its columns have other names, so they are matched with its rows by position.
    return as_array(aligned, "connectivity")[:, labels.get_indexer(row_index(aligned))]


def _read_sparse_distances(y: Any, options: dict[str, Any], name: str) -> Observations:
    """Return a sparse matrix of distances, in sorted CSR form and without repeats."""
    if len(y.shape) != 2 or not y.shape[0] == y.shape[1] >= 2:
        raise ValueError(
            f'With metric="precomputed", {name} must be a square matrix of at least '
            f"two observations, but has shape {y.shape}."
        )
    if options:
        refuse_options(options)
    _check_type(y, name)
    y = checked_structure(y, name)
    _check_size(y.shape[0], y.nnz, name, 2 * _ENTRY_BYTES)
    matrix = y.tocsr(copy=True)
    matrix.sum_duplicates()
    if y.format == "dia" or getattr(y, "blocksize", (1, 1)) != (1, 1):
        matrix.eliminate_zeros()  # these formats pad with zeros
    return Observations(matrix, y.shape[0], "precomputed", {}, name)


def _adjacent_edges(connectivity: Any, n: int) -> Edges:
    """Return the pairs for which an adjacency matrix is not 0, in either direction."""
    name = "connectivity"
    matrix = connectivity if is_sparse(connectivity) else as_array(connectivity, name)
    if matrix.shape != (n, n):
        found = f"has shape {matrix.shape}"
        if not matrix.shape:
            found = f"is of type {type(connectivity).__name__}"
        raise ValueError(
            f"{name} must be an adjacency matrix of shape {(n, n)}, with a row and a "
            f"column for each observation, but {found}."
        )
    _check_type(matrix, name)
    rows, columns, values = _entries(matrix, name)
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        at = missing.argmax()
        raise ValueError(
            f"{name} has a missing value (NaN) for observations {rows[at]} and "
            f"{columns[at]}. Use 0 for a pair that is not adjacent."
        )
    if np.count_nonzero(values) < len(values):
        is_edge = values != 0
        rows, columns = rows[is_edge], columns[is_edge]
    return _edges(n, rows, columns)


def _entries(matrix: Any, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the column and the value of each entry that may not be 0."""
    n = matrix.shape[0]
    if is_sparse(matrix):
        matrix = checked_structure(matrix, name)
        _check_size(n, matrix.nnz, name, _ENTRY_BYTES)
        return _stored_entries(matrix)
    step = max(_BAND // n, 1)
    bands = [(top, matrix[top : top + step]) for top in range(0, n, step)]
    count = sum(int(np.count_nonzero(band)) for _, band in bands)
    _check_size(n, count, name, 2 * _ENTRY_BYTES)
    places = np.concatenate([top * n + np.flatnonzero(band) for top, band in bands])
    rows, columns = np.divmod(places, n)
    return rows, columns, matrix[rows, columns]


def _stored_entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if matrix.format == "csr":  # `tocoo` would take a third of a small call
        counts = matrix.indptr[1:] - matrix.indptr[:-1]
        rows = np.arange(len(counts), dtype=np.intc).repeat(counts)
        return rows, matrix.indices, matrix.data
    entries = matrix.tocoo(copy=False)
    return entries.row, entries.col, entries.data


def _edges(n: int, rows: np.ndarray, columns: np.ndarray) -> Edges:
    rows, columns = (np.ascontiguousarray(ends, np.intc) for ends in (rows, columns))
    return Edges(*distinct_edges(n, rows, columns, Team()))


def _check_type(matrix: Any, name: str) -> None:
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {matrix.dtype}.")


def _check_size(n: int, entries: int, name: str, entry_bytes: int) -> None:
    """Refuse a graph that is too large. Reading one entry takes `entry_bytes`."""
    if max(n, entries) > _MOST_ENTRIES:
        raise ValueError(
            f"{name} has {n:,} rows and {entries:,} entries, but a graph may have at "
            f"most {_MOST_ENTRIES:,} of each."
        )
    require_memory(
        12 * n + entry_bytes * entries,
        f"Reading the {entries:,} entries of {name}",
        "Use a graph with fewer edges.",
    )
