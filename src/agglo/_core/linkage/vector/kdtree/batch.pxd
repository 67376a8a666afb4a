"""Search the k-d tree from a batch of points at once, for Borůvka's algorithm.

The points of a batch are usually close together, so they visit the same leaves. In a
leaf, each point has one lane of a vector. Its nearest neighbours are kept sorted by
vector instructions, without a branch.
"""

from libc.math cimport INFINITY

from agglo._core.linkage.vector.capsule cimport least_to_capsule
from agglo._core.linkage.vector.index cimport BATCH, NEAREST, Batch
from agglo._core.linkage.vector.kdtree.nodes cimport (
    FAN,
    MOST_COLUMNS,
    MOST_ENTRIES,
    Node,
    Tree,
    box_of,
)
from agglo._core.linkage.vector.kdtree.query cimport Plane, Width, take_least
from agglo._core.runtime.simd cimport (
    LANES,
    abs_doubles,
    at_most,
    doubles,
    if_less,
    larger,
    load,
    lowest_bit,
    smaller,
    spread,
    store,
)

cdef enum:
    TOGETHER = 4  # entries whose sums are independent, so that the adders stay busy
    ALL_LANES = (1 << LANES) - 1


cdef struct Searches:
    Batch* batch
    double* limits  # the last row of the batch's scores
    double[BATCH] components
    # The least score that a leaf or a skipped node could have given to each point.
    double[BATCH] lower_bounds
    int[BATCH] leaves  # each point's own leaf, or -1 if that is all one component
    Py_ssize_t tests  # each compares one box or entry with all the points
    double[MOST_COLUMNS][BATCH] points
    # The squared distances to a leaf's entries. As a local array, they would take room
    # on the stack at each level of a deep tree.
    double[MOST_ENTRIES * BATCH] squares


cdef inline doubles if_foreign(doubles squares, doubles a, doubles b) noexcept nogil:
    """Keep the squares where the components a and b differ. Others become infinite."""
    return if_less(spread(0), abs_doubles(a - b), squares, spread(INFINITY))


cdef inline unsigned int below(doubles squares, doubles limits) noexcept nogil:
    return at_most(limits, squares) ^ ALL_LANES


cdef inline void keep_nearest(
    Tree* tree, Searches* searches, int first, const double* squares, int start,
    unsigned int flags,
) noexcept nogil:
    """Insert a leaf's flagged entries into the lists of the lanes from `first`."""
    cdef Batch* batch = searches.batch
    cdef doubles[NEAREST] scores, points
    cdef doubles square, point, components = load(&searches.components[first])
    cdef int i, j
    for j in range(NEAREST):
        scores[j] = load(&batch.scores[j][first])
        points[j] = load(&batch.points[j][first])
    while flags:
        i, flags = lowest_bit(flags), flags & (flags - 1)
        square, point = load(squares + i * LANES), spread(start + i)
        square = if_foreign(square, components, spread(tree.component[start + i]))
        for j in range(NEAREST - 1, 0, -1):
            points[j] = if_less(square, scores[j], point, points[j])
            points[j] = if_less(square, scores[j - 1], points[j - 1], points[j])
            scores[j] = smaller(larger(square, scores[j - 1]), scores[j])
        points[0] = if_less(square, scores[0], point, points[0])
        scores[0] = smaller(square, scores[0])
    for j in range(NEAREST):
        store(&batch.scores[j][first], scores[j])
        store(&batch.points[j][first], points[j])


cdef inline void scan_leaf(
    Width* width, Tree* tree, Searches* searches, int link
) noexcept nogil:
    cdef Node* node = tree.nodes + link // FAN
    cdef Py_ssize_t at, i, k, d = 2 if Width is Plane else tree.d
    cdef int first, start = ~node.child[link % FAN], count = node.count[link % FAN]
    cdef const double* entries = tree.entries + start
    cdef double* kept = searches.squares
    cdef doubles[TOGETHER] squares
    cdef doubles step, limits
    cdef unsigned int flags
    searches.tests += count
    for first from 0 <= first < BATCH by LANES:
        limits, flags = load(searches.limits + first), 0
        for at from 0 <= at < count by TOGETHER:
            for i in range(TOGETHER):
                step = spread(entries[at + i]) - load(&searches.points[0][first])
                squares[i] = step * step
            for k in range(1, d):
                for i in range(TOGETHER):
                    step = spread(entries[k * tree.stride + at + i])
                    step = step - load(&searches.points[k][first])
                    squares[i] = squares[i] + step * step
            for i in range(TOGETHER):
                store(kept + (at + i) * LANES, squares[i])
                flags |= <unsigned int>(below(squares[i], limits) != 0) << at + i
        flags &= ~0U >> MOST_ENTRIES - count
        if flags:
            keep_nearest(tree, searches, first, kept, start, flags)


