"""Search the k-d tree, from a cluster's own leaf outward."""

from libc.math cimport fabs

from agglo._core.linkage.vector.index cimport Query
from agglo._core.linkage.vector.kdtree.nodes cimport (
    FAN,
    GROUP,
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
    double* centre
    double ease, extra, slack
    # The query's limit, widened by the rounding of the centroids in the tree.
    double reach
    Py_ssize_t at, work
    bint weighted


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


cdef inline unsigned int sift(
    Tree* tree, Walk* walk, const doubles* gaps, int vectors, const double* eases,
    const double* extras, double* keys,
) noexcept nogil:
    """Flag the lanes within reach, and write bounds on their scores to `keys`."""
    cdef doubles own = spread(walk.extra), reach = spread(walk.reach), other, ease
    cdef unsigned int hits = 0
    cdef int v
    if walk.weighted:
        for v in range(vectors):
            other = gaps[v] + (load(extras + v * LANES) + own)
            ease = load(eases + v * LANES) + spread(walk.ease)
            hits |= at_most(other, reach * ease) << v * LANES
            store(keys + v * LANES, other / ease)
        return hits
    for v in range(vectors):
        hits |= at_most(gaps[v], reach) << v * LANES
        store(keys + v * LANES, gaps[v])
    if tree.grouped:
        for v in range(vectors):
            other = load(extras + v * LANES) - own
            hits &= ~(at_most(other * other, spread(0)) << v * LANES)
    return hits


cdef inline void set_reach(Walk* walk) noexcept nogil:
    # For any h, (x + e)² is at most (1 + h) x² + (1 + 1 / h) e².
    cdef double limit = walk.query.limit
    walk.reach = min(
        (1 + 2e-3) * limit + 1e3 * walk.slack, (1 + 2e-12) * limit + 1e12 * walk.slack
    )


cdef inline int scan_leaf(
    Width* width, Tree* tree, Walk* walk, Py_ssize_t start, int count
) except -1 nogil:
    cdef doubles[8] gaps
    cdef double[GROUP] keys
    cdef doubles step, centre
    cdef const double* row
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef unsigned int hits
    cdef int v, i
    while count > 0:
        row = tree.entries + start
        for v in range(GROUP // LANES):
            gaps[v] = spread(0)
        for k in range(d):
            centre = spread(walk.centre[k])
            for v in range(GROUP // LANES):
                step = load(row + v * LANES) - centre
                gaps[v] = gaps[v] + step * step
            row += tree.stride
        hits = sift(tree, walk, gaps, GROUP // LANES, row, row + tree.stride, keys)
        hits &= (1U << min(count, <int>GROUP)) - 1
        if <size_t>(walk.at - start) < GROUP:
            hits &= ~(1U << walk.at - start)
        while hits:
            i = take_least(&hits, keys)
            if keys[i] > walk.reach:
                break
            walk.query.offer(walk.query, tree.slot_at[start + i])
            set_reach(walk)
        walk.work += 1
        start, count = start + GROUP, count - GROUP
    return 0


cdef inline unsigned int test_children(
    Width* width, Tree* tree, Walk* walk, int index, double* keys
) noexcept nogil:
    cdef doubles[4] gaps
    cdef doubles step, centre
    cdef const double* box = tree.boxes + index * tree.box_size
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef int v
    for v in range(FAN // LANES):
        gaps[v] = spread(0)
    for k in range(d):
        centre = spread(walk.centre[k])
        for v in range(FAN // LANES):
            step = larger(load(box + v * LANES), centre)
            step = smaller(load(box + FAN + v * LANES), step) - centre
            gaps[v] = gaps[v] + step * step
        box += 2 * FAN
    walk.work += 1
    # After the features come the highest ease and the lowest extra.
    return tree.nodes[index].live & sift(
        tree, walk, gaps, FAN // LANES, box + FAN, box + 2 * FAN, keys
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
        if keys[i] > walk.reach:
            break
        if node.child[i] < 0:
            scan_leaf(width, tree, walk, ~node.child[i], node.count[i])
            continue
        inner = test_children(width, tree, walk, node.child[i], inner_keys)
        if inner:
            descend(width, tree, walk, node.child[i], inner, inner_keys)
    return 0


cdef inline Py_ssize_t walk_from(
    Width* width, Tree* tree, Query* query, bint back
) except -1 nogil:
    """Search, and count the nodes and groups of entries that were tested."""
    cdef double[MOST_COLUMNS] centre
    cdef double[FAN] keys
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef Walk walk
    walk.at = tree.position_of[query.slot]
    cdef const double* entry = tree.entries + walk.at
    cdef double size = 0
    cdef unsigned int hits
    cdef int link = tree.link_at[walk.at]
    cdef Node* node = tree.nodes + link // FAN
    for k in range(d):
        centre[k] = entry[k * tree.stride]
        size += fabs(centre[k])
    walk.query, walk.centre, walk.work = query, centre, 0
    walk.ease, walk.extra = entry[d * tree.stride], entry[(d + 1) * tree.stride]
    size *= tree.rounding
    walk.slack, walk.weighted = size * size, tree.weighted
    if back:  # with a limit of 1, each gap is compared with the other's ease
        walk.ease, walk.slack, walk.weighted = 0, 0, True
    else:
        walk.slack /= walk.ease if tree.weighted else 0.5
    set_reach(&walk)
    scan_leaf(width, tree, &walk, ~node.child[link % FAN], node.count[link % FAN])
    while link >= 0:
        hits = test_children(width, tree, &walk, link // FAN, keys)
        hits &= ~(1U << link % FAN)
        if hits:
            descend(width, tree, &walk, link // FAN, hits, keys)
        link = tree.nodes[link // FAN].parent
    return walk.work
