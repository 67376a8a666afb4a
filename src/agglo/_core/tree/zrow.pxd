"""The columns of a linkage matrix.

With n leaves, row i joins two nodes into node n + i. Children come before their
parent, so a loop over the rows goes up the tree, and a reversed loop goes down.
Only `walks.find_fault` may be given a matrix that has not been checked.
"""

from agglo._core.runtime.threads cimport Team


cdef struct Merge:
    double left, right, height, count


cdef inline const Merge* merges_of(const double[:, ::1] Z) noexcept nogil:
    return <const Merge*>&Z[0, 0]


cdef inline Py_ssize_t left_of(const Merge* merges, Py_ssize_t row) noexcept nogil:
    return <Py_ssize_t>merges[row].left


cdef inline Py_ssize_t right_of(const Merge* merges, Py_ssize_t row) noexcept nogil:
    return <Py_ssize_t>merges[row].right


cdef inline Py_ssize_t size_of(
    const Merge* merges, Py_ssize_t n, Py_ssize_t node
) noexcept nogil:
    return 1 if node < n else <Py_ssize_t>merges[node - n].count


cdef inline int poll_sometimes(Team team, Py_ssize_t step) except -1 nogil:
    """Check for Ctrl-C every 4096 steps, since a tree may have millions of rows."""
    return team.poll() if step % 4096 == 4095 else 0
