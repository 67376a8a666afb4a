"""The declarations of `work.pyx`, and the steps whose costs it counts."""

cdef struct Costs:
    # Bounding the entries of a k-d tree's node or leaf, all at once.
    double node
    # Scoring two centroids.
    double centroids
    # One of many distances between two clusters' members.
    double member_pair
    # One step down two clusters' trees, in search of the pairs to compute.
    double descent
    # One distance between points, and one update, in SciPy's arithmetic.
    double replayed_pair, replayed_update
    # One distance that is read from a large matrix, and so misses the cache.
    double stored_pair
    # A distance and an update, in the flat loops for large clusters.
    double dense_pair
    # One lower bound from a 16-bit product, for a band of rows or for a lone row.
    double product, lone_product
    # Selecting and sorting one entry of a long list.
    double listing
    # Rounding one row to 16 bits.
    double quantizing


cdef class Work:
    cdef readonly Costs costs
    cdef readonly double spent
    cdef double budget, allowed

    cdef int spend(self, double units) except -1 nogil
    cdef void note_progress(self, double share) noexcept nogil
