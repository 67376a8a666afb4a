"""Give a cluster of sparse rows only the columns that it uses.

The cluster's mean and other vectors are then no longer than its number of entries. If
every row has a column, the first row's value is subtracted from it, so that a large
offset loses no digits. Every other column contains a 0, so its values are no larger
than its range.
"""

from agglo._core.distance.sparse_rows cimport SparseRows
from agglo._core.kmeans.points cimport Arena


cdef struct Entries:
    # Parallel to the table's entries. Each row is numbered for its latest cluster.
    double* values
    int* columns


cdef struct Numbering:
    # One thread's working memory. All is 0 between calls, except `used`.
    int* numbers  # for each of the table's columns, 1 more than its local number
    int* used  # for each local column, the table's
    int* counts  # for each local column, its entries
    double* origin


cdef inline int start_numbering(
    Numbering* numbering, Py_ssize_t d, Arena arena
) except -1:
    numbering.numbers = <int*>arena.zeros(4 * d)
    numbering.used = <int*>arena.zeros(4 * d)
    numbering.counts = <int*>arena.zeros(4 * d)
    numbering.origin = <double*>arena.zeros(8 * d)
    return 0


cdef inline Py_ssize_t renumber(
    const SparseRows* table, const Py_ssize_t* rows, Py_ssize_t size,
    Numbering* numbering, Entries entries,
) noexcept nogil:
    """Write the entries of `size` rows, and return how many columns they use."""
    cdef Py_ssize_t p, e, j, d = 0
    cdef bint any_full = False
    for p in range(size):
        for e in range(table.starts[rows[p]], table.starts[rows[p] + 1]):
            j = table.columns[e]
            if not numbering.numbers[j]:
                numbering.used[d] = j
                numbering.numbers[j] = d = d + 1
            j = numbering.numbers[j] - 1
            entries.columns[e], entries.values[e] = j, table.values[e]
            numbering.counts[j] += 1
    for e in range(table.starts[rows[0]], table.starts[rows[0] + 1]):
        if numbering.counts[entries.columns[e]] == size:
            numbering.origin[entries.columns[e]], any_full = table.values[e], True
    for p in range(size if any_full else 0):
        for e in range(table.starts[rows[p]], table.starts[rows[p] + 1]):
            entries.values[e] -= numbering.origin[entries.columns[e]]
    for j in range(d):
        numbering.numbers[numbering.used[j]] = numbering.counts[j] = 0
        numbering.origin[j] = 0
    return d
