"""Divide a node of the k-d tree.

Splits are at the middle of a box's longest side, which works well even with heavy tails
(Maneewongvatana and Mount 1999).
"""

from agglo._core.linkage.vector.kdtree.nodes cimport FAN, Node, Tree, box_of
from agglo._core.runtime.atomics cimport fetch_add
from agglo._core.runtime.simd cimport LANES, doubles, larger, least_lane, load, smaller

cdef enum:
    # A subtree of up to this many entries is built in one block of work.
    SMALL = 2048
    # Searches are recursive, and a level takes under 1 kB of the stack. Below this
    # level, entries are divided by their number, so that few more levels follow.
    DEEP = 128


cdef inline void measure(
    Tree* tree, int link, Py_ssize_t start, Py_ssize_t count, Py_ssize_t first,
    Py_ssize_t stop,
) noexcept nogil:
    """Set a child's box, for features first..stop-1."""
    cdef double* box = box_of(tree, link)
    cdef const double* values
    cdef doubles lows, highs
    cdef double low, high
    cdef Py_ssize_t k, i
    for k in range(first, stop):
        values = tree.entries + k * tree.stride + start
        if count < LANES:
            low = high = values[0]
            for i in range(1, count):
                low, high = min(low, values[i]), max(high, values[i])
        else:
            lows = highs = load(values + count - LANES)
            for i from 0 <= i < count - LANES by LANES:
                lows = smaller(load(values + i), lows)
                highs = larger(load(values + i), highs)
            low, high = least_lane(lows), -least_lane(-highs)
        box[2 * k * FAN], box[(2 * k + 1) * FAN] = low, high


cdef inline int halve(Tree* tree, int link, Py_ssize_t start, int count) noexcept nogil:
    """Put the entries below the middle of the longest side first; count them."""
    cdef const double* box = box_of(tree, link)
    cdef Py_ssize_t k, axis = 0, i, fewer = 0, misplaced = 0, others = 0
    cdef double side, longest = 0
    for k in range(tree.d):
        side = box[(2 * k + 1) * FAN] - box[2 * k * FAN]
        if side > longest:
            axis, longest = k, side
    cdef double middle = box[2 * axis * FAN] + 0.5 * longest
    cdef double* values = tree.entries + axis * tree.stride + start
    for i in range(count):
        fewer += values[i] < middle
    if fewer == 0 or fewer == count:  # no room between them: any split will do
        return count // 2
    # List the entries on the wrong side, without branches, then swap them.
    cdef int* left = tree.link_at + start
    cdef int* right = left + fewer
    cdef int* slots = tree.slot_at + start
    for i in range(fewer):
        left[misplaced] = i
        misplaced += values[i] >= middle
    for i in range(fewer, count):
        right[others] = i
        others += values[i] < middle
    for k in range(tree.d + 2 * tree.weighted):
        values = tree.entries + k * tree.stride + start
        for i in range(misplaced):
            values[left[i]], values[right[i]] = values[right[i]], values[left[i]]
    for i in range(misplaced):
        slots[left[i]], slots[right[i]] = slots[right[i]], slots[left[i]]
    return fewer


cdef inline int level_of(Tree* tree, int index) noexcept nogil:
    cdef int level = 0
    while index:
        index, level = tree.nodes[index].parent // FAN, level + 1
    return level


cdef inline void split_node(Tree* tree, int index) noexcept nogil:
    cdef Node* node = tree.nodes + index
    cdef int[FAN] start
    cdef int i, lane, fullest = 0, lanes = 1, fewer, child
    cdef bint is_deep = level_of(tree, index) >= DEEP
    start[0], node.count[0] = node.start, node.stop - node.start
    measure(tree, index * FAN, start[0], node.count[0], 0, tree.d)
    while lanes < FAN and node.count[fullest] > tree.leaf_size:
        if is_deep:
            fewer = node.count[fullest] // 2
        else:
            fewer = halve(
                tree, index * FAN + fullest, start[fullest], node.count[fullest]
            )
        start[lanes] = start[fullest] + fewer
        node.count[lanes], node.count[fullest] = node.count[fullest] - fewer, fewer
        measure(tree, index * FAN + fullest, start[fullest], fewer, 0, tree.d)
        measure(tree, index * FAN + lanes, start[lanes], node.count[lanes], 0, tree.d)
        lanes += 1
        for lane in range(lanes):
            if node.count[lane] > node.count[fullest]:
                fullest = lane
    node.live = (1 << lanes) - 1
    for lane in range(lanes, FAN):
        measure(tree, index * FAN + lane, start[0], 1, 0, tree.d + 2)
        box_of(tree, index * FAN + lane)[(2 * tree.d + 1) * FAN] = 0
    for lane in range(lanes):
        fewer = node.count[lane] if tree.weighted else 1
        measure(tree, index * FAN + lane, start[lane], fewer, tree.d, tree.d + 2)
        if node.count[lane] <= tree.leaf_size:
            node.child[lane] = ~start[lane]
            for i in range(start[lane], start[lane] + node.count[lane]):
                tree.link_at[i] = index * FAN + lane
                tree.position_of[tree.slot_at[i]] = i
            continue
        node.child[lane] = child = fetch_add(&tree.nodes_made, 1)
        tree.nodes[child].parent = index * FAN + lane
        tree.nodes[child].start = start[lane]
        tree.nodes[child].stop = start[lane] + node.count[lane]
        if node.stop - node.start <= SMALL:
            split_node(tree, child)
        else:
            tree.queue[fetch_add(&tree.queued, 1)] = child
