"""The nearest-neighbour chain, for reducible methods.

Under such a method, a union is never nearer to a third cluster than the nearer of
its parts. So two clusters that are each other's nearest can be merged at once, and
the rest of the chain stays valid (Murtagh 1983; Müllner 2011).
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from agglo._core.linkage.space cimport Merge, Neighbour, Space, report
from agglo._core.runtime.arrays cimport rows_of_tree
from agglo._core.runtime.buffers cimport Buffers

cdef enum:
    # GONE and RESTING are values of `due` that are higher than any sweep's number.
    GONE = 255  # the cluster has merged into another slot
    RESTING = 254  # no other cluster is within the ceiling
    # In sweeps, a chain is given up after about this many merges in a row at its tip.
    PATIENCE = 8
    # The rounds stop when one merges less than 1 / FEWEST_MERGED of the clusters.
    FEWEST_MERGED = 1024
    UNKNOWN = -2  # a nearest cluster that has not been searched for


cdef struct Link:
    int slot
    int returns  # how often the chain has shrunk back to it


@cython.final
cdef class Chain:
    """Fills `merges` in the order of work, which is not the order of height.

    As in SciPy, an empty chain starts at the lowest live slot. Some clusters then grow
    very large while others are still single points, and a remote cluster stays at the
    start of the chain. Both make a spatial search slow. So if ties need not follow
    SciPy, use `in_sweeps`. Each sweep starts a chain from every cluster that it has not
    yet merged.

    In sweeps, no chain starts from a cluster whose nearest is above the `ceiling`,
    since that distance can only grow. The last rows of `merges` are then left
    unwritten.
    """

    cdef Buffers buffers
    cdef object merges
    cdef Merge* out
    cdef bint in_sweeps
    cdef Py_ssize_t n, step, length, start, resting
    cdef double ceiling
    cdef Link* links
    # The sweep in which each slot is due. Each sweep merges a third of the clusters.
    cdef unsigned char* due
    cdef int sweep
    cdef double* height  # of each slot's last merge

    def __init__(self, merges, bint in_sweeps, double ceiling=INFINITY):
        cdef Py_ssize_t i, n = len(merges) + 1
        self.merges, self.n, self.in_sweeps = merges, n, in_sweeps
        self.out = <Merge*>rows_of_tree(merges, n)
        self.buffers, self.ceiling = Buffers(), ceiling if in_sweeps else INFINITY
        self.links = <Link*>self.buffers.take(n + 1, sizeof(Link) + 1)
        self.due = <unsigned char*>(self.links + n + 1)
        memset(self.due, 0, n)
        if in_sweeps:
            self.height = self.buffers.reals(n)
            for i in range(n):
                self.height[i] = -INFINITY

    @property
    def is_done(self):
        return self.step + self.resting >= self.n - 1

    cpdef advance(self, Space space, Py_ssize_t count):
        """Make up to `count` more merges. Each call may use another space."""
        cdef Py_ssize_t first = self.step, stop = min(first + count, self.n - 1)
        if space is None or space.n != self.n:
            raise ValueError("the space must have one more slot than there are merges")
        cdef double began = space.team.done
        with nogil:
            while self.step < stop and self.step + self.resting < self.n - 1:
                self.merge_next(space)
                if (self.step + self.resting) % 16 == 0:
                    report(
                        space.team, began, self.step - first, self.n - first,
                        space.quadratic,
                    )

    def merge_in_rounds(self, Space space not None, Py_ssize_t most, double floor):
        """Begin by merging all reciprocal pairs above `floor`, round after round.

        The space may give slot -1 for a nearest that it cannot prove. The rounds then
        skip that cluster. They continue until `most` merges are made. Returns their
        number.
        """
        cdef Py_ssize_t a, b, before, n = self.n
        cdef Buffers buffers = Buffers()
        cdef Neighbour* found = <Neighbour*>buffers.take(n, sizeof(Neighbour))
        cdef double began = space.team.done
        for a in range(n):
            found[a].slot = UNKNOWN
        with nogil:
            while self.step < min(most, n - 1):
                for a in range(n):
                    if found[a].slot == UNKNOWN and self.due[a] != GONE:
                        space.nearest(a, -1, found + a)
                        space.team.poll()
                before = self.step
                for a in range(n):
                    b = found[a].slot
                    if a < b < n and found[b].slot == a and self.step < most and (
                        floor < found[a].distance <= self.ceiling
                    ):
                        found[a].slot = found[b].slot = n
                        self.join(space, a, b, found[a].distance)
                        space.team.poll()
                # Slot n marks this round's merges. No other cluster's nearest changes.
                for a in range(n):
                    if 0 <= found[a].slot < n and found[found[a].slot].slot == n:
                        found[a].slot = UNKNOWN
                for a in range(n):
                    found[a].slot = UNKNOWN if found[a].slot == n else found[a].slot
                report(space.team, began, self.step, 4 * n, False)
                if (self.step - before) * FEWEST_MERGED < n:
                    break
        return self.step

    cdef inline void resume(self) noexcept nogil:
        """Leave a live cluster at the tip of the chain."""
        while self.length and self.due[self.links[self.length - 1].slot] == GONE:
            self.length -= 1
        if self.length and self.in_sweeps:
            self.links[self.length - 1].returns += 1
            # Adding the length pays for the searches that are thrown away.
            if self.links[self.length - 1].returns > PATIENCE + self.length:
                if self.due[self.links[0].slot] < RESTING:
                    self.due[self.links[0].slot] = self.sweep + 1
                self.length = 0
        if self.length == 0:
            while self.due[self.start] > self.sweep:
                self.start += 1
                if self.start == self.n:
                    self.start, self.sweep = 0, self.sweep + 1
            self.links[0], self.length = Link(self.start, 0), 1

    cdef inline int merge_next(self, Space space) except -1 nogil:
        cdef Py_ssize_t tip, previous
        cdef Neighbour found
        self.resume()
        while True:
            tip = self.links[self.length - 1].slot
            previous = self.links[self.length - 2].slot if self.length > 1 else -1
            # Rounding can break reducibility and bring a cluster in twice.
            if self.length > self.n or previous == tip or (
                previous >= 0 and self.due[previous] == GONE
            ):
                self.links[0], self.length, previous = Link(tip, 0), 1, -1
            space.nearest(tip, previous, &found)
            if found.distance > self.ceiling and previous < 0:
                self.resting += self.due[tip] != RESTING
                self.due[tip], self.length = RESTING, 0
                return 0
            if found.slot == previous:
                break
            self.links[self.length] = Link(found.slot, 0)
            self.length += 1
            if self.length % 16 == 0:
                space.team.poll()
        self.length -= 2
        return self.join(space, min(tip, previous), max(tip, previous), found.distance)

    cdef inline int join(
        self, Space space, Py_ssize_t a, Py_ssize_t b, double distance
    ) except -1 nogil:
        cdef double height = distance
        if self.in_sweeps:  # rounding must not sort a union before its parts
            self.height[b] = height = max(height, self.height[a], self.height[b])
        self.out[self.step] = Merge(a, b, height, 0)
        self.step += 1
        # Rounding can bring a cluster back under the ceiling.
        self.resting -= (self.due[a] == RESTING) + (self.due[b] == RESTING)
        self.due[a], self.due[b] = GONE, self.sweep + self.in_sweeps
        return space.merge(a, b, distance)


def follow_chain(Space space not None, merges, bint in_sweeps=False):
    """Merge a space down to one cluster."""
    Chain(merges, in_sweeps).advance(space, space.n)


cdef int follow_again(object chain, Space space, Merge* out) except -1 nogil:
    """Use the memory of a `Chain`, not in sweeps, for a whole new space of its size."""
    (<Chain>chain).out = out
    (<Chain>chain).step = (<Chain>chain).length = (<Chain>chain).start = 0
    memset((<Chain>chain).due, 0, space.n)
    while (<Chain>chain).step < space.n - 1:
        (<Chain>chain).merge_next(space)
    return 0