cdef inline unsigned int test_children(
    Width* width, Tree* tree, Searches* searches, int index, double* bounds
) noexcept nogil:
    """Flag the children that some point must visit. Write BATCH bounds for each."""
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef Node* node = tree.nodes + index
    cdef const double* box = box_of(tree, index * FAN)
    cdef const double* under = tree.component_under + index * FAN
    cdef doubles[FAN] squares
    cdef doubles point, step, square, limits, least
    cdef unsigned int hits = 0
    cdef int first, c
    searches.tests += 2 * FAN  # a box takes twice as long as an entry
    for first from 0 <= first < BATCH by LANES:
        for c in range(FAN):
            squares[c] = spread(0 if node.live >> c & 1 else INFINITY)
        for k in range(d):
            point = load(&searches.points[k][first])
            for c in range(FAN):
                step = larger(point, spread(box[2 * k * FAN + c]))
                step = point - smaller(step, spread(box[(2 * k + 1) * FAN + c]))
                squares[c] = squares[c] + step * step
        limits = load(searches.limits + first)
        least = load(&searches.lower_bounds[first])
        for c in range(FAN):
            square = load(&searches.components[first])
            square = if_foreign(squares[c], square, spread(under[c]))
            store(bounds + c * BATCH + first, square)
            hits |= <unsigned int>(below(square, limits) != 0) << c
            least = if_less(square, limits, least, smaller(square, least))
        store(&searches.lower_bounds[first], least)
    return hits


cdef inline unsigned int must_visit(
    Searches* searches, const double* bounds
) noexcept nogil:
    """Flag the points whose limits are above their bounds for some child."""
    cdef unsigned int flags = 0
    cdef int first
    for first from 0 <= first < BATCH by LANES:
        flags |= below(load(bounds + first), load(searches.limits + first)) << first
    return flags


cdef inline bint reaches_capsule(
    Tree* tree, Searches* searches, int link, unsigned int flags
) noexcept nogil:
    """Say whether a child's capsule is within the limit of some flagged point."""
    cdef const double* capsule = tree.capsules + link * (2 * tree.d + 1)
    cdef double least
    cdef int q
    while flags:
        q, flags = lowest_bit(flags), flags & (flags - 1)
        searches.tests += 4  # it takes a division and a square root
        least = least_to_capsule(&searches.points[0][q], BATCH, capsule, tree.d)
        if least < searches.limits[q]:
            return True
    return False


cdef inline void visit(
    Width* width, Tree* tree, Searches* searches, int index, int guide
) noexcept nogil:
    """Search a node's children, in order of their distance from the point `guide`."""
    cdef double[FAN * BATCH] bounds
    cdef double[FAN] keys
    cdef unsigned int flags, hits = test_children(width, tree, searches, index, bounds)
    cdef int q, c, link, child
    cdef bint is_scanned
    for c in range(FAN):
        keys[c] = bounds[c * BATCH + guide]
    while hits:
        c = take_least(&hits, keys)
        link, child = index * FAN + c, tree.nodes[index].child[c]
        flags = must_visit(searches, bounds + c * BATCH)
        if flags and tree.capsules != NULL:
            flags *= reaches_capsule(tree, searches, link, flags)
        if flags and child >= 0:
            visit(width, tree, searches, child, lowest_bit(flags))
            continue
        is_scanned = False
        for q in range(BATCH):
            is_scanned |= searches.leaves[q] == link
        for q from 0 <= q < BATCH by LANES:
            store(
                &searches.lower_bounds[q],
                smaller(load(&searches.lower_bounds[q]), load(bounds + c * BATCH + q)),
            )
        if flags and not is_scanned:
            scan_leaf(width, tree, searches, link)


cdef inline Py_ssize_t search_from(
    Width* width, Tree* tree, Batch* batch
) noexcept nogil:
    """Fill the batch's lists, and count the tests.

    The slots must ascend, and each must be its entry's position, as after `adopt`.
    """
    cdef Py_ssize_t k, d = 2 if Width is Plane else tree.d
    cdef Searches searches
    cdef int q, j, at, link, last = -1
    searches.batch, searches.tests = batch, 0
    searches.limits = batch.scores[NEAREST - 1]
    for q in range(BATCH):  # a spare lane repeats the last point, with a limit of 0
        at = batch.slots[min(q, batch.count - 1)]
        batch.limits[q] = batch.limits[q] if q < batch.count else 0
        searches.components[q], searches.lower_bounds[q] = tree.component[at], INFINITY
        link = tree.link_at[at]
        searches.leaves[q] = link if tree.component_under[link] < 0 else -1
        for k in range(d):
            searches.points[k][q] = tree.entries[k * tree.stride + at]
    for j in range(NEAREST):
        for q in range(BATCH):
            batch.scores[j][q], batch.points[j][q] = batch.limits[q], -1
    # The points' own leaves come first, since they usually give the best limits.
    for q in range(batch.count):
        if searches.leaves[q] > -1 and searches.leaves[q] != last:
            last = searches.leaves[q]
            scan_leaf(width, tree, &searches, last)
    visit(width, tree, &searches, 0, 0)
    for q in range(BATCH):
        batch.limits[q] = max(searches.limits[q], searches.lower_bounds[q])
    return searches.tests
