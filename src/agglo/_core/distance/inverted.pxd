"""An inverted index: for each column of sparse rows, the rows that have it.

The products of one row with all others then take one step for each column that a pair
shares (Zobel and Moffat, ACM Computing Surveys 38, 2006). A row's number in the index
is called its *place*.
"""

from libc.string cimport memmove, memset

from agglo._core.distance.sparse_rows cimport SparseRows
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

cdef extern from *:
    # |x|² + |y|² - 2xy has lost 12 of its 53 bits if it is this share of |x|² + |y|².
    const double CANCELS "0x1p-12"


cdef struct Postings:
    # One column's entries, by ascending place.
    int* places
    double* values
    Py_ssize_t count


cdef struct Inverted:
    Postings* columns
    Py_ssize_t d


cdef inline int invert(
    Inverted* index, const SparseRows* rows, const double* weights, Buffers buffers,
    Team team,
) except -1:
    """Put row i in place i, times its weight unless `weights` is NULL."""
    cdef Py_ssize_t i, k, at, total = rows.starts[rows.n]
    cdef int* places = buffers.ints(total)
    cdef double* values = buffers.reals(total)
    cdef Postings* column
    index.d, index.columns = rows.d, <Postings*>buffers.take(rows.d, sizeof(Postings))
    with nogil:
        memset(index.columns, 0, rows.d * sizeof(Postings))
        for at in range(total):
            index.columns[rows.columns[at]].count += 1
        for k in range(rows.d):
            at, index.columns[k] = index.columns[k].count, Postings(places, values, 0)
            places, values = places + at, values + at
        for i in range(rows.n):
            for at in range(rows.starts[i], rows.starts[i + 1]):
                column = index.columns + rows.columns[at]
                column.places[column.count] = i
                column.values[column.count] = (
                    rows.values[at] * weights[i] if weights else rows.values[at]
                )
                column.count += 1
            if i % 256 == 255:
                team.poll()
    return 0


cdef inline Py_ssize_t position(
    const Postings* column, Py_ssize_t place
) noexcept nogil:
    """Count the entries before `place`, by a binary search without branches."""
    cdef Py_ssize_t half, low = 0, count = column.count
    if count == 0 or place <= column.places[0]:
        return 0
    if place > column.places[count - 1]:
        return count
    while count > 1:
        half = count >> 1
        low += half * (column.places[low + half] < place)
        count -= half
    return low + 1


cdef inline void transfer(
    Postings* column, Py_ssize_t place, Py_ssize_t target
) noexcept nogil:
    """Add the entry at `place`, which must exist, to that at `target`, and drop it."""
    cdef Py_ssize_t old = position(column, place), new = position(column, target)
    cdef double value = column.values[old]
    if new < column.count and column.places[new] == target:
        column.values[new] += value
        column.count -= 1
        shift(column, old + 1, old, column.count - old)
        return
    if new > old:
        new -= 1
        shift(column, old + 1, old, new - old)
    else:
        shift(column, new, new + 1, old - new)
    column.places[new], column.values[new] = target, value


cdef inline void shift(
    Postings* column, Py_ssize_t old, Py_ssize_t new, Py_ssize_t count
) noexcept nogil:
    if count:
        memmove(column.places + new, column.places + old, count * sizeof(int))
        memmove(column.values + new, column.values + old, count * sizeof(double))


cdef inline void renumber(Inverted* index, const int* places) noexcept nogil:
    """Move each place p to places[p], which keeps their order, or drop it at -1."""
    cdef Py_ssize_t k, at, count
    cdef Postings* column
    cdef int place
    for k in range(index.d):
        column, count = index.columns + k, 0
        for at in range(column.count):
            place = places[column.places[at]]
            column.places[count], column.values[count] = place, column.values[at]
            count += place >= 0
        column.count = count
