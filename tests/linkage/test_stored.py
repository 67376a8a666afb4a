"""On every platform, ties are settled as SciPy's x86-64 wheels settle them."""

import json

import pytest

import agglo
from support import stored
from support.platforms import needs_x86_scipy

STORED = json.loads(stored.PATH.read_text(encoding="utf-8"))
each_case = pytest.mark.parametrize("case", stored.CASES, ids=" ".join)


@needs_x86_scipy
@each_case
def test_the_stored_results_are_scipys(case):
    assert stored.describe(*case) == STORED[" ".join(case)]


@each_case
def test_distances_and_the_matrix_route_give_the_stored_bits(case):
    table, method, metric = case
    distances = agglo.pdist(stored.make_table(table), metric)
    assert stored.digest(distances) == STORED[" ".join(case)]["distances"]
    Z = agglo.linkage(distances, method, algorithm="matrix")
    assert stored.digest(Z) == STORED[" ".join(case)]["tree"]


@each_case
def test_every_route_makes_the_stored_merges(case):
    table, method, metric = case
    X, expected = stored.make_table(table), STORED[" ".join(case)]
    trees = [
        agglo.linkage(agglo.pdist(X, metric), method),
        agglo.hierarchy.linkage(X, method, metric),
    ]
    if metric == "euclidean" and method in ("complete", "average", "weighted", "ward"):
        trees += [agglo.linkage(X, method, algorithm=way) for way in ("tree", "lists")]
    for Z in trees:
        assert stored.digest(Z[:, [0, 1, 3]]) == expected["merges"]
        assert Z[:, 2].sum() == pytest.approx(expected["total_height"], rel=1e-12)
