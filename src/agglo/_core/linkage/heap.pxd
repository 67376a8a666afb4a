"""A binary min-heap of slots whose keys can change.

Centroid and median ties go to whichever slot is on top, so equal keys never swap
and the left child wins, as in SciPy's heap.
"""

from libc.math cimport fabs

from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.runtime.simd cimport prefetch


cdef struct Heap:
    Neighbour* items
    Py_ssize_t* place  # of each slot among the items
    Py_ssize_t size
    # If not NULL, the space whose keys are only close to SciPy's.
    void* inexact


cdef inline int precedes(void* inexact, Neighbour* a, Neighbour* b) except -1 nogil:
    if inexact != NULL and fabs(a.distance - b.distance) <= (
        (<Space>inexact).relative * a.distance + (<Space>inexact).absolute
    ):
        a.distance = (<Space>inexact).exact_key(a.slot)
        b.distance = (<Space>inexact).exact_key(b.slot)
    return a.distance < b.distance


cdef inline void put(Heap* heap, Py_ssize_t at, Neighbour item) noexcept nogil:
    heap.items[at] = item
    heap.place[item.slot] = at


cdef inline int sink_by(
    void* inexact, Heap heap, Py_ssize_t at, Neighbour item
) except -1 nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < heap.size:
        if 4 * child + 10 < heap.size:  # the level after the next
            prefetch(heap.items + 4 * child + 3, 0, 3)
            prefetch(heap.items + 4 * child + 7, 0, 3)
            prefetch(heap.items + 4 * child + 10, 0, 3)
        if child + 1 < heap.size:
            child += precedes(inexact, heap.items + child + 1, heap.items + child)
        if not precedes(inexact, heap.items + child, &item):
            break
        put(&heap, at, heap.items[child])
        at, child = child, 2 * child + 1
    put(&heap, at, item)
    return 0


cdef inline int sink(Heap* heap, Py_ssize_t at, Neighbour item) except -1 nogil:
    if heap.inexact == NULL:  # a constant gives this case a loop with no calls in it
        return sink_by(NULL, heap[0], at, item)
    return sink_by(heap.inexact, heap[0], at, item)


cdef inline int set_key(Heap* heap, Py_ssize_t slot, double key) except -1 nogil:
    cdef Py_ssize_t at = heap.place[slot], start = at
    cdef Neighbour item = Neighbour(slot, key)
    while at and precedes(heap.inexact, &item, heap.items + (at - 1) // 2):
        put(heap, at, heap.items[(at - 1) // 2])
        at = (at - 1) // 2
    if at == start:
        return sink(heap, at, item)
    put(heap, at, item)
    return 0


cdef inline int remove(Heap* heap, Py_ssize_t slot) except -1 nogil:
    cdef Py_ssize_t at = heap.place[slot]
    heap.size -= 1
    cdef Neighbour last = heap.items[heap.size]
    if at < heap.size:
        heap.place[last.slot] = at
        set_key(heap, last.slot, last.distance)
    return 0
