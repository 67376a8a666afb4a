"""The search for a cluster's nearest neighbour, in a span of places.

The inverted index gives the cluster's products with all clusters that share a column
with it. If there are few of these, they are scored one by one. Lower bounds then rule
out most blocks of the other clusters.
"""

from libc.string cimport memset

from agglo._core.distance.inverted cimport CANCELS, Postings, position
from agglo._core.linkage.sparse.clusters cimport (
    BLOCK,
    Bound,
    Clusters,
    by_differences,
    scale_of,
    scales_of,
)
from agglo._core.linkage.sparse.means cimport Mean
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    if_less,
    load,
    lowest_bit,
    prefetch,
    spread,
)

cdef extern from *:
    # A score must beat the best by more than rounding, so that ties cost nothing.
    const double CLEARLY "(1 - 0x1p-49)"
    # The error of about 500 roundings in a numerator, as a share of the two squares.
    const double SLACK "0x1p-44"


cdef struct Search:
    const Clusters* clusters
    Mean mean
    Py_ssize_t place, start, stop  # the span starts and ends with a block
    # By place: the centroid's product with that cluster's sum.
    double* products
    # The cluster's own terms of a score.
    double square, scale
    # The place with the least score so far, or -1 if none has beaten the first `best`.
    Py_ssize_t found
    double best
    char[48] room  # so that threads do not share a cache line


cdef inline Postings postings_in(const Search* search, Py_ssize_t entry) noexcept nogil:
    """Return the part of an entry's column that lies in the span."""
    cdef Postings column = search.clusters.index.columns[
        search.mean.entries[entry].column
    ]
    cdef Py_ssize_t low = position(&column, search.start) if search.start else 0
    if search.stop < search.clusters.width:
        column.count = position(&column, search.stop)
    return Postings(column.places + low, column.values + low, column.count - low)


cdef inline void prefetch_postings(
    const Search* search, Py_ssize_t entry
) noexcept nogil:
    """Prefetch an entry's column. The CPU does that by itself only for long ones."""
    cdef const Postings* column = (
        search.clusters.index.columns + search.mean.entries[entry].column
    )
    prefetch(column.places, 0, 2)
    prefetch(column.values, 0, 2)


cdef inline void add_products(const Search* search, double factor) noexcept nogil:
    cdef double* products = search.products
    cdef Py_ssize_t entry, at
    cdef Postings column
    cdef double x
    for entry in range(search.mean.count):
        column = postings_in(search, entry)
        x = factor * search.mean.entries[entry].at.value
        for at in range(column.count):
            products[column.places[at]] += x * column.values[at]


cdef inline void consider(
    Search* search, Py_ssize_t place, double numerator, double squares, double scale
) noexcept nogil:
    """Take a cluster if it is the nearest so far."""
    cdef double limit = CLEARLY * search.best * scale
    if place == search.place or search.best == 0:
        return
    # Unit rows need no such care, since SciPy's cosine distances cancel too.
    if numerator < CANCELS * squares and not search.clusters.are_unit:
        if numerator - SLACK * squares > limit:
            return
        numerator = by_differences(search.clusters, search.place, place)
    if numerator <= limit:
        search.found, search.best = place, max(numerator, 0.0) / scale


cdef inline double least_product(const Search* search) noexcept nogil:
    """Return a lower bound on the product of any nearer cluster."""
    cdef const Clusters* clusters = search.clusters
    # The score's formula, solved for the product: own / inverse + other, halved.
    cdef double own = (1 - 2 * SLACK) * search.square - search.best * search.scale
    cdef double other = 0.5 * ((1 - 2 * SLACK) * clusters.least_ratio - search.best)
    if clusters.averages:  # then the scales do not depend on the inverses
        own, other = own + other, 0
    own /= clusters.most_inverse if own > 0 else clusters.least_inverse
    return 0.5 * (own + other)


cdef inline void score_sharers(Search* search, bint clear) noexcept nogil:
    """Score the clusters that share a column, and maybe clear their products."""
    cdef const Clusters* clusters = search.clusters
    cdef double* products = search.products
    cdef double product, squares, numerator, scale, least = least_product(search)
    cdef Py_ssize_t entry, at, p
    cdef Postings column
    for entry in range(search.mean.count):
        column = postings_in(search, entry)
        for at in range(column.count):
            p = column.places[at]
            product = products[p]
            if clear:
                products[p] = 0
            if product < least:
                continue
            squares = search.square + clusters.square[p]
            numerator = squares - 2 * product * clusters.inverse[p]
            scale = search.scale + scale_of(clusters, clusters.inverse[p])
            if numerator - SLACK * squares <= search.best * scale:
                consider(search, p, numerator, squares, scale)
                least = least_product(search)


