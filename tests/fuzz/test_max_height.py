"""`max_height` on the close pairs and on the other routes, against the definition."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo.builders import close_pairs, estimates, plan, sketches
from support import METHODS
from support.fuzzing import pick, replaced, seeded, some_count, some_table, some_weights
from support.replay import assert_follows_updates
from support.routes import traced

pytestmark = pytest.mark.filterwarnings(
    "ignore::scipy.cluster.hierarchy.ClusterWarning"
)
ANGLES = ["cosine", "correlation"]


def some_rows(rng, n, method):
    """Return rows, and a metric under which all their distances are defined."""
    if method not in METHODS[:4]:
        return some_table(rng, n, (1, 3, 20, 70)), "euclidean"
    if rng.integers(4) == 0:
        d = pick(rng, [9, 64, 130, 700])
        X = (rng.random((4, d)) < 0.2)[rng.integers(4, size=n)]
        X ^= rng.random((n, d)) < 2 / d
        X[:, 0] = True
        return X, pick(rng, ["jaccard", "dice", "hamming"])
    X = some_table(rng, n, (1, 3, 20, 70))
    angles = ANGLES if np.ptp(X, axis=1).all() else []
    return X, pick(rng, ["euclidean", "sqeuclidean", "cityblock", *angles])


@seeded(10, reaches=["close pairs", "tree", "lists", "matrix"])
def test_every_merge_up_to_the_height_is_made_and_no_other(rng):
    method, n = pick(rng, METHODS), some_count(rng, most=150)
    X, metric = some_rows(rng, n, method)
    y, weights = (
        pdist(X if X.dtype == bool else X.astype(float), metric),
        some_weights(rng, n),
    )
    height = pick(rng, hierarchy.linkage(y, method)[:, 2]) * pick(rng, [1, 1, 1.01, 0])
    given, route = X, "auto"
    if (form := rng.integers(6)) == 0:
        given = y
    elif form == 1 and metric in ("euclidean", "cosine", "jaccard"):
        given = sparse.csr_array(X)
    elif form == 2 and metric in ("euclidean", "sqeuclidean", *ANGLES):
        route = pick(rng, ["tree", "lists", "matrix"])
    # Every other route seems slow, but the budget may run out at any point.
    budget = 1e30 if rng.integers(4) else 10 ** rng.uniform(3, 7)
    costs = dict.fromkeys(["by_matrix", "by_lists"], lambda *_: budget)
    with (
        replaced(plan, _FEW_ROWS=0),
        replaced(sketches, _FEWEST_PROJECTED=pick(rng, [4, 4000])),
        replaced(close_pairs, _MOST_PAIRS_PER_ROW=1e9),
        replaced(estimates, building=lambda *_: 1e40, **costs),
    ):
        Z, _, outcome = traced(
            given, method, metric, weights=weights, max_height=height, algorithm=route
        )
    assert_follows_updates(Z, y, method, weights, height, 1e-14 * (metric in ANGLES))
    return [outcome.route]
