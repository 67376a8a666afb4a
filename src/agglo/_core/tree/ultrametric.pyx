"""Cophenetic distances, and their correlation with others."""

import numpy as np

from libc.math cimport sqrt

from agglo._core.team cimport Team
from agglo._core.tree.zrow cimport Merge, left_of, merges_of, right_of, size_of


cdef enum:
    LEAVES_PER_BLOCK = 16
    # Sums are taken by chunks, which keeps their rounding small.
    CHUNK = 4096


cdef struct Ancestry:
    const Merge* merges
    const Py_ssize_t* starts
    const Py_ssize_t* parents  # each node's parent's row
    Py_ssize_t n
    double* scratch  # n heights for each thread
    double* distances


cdef void fill_cophenetic(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Write some leaves' condensed rows, by climbing from each to the root."""
    cdef Ancestry* tree = <Ancestry*>context
    cdef Py_ssize_t leaf, node, row, sibling, i, n = tree.n
    cdef Py_ssize_t first = block * LEAVES_PER_BLOCK
    cdef double height
    cdef double* by_place = tree.scratch + worker * n
    cdef double* out
    for leaf in range(first, min(first + LEAVES_PER_BLOCK, n - 1)):
        node = leaf
        while node != 2 * n - 2:
            row = tree.parents[node]
            sibling = left_of(tree.merges, row) + right_of(tree.merges, row) - node
            out, height = by_place + tree.starts[sibling], tree.merges[row].height
            for i in range(size_of(tree.merges, n, sibling)):
                out[i] = height
            node = n + row
        out = tree.distances + leaf * (2 * n - leaf - 1) // 2
        for i in range(n - leaf - 1):
            out[i] = by_place[tree.starts[leaf + 1 + i]]


def join_heights(const double[:, ::1] Z, const Py_ssize_t[::1] starts, Team team):
    """Return the height at which each pair of leaves is joined, in condensed form."""
    cdef Py_ssize_t row, n = Z.shape[0] + 1
    result = np.empty(n * (n - 1) // 2)
    cdef double[::1] distances = result, scratch = np.empty(team.size * n)
    cdef Py_ssize_t[::1] parents = np.empty(2 * n, np.intp)
    cdef Ancestry tree = Ancestry(
        merges_of(Z), &starts[0], &parents[0], n, &scratch[0], &distances[0]
    )
    with nogil:
        for row in range(n - 1):
            parents[left_of(tree.merges, row)] = row
            parents[right_of(tree.merges, row)] = row
        team.run(fill_cophenetic, &tree, n // LEAVES_PER_BLOCK + 1)
    return result


def correlation(
    const double[::1] x, double x_scale, const double[::1] y, double y_scale, Team team
):
    """Return Pearson's r. The scales bring the values near 1."""
    cdef Py_ssize_t _, chunk, i, n = x.shape[0]
    cdef double a, b
    # Starting from a member keeps a constant exactly constant.
    cdef double x_mean = x[0] * x_scale, y_mean = y[0] * y_scale
    cdef double[5] sums, part
    with nogil:
        # The first pass finds the means, and the second the products about them.
        for _ in range(2):
            sums = [0, 0, 0, 0, 0]
            for chunk in range(n // CHUNK + 1):
                part = [0, 0, 0, 0, 0]
                for i in range(chunk * CHUNK, min((chunk + 1) * CHUNK, n)):
                    a, b = x[i] * x_scale - x_mean, y[i] * y_scale - y_mean
                    part[0] += a
                    part[1] += b
                    part[2] += a * a
                    part[3] += b * b
                    part[4] += a * b
                for i in range(5):
                    sums[i] += part[i]
                team.poll()
            x_mean += sums[0] / n
            y_mean += sums[1] / n
    return sums[4] / sqrt(sums[2] * sums[3])
