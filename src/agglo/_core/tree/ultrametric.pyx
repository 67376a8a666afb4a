"""Cophenetic distances, and their correlation with others."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memset

from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team
from agglo._core.tree.zrow cimport Merge, left_of, merges_of, right_of, size_of


cdef enum:
    LEAVES_PER_BLOCK = 16  # each writes up to n distances, so a block stays short
    # Sums are taken by chunks that fit the cache, in a few independent parts.
    CHUNK = 8192
    PARTS = 4


cdef struct Step:
    # From a node up to its parent, where it meets the places of its sibling.
    int parent, start, stop
    double height


cdef struct Ancestry:
    const Step* steps
    const Py_ssize_t* starts
    Py_ssize_t n
    double* scratch  # n heights for each thread
    double* distances


cdef void fill_cophenetic(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """Write some leaves' condensed rows, by climbing from each to the root."""
    cdef Ancestry* tree = <Ancestry*>context
    cdef Py_ssize_t leaf, i, n = tree.n, first = block * LEAVES_PER_BLOCK
    cdef double* by_place = tree.scratch + worker * n
    cdef double* out
    cdef Step step
    for leaf in range(first, min(first + LEAVES_PER_BLOCK, n - 1)):
        step.parent = leaf
        while step.parent != 2 * n - 2:
            step = tree.steps[step.parent]
            by_place[step.start] = step.height  # in a chain, often the only one
            for i in range(step.start + 1, step.stop):
                by_place[i] = step.height
        out = tree.distances + leaf * (2 * n - leaf - 1) // 2
        for i in range(n - leaf - 1):
            out[i] = by_place[tree.starts[leaf + 1 + i]]


def join_heights(const double[:, ::1] Z, const Py_ssize_t[::1] starts, Team team):
    """Return the height at which each pair of leaves is joined, in condensed form."""
    cdef Py_ssize_t row, left, right, end, n = Z.shape[0] + 1
    cdef const Merge* merges = merges_of(Z)
    cdef double height
    cdef Buffers buffers = Buffers()
    cdef Step* steps = <Step*>buffers.take(2 * n, sizeof(Step))
    result = np.empty(n * (n - 1) // 2)
    cdef double[::1] distances = result
    cdef Ancestry tree = Ancestry(
        steps, &starts[0], n, buffers.reals(team.size * n), &distances[0]
    )
    with nogil:
        for row in range(n - 1):
            left, right = left_of(merges, row), right_of(merges, row)
            end = starts[right] + size_of(merges, n, right)
            height = merges[row].height
            steps[left] = Step(n + row, starts[right], end, height)
            steps[right] = Step(n + row, starts[left], starts[right], height)
        team.run(fill_cophenetic, &tree, n // LEAVES_PER_BLOCK + 1)
    return result


cdef struct Moments:
    # The means, and the sums of products about them.
    double count, x, y, xx, yy, xy


cdef struct Pairs:
    const double* x
    const double* y
    double x_scale, y_scale
    Py_ssize_t n
    Moments* chunks


cdef inline void add_pair(
    double* sums, const Pairs* pairs, Py_ssize_t i, double x, double y
) noexcept nogil:
    """Add pair i, less (x, y), to five sums that are PARTS apart."""
    cdef double a = pairs.x[i] * pairs.x_scale - x, b = pairs.y[i] * pairs.y_scale - y
    sums[0] += a
    sums[PARTS] += b
    sums[2 * PARTS] += a * a
    sums[3 * PARTS] += b * b
    sums[4 * PARTS] += a * b


cdef void measure_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    """Sum about the chunk's first pair, which keeps a constant exactly constant.

    That pair is in the chunk, so it is near the mean. At most four digits are lost.
    """
    cdef const Pairs* pairs = <Pairs*>context
    cdef Py_ssize_t i, part, first = chunk * CHUNK, stop = min(first + CHUNK, pairs.n)
    cdef Py_ssize_t count = stop - first, whole = stop - count % PARTS
    cdef double x = pairs.x[first] * pairs.x_scale, y = pairs.y[first] * pairs.y_scale
    cdef double[5 * PARTS] parts
    cdef double[5] sums = [0, 0, 0, 0, 0]
    memset(parts, 0, sizeof(parts))
    for i from first <= i < whole by PARTS:
        for part in range(PARTS):
            add_pair(parts + part, pairs, i + part, x, y)
    for i in range(whole, stop):
        add_pair(parts, pairs, i, x, y)
    for i in range(5 * PARTS):
        sums[i // PARTS] += parts[i]
    cdef double a = sums[0] / count, b = sums[1] / count
    pairs.chunks[chunk] = Moments(
        count, x + a, y + b,
        sums[2] - a * sums[0], sums[3] - b * sums[1], sums[4] - a * sums[1],
    )


cdef inline void combine(Moments* total, Moments more) noexcept nogil:
    """The update of Chan, Golub and LeVeque (1979)."""
    cdef double a = more.x - total.x, b = more.y - total.y
    cdef double share = more.count / (total.count + more.count)
    total.xx += more.xx + a * a * total.count * share
    total.yy += more.yy + b * b * total.count * share
    total.xy += more.xy + a * b * total.count * share
    total.x += a * share
    total.y += b * share
    total.count += more.count


def correlation(
    const double[::1] x, double x_scale, const double[::1] y, double y_scale, Team team
):
    """Return Pearson's r. The scales bring the values near 1."""
    cdef Py_ssize_t chunk, n = x.shape[0], chunks = (n + CHUNK - 1) // CHUNK
    cdef Buffers buffers = Buffers()
    cdef Moments* total = <Moments*>buffers.take(chunks, sizeof(Moments))
    cdef Pairs pairs = Pairs(&x[0], &y[0], x_scale, y_scale, n, total)
    with nogil:
        team.run(measure_chunk, &pairs, chunks)
        for chunk in range(1, chunks):
            combine(total, pairs.chunks[chunk])
    return total.xy / sqrt(total.xx * total.yy)
