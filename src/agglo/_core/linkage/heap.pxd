"""A binary min-heap of slots whose keys can change.

Centroid and median ties go to whichever slot is on top, so equal keys never swap
and the left child wins, as in SciPy's heap.
"""

from agglo._core.linkage.space cimport Neighbour
from agglo._core.runtime.simd cimport prefetch


cdef struct Heap:
    Neighbour* items
    Py_ssize_t* place  # of each slot among the items
    Py_ssize_t size


cdef inline void put(Heap* heap, Py_ssize_t at, Neighbour item) noexcept nogil:
    heap.items[at] = item
    heap.place[item.slot] = at


cdef inline void sink(Heap* heap, Py_ssize_t at, Neighbour item) noexcept nogil:
    cdef Py_ssize_t child = 2 * at + 1
    while child < heap.size:
        if 4 * child + 10 < heap.size:  # the level after the next
            prefetch(heap.items + 4 * child + 3, 0, 3)
            prefetch(heap.items + 4 * child + 7, 0, 3)
            prefetch(heap.items + 4 * child + 10, 0, 3)
        if child + 1 < heap.size:
            child += heap.items[child + 1].distance < heap.items[child].distance
        if not heap.items[child].distance < item.distance:
            break
        put(heap, at, heap.items[child])
        at, child = child, 2 * child + 1
    put(heap, at, item)


cdef inline void set_key(Heap* heap, Py_ssize_t slot, double key) noexcept nogil:
    cdef Py_ssize_t at = heap.place[slot], start = at
    cdef Neighbour item = Neighbour(slot, key)
    while at and key < heap.items[(at - 1) // 2].distance:
        put(heap, at, heap.items[(at - 1) // 2])
        at = (at - 1) // 2
    if at == start:
        sink(heap, at, item)
    else:
        put(heap, at, item)


cdef inline void remove(Heap* heap, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t at = heap.place[slot]
    heap.size -= 1
    cdef Neighbour last = heap.items[heap.size]
    if at < heap.size:
        heap.place[last.slot] = at
        set_key(heap, last.slot, last.distance)
