"""Flat clusters from a linkage matrix."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from agglo._core.runtime.threads cimport Team
from agglo._core.tree.zrow cimport Merge, left_of, merges_of, poll_sometimes, right_of


def label_by_appearance(
    const double[:, ::1] Z, const double[:] keys, const double[::1] limits
):
    """Return a row of labels for each limit, merging the rows with key <= limit.

    No key may be less than a key below it. For each leaf except the first, there is one
    merge at which it stops being the lowest leaf of its cluster. From then on it has
    the label of a lower leaf. With this pointer representation (Sibson 1973), each cut
    is one pass over the leaves.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, leaf, cut, a, b, n = Z.shape[0] + 1
    cdef int64_t clusters
    cdef bint merged
    cdef int[::1] lowest = np.arange(2 * n - 1, dtype=np.intc)
    cdef int[::1] follows = np.empty(n, np.intc)
    cdef double[::1] since = np.empty(n)
    cdef Team team = Team()
    result = np.empty((limits.shape[0], n), np.int64)
    cdef int64_t[:, ::1] labels = result
    with nogil:
        for row in range(n - 1):
            poll_sometimes(team, row)
            a, b = lowest[left_of(merges, row)], lowest[right_of(merges, row)]
            lowest[n + row] = follows[max(a, b)] = min(a, b)
            since[max(a, b)] = keys[row]
        for cut in range(limits.shape[0]):
            labels[cut, 0], clusters = 0, 1
            for leaf in range(1, n):
                poll_sometimes(team, leaf)
                merged = since[leaf] <= limits[cut]
                labels[cut, leaf] = clusters
                labels[cut, leaf] = labels[cut, follows[leaf] if merged else leaf]
                clusters += not merged
            team.poll()
    return result


def path_minima(const double[:, ::1] Z, const double[:] values):
    """Return, for each row, the least of `values` over it and the rows above it."""
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, n = Z.shape[0] + 1
    cdef Team team = Team()
    result = np.empty(2 * n - 1)
    cdef double[::1] least = result
    least[2 * n - 2] = INFINITY
    for row in range(n - 2, -1, -1):
        poll_sometimes(team, row)
        least[n + row] = min(least[n + row], values[row])
        least[left_of(merges, row)] = least[right_of(merges, row)] = least[n + row]
    return result[n:]


def label_by_branch(const double[:, ::1] Z, const double[:] keys, double limit):
    """Label, from 1, the largest subtrees whose top row has key <= limit.

    Labels run from left to right, but a leaf comes after a sibling that is a
    subtree, as in SciPy's `fcluster`.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, a, b, n = Z.shape[0] + 1
    cdef Team team = Team()
    cdef int label, step
    result = np.ones(2 * n - 1, np.intc)
    # Going up, a node's number of clusters. Going down, its first label, which is
    # negative inside a cluster.
    cdef int[::1] slot = result
    with nogil:
        for row in range(n - 1):
            poll_sometimes(team, row)
            step = slot[left_of(merges, row)] + slot[right_of(merges, row)]
            slot[n + row] = 1 if keys[row] <= limit else step
        slot[2 * n - 2] = 1
        for row in range(n - 2, -1, -1):
            poll_sometimes(team, row)
            a, b, label = left_of(merges, row), right_of(merges, row), slot[n + row]
            if label < 0 or keys[row] <= limit:
                slot[a] = slot[b] = -abs(label)
            else:
                if a < n <= b:
                    a, b = b, a
                slot[a], slot[b] = label, label + slot[a]
    return np.abs(result[:n])


def find_leaders(const double[:, ::1] Z, const int64_t[::1] labels):
    """Return the largest subtrees of one label each, and a leaf of each.

    They come in the post-order of their parents, left child first.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t row, node, a, b, top = 1, found = 0, n = Z.shape[0] + 1
    cdef Team team = Team()
    # A leaf of the node if all its leaves have one label, else -1.
    members = np.arange(2 * n - 1)
    cdef Py_ssize_t[::1] member = members
    cdef Py_ssize_t[::1] stack = np.empty(n, np.intp)
    result = np.empty(n, np.intp)
    cdef Py_ssize_t[::1] leaders = result
    for row in range(n - 1):
        poll_sometimes(team, row)
        a, b = member[left_of(merges, row)], member[right_of(merges, row)]
        member[n + row] = a if min(a, b) >= 0 and labels[a] == labels[b] else -1
    if member[2 * n - 2] >= 0:
        leaders[0], found, top = 2 * n - 2, 1, 0
    # Parent, right, left is post-order backward.
    stack[0] = n - 2
    while top:
        top -= 1
        a, b = left_of(merges, stack[top]), right_of(merges, stack[top])
        for node in (b, a):
            if member[node] >= 0:
                leaders[found] = node
                found += 1
        for node in (a, b):
            if member[node] < 0:
                stack[top] = node - n
                top += 1
    nodes = result[:found][::-1]
    return nodes, members[nodes]


def same_partition(const int64_t[::1] first, const int64_t[::1] second):
    """Say whether two labellings, with labels from 0 to n, make the same clusters."""
    cdef Py_ssize_t i, a, b, n = first.shape[0]
    # For each first label, 1 more than its second label. It is 0 until that is known.
    cdef int64_t[::1] partner = np.zeros(n + 1, np.int64)
    cdef unsigned char[::1] is_taken = np.zeros(n + 1, np.uint8)
    for i in range(n):
        a, b = first[i], second[i]
        if partner[a] != b + 1:
            if partner[a] or is_taken[b]:
                return False
            partner[a], is_taken[b] = b + 1, True
    return True
