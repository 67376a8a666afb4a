"""Müllner's generic algorithm (arXiv 1109.2378), for methods that are not reducible.

A union can be nearer to a third cluster than either part, so each merge must join
the closest pair of all. A heap holds a lower bound on each cluster's distance to
its candidate, which is brought up to date only when it reaches the top.
"""

from libc.math cimport INFINITY

from agglo._core.linkage.heap cimport Heap, put, remove, set_key, sink
from agglo._core.linkage.space cimport Merge, Neighbour, Space, report
from agglo._core.runtime.arrays cimport rows_of_tree

cdef enum:
    POLL_EVERY = 16  # steps; reading the clock this often costs little


def merge_closest(Space space not None, merges, double ceiling=INFINITY):
    """Fill `merges` with the closest pair at each step. There may be inversions.

    The first merge above the `ceiling` is the last that is written.
    """
    cdef Py_ssize_t n = space.n, step, i, a, b, searches = 0
    # The slots in the heap. In a one-sided space, the last has no candidate.
    cdef Py_ssize_t ranked = n - space.one_sided
    cdef Neighbour* found = <Neighbour*>space.buffers.take(
        n, 2 * sizeof(Neighbour) + 3 * sizeof(Py_ssize_t)
    )
    cdef Py_ssize_t* candidate = <Py_ssize_t*>(found + 2 * n)
    cdef Py_ssize_t* parent = candidate + n  # the slot that absorbed each, or itself
    cdef Heap heap = Heap(found + n, parent + n, ranked)
    cdef Merge* out = <Merge*>rows_of_tree(merges, n)
    cdef double height, began = space.team.done
    with nogil:
        space.first_candidates(found)
        for i in range(n):
            parent[i] = i
        for i in range(ranked):
            candidate[i] = found[i].slot
            put(&heap, i, Neighbour(i, found[i].distance))
        for i in range(ranked // 2 - 1, -1, -1):
            sink(&heap, i, heap.items[i])

        for step in range(n - 1):
            while True:
                a, height = heap.items[0].slot, heap.items[0].distance
                b = candidate[a]
                while parent[b] != b:
                    parent[b] = parent[parent[b]]
                    b = parent[b]
                if b != a and space.distance(a, b) == height:
                    break
                renew(space, &heap, candidate, a)
                searches += 1
                if searches % POLL_EVERY == 0:
                    space.team.poll()
            a, b = min(a, b), max(a, b)
            out[step] = Merge(a, b, height, 0)
            if height > ceiling:
                break
            space.merge(a, b, height)
            if step == n - 2:
                break
            remove(&heap, a)
            parent[a] = b
            for i in range(space.overtaken(b, found)):
                candidate[found[i].slot] = b
                set_key(&heap, found[i].slot, found[i].distance)
            if b < ranked:
                renew(space, &heap, candidate, b)
            if step % POLL_EVERY == POLL_EVERY - 1:
                report(space.team, began, step, n, space.quadratic)


cdef inline int renew(
    Space space, Heap* heap, Py_ssize_t* candidate, Py_ssize_t slot
) except -1 nogil:
    cdef Neighbour found
    space.candidate(slot, &found)
    candidate[slot] = found.slot
    set_key(heap, slot, found.distance)
    return 0
