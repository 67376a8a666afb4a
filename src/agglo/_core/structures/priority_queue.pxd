"""A binary heap that gives the lowest key first. In a tie, the lowest item is first.

An entry is never changed. Its `stamp` lets the owner see that it is out of date.
"""


cdef struct Queued:
    double key
    int item, stamp


cdef struct PriorityQueue:
    Queued* entries
    Py_ssize_t count


cdef inline bint precedes(Queued a, Queued b) noexcept nogil:
    return a.key < b.key or (a.key == b.key and a.item < b.item)


cdef inline void push(PriorityQueue* queue, Queued entry) noexcept nogil:
    cdef Py_ssize_t at = queue.count
    queue.count += 1
    while at and precedes(entry, queue.entries[(at - 1) // 2]):
        queue.entries[at] = queue.entries[(at - 1) // 2]
        at = (at - 1) // 2
    queue.entries[at] = entry


cdef inline Queued pop(PriorityQueue* queue) noexcept nogil:
    cdef Queued* entries = queue.entries
    cdef Queued top = entries[0]
    cdef Py_ssize_t at = 0, child = 1
    queue.count -= 1
    while child < queue.count:
        if child + 1 < queue.count:
            child += precedes(entries[child + 1], entries[child])
        if not precedes(entries[child], entries[queue.count]):
            break
        entries[at], at, child = entries[child], child, 2 * child + 1
    entries[at] = entries[queue.count]
    return top
