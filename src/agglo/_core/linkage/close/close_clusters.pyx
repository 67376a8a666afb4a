"""A space that stores only the distances up to a height, called the *ceiling*.

Under a reducible method, a union is within the ceiling of a third cluster only if one
of its parts is. Each union inherits the edges of its parts. So the edges always include
every pair of clusters that could merge.

If only one part has an edge to the third cluster, complete linkage drops that edge. The
other methods compute the other part's distance from the members.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from agglo._core.distance.source cimport Source
from agglo._core.linkage.graph.pace cimport pace
from agglo._core.linkage.lance_williams cimport Method, Union, merged, read_method
from agglo._core.linkage.space cimport Neighbour, Space
from agglo._core.linkage.vector.centroids cimport Clusters
from agglo._core.linkage.vector.work cimport Work
from agglo._core.runtime.threads cimport Team

cdef enum:
    NONE = -1
    BATCH = 256  # pairs of members that are measured at once
    LINK_COST = 5  # in the units of `Work`, for following one link


cdef struct Link:
    # Edge e has link 2e at its lower point, and 2e + 1 at its higher.
    int neighbour, next


cdef struct Slot:
    double size, variance  # the mean squared distance from the centroid, for Ward
    int first_link
    int link_to_it  # from the current cluster, or NONE
    # The members are a list that starts at the slot's own point.
    int next_member, last_member
    double share  # of that point in its cluster's mean


@cython.final
cdef class BetweenPoints(Source):
    """The distances between `clusters` that never merge. It can only `gather`."""

    cdef Clusters clusters

    def __init__(self, Clusters clusters not None):
        self.clusters, self.n = clusters, clusters.n

    cdef void gather(
        self, const int* these, const int* those, Py_ssize_t count, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = self.clusters.squared_distance(these[i], those[i])
            out[i] = out[i] if self.clusters.squared else sqrt(out[i])


@cython.final
cdef class CloseClusters(Space):
    """The points of a source, with an edge for each pair within the ceiling.

    `distances` is overwritten. No result depends on the order of the edges. For a
    cluster without edges, the nearest distance is infinite.
    """

    cdef Source source
    cdef Work work
    cdef Method method
    cdef double ceiling, pair_cost
    cdef Slot* slots
    cdef Link* links
    cdef double[::1] distances  # infinite for an edge that has been dropped

    def __init__(
        self, Source source not None, const int[::1] low not None,
        const int[::1] high not None, double[::1] distances not None, method,
        const double[::1] sizes, double ceiling, double pair_cost, Work work not None,
        Team team not None,
    ):
        cdef int i, e
        cdef bint is_weighted = sizes is not None
        self.source, self.work, self.team, self.n = source, work, team, source.n
        self.method, self.distances = read_method(method), distances
        self.ceiling, self.pair_cost = ceiling, pair_cost
        self.slots = <Slot*>self.buffers.take(self.n, sizeof(Slot))
        self.links = <Link*>self.buffers.take(2 * low.shape[0], sizeof(Link))
        work.note_progress(1)
        with nogil:
            for i in range(self.n):
                self.slots[i] = Slot(
                    sizes[i] if is_weighted else 1, 0, NONE, NONE, NONE, i, 1
                )
            for e in range(low.shape[0]):
                self.attach(2 * e, low[e], high[e])
                self.attach(2 * e + 1, high[e], low[e])
                if is_weighted and self.method.grows_with_size:
                    distances[e] *= sqrt(self.ward_factor(low[e], high[e]))
                pace(team, e)

    cdef inline void attach(self, int link, int slot, int neighbour) noexcept nogil:
        self.links[link] = Link(neighbour, self.slots[slot].first_link)
        self.slots[slot].first_link = link

    cdef inline double ward_factor(self, int a, int b) noexcept nogil:
        cdef double size_a = self.slots[a].size, size_b = self.slots[b].size
        return 2 * size_a * size_b / (size_a + size_b)

    cdef inline int follow(self, int* place) noexcept nogil:
        """Return the link at a place in a list, after removing any dropped links."""
        while place[0] != NONE and self.distances[place[0] >> 1] == INFINITY:
            place[0] = self.links[place[0]].next
        return place[0]

    cdef int nearest(
        self, Py_ssize_t slot, Py_ssize_t previous, Neighbour* found
    ) except -1 nogil:
        cdef int count = 0, link = self.follow(&self.slots[slot].first_link)
        cdef Neighbour other
        found[0] = Neighbour(NONE, INFINITY)
        while link != NONE:
            other = Neighbour(self.links[link].neighbour, self.distances[link >> 1])
            if other.distance < found.distance or (
                other.distance == found.distance
                and found.slot != previous
                and (other.slot == previous or other.slot < found.slot)
            ):
                found[0] = other
            link, count = self.follow(&self.links[link].next), count + 1
        return self.work.spend(count * LINK_COST)

    cdef double from_members(self, int a, int b) except? -1 nogil:
        """Return the distance between two clusters, by an average or Ward's method."""
        cdef int[BATCH] these, those
        cdef double[BATCH] found
        cdef int i, count, x = a, y = b
        cdef double total = 0
        cdef Slot* slots = self.slots
        while x != NONE:
            count = 0
            while x != NONE and count < BATCH:
                these[count], those[count] = min(x, y), max(x, y)
                y, count = slots[y].next_member, count + 1
                if y == NONE:
                    x, y = slots[x].next_member, b
            self.source.gather(these, those, count, found)
            for i in range(count):
                if self.method.grows_with_size:
                    found[i] *= found[i]
                total += slots[these[i]].share * slots[those[i]].share * found[i]
            self.work.spend(count * self.pair_cost)
            if count == BATCH:
                self.team.poll()
        if not self.method.grows_with_size:
            return total
        total -= slots[a].variance + slots[b].variance
        return sqrt(max(total, 0.0) * self.ward_factor(a, b))

    cdef int extend(self, int link, Union pair, int absent, bint is_a) except -1 nogil:
        """Give the union an edge that only one part has. `absent` is the other part."""
        cdef int other = self.links[link].neighbour
        cdef double to_a = self.distances[link >> 1], to_b = to_a
        if self.method.takes_maximum or to_a > self.ceiling:
            self.distances[link >> 1] = INFINITY
            return 0
        if is_a:
            to_a = self.from_members(absent, other)
        else:
            to_b = self.from_members(absent, other)
        self.distances[link >> 1] = merged(
            self.method.formula, pair, to_a, to_b, self.slots[other].size
        )
        return 0

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double height) except -1 nogil:
        cdef Slot* slots = self.slots
        cdef Union pair = Union(slots[a].size, slots[b].size, height, 0)
        cdef int other, a_link, link = self.follow(&slots[a].first_link)
        while link != NONE:
            slots[self.links[link].neighbour].link_to_it = link
            link = self.follow(&self.links[link].next)
        link = self.follow(&slots[b].first_link)
        while link != NONE:
            other = self.links[link].neighbour
            a_link = slots[other].link_to_it
            if other == a:
                self.distances[link >> 1] = INFINITY
            elif a_link == NONE:
                self.extend(link, pair, a, True)
            else:
                self.distances[link >> 1] = merged(
                    self.method.formula, pair, self.distances[a_link >> 1],
                    self.distances[link >> 1], slots[other].size,
                )
                self.distances[a_link >> 1] = INFINITY
            link = self.follow(&self.links[link].next)
        while slots[a].first_link != NONE:
            link = slots[a].first_link
            other = self.links[link].neighbour
            slots[a].first_link = self.links[link].next
            slots[other].link_to_it = NONE
            if self.distances[link >> 1] < INFINITY:
                self.extend(link, pair, b, False)
                self.attach(link, b, other)
                self.links[link ^ 1].neighbour = b
        if not self.method.takes_maximum:
            self.join_members(a, b, height)
        return 0

    cdef void join_members(self, int a, int b, double height) noexcept nogil:
        cdef Slot* slots = self.slots
        cdef double size = slots[a].size + slots[b].size, share = 0.5, rest = 0.5
        if self.method.uses_sizes:
            share, rest = slots[a].size / size, slots[b].size / size
        self.scale_shares(a, share)
        self.scale_shares(b, rest)
        slots[b].variance = (
            share * slots[a].variance + rest * slots[b].variance
            + height * height / (2 * size)
        )
        slots[slots[b].last_member].next_member = a
        slots[b].last_member, slots[b].size = slots[a].last_member, size

    cdef inline void scale_shares(self, int member, double factor) noexcept nogil:
        while member != NONE:
            # A subnormal share would slow the arithmetic down.
            self.slots[member].share = max(self.slots[member].share * factor, 1e-100)
            member = self.slots[member].next_member
