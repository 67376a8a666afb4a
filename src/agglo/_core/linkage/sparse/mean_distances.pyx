"""The distances from one sparse centroid to a few others, for linkage on a graph."""

cimport cython
from libc.string cimport memset

from agglo._core.distance.inverted cimport CANCELS
from agglo._core.distance.sparse_rows cimport SparseRows, open_sparse_rows
from agglo._core.linkage.sparse.means cimport (
    Mean,
    blend,
    join_means,
    mean_in,
    new_means,
    start_mean,
)

cdef enum:
    # A binary search of a centroid takes about as long as reading this many entries.
    SEARCH_STEPS = 32


@cython.final
cdef class MeanDistances:
    """Clusters of sparse rows. Row i starts in slot i."""

    def __init__(self, rows):
        cdef SparseRows table
        cdef Py_ssize_t i
        open_sparse_rows(&table, rows)
        self.buffers, self.means = Buffers(), new_means(&table)
        self.d, self.own = table.d, -1
        self.square = self.buffers.reals(table.n)
        self.scattered = self.buffers.reals(table.d)
        with nogil:
            memset(self.scattered, 0, table.d * sizeof(double))
            for i in range(table.n):
                self.square[i] = start_mean(self.means, &table, i)

    cdef Py_ssize_t select(self, Py_ssize_t slot) noexcept nogil:
        """Choose the cluster to measure from, or none for -1. Count its entries."""
        cdef Mean mean = Mean(NULL, 0)
        cdef Py_ssize_t k
        if self.own >= 0:
            mean = mean_in(self.means, self.own)
        for k in range(mean.count):
            self.scattered[mean.entries[k].column] = 0
        self.own, mean = slot, Mean(NULL, 0) if slot < 0 else mean_in(self.means, slot)
        for k in range(mean.count):
            self.scattered[mean.entries[k].column] = mean.entries[k].at.value
        return mean.count

    cdef double to(self, Py_ssize_t other) noexcept nogil:
        """Return the squared distance from the selected centroid to another."""
        cdef Mean own = mean_in(self.means, self.own), mean = mean_in(self.means, other)
        cdef double product = 0, squares = self.square[self.own] + self.square[other]
        cdef Py_ssize_t k
        if mean.count > SEARCH_STEPS * own.count:
            for k in range(own.count):
                product += (
                    value_in(mean, own.entries[k].column) * own.entries[k].at.value
                )
        else:
            for k in range(mean.count):
                product += (
                    self.scattered[mean.entries[k].column] * mean.entries[k].at.value
                )
        if squares - 2 * product < CANCELS * squares:
            return blend(own, mean, 0, NULL).distance
        return squares - 2 * product

    cdef void join(
        self, Py_ssize_t heavy, Py_ssize_t light, double share
    ) noexcept nogil:
        """Put the union in `heavy`. The `light` part has this share of its size."""
        self.select(-1)
        self.square[heavy] = join_means(
            self.means, self.d, heavy, light, share, heavy
        ).square


cdef inline double value_in(Mean mean, int column) noexcept nogil:
    cdef Py_ssize_t half
    while mean.count > 1:
        half = mean.count >> 1
        mean.entries += half * (mean.entries[half].column <= column)
        mean.count -= half
    return mean.entries.at.value if mean.entries.column == column else 0
