"""Seeded cases on every route. Set AGGLO_FUZZ_CASES to run more than a slice."""

import os

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import linkage
from support import METHODS
from support.replay import assert_merges_are_closest
from support.routes import favouring
from support.tables import KINDS, assert_same_tree, awkward

CASES = int(os.environ.get("AGGLO_FUZZ_CASES", "400"))
SLICES = 4


def check_case(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, rng.choice([6, 25, 90, 600], p=[0.2, 0.5, 0.27, 0.03])))
    d = int(rng.choice([1, 2, 3, 5, 16, 35]))
    method, metric = str(rng.choice(METHODS)), "euclidean"
    X = awkward(str(rng.choice(KINDS)), n, d, seed)
    if method in METHODS[:4] and rng.random() < 0.3:
        metric = "cosine" if X.any(axis=1).all() and seed % 2 else "sqeuclidean"
    y = pdist(X.astype(float), metric)
    expected = hierarchy.linkage(y, method)

    power = int(rng.choice([0, 0, -450, 450])) if X.dtype == np.float64 else 0
    exponent = 0 if metric == "cosine" else power
    power //= 2 if metric == "sqeuclidean" else 1
    given = np.ldexp(np.asfortranarray(X) if seed % 3 else X, power)

    def tree(data, algorithm):
        Z = linkage(data, method, metric, algorithm=algorithm)
        Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
        return Z

    assert_same_tree(tree(np.ldexp(y, exponent), "auto"), expected)
    assert_same_tree(tree(given, "matrix"), expected)
    # The routes that larger inputs take, with a budget that may run out at any point.
    budget = 10 ** rng.uniform(1, 7) if seed % 2 else np.inf
    with favouring("lists" if seed % 5 == 0 else "tree", budget):
        assert_same_tree(linkage(y, method), expected)
        assert_same_tree(tree(given, "auto"), expected)
    for route in ("tree", "lists"):
        Z = tree(given, route)
        if method in ("complete", "average", "weighted", "ward"):
            assert_same_tree(Z, expected)
        elif method == "single":
            ours, theirs = hierarchy.cophenet(Z), hierarchy.cophenet(expected)
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-14 * (metric == "cosine"))
        elif n < 40 and not np.allclose(Z, expected, rtol=1e-9, atol=0):
            assert_merges_are_closest(Z, X, method)


@pytest.mark.filterwarnings("ignore::scipy.cluster.hierarchy.ClusterWarning")
@pytest.mark.parametrize("first", range(SLICES))
def test_every_route_agrees_with_scipy_or_the_definition(first):
    for seed in range(first, CASES, SLICES):
        try:
            check_case(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
