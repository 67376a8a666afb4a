"""The coordinates of a dendrogram, in time that grows with the part shown."""

import numpy as np

from agglo._core.tree.zrow cimport Merge, left_of, merges_of, right_of


def post_order(const double[:, ::1] Z, Py_ssize_t first_row, Py_ssize_t last_level):
    """List the nodes shown, children first; a tip is given as ~node.

    Rows before `first_row`, and those deeper than `last_level`, become tips.
    """
    cdef const Merge* merges = merges_of(Z)
    cdef Py_ssize_t node, level, top = 1, n = Z.shape[0] + 1
    cdef Py_ssize_t most = n - first_row, place = 2 * most - 1
    result = np.empty(place, np.intp)
    cdef Py_ssize_t[::1] nodes = result
    cdef Py_ssize_t[:, ::1] stack = np.empty((most, 2), np.intp)
    stack[0, 0], stack[0, 1] = 2 * n - 2, 0
    while top:
        top -= 1
        place -= 1
        node, level = stack[top, 0], stack[top, 1]
        # SciPy's level rule never contracts row 0.
        if node < n + first_row or (level > last_level and node > n):
            nodes[place] = ~node
        else:
            nodes[place] = node
            stack[top, 0] = left_of(merges, node - n)
            stack[top + 1, 0] = right_of(merges, node - n)
            stack[top, 1] = stack[top + 1, 1] = level + 1
            top += 2
    return result[place:]


cdef struct Branch:
    double place, height
    Py_ssize_t last_tip
    bint is_tip


def draw_links(const double[:, ::1] Z, const Py_ssize_t[::1] nodes):
    """Place the result of `post_order`; return the arrays of a `Layout`."""
    cdef Py_ssize_t i, side, tip = 0, link = 0, top = 0, n = Z.shape[0] + 1
    cdef Py_ssize_t links = nodes.shape[0] // 2
    cdef double height
    arrays = (
        np.empty(links + 1, np.intp), np.empty(links, np.intp),
        np.empty((links, 4)), np.empty((links, 4)),
        np.empty(links, np.intp), np.zeros(links + 1, np.intp),
    )
    cdef Py_ssize_t[::1] tips, rows, left_to_right, link_of_tip
    cdef double[:, ::1] places, heights
    tips, rows, places, heights, left_to_right, link_of_tip = arrays
    cdef double[:, ::1] buffer = np.empty((links + 1, (sizeof(Branch) + 7) // 8))
    # The subtrees that still wait for a parent.
    cdef Branch* stack = <Branch*>&buffer[0, 0]
    cdef Branch* child
    for i in range(nodes.shape[0]):
        if nodes[i] < 0:
            tips[tip] = ~nodes[i]
            stack[top] = Branch(10 * tip + 5, 0, tip, True)
            tip += 1
        else:
            top -= 2
            rows[link] = nodes[i] - n
            height = Z[rows[link], 2]
            for side in range(2):
                child = &stack[top + side]
                places[link, 2 * side] = places[link, 2 * side + 1] = child.place
                heights[link, 3 * side], heights[link, 1 + side] = child.height, height
                if child.is_tip:
                    link_of_tip[child.last_tip] = link
            left_to_right[stack[top].last_tip] = link
            stack[top] = Branch(
                (places[link, 0] + places[link, 3]) / 2, height, tip - 1, False
            )
            link += 1
        top += 1
    return arrays
