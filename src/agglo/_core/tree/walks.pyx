"""Passes up and down a linkage matrix: its check, its orders and its statistics."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from agglo._core.runtime.threads cimport Team
from agglo._core.tree.zrow cimport (
    Merge,
    left_of,
    merges_of,
    poll_sometimes,
    right_of,
    size_of,
)


def find_fault(const double[:, ::1] Z):
    """Return (row, column, the right count) for the first wrong cell, or None."""
    cdef Py_ssize_t row, column, node, count, n = Z.shape[0] + 1
    cdef Team team = Team()
    cdef double cell, least = 0
    # A node's size, until it is used.
    cdef int[::1] sizes = np.empty(2 * n - 1, np.intc)
    sizes[:n] = 1
    for row in range(n - 1):
        poll_sometimes(team, row)
        count = 0
        for column in range(2):
            cell = Z[row, column]
            if not 0 <= cell < n + row:
                return row, column, 0
            node = <Py_ssize_t>cell
            if node != cell or sizes[node] == 0:
                return row, column, 0
            count += sizes[node]
            sizes[node] = 0
        if not Z[row, 2] >= least:
            return row, 2, count
        if Z[row, 2] == INFINITY:  # the parts of a forest join last
            least = INFINITY
        if Z[row, 3] != count:
            return row, 3, count
        sizes[n + row] = count
    return None


def find_bad_statistic(const double[:, ::1] R):
    """Return the first row that an inconsistency matrix cannot have, or -1."""
    cdef Py_ssize_t row
    cdef double zero
    for row in range(R.shape[0]):
        # A NaN or an infinity makes `zero` NaN.
        zero = 0 * R[row, 0] + 0 * R[row, 1] + 0 * R[row, 2] + 0 * R[row, 3]
        if not min(R[row, 0], R[row, 1], R[row, 2]) >= zero:
            return row
    return -1


def from_matlab(const double[:, ::1] merges):
    """Number nodes from 0 and add the counts. The caller must check the result."""
    cdef Py_ssize_t row, column, n = merges.shape[0] + 1
    cdef Team team = Team()
    cdef double cell, count
    result = np.empty((n - 1, 4))
    cdef double[:, ::1] Z = result
    for row in range(n - 1):
        poll_sometimes(team, row)
        count = 0
        for column in range(2):
            Z[row, column] = cell = merges[row, column] - 1
            count += Z[<Py_ssize_t>cell - n, 3] if n <= cell < n + row else 1
        Z[row, 2], Z[row, 3] = merges[row, 2], count
    return result


def subtree_maxima(const double[:, ::1] Z, const double[:] values):
    """Return, for each row, the largest of `values` over it and the rows below it."""
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, n = Z.shape[0] + 1
    cdef Team team = Team()
    result = np.empty(n)
    # Leaves share slot 0, which avoids a branch that could not be predicted.
    cdef double[::1] largest = result
    cdef double left, right
    largest[0] = -INFINITY
    for row in range(n - 1):
        poll_sometimes(team, row)
        left = largest[max(left_of(merges, row) - n + 1, 0)]
        right = largest[max(right_of(merges, row) - n + 1, 0)]
        largest[row + 1] = max(values[row], max(left, right))
    return result[1:]


def leaf_starts(const double[:, ::1] Z):
    """Return, for each node, the place of its first leaf in the drawing."""
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, left, n = Z.shape[0] + 1
    cdef Team team = Team()
    result = np.empty(2 * n - 1, np.intp)
    cdef Py_ssize_t[::1] start = result
    start[2 * n - 2] = 0
    for row in range(n - 2, -1, -1):
        poll_sometimes(team, row)
        left = left_of(merges, row)
        start[left] = start[n + row]
        start[right_of(merges, row)] = start[n + row] + size_of(merges, n, left)
    return result


def entered_from_right(const double[:, ::1] Z, const int[:, ::1] ends):
    """Flag the merges in which a walk from leaf 0 reaches the right child first.

    The walk follows a spanning tree. Row i of `ends` is the edge that makes merge i.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, a, b, left, right, n = Z.shape[0] + 1
    cdef Team team = Team()
    cdef const Py_ssize_t[::1] start = leaf_starts(Z)
    # By node: the place of the leaf at which the walk enters it.
    cdef Py_ssize_t[::1] entry = np.empty(2 * n - 1, np.intp)
    result = np.empty(n - 1, bool)
    cdef unsigned char[::1] is_right = result.view(np.uint8)
    entry[2 * n - 2] = start[0]
    for row in range(n - 2, -1, -1):
        poll_sometimes(team, row)
        left, right = left_of(merges, row), right_of(merges, row)
        a, b = start[ends[row, 0]], start[ends[row, 1]]
        entry[left], entry[right] = min(a, b), max(a, b)
        is_right[row] = entry[n + row] >= start[right]
        entry[right if is_right[row] else left] = entry[n + row]
    return result


