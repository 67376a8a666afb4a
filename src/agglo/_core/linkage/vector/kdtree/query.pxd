"""Search the k-d tree, from a cluster's own leaf outward."""

from libc.math cimport fabs

from agglo._core.linkage.vector.index cimport Query
from agglo._core.linkage.vector.kdtree.nodes cimport (
    CHUNK,
    FAN,
    MOST_COLUMNS,
    Node,
    Tree,
)
from agglo._core.runtime.simd cimport (
    LANES,
    at_most,
    doubles,
    larger,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
)


cdef struct Walk:
    Query* query
    Py_ssize_t at  # the position of the query's own entry
    # A centroid in the tree is rounded, so the query is a tiny box around it.
    double* low
    double* high
    double h, variance
    Py_ssize_t tests


# With the number of columns a constant, the compiler unrolls the loops.
cdef struct Plane:
    char unused
cdef struct AnyWidth:
    char unused
ctypedef fused Width:
    Plane
    AnyWidth


cdef inline int take_least(unsigned int* hits, const double* keys) noexcept nogil:
    """Clear and return the flagged lane whose key is least."""
    cdef int i, best = lowest_bit(hits[0])
    cdef unsigned int rest = hits[0] & (hits[0] - 1)
    cdef double least = keys[best]
    while rest:
        i = lowest_bit(rest)
        best = i if keys[i] < least else best
        least = min(least, keys[i])
        rest &= rest - 1
    hits[0] &= ~(1U << best)
    return best


cdef inline unsigned int within_limit(
    Tree* tree, Walk* walk, const doubles* squares, int vectors, const double* h,
    const double* variances, double* keys,
) noexcept nogil:
    """Flag the lanes that may be within the limit, and write bounds on their scores."""
    cdef doubles limit = spread(walk.query.limit), above, below
    cdef unsigned int hits = 0
    cdef int v
    walk.tests += 1
    if tree.weighted:
        for v in range(vectors):
            above = squares[v] + (load(variances + v * LANES) + spread(walk.variance))
            below = load(h + v * LANES) + spread(walk.h)
            hits |= at_most(above, limit * below) << v * LANES
            store(keys + v * LANES, above / below)
        return hits
    for v in range(vectors):
        hits |= at_most(squares[v], limit) << v * LANES
        store(keys + v * LANES, squares[v])
    return hits


cdef inline int scan_leaf(
    Width* width, Tree* tree, Walk* walk, Py_ssize_t start, int count
) except -1 nogil:
    cdef doubles[8] squares
    cdef double[CHUNK] keys
    cdef doubles step, low, high
    cdef const double* row
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef unsigned int hits
    cdef int v, i
    while count > 0:
        row = tree.entries + start
        for v in range(CHUNK // LANES):
            squares[v] = spread(0)
        for k in range(d):
            low, high = spread(walk.low[k]), spread(walk.high[k])
            for v in range(CHUNK // LANES):
                step = load(row + v * LANES)
                step = step - smaller(larger(step, low), high)
                squares[v] = squares[v] + step * step
            row += tree.stride
        hits = within_limit(
            tree, walk, squares, CHUNK // LANES, row, row + tree.stride, keys
        )
        hits &= (1U << min(count, <int>CHUNK)) - 1
        if <size_t>(walk.at - start) < CHUNK:
            hits &= ~(1U << walk.at - start)
        while hits:
            i = take_least(&hits, keys)
            if keys[i] > walk.query.limit:
                break
            walk.query.offer(walk.query, tree.slot_at[start + i])
        start, count = start + CHUNK, count - CHUNK
    return 0


cdef inline unsigned int test_children(
    Width* width, Tree* tree, Walk* walk, int index, double* keys
) noexcept nogil:
    cdef doubles[4] squares
    cdef doubles step, low, high
    cdef const double* box = tree.boxes + index * tree.box_size
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef int v
    for v in range(FAN // LANES):
        squares[v] = spread(0)
    for k in range(d):
        low, high = spread(walk.low[k]), spread(walk.high[k])
        for v in range(FAN // LANES):
            step = larger(load(box + v * LANES) - high, spread(0))
            step = larger(low - load(box + FAN + v * LANES), step)
            squares[v] = squares[v] + step * step
        box += 2 * FAN
    # After the features come the highest h and the lowest variance.
    return tree.nodes[index].live & within_limit(
        tree, walk, squares, FAN // LANES, box + FAN, box + 2 * FAN, keys
    )


cdef inline int descend(
    Width* width, Tree* tree, Walk* walk, int index, unsigned int hits,
    const double* keys,
) except -1 nogil:
    """Search a node's flagged children, the nearest first."""
    cdef Node* node = tree.nodes + index
    cdef double[FAN] inner_keys
    cdef unsigned int inner
    cdef int i
    while hits:
        i = take_least(&hits, keys)
        if keys[i] > walk.query.limit:
            break
        if node.child[i] < 0:
            scan_leaf(width, tree, walk, ~node.child[i], node.count[i])
            continue
        inner = test_children(width, tree, walk, node.child[i], inner_keys)
        if inner:
            descend(width, tree, walk, node.child[i], inner, inner_keys)
    return 0


cdef inline int walk_from(Width* width, Tree* tree, Query* query) except -1 nogil:
    """Search, and count the nodes and chunks of entries that were tested."""
    cdef double[MOST_COLUMNS] low, high
    cdef double[FAN] keys
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef Walk walk
    walk.at = tree.position_of[query.slot]
    cdef const double* entry = tree.entries + walk.at
    cdef double error
    cdef unsigned int hits
    cdef int link = tree.link_at[walk.at]
    cdef Node* node = tree.nodes + link // FAN
    for k in range(d):
        error = tree.rounding * fabs(entry[k * tree.stride])
        low[k], high[k] = entry[k * tree.stride] - error, entry[k * tree.stride] + error
    walk.query, walk.low, walk.high, walk.tests = query, low, high, 0
    walk.h, walk.variance = entry[d * tree.stride], entry[(d + 1) * tree.stride]
    scan_leaf(width, tree, &walk, ~node.child[link % FAN], node.count[link % FAN])
    while link >= 0:
        hits = test_children(width, tree, &walk, link // FAN, keys)
        hits &= ~(1U << link % FAN)
        if hits:
            descend(width, tree, &walk, link // FAN, hits, keys)
        link = tree.nodes[link // FAN].parent
    return walk.tests
