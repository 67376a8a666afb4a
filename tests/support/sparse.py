"""Sparse tables that are hard in some way, and a quick replay of their trees."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist, squareform

UNTIED = [
    "words", "rare", "signed", "half full", "bias", "offset", "some offsets",
    "near copies", "huge", "tiny", "hub",
]  # fmt: skip
TIED = ["counts", "one-hots", "copies", "empty rows", "disjoint"]


def sparse_table(kind, n, seed=0):
    """Return n rows of one of the kinds, none of them empty unless it says so."""
    rng = np.random.default_rng(seed)
    d, each = {"rare": (4 * n, 3), "half full": (60, 24)}.get(kind, (n + 20, 6))
    odds = 1 / (np.arange(d) + (n if kind == "rare" else 8))
    places = np.arange(n).repeat(each), rng.choice(d, n * each, p=odds / odds.sum())
    X = sp.coo_array((rng.random(n * each) + 0.1, places), (n, d)).toarray()
    if kind == "signed":
        X *= rng.choice([-1, 1], X.shape)
    elif kind == "bias":
        X[:, 0] = 1
    elif kind == "offset":
        X[:, 0] = 1e9 + rng.random(n)
    elif kind == "some offsets":  # in a frequent column, and in one that is not
        X[::2, 5] += 1e9
        X[::5, -1] += 1e7
    elif kind == "near copies":
        X = X[rng.integers(n // 6 + 1, size=n)] * (1 + 1e-9 * rng.random(X.shape))
    elif kind in ("huge", "tiny"):
        X *= 2.0 ** (420 if kind == "huge" else -420)
    elif kind == "hub":  # one cluster takes in the rows one by one
        X[:, :] = 0
        X[np.arange(n), np.arange(n)] = 1 + 3 * rng.random(n)
        X[:, n:] = (rng.random((n, 20)) < 0.3) * rng.random((n, 20))
    elif kind == "counts":
        X = np.ceil(X)
    elif kind == "one-hots":
        X = np.hstack([np.eye(k)[rng.integers(k, size=n)] for k in (2, 7, 30)])
    elif kind == "copies":
        X = X[rng.integers(n // 3 + 1, size=n)]
    elif kind == "empty rows":
        X[::4] = 0
    elif kind == "disjoint":
        X = np.eye(n, n + 5)
    return sp.csr_array(X)


def assert_merges_are_reciprocal(Z, X, method, metric="euclidean", weights=None):
    """Replay Z: under a reducible method, each pair must be each other's nearest."""
    n, slack = X.shape[0], 1e-14 if metric == "cosine" else 0
    D, slots = squareform(pdist(X.toarray(), metric)), list(range(n))
    size = np.ones(n) if weights is None else np.array(weights, float)
    if method == "ward":
        D *= np.sqrt(2 / np.add.outer(1 / size, 1 / size))
    np.fill_diagonal(D, np.inf)
    assert (np.diff(Z[:, 2]) >= 0).all()
    for first, second, height, _ in Z:
        a, b = slots[int(first)], slots[int(second)]
        assert abs(D[a, b] - height) <= 1e-9 * height + slack
        assert height <= min(D[a].min(), D[b].min()) * (1 + 1e-9) + slack
        if method == "ward":
            row = (size[a] + size) * D[a] ** 2 + (size[b] + size) * D[b] ** 2
            row = np.sqrt((row - size * D[a, b] ** 2) / (size[a] + size[b] + size))
        elif method == "average":
            row = (size[a] * D[a] + size[b] * D[b]) / (size[a] + size[b])
        else:
            row = {"single": np.minimum, "complete": np.maximum}[method](D[a], D[b])
        D[b] = D[:, b] = row
        D[a] = D[:, a] = D[b, b] = np.inf
        size[b] += size[a]
        slots.append(b)