def breadth_first(const double[:, ::1] Z):
    """Return the rows level by level from the root, right child first."""
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t head, row, tail = 1, n = Z.shape[0] + 1
    cdef Team team = Team()
    result = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] queue = result
    queue[0] = n - 2
    for head in range(n - 1):
        poll_sometimes(team, head)
        row = queue[head]
        # A leaf is written too, and then overwritten.
        queue[tail] = right_of(merges, row) - n
        tail += queue[tail] >= 0
        queue[tail] = left_of(merges, row) - n
        tail += queue[tail] >= 0
    return result[:n - 1]


def link_statistics(const double[:, ::1] Z, Py_ssize_t depth, double unit):
    """Return the inconsistency matrix, over `depth` levels of links.

    Heights are squared in multiples of `unit`, a power of two.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, link, level, top, count, i, n = Z.shape[0] + 1
    cdef Py_ssize_t unpolled = 0
    cdef double height, total, squares, spread, scale = 1 / unit
    cdef Team team = Team()
    result = np.zeros((n - 1, 4))
    cdef double[:, ::1] R = result
    cdef Py_ssize_t[:, ::1] stack = np.empty((min(depth, n) + 2, 2), np.intp)
    cdef double[::1] heights = np.empty(n)
    with nogil:
        for row in range(n - 1):
            stack[0, 0], stack[0, 1], top, count = row, 1, 1, 0
            while top:
                top -= 1
                link, level = stack[top, 0], stack[top, 1]
                heights[count] = merges[link].height * scale
                count += 1
                if level < depth:
                    stack[top, 0], stack[top, 1] = left_of(merges, link) - n, level + 1
                    top += stack[top, 0] >= 0
                    stack[top, 0], stack[top, 1] = right_of(merges, link) - n, level + 1
                    top += stack[top, 0] >= 0
            # Rounding decides the coefficient of equal heights, so keep this formula
            # and this order (left, right, parent): they are SciPy's.
            total = squares = 0
            for i in range(count - 1, -1, -1):
                height = heights[i]
                total += height
                squares += height * height
            R[row, 0], R[row, 2] = total / count * unit, count
            spread = squares - total * total / count
            if count > 1 and spread > 0:
                spread = sqrt(spread / (count - 1))
                R[row, 1] = spread * unit
                R[row, 3] = (heights[0] - total / count) / spread
            unpolled += count
            if unpolled > 100_000:
                unpolled = team.poll()
    return result


def count_clusters(
    const double[:, ::1] Z, const double[:, :, ::1] others, int64_t[::1] counts
):
    """Add to counts[i] the number of other trees that have the cluster of Z's row i.

    They are linkage matrices, or merges in which a union takes the higher slot. In Z's
    order of leaves its clusters are runs, which their ends identify (Day, Journal of
    Classification 2, 1985). The GIL is held, so threads may share `counts`.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef const Merge* other
    cdef Py_ssize_t tree, row, a, b, low, high, size, match, n = Z.shape[0] + 1
    if not others.shape[1] == counts.shape[0] == n - 1 or others.shape[2] != 4:
        raise ValueError("the trees and the counts must have the rows of Z")
    cdef const Py_ssize_t[::1] start = leaf_starts(Z)
    # No two right children start at one place, and no two other nodes end at one.
    cdef Py_ssize_t[::1] starting = np.full(n, n - 2), ending = np.full(n, n - 2)
    for row in range(n - 1):
        a, b = left_of(merges, row), right_of(merges, row)
        if a >= n:
            ending[start[a] + size_of(merges, n, a) - 1] = a - n
        if b >= n:
            starting[start[b]] = b - n
    # By node or slot: the least and the greatest place of a leaf, and the leaves.
    cdef Py_ssize_t[:, ::1] span = np.empty((2 * n - 1, 3), np.intp)
    for tree in range(others.shape[0]):
        other = <const Merge*>&others[tree, 0, 0]
        for a in range(n):
            span[a, 0], span[a, 1], span[a, 2] = start[a], start[a], 1
        for row in range(n - 1):
            a, b = left_of(other, row), right_of(other, row)
            low, high = min(span[a, 0], span[b, 0]), max(span[a, 1], span[b, 1])
            size, b = span[a, 2] + span[b, 2], max(a, b)
            span[b, 0], span[b, 1], span[b, 2] = low, high, size
            span[n + row, 0], span[n + row, 1], span[n + row, 2] = low, high, size
            match = starting[low]
            if start[n + match] != low or merges[match].count != size:
                match = ending[high]
            if start[n + match] == low and merges[match].count == size:
                counts[match] += size == high - low + 1
