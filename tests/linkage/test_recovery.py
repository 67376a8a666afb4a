"""Distances of a few Euclidean columns take a spatial route, with the same result."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import linkage
from agglo._base.distances import open_stored
from agglo._base.observations import read_observations
from agglo._core.runtime.threads import Team
from agglo.builders import estimates, recovery, routes
from support import METHODS
from support.tables import KINDS, assert_same_tree, awkward


@pytest.mark.parametrize("route", ["tree", "lists"])
@pytest.mark.parametrize("kind", KINDS)
def test_recovered_coordinates_give_scipys_tree(monkeypatch, kind, route):
    monkeypatch.setattr(routes, "_RECOVERABLE", 10)
    monkeypatch.setattr(recovery, "has_few_ties", lambda source, share: True)
    monkeypatch.setattr(estimates, "quickest", lambda layout, time: route)
    for seed, (n, d) in enumerate([(40, 1), (700, 2), (500, 6)]):
        y = pdist(awkward(kind, n, d, seed))
        for method in METHODS[1 : 7 if route == "tree" else 5]:
            assert_same_tree(linkage(y, method), hierarchy.linkage(y, method))


def test_coordinates_are_found_only_for_euclidean_distances():
    X = awkward("blobs", 300, 5)
    found = recovery.recover(
        open_stored(read_observations(pdist(X), None, {}), Team()), 32
    )
    assert found.rows.shape == X.shape
    assert found.is_true(Team())
    for y in (
        pdist(X, "cityblock"),
        pdist(X).astype("f4"),
        pdist(awkward("normal", 99, 50)),
    ):
        assert (
            recovery.recover(open_stored(read_observations(y, None, {}), Team()), 32)
            is None
        )


@pytest.mark.parametrize("factor", [0, 1 + 1e-9])
def test_one_changed_distance_is_noticed(factor):
    y = pdist(awkward("normal", 3000, 2))
    y[len(y) // 2 + 17] *= factor
    assert not recovery.recover(
        open_stored(read_observations(y, None, {}), Team()), 32
    ).is_true(Team())
    np.testing.assert_array_equal(linkage(y, "ward"), hierarchy.linkage(y, "ward"))


def test_the_last_merge_can_tie_too(monkeypatch):
    monkeypatch.setattr(routes, "_RECOVERABLE", 2)
    monkeypatch.setattr(recovery, "has_few_ties", lambda source, share: True)
    monkeypatch.setattr(estimates, "quickest", lambda layout, time: "tree")
    y = pdist(awkward("grid", 8, 3))
    assert_same_tree(linkage(y, "median"), hierarchy.linkage(y, "median"))
