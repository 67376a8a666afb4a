"""Graphs to cluster on, and the definition of linkage on a graph."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

GRAPH_METHODS = ["single", "complete", "average", "ward"]
SHAPES = ["grid", "neighbours", "path", "star", "two hubs", "random", "full"]


def from_edges(n, rows, columns, values=None):
    values = np.ones(len(rows)) if values is None else values
    return sparse.coo_array((values, (rows, columns)), shape=(n, n))


def connected(shape, X, rng):
    """Return a connected graph on the rows of X, whose count is a multiple of 4."""
    n = len(X)
    rest = np.arange(1, n)
    path = from_edges(n, rest, rest - 1)
    if shape == "grid":
        return grid_to_graph(4, n // 4)
    if shape == "neighbours":
        return kneighbors_graph(X, 3) + path
    if shape in ("star", "two hubs"):
        hubs = np.repeat(rng.choice(n, 1 + (shape != "star"), replace=False), n)
        return from_edges(n, hubs, np.arange(len(hubs)) % n)
    if shape == "random":
        return path + from_edges(n, *rng.integers(n, size=(2, 2 * n)))
    return path if shape == "path" else sparse.coo_array(np.ones((n, n)))


def assert_merges_follow_the_graph(
    Z, D, graph, method, X=None, weights=None, max_height=np.inf
):
    """Replay Z: each row must join a closest adjacent pair, or else none is left."""
    n = len(D)
    adjacent = (graph.toarray() if sparse.issparse(graph) else graph) != 0
    size = np.r_[np.ones(n) if weights is None else weights, np.zeros(n - 1)]
    current = np.full((2 * n - 1, 2 * n - 1), np.nan)  # NaN if not adjacent
    if method == "ward":
        D = D * np.sqrt(2 / np.add.outer(1 / size[:n], 1 / size[:n]))
        mean = np.r_[X, X[1:]].astype(float)
    current[:n, :n] = np.where(adjacent | adjacent.T, D, np.nan)
    np.fill_diagonal(current, np.nan)
    count = dict.fromkeys(range(n), 1)
    noise = 1e-12 * np.abs(D[np.isfinite(D)]).max()
    for new, (a, b, height, members) in enumerate(Z, n):
        a, b = int(a), int(b)
        least = np.fmin.reduce(current, axis=None, initial=np.inf)
        # Ward's means are rounded, so copies need not be exactly 0 apart.
        if height == np.inf and max_height < least + noise * (method == "ward"):
            assert (Z[new - n :, 2] == np.inf).all()
            return
        for expected in [least] if height == np.inf else [least, current[a, b]]:
            assert np.isclose(height, expected, 1e-9, noise), f"row {new - n}"
        count[new], size[new] = count.pop(a) + count.pop(b), size[a] + size[b]
        assert members == count[new]
        x, y = current[a], current[b]
        row = np.fmin(x, y) if method == "single" else np.fmax(x, y)
        if method in ("average", "weighted"):
            share = size[a] / size[new] if method == "average" else 0.5
            row = np.where(np.isnan(x) | np.isnan(y), row, share * x + (1 - share) * y)
        elif method == "ward":
            mean[new] = (size[a] * mean[a] + size[b] * mean[b]) / size[new]
            factor = 2 * size * size[new] / (size + size[new])
            ward = np.sqrt(factor * ((mean - mean[new]) ** 2).sum(axis=1))
            row = np.where(np.isnan(row), np.nan, ward)
        current[new] = current[:, new] = row
        current[[a, b]] = current[:, [a, b]] = np.nan
