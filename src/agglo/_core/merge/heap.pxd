"""A binary min-heap of slots whose keys can change.

Centroid and median ties go to whichever slot is on top, so equal keys never swap
and the left child wins, as in SciPy's heap.
"""

from agglo._core.merge.space cimport Neighbour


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
        if child + 1 < heap.size:
            child += heap.items[child + 1].distance < heap.items[child].distance
        if not heap.items[child].distance < item.distance:
            break
        put(heap, at, heap.items[child])
        at, child = child, 2 * child + 1
    put(heap, at, item)


cdef inline void set_key(Heap* heap, Py_ssize_t slot, double key) noexcept nogil:
    cdef Py_ssize_t at = heap.place[slot]
    if key >= heap.items[at].distance:
        sink(heap, at, Neighbour(slot, key))
        return
    while at and key < heap.items[(at - 1) // 2].distance:
        put(heap, at, heap.items[(at - 1) // 2])
        at = (at - 1) // 2
    put(heap, at, Neighbour(slot, key))


cdef inline void remove(Heap* heap, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t at = heap.place[slot]
    heap.size -= 1
    cdef Neighbour last = heap.items[heap.size]
    if at < heap.size:
        heap.place[last.slot] = at
        set_key(heap, last.slot, last.distance)
