"""A set of columns, kept in order in an array."""

from libc.string cimport memmove


cdef struct SortedSet:
    int* items
    Py_ssize_t count


cdef inline Py_ssize_t count_below(SortedSet columns, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t half, low = 0, count = columns.count
    while count > 1:
        half = count // 2
        low += half * (columns.items[low + half - 1] < column)
        count -= half
    return low + (count > 0 and columns.items[low] < column)


cdef inline void insert(SortedSet* columns, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t at = count_below(columns[0], column)
    cdef int* place = columns.items + at
    memmove(place + 1, place, (columns.count - at) * sizeof(int))
    place[0] = column
    columns.count += 1


cdef inline void discard(SortedSet* columns, Py_ssize_t column) noexcept nogil:
    """Take out a column that is in the set."""
    cdef Py_ssize_t at = count_below(columns[0], column)
    cdef int* place = columns.items + at
    columns.count -= 1
    memmove(place, place + 1, (columns.count - at) * sizeof(int))
