"""Sparse rows, by the inverted index and by the matrix, against their dense rows."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import agglo
from agglo._base import sparse_points
from support import METHODS
from support.fuzzing import pick, replaced, seeded, some_count, some_weights
from support.replay import assert_follows_updates
from support.routes import traced
from support.sparse import TIED, UNTIED, sparse_table

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.cluster.hierarchy.ClusterWarning"
)
METRICS = ["euclidean", "sqeuclidean", "cosine", "cityblock", "jaccard"]
INDEXED = [("ward", "euclidean")] * 3 + [("single", metric) for metric in METRICS]
INDEXED += [("average", "cosine"), ("average", "sqeuclidean")] * 2


@seeded(6, reaches=["inverted", "matrix"])
def test_distances_and_merges_are_those_of_the_dense_rows(rng):
    n, kind = some_count(rng, most=200), pick(rng, UNTIED + TIED)
    X = sparse_table(kind, n, rng.integers(2**32))
    (method, metric), route = pick(rng, INDEXED), "lists"
    if rng.integers(4) == 0:
        method, route = pick(rng, METHODS), "matrix"
        metric = pick(rng, METRICS) if method in METHODS[:4] else "euclidean"
    metric = "sqeuclidean" if (kind, metric) == ("empty rows", "cosine") else metric
    if 3 * X.nnz >= n * X.shape[1] and metric in ("cityblock", "jaccard"):
        route = "matrix"  # so full a table takes the routes of dense rows
    y = pdist(X.toarray() != 0 if metric == "jaccard" else X.toarray(), metric)
    X, weights = X.asformat(pick(rng, ["csr", "csc", "coo"])), some_weights(rng, n)
    noise = 1e-14 * (metric == "cosine")
    with replaced(sparse_points, _FULL_SHARE=pick(rng, [1 / 3, 1 / 3, 0.9])):
        np.testing.assert_allclose(agglo.pdist(X, metric), y, 1e-9, noise)
        Z, _, outcome = traced(X, method, metric, weights=weights, algorithm=route)
    assert_follows_updates(Z, y, method, weights, noise=noise)
    return [outcome.route]
