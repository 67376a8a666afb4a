"""A C-contiguous table of float32 or float64 rows, read in place."""


cdef struct Rows:
    const double* wide  # NULL for float32
    const float* narrow
    Py_ssize_t n, d


cdef inline int open_rows(Rows* table, rows) except -1:
    """Point at `rows`, which the caller must keep alive."""
    cdef const double[:, ::1] wide
    cdef const float[:, ::1] narrow
    table.n, table.d = rows.shape
    if rows.itemsize == 4:
        narrow = rows
        table.wide, table.narrow = NULL, &narrow[0, 0]
    else:
        wide = rows
        table.wide, table.narrow = &wide[0, 0], NULL
    return 0


cdef inline double cell(const Rows* table, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    if table.wide != NULL:
        return table.wide[i * table.d + k]
    return table.narrow[i * table.d + k]
