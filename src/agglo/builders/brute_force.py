"""For `audit`: compute each merge's true height, and the least that was possible.

A *side* is one of the two clusters that a checked merge joins.
"""

import math
from collections.abc import Iterator

import numpy as np

from agglo._base import distances
from agglo._base.limits import require_memory
from agglo._base.points import Points
from agglo._core.distance.source import Source
from agglo._core.linkage.approximate.subtrees import Subtrees, post_order
from agglo._core.runtime.threads import Team
from agglo.builders import sparse
from agglo.builders.methods import Method
from agglo.builders.problem import Problem

# Centroids are computed in chunks of at most about this many values and nodes.
_CHUNK_VALUES, _CHUNK_NODES = 2**22, 2**14
# Sides in one matrix product. They merge at about the same time, so mostly the same
# clusters are live for them.
_BATCH = 256


class _Tree:
    """The nodes of a tree.

    A node is *live* from the merge after the one that makes it (its birth) to the merge
    that uses it (its death).
    """

    def __init__(self, Z: np.ndarray, merges: np.ndarray) -> None:
        self.n = n = len(Z) + 1
        self.order, self.counts = post_order(Z)
        self.children = Z[:, :2].astype(np.intp)
        self.birth = np.maximum(np.arange(2 * n - 1) - n, -1)
        self.death = np.full(2 * n - 1, n)
        self.death[self.children] = np.arange(n - 1)[:, None]
        # Both sides of each merge that is checked, in the order of their deaths.
        self.merges, self.sides = merges, self.children[merges].ravel()


