"""The layout of the k-d tree, and how it follows a change to an entry.

The tree is Bentley's (1975), with wider nodes. Each node holds the boxes of up to
eight children, feature by feature, so that one pass of vector instructions bounds
them all. Beside its features an entry has an h and a variance: see `centroids.pyx`.
"""

from agglo._core.runtime.simd cimport (
    LANES,
    counting,
    doubles,
    if_less,
    larger,
    least_lane,
    load,
    spread,
)

cdef enum:
    FAN = 8  # children of a node
    CHUNK = 16  # entries of a leaf that are tested at once
    MOST_ENTRIES = 2 * CHUNK  # of a leaf
    MOST_COLUMNS = 256  # a query's point is kept on the stack


cdef struct Node:
    # A child is a node, or a leaf of `count` entries from position ~child.
    int[FAN] child
    int[FAN] count
    int parent  # as node * FAN + lane, like every link; -1 for the root
    unsigned int live  # a bit for each child that is not empty
    int start, stop  # the positions that it was built from


cdef struct Tree:
    Py_ssize_t d, stride, leaf_size, box_size
    bint weighted  # whether h or the variance differs between entries
    double rounding  # of a feature, over its magnitude
    # A row for each feature, then one for h, and one for the variance.
    double* entries
    # For each node and each of those rows, FAN lows and FAN highs.
    double* boxes
    # For Borůvka's algorithm, else NULL: the component of each slot, and of each link.
    # A link has -1 if its entries differ. Doubles can be compared in vectors.
    const int* component
    double* component_under
    # If its searches are long, else NULL: a capsule around each link's entries.
    double* capsules
    Node* nodes
    int* slot_at
    int* link_at
    int* position_of
    # The large nodes in order of depth, and the first that is not yet divided.
    int* queue
    int nodes_made, queued, level_start


cdef inline void move(Tree* tree, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
    cdef Py_ssize_t k
    cdef double* row = tree.entries
    for k in range(tree.d + 2):
        row[k * tree.stride + target] = row[k * tree.stride + source]
    tree.slot_at[target] = tree.slot_at[source]
    tree.position_of[tree.slot_at[target]] = target


cdef inline double* box_of(Tree* tree, Py_ssize_t link) noexcept nogil:
    """Feature k's low is at [2 * k * FAN], and its high FAN further on."""
    return tree.boxes + <size_t>link // FAN * tree.box_size + <size_t>link % FAN


cdef inline double highest(const double* values, int count) noexcept nogil:
    """Return the highest of some positive values, or 0. May read a CHUNK past them."""
    cdef doubles some, best = spread(0)
    cdef int first, v
    for first from 0 <= first < count by FAN:
        for v in range(FAN // LANES):
            some = load(values + first + v * LANES)
            some = if_less(counting(), spread(count - first - v * LANES), some, best)
            best = larger(some, best)
    return -least_lane(-best)


cdef inline void tighten_h(Tree* tree, int link) noexcept nogil:
    """Renew the highest h above a leaf, or big clusters would search far."""
    cdef Node* node = tree.nodes + link // FAN
    cdef const double* values = tree.entries + tree.d * tree.stride
    cdef Py_ssize_t row = (2 * tree.d + 1) * FAN
    cdef double most = highest(values + ~node.child[link % FAN], node.count[link % FAN])
    while link >= 0 and most < box_of(tree, link)[row]:
        box_of(tree, link)[row] = most
        most = highest(box_of(tree, link - link % FAN) + row, FAN)
        link = tree.nodes[link // FAN].parent


cdef inline void widen(Tree* tree, Py_ssize_t at) noexcept nogil:
    cdef int link = tree.link_at[at]
    cdef bint outside = True
    cdef Py_ssize_t k
    cdef double value
    cdef double* box
    while outside and link >= 0:
        box, outside = box_of(tree, link), False
        for k in range(tree.d + 2):
            value = tree.entries[k * tree.stride + at]
            # Only the highest h and the lowest variance are ever read.
            outside |= (value < box[0]) & (k != tree.d)
            outside |= (value > box[FAN]) & (k <= tree.d)
            box[0], box[FAN] = min(box[0], value), max(box[FAN], value)
            box += 2 * FAN
        link = tree.nodes[link // FAN].parent


cdef inline void remove(Tree* tree, Py_ssize_t at) noexcept nogil:
    cdef int link = tree.link_at[at], lane = link % FAN
    cdef Node* node = tree.nodes + link // FAN
    node.count[lane] -= 1
    cdef Py_ssize_t last = ~node.child[lane] + node.count[lane]
    if at != last:
        move(tree, last, at)
    tree.slot_at[last] = -1
    if node.count[lane] == 0:
        node.live &= ~(1U << lane)
        while node.live == 0:
            link = node.parent
            node = tree.nodes + link // FAN
            node.live &= ~(1U << link % FAN)
