"""The `SparseRows` of _base/sparse.py, read in place."""


cdef struct SparseRows:
    # Row i has the entries starts[i] to starts[i + 1] - 1, whose columns ascend.
    const double* values
    const int* columns
    const Py_ssize_t* starts
    Py_ssize_t n, d


cdef inline int open_sparse_rows(SparseRows* table, rows) except -1:
    """Point at `rows`, which the caller must keep alive."""
    cdef const double[::1] values = rows.values
    cdef const int[::1] columns = rows.columns
    cdef const Py_ssize_t[::1] starts = rows.starts
    table.n, table.d = rows.shape
    table.starts, table.values, table.columns = &starts[0], NULL, NULL
    if values.shape[0]:
        table.values, table.columns = &values[0], &columns[0]
    return 0
