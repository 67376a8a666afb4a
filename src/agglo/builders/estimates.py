"""The work that each route is expected to do, in the units of `Work`.

Each estimate is a count of steps times a rough cost for one step. The estimates need
not be accurate. If two routes are nearly equal, either is good enough. And if a route
exceeds its budget, the matrix route takes over.

The factors are rounded from timings. The comments say which steps each one stands for.
"""

from agglo._core.linkage.vector.work import Work
from agglo.builders.coordinates import Coordinates
from agglo.builders.methods import Method

# What a route without a matrix does for each point besides searching: it finds the
# copies, builds the index, merges and settles ties. Lists must also be sorted.
# Borůvka's algorithm has no ties to settle, and never updates its k-d tree.
_TREE_UPKEEP, _LISTS_UPKEEP, _SPANNING_UPKEEP = 500, 2500, 150
# One column of one distance: three operations, in vectors, on two cores.
_COLUMN = 0.05


def by_matrix(method: Method, n: int, d: int) -> float:
    """Expect each distance to be computed from d columns, and then updated once."""
    # On many columns all distances are computed at once, in tiles that stay in the
    # registers. A column then costs a third as much, but storing a distance costs 3.
    computing = min(_COLUMN * d, 3 + 0.015 * d)
    # Prim's algorithm only takes minima, in vectors. The other algorithms read down the
    # matrix's columns, which misses the cache. Euclidean methods also take a root.
    updating = 0.3 if method.spanning else 2.7 if method.euclidean else 2
    return n * n / 2 * (computing + updating)


def by_lists(coordinates: Coordinates, method: Method) -> float:
    """Expect a product for each pair, and then some lists to be made again."""
    m, d = coordinates.rows.shape
    costs = Work(d).costs
    pair = 2 * costs["product"]  # it is offered to the lists of both points
    if coordinates.are_scored_by_members(method):
        # They finish in a matrix. Each of its distances is made from the members, at
        # about twice the matrix route's cost. `by_matrix` of 1 point is half a pair.
        pair += by_matrix(method, 1, d) * 4
    elif not method.spanning:
        # About one merge in four needs a new list, from half of the points on average.
        pair += costs["lone_product"] / 4
    # A union is rounded again, and scored against some of its candidates. That reads
    # about 15 rows from memory.
    merging = 0 if method.spanning else 15 * d
    return m * (_LISTS_UPKEEP + merging + m / 2 * pair)


def by_index(n: int, depth: int) -> float:
    """Expect the chain to compute each product of sparse rows about five times.

    The rows' `depth` includes 8 steps for finishing a distance. They are subtracted,
    because the bounds avoid them.
    """
    return n * _LISTS_UPKEEP + n * n / 2 * 5 * _COLUMN * (depth - 8)


def building(m: int, d: int) -> float:
    """Return the work of building a k-d tree.

    An entry has d + 2 values. Each is read or moved once in each of about 10 splits.
    """
    return m * 10 * (d + 2)


def by_tree(coordinates: Coordinates, method: Method, search: float) -> float:
    """Expect some searches from each point, given the work of a typical one."""
    m, d = coordinates.rows.shape
    if method.spanning:
        # Most points search only once, and a batch of points shares the boxes it reads.
        return m * (_SPANNING_UPKEEP + 0.75 * search)
    if not coordinates.are_scored_by_members(method):
        return m * (_TREE_UPKEEP + 3 * search)  # the chain makes three for each merge
    # Centroids bound these scores loosely, so the three searches are wider and slower.
    # They take about twice the work for a mean distance. A longest distance is further
    # above its bound, and takes about four times the work.
    if not method.averages:
        return m * (_TREE_UPKEEP + 12 * search)
    # A mean needs every pair of members, unless a series or a line gives it.
    pairs = m / 2 * Work(d).costs["member_pair"] if d > 2 else 0
    return m * (_TREE_UPKEEP + 6 * search + pairs)
