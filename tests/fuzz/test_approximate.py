"""An approximate tree's heights are true, however poor its search is."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo.builders import approximate, buckets
from support.fuzzing import pick, replaced, seeded, some_count, some_table, some_weights

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.cluster.hierarchy.ClusterWarning"
)
JOBS = [
    *(("ward", "euclidean"), ("centroid", "euclidean"), ("single", "euclidean")),
    *(("average", "sqeuclidean"), ("average", "cosine"), ("average", "correlation")),
    ("single", "cosine"),
]


def true_heights(Z, X, method, metric, weights):
    D, members = squareform(pdist(X, metric)), [[i] for i in range(len(X))]
    for first, second, height, _ in Z.tolist():
        a, b = members[int(first)], members[int(second)]
        members.append(a + b)
        p, q = weights[a].sum(), weights[b].sum()
        if method == "single":  # the search may miss the shortest edge
            yield min(D[a][:, b].flat, key=lambda edge: abs(edge - height))
        elif method == "average":
            yield weights[a] @ D[a][:, b] @ weights[b] / (p * q)
        else:
            gap = weights[a] @ (X[a] - X[a[0]]) / p - weights[b] @ (X[b] - X[a[0]]) / q
            yield np.sqrt(gap @ gap * (2 * p * q / (p + q) if method == "ward" else 1))


@seeded(3)
def test_heights_are_those_of_the_definition_and_of_the_audit(rng):
    X = some_table(rng, n := some_count(rng) * pick(rng, [1, 1, 3]), (1, 3, 16, 35, 70))
    method, metric = pick(rng, JOBS if np.ptp(X, axis=1).all() else JOBS[:4])
    weights, probes = some_weights(rng, n), pick(rng, [1, 2, 7, 32])
    with (
        replaced(buckets, ALL_PAIRS=pick(rng, [20, 6000]), _FEWEST_AT_HOME=4),
        replaced(approximate, _FEWEST_EXACT=pick(rng, [2, 10, 256])),
    ):
        options = {"algorithm": "approximate", "n_probes": probes, "weights": weights}
        Z = agglo.linkage(X, method, metric, **options)
    assert hierarchy.is_valid_linkage(Z)
    sizes = np.ones(n) if weights is None else weights
    expected = list(true_heights(Z, X.astype(float), method, metric, sizes))
    noise = 1e-14 * (metric in ("cosine", "correlation"))
    np.testing.assert_allclose(Z[:, 2], expected, 1e-9, noise)
    if weights is None and method != "single":
        found = agglo.audit(Z, X, method, metric)
        np.testing.assert_allclose(found.heights, expected, 1e-9, noise)
