"""The nearest-neighbour chain, for complete, average, weighted and Ward linkage.

These methods are reducible: a union is never nearer to a third cluster than the
nearer of its parts. So two clusters that are each other's nearest can be merged
at once, and the rest of the chain stays valid (Murtagh 1983; Müllner 2011).
"""

from libc.string cimport memset

from agglo._core.linkage.space cimport Merge, Neighbour, Space, report

cdef enum:
    GONE = 255


def follow_chain(Space space not None, double[:, ::1] merges not None, bint in_sweeps):
    """Fill `merges` in the order of work, which is not the order of height.

    As in SciPy, an empty chain starts at the lowest live slot. That lets some
    clusters grow huge beside single points, which slows a spatial search. So if
    ties are free, start `in_sweeps`: at the next slot not yet merged in this sweep.
    """
    cdef Py_ssize_t n = space.n, step, length = 0, lowest = 0, tip, previous, a, b
    cdef Py_ssize_t* chain = space.buffers.indices(n + 1)
    # The sweep in which each slot is due. Each sweep at least halves the clusters.
    cdef unsigned char* due = <unsigned char*>space.buffers.take(n, 1)
    cdef int sweep = 0
    cdef Merge* out = <Merge*>&merges[0, 0]
    cdef double* height = space.buffers.reals(n * in_sweeps)
    cdef Neighbour found
    cdef double began = space.team.done
    with nogil:
        memset(due, 0, n)
        memset(height, 0, n * in_sweeps * sizeof(double))
        for step in range(n - 1):
            while length and due[chain[length - 1]] == GONE:
                length -= 1
            if length == 0:
                while due[lowest] > sweep:
                    lowest += 1
                    if lowest == n:
                        lowest, sweep = 0, sweep + 1
                chain[0], length = lowest, 1
            while True:
                tip = chain[length - 1]
                previous = chain[length - 2] if length > 1 else -1
                # Rounding can break reducibility and bring a cluster in twice.
                if length > n or previous == tip or (
                    length > 1 and due[previous] == GONE
                ):
                    chain[0], length, previous = tip, 1, -1
                space.nearest(tip, previous, &found)
                if found.slot == previous:
                    break
                chain[length] = found.slot
                length += 1
                if length % 16 == 0:
                    space.team.poll()
            length -= 2
            a, b = min(tip, previous), max(tip, previous)
            out[step] = Merge(a, b, found.distance, 0)
            if in_sweeps:  # rounding must not sort a union before its parts
                height[b] = out[step].height = max(found.distance, height[a], height[b])
            due[a], due[b] = GONE, sweep + in_sweeps
            space.merge(a, b, found.distance)
            if step % 16 == 15:
                report(space.team, began, step, n, space.quadratic)
