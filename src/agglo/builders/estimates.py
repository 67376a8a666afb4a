"""The work that each route is expected to do, in the units of `Work`.

Each estimate is a count of steps times a rough cost for one step. The estimates need
not be accurate. If two routes are nearly equal, either is good enough. And if a route
exceeds its budget, the matrix route takes over.
"""

from agglo._core.linkage.vector.work import Work
from agglo.builders.coordinates import Coordinates
from agglo.builders.methods import Method

# What a route without a matrix does for each point besides searching: it finds the
# copies, builds the index, merges and settles ties.
_TREE_UPKEEP, _LISTS_UPKEEP = 500, 2500


def by_matrix(method: Method, n: int, d: int) -> float:
    """Expect each distance to be computed from d columns, and then updated once."""
    # On many columns all distances are computed at once, which suits the cache.
    computing = min(0.05 * d, 3 + 0.015 * d)
    # Euclidean methods also take a square root.
    updating = 0.3 if method.spanning else 2.7 if method.euclidean else 2
    return n * n / 2 * (computing + updating)


def by_lists(coordinates: Coordinates, method: Method) -> float:
    """Expect a product for each pair, and then some lists to be made again."""
    m, d = coordinates.rows.shape
    costs = Work(d).costs
    pair = 2 * costs["product"]
    if coordinates.are_scored_by_members(method):
        pair += by_matrix(method, 1, d) * 4  # they finish in a matrix, but more slowly
    elif not method.spanning:
        pair += costs["lone_product"] / 4
    # A union is rounded again, and scored against some of its candidates.
    merging = 0 if method.spanning else 15 * d
    return m * (_LISTS_UPKEEP + merging + m / 2 * pair)


def by_index(n: int, depth: int) -> float:
    """Expect the chain to compute each product of sparse rows about five times.

    The rows' `depth` includes 8 steps for finishing a distance. They are subtracted,
    because the bounds avoid them.
    """
    return n * _LISTS_UPKEEP + n * n / 2 * 5 * 0.05 * (depth - 8)


def building(m: int, d: int) -> float:
    """Return the work of building a k-d tree."""
    return m * 10 * (d + 2)


def by_tree(coordinates: Coordinates, method: Method, search: float) -> float:
    """Expect some searches from each point, given the work of a typical one."""
    m, d = coordinates.rows.shape
    if method.spanning:
        return m * (_TREE_UPKEEP + 0.75 * search)  # threads share these searches
    if not coordinates.are_scored_by_members(method):
        return m * (_TREE_UPKEEP + 3 * search)  # the chain makes three for each merge
    # Centroids bound these scores loosely, so the searches are wider and slower.
    if not method.averages:
        return m * (_TREE_UPKEEP + 12 * search)
    pairs = m / 2 * Work(d).costs["member_pair"] if d > 2 else 0
    return m * (_TREE_UPKEEP + 6 * search + pairs)
