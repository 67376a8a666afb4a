"""Seeded tables that are hard to cluster, and checks against SciPy's tree."""

import numpy as np


def awkward(kind, n, d, seed=0):
    """Return an n x d table of one of the KINDS."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    if kind == "blobs":
        X += 8 * rng.normal(size=(7, d))[rng.integers(7, size=n)]
    elif kind == "ratings":
        X = rng.integers(1, 6, size=(n, d)).astype(float)
    elif kind == "decimals":
        X = X.round(1)
    elif kind == "grid":
        side = int(np.ceil(n ** (1 / min(d, 3))))
        X[:] = 1
        X[:, :3] += np.indices([side] * min(d, 3)).reshape(min(d, 3), -1).T[:n]
    elif kind == "half identical":
        X[rng.random(n) < 0.5] = X[0]
    elif kind == "repeated":
        X = X[rng.integers(max(n // 4, 1), size=n)]
    elif kind == "far apart":
        X[rng.random(n) < 0.5] += 1e9
    elif kind == "heavy tails":
        X = rng.standard_cauchy(size=(n, d))
    elif kind == "growing gaps":
        X = np.outer(np.cumsum(np.arange(1.0, n + 1))[::-1], np.arange(1, d + 1))
    elif kind == "constant columns":
        X[:, 1::2] = 3
    elif kind == "fill value":
        X[n // 2, 0] = 1e31
    elif kind == "timestamps":
        X = 1.7e15 + (20 * X).round()
    elif kind == "float32":
        X = X.astype(np.float32)
    else:
        assert kind == "normal"
    return X


KINDS = [
    "normal",
    "blobs",
    "ratings",
    "decimals",
    "grid",
    "half identical",
    "repeated",
    "far apart",
    "heavy tails",
    "growing gaps",
    "constant columns",
    "fill value",
    "timestamps",
    "float32",
]


def assert_same_tree(Z, expected):
    """The contract: the same pairs in the same rows, and heights within 1e-9."""
    np.testing.assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-9, atol=0)


def assert_is_bottom(Z, whole, height):
    """Compare Z with the rows of a whole tree, up to its first merge above `height`."""
    k = np.logical_and.accumulate(whole[:, 2] <= height).sum()
    np.testing.assert_array_equal(Z[:k, [0, 1, 3]], whole[:k, [0, 1, 3]])
    np.testing.assert_allclose(Z[:k, 2], whole[:k, 2], 1e-9, 1e-14)
    assert (Z[:k, 2] <= height).all()
    assert (Z[k:, 2] == np.inf).all()
    assert Z[-1, 3] == len(Z) + 1
    np.testing.assert_array_equal(np.sort(Z[:, :2], None), np.arange(2 * len(Z)))
