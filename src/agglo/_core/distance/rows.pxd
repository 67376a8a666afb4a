"""A C-contiguous table of float32 or float64 rows, or a `RowView`, read in place."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

cdef enum:
    CHUNK = 256  # values of a row that are converted at a time


cdef struct Rows:
    # At most one is set; neither for a view.
    const double* wide
    const float* narrow
    Py_ssize_t n, d
    # As in `RowView`, with NULL for None.
    const void* values
    Py_ssize_t itemsize
    const double* shifts
    const double* scales
    const int* index


cdef inline const void* address_of(array) except? NULL:
    if array is None:
        return NULL
    cdef const uint8_t[::1] view = array.reshape(-1).view("u1")
    return &view[0]


cdef inline int open_rows(Rows* table, rows) except -1:
    """Point at `rows`, which the caller must keep alive."""
    cdef const double[:, ::1] wide
    cdef const float[:, ::1] narrow
    memset(table, 0, sizeof(Rows))
    table.n, table.d = rows.shape
    table.itemsize = rows.itemsize
    if hasattr(rows, "shifts"):
        table.values = address_of(rows.values)
        table.index = <int*>address_of(rows.index)
        table.shifts = <double*>address_of(rows.shifts)
        table.scales = <double*>address_of(rows.scales)
    elif table.itemsize == 4:
        narrow = rows
        table.values = table.narrow = &narrow[0, 0]
    else:
        wide = rows
        table.values = table.wide = &wide[0, 0]
    return 0


cdef inline float from_half(uint16_t half) noexcept nogil:
    """Convert a finite float16, in steps that vectorise and meet no subnormal."""
    cdef int32_t exponent = half >> 10 & 31
    cdef int32_t digits = (half & 1023) | <int32_t>(exponent != 0) << 10
    # A float32 with the sign and the value of the last digit: 2 ** (exponent - 25).
    cdef uint32_t bits = <uint32_t>(half >> 15) << 31 | (max(exponent, 1) + 102) << 23
    cdef float unit
    memcpy(&unit, &bits, 4)
    return digits * unit


cdef inline void read_values(
    const Rows* table, Py_ssize_t i, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    """Write some values of a row."""
    i = i if table.index == NULL else table.index[i]
    cdef Py_ssize_t k, at = i * table.d + start
    cdef const void* values = table.values
    cdef double shift = 0 if table.shifts == NULL else table.shifts[i]
    cdef double scale = 1 if table.scales == NULL else table.scales[i]
    if table.itemsize == 4:
        for k in range(count):
            out[k] = ((<const float*>values)[at + k] - shift) * scale
    elif table.itemsize == 8:
        for k in range(count):
            out[k] = ((<const double*>values)[at + k] - shift) * scale
    else:
        for k in range(count):
            out[k] = (from_half((<const uint16_t*>values)[at + k]) - shift) * scale


cdef inline const double* values_of(
    const Rows* table, Py_ssize_t i, Py_ssize_t start, Py_ssize_t count, double* spare
) noexcept nogil:
    """Find some values of a row, in place or in `spare`."""
    if table.wide != NULL:
        return table.wide + i * table.d + start
    read_values(table, i, start, count, spare)
    return spare


cdef inline double cell(const Rows* table, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    cdef double value
    if table.wide != NULL:
        return table.wide[i * table.d + k]
    if table.narrow != NULL:
        return table.narrow[i * table.d + k]
    read_values(table, i, k, 1, &value)
    return value