cdef inline void clear_sharers(const Search* search) noexcept nogil:
    cdef Py_ssize_t entry, at
    cdef Postings column
    for entry in range(search.mean.count):
        column = postings_in(search, entry)
        for at in range(column.count):
            search.products[column.places[at]] = 0


cdef inline void add_frequent(
    const Search* search, Py_ssize_t first, double* out
) noexcept nogil:
    """Add the frequent columns' part of the numerators of a block."""
    cdef const Clusters* clusters = search.clusters
    cdef const double* values
    cdef const double* errors
    cdef double value, error, step
    cdef Py_ssize_t j, k
    for k in range(clusters.frequent):
        values = clusters.values + k * clusters.stride
        errors = clusters.errors + k * clusters.stride
        value, error = values[search.place], errors[search.place]
        if not clusters.are_unit:
            for j in range(BLOCK):
                step = (value - values[first + j]) + (error - errors[first + j])
                out[j] += step * step
        elif value:
            for j in range(BLOCK):
                out[j] -= 2 * value * values[first + j]


cdef inline void score_block(Search* search, Py_ssize_t first) noexcept nogil:
    cdef const Clusters* clusters = search.clusters
    cdef const double* inverse = clusters.inverse + first
    cdef const double* square = clusters.square + first
    cdef const double* products = search.products + first
    cdef double[BLOCK] numerators
    cdef double own = search.square
    cdef doubles least, squares, scale
    cdef unsigned int hits
    cdef Py_ssize_t j, hit
    for j in range(BLOCK):
        numerators[j] = (own + square[j]) - 2 * products[j] * inverse[j]
    add_frequent(search, first, numerators)
    # This test passes every cluster that `consider` could take, so LANES has no effect.
    for j from 0 <= j < BLOCK by LANES:
        least, squares = load(numerators + j), spread(own) + load(square + j)
        least = if_less(
            least, spread(CANCELS) * squares, least - spread(SLACK) * squares, least
        )
        scale = spread(search.scale) + scales_of(clusters, load(inverse + j))
        hits = at_most(least, spread(CLEARLY * search.best) * scale)
        while hits:
            hit, hits = j + lowest_bit(hits), hits & (hits - 1)
            consider(
                search, first + hit, numerators[hit], own + square[hit],
                search.scale + scale_of(clusters, inverse[hit]),
            )


cdef inline bint may_be_nearer(const Search* search, const Bound* bound) noexcept nogil:
    """Say whether a cluster of the block could be nearer without sharing a column."""
    cdef double best = CLEARLY * search.best
    cdef double scale = bound.most_scale if bound.ratio < best else bound.least_scale
    if scale == 0:  # the block is empty
        return False
    return search.square + bound.ratio * scale <= best * (search.scale + scale)


cdef inline void score_blocks(Search* search, bint by_bounds) noexcept nogil:
    """Score the blocks, starting with the cluster's own.

    Otherwise all tied clusters would pick the same nearest.
    """
    cdef Py_ssize_t _, low = search.start // BLOCK, high = search.stop // BLOCK
    cdef Py_ssize_t block = search.place // BLOCK
    for _ in range(high - low):
        block = block if low <= block < high else low
        if not by_bounds or may_be_nearer(search, search.clusters.bounds + block):
            score_block(search, block * BLOCK)
        block += 1


cdef inline void clear_span(const Search* search) noexcept nogil:
    cdef Py_ssize_t count = search.stop - search.start
    memset(search.products + search.start, 0, count * sizeof(double))


cdef inline void search_few(Search* search) noexcept nogil:
    """Search when few clusters share a column. The products start and end as zeros."""
    add_products(search, 1)
    # If no product is negative, a cluster scored again without one only looks farther.
    if search.clusters.is_signed:
        score_sharers(search, False)
        score_blocks(search, True)
        clear_sharers(search)
    else:
        score_sharers(search, True)
        score_blocks(search, True)
