"""Check the trees that the linkage suites time."""

import numpy as np
from scipy.spatial.distance import cdist

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def check_against(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    """SciPy's tree must be ours. Other peers settle ties in their own ways."""
    if peer == "SciPy":
        np.testing.assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
        np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-9)
    elif peer == "quitefastmst":
        np.testing.assert_allclose(ours[:, 2], np.sort(theirs[0]), rtol=1e-9)
    else:
        np.testing.assert_allclose(ours[:, 2].sum(), theirs[:, 2].sum(), rtol=5e-3)


def members(Z: np.ndarray, node: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a cluster's rows, and 2 ** -depth for each."""
    n, found, stack = len(Z) + 1, [], [(node, 1.0)]
    while stack:
        node, share = stack.pop()
        if node < n:
            found.append((node, share))
        else:
            stack += [(int(child), share / 2) for child in Z[node - n, :2]]
    rows, shares = zip(*found, strict=True)
    return np.array(rows), np.array(shares)


def check_by_definition(Z: np.ndarray, X: np.ndarray, method: str) -> None:
    """Recompute the heights of sampled merges from the rows that they join."""
    small = np.flatnonzero(Z[:, 3] <= 3000)
    by_size = small[np.argsort(Z[small, 3])]
    picks = len(small) - np.geomspace(1, len(small), 60).astype(int)
    assert Z[-1, 3] == len(X)
    for a, b, height, _ in Z[by_size[picks]]:
        (left, p), (right, q) = members(Z, int(a)), members(Z, int(b))
        if method not in ("weighted", "median"):
            p, q = np.full(len(p), 1 / len(p)), np.full(len(q), 1 / len(q))
        A, B = X[left] - X[left[0]].astype(float), X[right] - X[left[0]].astype(float)
        if method in ("ward", "centroid", "median"):
            factor = 2 / (1 / len(p) + 1 / len(q)) if method == "ward" else 1
            expected = np.sqrt(factor) * np.linalg.norm(p @ A - q @ B)
        elif method in ("average", "weighted"):
            expected = p @ cdist(A, B) @ q
        else:
            expected = cdist(A, B).min() if method == "single" else cdist(A, B).max()
        np.testing.assert_allclose(height, expected, rtol=1e-9)
