"""The centroids of clusters of sparse rows, which are sparse rows themselves.

A coordinate is stored as a value and its rounding error. So the differences between
centroids stay accurate, even if they are close together and far from 0.
"""

from libc.limits cimport INT_MAX

from agglo._core.distance.sparse_rows cimport SparseRows
from agglo._core.structures.ragged cimport Ragged, run_of


cdef struct Coordinate:
    double value, error


cdef struct Entry:
    Coordinate at
    int column


cdef struct Mean:
    const Entry* entries  # by ascending column
    Py_ssize_t count


cdef struct Blend:
    Py_ssize_t count
    double square  # the new centroid's squared length
    double distance  # the squared distance between the old ones


cdef inline double difference(Coordinate a, Coordinate b) noexcept nogil:
    return (a.value - b.value) + (a.error - b.error)


cdef inline Coordinate moved(Coordinate a, double step) noexcept nogil:
    cdef double value = a.value + (a.error + step)
    return Coordinate(value, (a.error + step) - (value - a.value))


cdef inline Blend blend(Mean a, Mean b, double share, Entry* out) noexcept nogil:
    """Move a's centroid by a share of the way to b's. With no `out`, only measure.

    For the least rounding, the share should be at most a half.
    """
    cdef Blend result = Blend(0, 0, 0)
    cdef Coordinate x, zero = Coordinate(0, 0)
    cdef Py_ssize_t i = 0, j = 0
    cdef int first, second
    cdef double step
    while i < a.count or j < b.count:
        first = a.entries[i].column if i < a.count else INT_MAX
        second = b.entries[j].column if j < b.count else INT_MAX
        x = a.entries[i].at if first <= second else zero
        step = difference(b.entries[j].at if second <= first else zero, x)
        result.distance += step * step
        if out:
            x = moved(x, share * step)
            out[result.count] = Entry(x, min(first, second))
            result.square += x.value * x.value
        result.count += 1
        i += first <= second
        j += second <= first
    return result


cdef inline Ragged new_means(const SparseRows* rows):
    """Return room for a centroid in each slot. A union never adds to the entries.

    The extra room of one entry for each slot makes packing rare.
    """
    return Ragged(rows.n, sizeof(Entry), rows.starts[rows.n] + rows.d + rows.n)


cdef inline Mean mean_in(Ragged means, Py_ssize_t slot) noexcept nogil:
    return Mean(<Entry*>run_of(means, slot), means.count[slot])


cdef inline double start_mean(
    Ragged means, const SparseRows* rows, Py_ssize_t i
) noexcept nogil:
    """Put row i in slot i, and return its squared length."""
    cdef Py_ssize_t k, first = rows.starts[i], count = rows.starts[i + 1] - first
    cdef Entry* entries = <Entry*>means.reserve(count)
    cdef double x, square = 0
    for k in range(count):
        x = rows.values[first + k]
        entries[k] = Entry(Coordinate(x, 0), rows.columns[first + k])
        square += x * x
    means.assign(i, count)
    return square


cdef inline Blend join_means(
    Ragged means, Py_ssize_t d, Py_ssize_t heavy, Py_ssize_t light, double share,
    Py_ssize_t target,
) noexcept nogil:
    """Blend two centroids of d columns into `target`, which is one of their slots."""
    cdef Py_ssize_t most = min(<Py_ssize_t>means.count[heavy] + means.count[light], d)
    cdef Entry* out = <Entry*>means.reserve(most)
    cdef Blend joined = blend(mean_in(means, heavy), mean_in(means, light), share, out)
    means.assign(heavy + light - target, 0)
    means.assign(target, joined.count)
    return joined
