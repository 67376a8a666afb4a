"""The interface of an *index*: a structure that narrows a search for near clusters."""

from libc.math cimport INFINITY

# Multiplying by this gives the next number down, or the one after it.
cdef double JUST_BELOW = 1 - 2.0**-52


cdef struct Listing:
    void* clusters
    Batch* batch
    int lane


cdef class Index:
    def __cinit__(self):
        self.buffers = Buffers()

    cdef int search(self, Query* query) except -1 nogil:
        """Offer every other cluster that may score within the query's limit, once.

        One whose score is within rounding of the limit may be missed. If the method
        is not reducible, so may clusters that are younger than the query's.
        """
        raise NotImplementedError

    cdef int merge(self, Py_ssize_t a, Py_ssize_t b, double score) except -1 nogil:
        """Join two clusters, in `clusters` too."""
        raise NotImplementedError

    cdef void note_growth(self, Py_ssize_t slot) noexcept nogil:
        """Update the index after a cluster has grown while its centroid stayed put."""

    cdef int set_components(self, const int* component) except -1 nogil:
        """Make searches skip their own point's component. Components only join."""
        raise NotImplementedError

    cdef int search_batch(self, Batch* batch, bint quickly) except -1 nogil:
        """Carry out a batch of searches. Any thread may do so `quickly`."""
        cdef Listing listing = Listing(<void*>self.clusters, batch, 0)
        cdef Query query
        cdef double limit, seen = INFINITY
        cdef int q, j
        for q in range(batch.count):
            for j in range(NEAREST):
                batch.scores[j][q], batch.points[j][q] = batch.limits[q], -1
            listing.lane = q
            limit = batch.limits[q] * JUST_BELOW
            query = Query(batch.slots[q], limit, keep, &listing, 0)
            if quickly:
                seen = self.search_quickly(&query)
            else:
                self.search(&query)
            batch.limits[q] = min(batch.scores[NEAREST - 1][q], seen)
            batch.work += query.work
        return 0

    cdef int expect(self, double work) except -1 nogil:
        """Get ready for batches that would otherwise take about this much work."""
        return 0

    cdef double search_quickly(self, Query* query) except -1 nogil:
        """Search as far as is cheap, from any thread, before any merge.

        Returns a score below which nothing within the limit was missed.
        """
        raise NotImplementedError

    cdef int prepare(self, int* slots, Py_ssize_t count) except -1 nogil:
        """Make quick searches from these slots see further. This may reorder them."""
        return 0


cdef double keep(Query* query, Py_ssize_t other) except -1 nogil:
    """Score a point, and list it if it is among the nearest."""
    cdef Listing* listing = <Listing*>query.context
    cdef Batch* batch = listing.batch
    cdef double score = (<Clusters>listing.clusters).squared_distance(query.slot, other)
    cdef int at = NEAREST - 1, q = listing.lane
    query.work += (<Clusters>listing.clusters).work.costs.centroids
    if score < batch.scores[at][q]:
        while at and score < batch.scores[at - 1][q]:
            batch.scores[at][q] = batch.scores[at - 1][q]
            batch.points[at][q] = batch.points[at - 1][q]
            at -= 1
        batch.scores[at][q], batch.points[at][q] = score, other
        query.limit = batch.scores[NEAREST - 1][q] * JUST_BELOW
    return score