def measure(
    Z: np.ndarray, merges: np.ndarray, problem: Problem, team: Team
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the heights and the least distances, both 2 ** exponent too large."""
    tree, method, points = _Tree(Z, merges), problem.method, problem.points
    is_squared = points is not None and points.metric in ("sqeuclidean", "cosine")
    is_dense = points is not None and not sparse.is_given(problem)
    if points and is_dense and (method.euclidean or (method.averages and is_squared)):
        scores = _by_centroids(tree, points, method, team)
        heights, least = scores if is_squared else np.sqrt(scores)
        return heights, least, points.exponent
    if method.euclidean and "missing" not in problem.given.options:
        raise ValueError(f"To audit {method.name} linkage, X must be a dense table.")
    source = distances.as_source(problem.given, team)
    way = _by_squares if method.euclidean else _by_members
    return *way(tree, source, method, team), source.exponent


def _by_squares(
    tree: _Tree, source: Source, method: Method, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Without coordinates, update the centroids' squared distances at each merge."""
    require_memory(8 * (n := tree.n) ** 2, "This audit", "Use a sample.")
    squares = np.empty((n, n))
    for i, row in enumerate(squares):
        source.row(i, 0, row)
        row *= row
    slots, sizes, found = list(range(n)), np.ones(n), []
    is_live, wanted = np.ones(n, bool), set(tree.merges.tolist())
    for merge, children in enumerate(tree.children[: tree.merges[-1] + 1].tolist()):
        a, b = pair = [slots[child] for child in children]
        if merge in wanted:
            scores, own = np.maximum(squares[pair], 0), sizes[pair, None]
            if method.grows_with_size:
                scores *= 2 * own * sizes / (own + sizes)
            scores[[0, 1], pair] = np.inf
            found.append((scores[0, b], scores[:, is_live].min()))
        share = sizes[a] / (sizes[a] + sizes[b]) if method.uses_sizes else 0.5
        union = share * squares[a] + (1 - share) * (squares[b] - share * squares[a, b])
        squares[b] = squares[:, b] = union
        sizes[b], is_live[a] = sizes[a] + sizes[b], False
        slots.append(b)
        team.report(merge / n)
    heights, least = np.sqrt(found).T.copy()
    return heights, least


def _by_centroids(
    tree: _Tree, points: Points, method: Method, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Bound each score by a float32 product, and compute only the uncertain ones."""
    d, is_cosine = points.rows.shape[1], points.metric == "cosine"
    step = min(_CHUNK_VALUES // d + 1, _CHUNK_NODES)

    def chunks(walk: Subtrees) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield nodes, and for each its centroid, h and variance."""
        room = np.empty((step, d + 2))
        for top in range(0, len(tree.order), step):
            nodes = tree.order[top : top + step]
            walk.advance(len(nodes), found := room[: len(nodes)])
            found[:, d] = 0.5 / found[:, d] if method.grows_with_size else 0.5
            yield nodes, found

    side_of = np.full(len(tree.order), -1)
    side_of[tree.sides] = np.arange(len(tree.sides))
    sides = np.empty((len(tree.sides), d + 2))
    walk = Subtrees(points.rows, method, is_cosine, None, tree.order, team)
    for nodes, found in chunks(walk):
        wanted = side_of[nodes] >= 0
        sides[side_of[nodes[wanted]]] = found[wanted]
    heights = walk.scores[tree.merges]

    walk = Subtrees(points.rows, method, is_cosine, None, tree.order, team)
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        search = _Search(tree, sides, np.repeat(heights, 2))
        for done, (nodes, found) in enumerate(chunks(walk)):
            search.compare(nodes, found)
            team.report((done + 1) * step / len(tree.order))
    return heights, search.least.reshape(-1, 2).min(axis=1)


class _Search:
    """The least score of each side. A cluster is a row: centroid, h and variance.

    A score is under `least` if |x|² + v(x) + |y|² + v(y) - 2 x·y - least (h(x) + h(y))
    is negative, which is one dot product. An overflow gives NaN, and that score is then
    computed in full.
    """

    def __init__(self, tree: _Tree, sides: np.ndarray, least: np.ndarray) -> None:
        self.tree, self.sides, self.least = tree, sides, least
        self.origin = np.median(sides[:, :-2], axis=0)
        spread = np.median(np.abs(sides[:, :-2] - self.origin).max(axis=1))
        self.magnify = math.ldexp(1, min(-math.frexp(spread)[1], 500))
        self.rounding = (sides.shape[1] + 8) * 2.0**-23  # of a float32 dot product
        self.terms = self._terms(sides)[:, [*range(len(self.origin)), -2, -3, -1]]
        self.terms[:, :-3] *= -2

    def _terms(self, clusters: np.ndarray) -> np.ndarray:
        """Return x, then 1, a lower bound on |x|² + v, and h."""
        terms = np.ones((len(clusters), clusters.shape[1] + 1), np.float32)
        x = terms[:, :-3]
        np.multiply(clusters[:, :-2] - self.origin, self.magnify, x, casting="unsafe")
        squares = np.einsum("ij,ij->i", x, x) + clusters[:, -1] * self.magnify**2
        squares[squares > 1e37] = np.nan
        terms[:, -2] = squares * (1 - 2 * self.rounding) - 1e-36  # allows for underflow
        terms[:, -1] = clusters[:, -2]
        return terms

    def compare(self, nodes: np.ndarray, clusters: np.ndarray) -> None:
        """Lower each side's least score by those of `nodes` that were live with it."""
        terms, tree = self._terms(clusters), self.tree
        birth, death = tree.birth[nodes], tree.death[nodes]
        unsettled = np.flatnonzero(self.least > 0)
        for top in range(0, len(unsettled), _BATCH):
            batch = unsettled[top : top + _BATCH]
            times = tree.merges[batch // 2]
            live = np.flatnonzero((birth < times[-1]) & (death >= times[0]))
            limits = self.least[batch] * self.magnify**2 * (1 + self.rounding)
            own = self.terms[batch]
            own[:, -3] -= limits * own[:, -1]
            own[:, -1] = -limits
            products = own @ terms[live].T
            for i in np.flatnonzero(~(products.min(axis=1, initial=0) >= 0)):
                columns = np.flatnonzero(~(products[i] >= 0))
                doubts = live[columns]
                # The other side of its own merge gave the first value.
                is_rival = (birth[doubts] < times[i]) & (death[doubts] > times[i])
                if len(doubts := doubts[is_rival]):
                    sums = clusters[doubts, -2] + self.sides[batch[i], -2]
                    bounds = products[i, columns[is_rival]] / sums + limits[i]
                    self._score(batch[i], clusters[doubts[[bounds.argmin()]]])
                    is_beaten = bounds >= self.least[batch[i]] * self.magnify**2
                    self._score(batch[i], clusters[doubts[~is_beaten]])

    def _score(self, side: int, clusters: np.ndarray) -> None:
        own = self.sides[side]
        apart = clusters[:, :-2] - own[:-2]
        squares = np.einsum("ij,ij->i", apart, apart) + (clusters[:, -1] + own[-1])
        scores = squares / (clusters[:, -2] + own[-2])
        self.least[side] = scores.min(initial=self.least[side])


def _by_members(
    tree: _Tree, source: Source, method: Method, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Build each side's distances to all points from its children's, as in the tree."""
    n, order, counts = tree.n, tree.order, tree.counts
    place = np.argsort(order)
    is_needed = np.zeros(len(order), bool)
    depth = np.zeros(len(order), np.intp)
    for side in tree.sides:  # its subtree is the nodes just before it
        is_needed[place[side] + 2 - 2 * counts[side] : place[side] + 1] = True
    halves = method.averages and not method.uses_sizes
    for merge in range(n - 2, -1, -1) if halves else ():
        depth[tree.children[merge]] = depth[n + merge] + 1
    leaves, birth, death = order[order < n], tree.birth[order], tree.death[order]
    combine = (
        np.add if method.averages else np.minimum if method.spanning else np.maximum
    )
    number_of = {int(merge): i for i, merge in enumerate(tree.merges)}
    heights, least = np.empty(len(number_of)), np.full(len(number_of), np.inf)

    stack: list[np.ndarray] = []
    needed = order[is_needed]
    for done, node in enumerate(needed.tolist()):
        if node < n:
            source.row(node, 0, row := np.empty(n))
        else:
            smaller, row = stack.pop(), stack.pop()
            if method.averages:
                share = 0.5 if halves else counts[order[place[node] - 1]] / counts[node]
                row += share * (smaller - row)
            else:
                combine(row, smaller, out=row)
        time = int(tree.death[node])
        if time < n - 1 and is_needed[place[n + time]]:
            stack.append(row)
        if time in number_of:
            live = order[(birth < time) & (death >= time)]
            sizes, by_leaf = counts[live], row[leaves]
            if halves:
                by_leaf = np.ldexp(
                    by_leaf, np.repeat(depth[live], sizes) - depth[leaves]
                )
            apart = combine.reduceat(by_leaf, np.cumsum(sizes) - sizes)
            apart = apart / sizes if method.averages and not halves else apart
            i, other = number_of[time], tree.children[time].sum() - node
            heights[i] = apart[live == other][0]
            least[i] = min(least[i], apart[live != node].min())
        team.report(done / len(needed))
    return heights, least
