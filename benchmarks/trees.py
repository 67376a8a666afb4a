"""The methods that the linkage suites time, and the checks of their trees."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
# The methods of fastcluster's `linkage_vector`.
VECTOR_METHODS = ("single", "ward", "centroid", "median")
# From this many columns, the peers are faster with a distance matrix than without.
WIDE = 30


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


def check_by_definition(
    Z: np.ndarray,
    X: Any,
    method: str,
    metric: str = "euclidean",
    most_rows: int = 3000,
    most_merges: int = 60,
) -> None:
    """Recompute the heights of sampled merges from the rows that they join.

    The sample favours the largest merges of up to `most_rows` rows.
    """
    assert Z[-1, 3] == X.shape[0]
    small = np.flatnonzero((Z[:, 3] <= most_rows) & (Z[:, 2] < np.inf))
    by_size = small[np.argsort(Z[small, 3])]
    picks = len(small) - np.geomspace(1, len(small), most_merges).astype(int)
    # Cosine distances are differences from 1, so their errors are absolute.
    absolute = 1e-14 if metric == "cosine" else 0
    for a, b, height, _ in Z[by_size[np.unique(picks)]]:
        (left, p), (right, q) = members(Z, int(a)), members(Z, int(b))
        if method not in ("weighted", "median"):
            p, q = np.full(len(p), 1 / len(p)), np.full(len(q), 1 / len(q))
        A, B = X[left].astype(float), X[right].astype(float)
        if sparse.issparse(X):
            A, B = A.toarray(), B.toarray()
        if method in ("ward", "centroid", "median"):
            factor = 2 / (1 / len(p) + 1 / len(q)) if method == "ward" else 1
            expected = np.sqrt(factor) * np.linalg.norm(p @ (A - A[0]) - q @ (B - A[0]))
        elif method in ("average", "weighted"):
            expected = p @ cdist(A, B, metric) @ q
        else:
            pairs = cdist(A, B, metric)
            expected = pairs.min() if method == "single" else pairs.max()
        np.testing.assert_allclose(height, expected, rtol=1e-9, atol=absolute)
