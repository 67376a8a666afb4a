"""With `max_height`, the work is done on the close pairs alone."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import linkage
from agglo._base.points import Points
from agglo._base.sparse import as_sparse_rows
from agglo._base.sparse_points import pack_sparse
from agglo._core.runtime.threads import Team
from agglo.builders import close_pairs, estimates, plan, prefixes, sketches
from support.platforms import needs_x86_scipy
from support.replay import assert_merges_are_closest
from support.routes import traced
from support.tables import KINDS, assert_is_bottom, awkward

PLAIN = ["single", "complete", "average", "weighted"]


@pytest.fixture
def always(monkeypatch):
    """Take the route at any size and for any number of pairs."""
    monkeypatch.setattr(plan, "_FEW_ROWS", 0)
    monkeypatch.setattr(sketches, "_FEWEST_PROJECTED", 100)
    monkeypatch.setattr(close_pairs, "_MOST_PAIRS_PER_ROW", 1e9)
    for name in "by_matrix", "by_lists":
        monkeypatch.setattr(estimates, name, lambda *_: 1e30)
    monkeypatch.setattr(estimates, "building", lambda *_: 1e40)


def by_close_pairs(y, method, height, *arguments, **options):
    Z, _, outcome = traced(y, method, *arguments, max_height=height, **options)
    assert outcome.route == "close pairs"
    return Z


def fingerprints(n, d, seed=0):
    """Return families of six, in which a few bits differ."""
    r = np.random.default_rng(seed)
    parents = r.random((n // 6 + 1, d)) < 30 / d
    return parents[r.integers(len(parents), size=n)] ^ (r.random((n, d)) < 4 / d)


@pytest.mark.parametrize("method", [*PLAIN, "ward"])
@pytest.mark.parametrize("kind", ["blobs", "heavy tails", "float32"])
@needs_x86_scipy
def test_without_ties_it_is_scipys_tree(always, kind, method):
    for n, d in (3, 2), (250, 1), (250, 7), (330, 45):
        X = awkward(kind, n, d)
        metrics = ["euclidean", "sqeuclidean", "cityblock", "cosine", "correlation"]
        for metric in metrics[: 1 if method == "ward" else 5 if d > 2 else 3]:
            y = pdist(X, metric)
            whole = hierarchy.linkage(y, method)
            for height in whole[n // 3, 2], whole[-2, 2]:
                Z = by_close_pairs(X, method, height, metric)
                assert_is_bottom(Z, whole, height)
        assert_is_bottom(by_close_pairs(y, method, height), whole, height)


@pytest.mark.parametrize("method", [*PLAIN, "ward"])
@pytest.mark.parametrize("kind", KINDS)
def test_with_ties_each_merge_joins_a_closest_pair(always, kind, method):
    for d, weights in (2, None), (20, np.arange(40) % 4 * 3 + 0.1):
        X = awkward(kind, 40, d)
        height = linkage(X, method, weights=weights)[28, 2]
        Z = by_close_pairs(X, method, height, weights=weights)
        assert_merges_are_closest(Z, X, method, weights=weights, max_height=height)


@pytest.mark.parametrize("method", PLAIN)
@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming", "russellrao"])
def test_bits_merge_up_to_and_at_a_height_that_many_pairs_have(always, metric, method):
    X = fingerprints(60, 300)[np.arange(70) % 60]
    for height in np.quantile(pdist(X, metric), [0, 0.08, 1], method="lower"):
        Z = by_close_pairs(X, method, height, metric)
        assert_merges_are_closest(Z, X, method, metric, max_height=height)


@pytest.mark.parametrize(
    ("X", "metric", "height"),
    [
        (fingerprints(1500, 1000), "jaccard", 0.25),
        (fingerprints(1500, 130), "hamming", 10 / 130),
        (fingerprints(1500, 200) * 1.0, "cosine", 0.1234),
        (fingerprints(1500, 200) + 1e9, "euclidean", 3),
    ],
)
def test_no_close_pair_is_missed_on_any_number_of_threads(X, metric, height):
    expected = hierarchy.cophenet(hierarchy.linkage(pdist(X, metric)))
    Z = by_close_pairs(X, "single", height, metric, n_jobs=3)
    joined = hierarchy.cophenet(np.nan_to_num(Z, posinf=1e9))
    np.testing.assert_allclose(
        joined, np.where(expected <= height, expected, 1e9), 1e-9, 1e-14
    )
    for method in PLAIN:
        trees = [by_close_pairs(X, method, height, metric, n_jobs=k) for k in (1, 3)]
        np.testing.assert_array_equal(*trees)


def test_squares_sparse_rows_and_similarities_take_the_route_too():
    X = awkward("blobs", 1100, 30)
    for y, metric, condensed in [
        (squareform(pdist(X)), "precomputed", pdist(X)),
        (sparse.csr_array(X), "cosine", pdist(X, "cosine")),
        (-1 / pdist(X), None, -1 / pdist(X)),
    ]:
        whole = hierarchy.linkage(condensed, "weighted")
        Z = by_close_pairs(y, "weighted", height := whole[200:202, 2].mean(), metric)
        assert_is_bottom(Z, whole, height)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "jaccard"])
def test_a_great_height_takes_the_usual_route(metric):
    X = fingerprints(1100, 300) if metric == "jaccard" else awkward("normal", 1100, 70)
    whole = linkage(X, "average", metric)
    Z, chosen, outcome = traced(X, "average", metric, max_height=whole[-1, 2])
    assert chosen.tries_close_pairs
    assert outcome.route != "close pairs"
    np.testing.assert_allclose(Z, whole, 1e-9)


@pytest.mark.parametrize("method", ["complete", "average"])
def test_fingerprints_take_memory_by_their_rows_and_close_pairs(method):
    X = fingerprints(12_000, 512)
    X[::3] = X[0]  # copies are not pairs
    tracemalloc.start()
    Z = by_close_pairs(X, method, 0.35, "jaccard")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert np.count_nonzero(Z[:, 2] == 0) >= 3999


def documents(n, seed=0):
    """Return sparse rows with words of unequal frequency, copies and near copies."""
    r = np.random.default_rng(seed)
    X = (r.random((n, 300)) < 0.5 / np.arange(1, 301) + 0.01) * r.normal(1, 1, (n, 300))
    X[np.arange(n), r.integers(300, size=n)] = r.random(n) + 1
    noise = (r.random((n // 2, 300)) < 0.004) * r.random((n // 2, 300))
    X[: n // 2] = X[r.integers(n // 2, n, n // 2)] + noise
    return X


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "euclidean", "cityblock"])
@pytest.mark.parametrize("limit", [0, 0.1, 0.5, 0.99, 3])
def test_prefixes_of_sparse_rows_miss_no_close_pair(metric, limit):
    X = documents(200)
    X[:3] *= [[1e-3], [1e6], [metric == "cosine"]]
    X = (X != 0) * 1.0 if metric == "jaccard" else X
    rows, team = as_sparse_rows(sparse.csr_array(X)), Team()
    source = pack_sparse(Points(rows, metric, 0), team)
    source.condense(y := np.empty(200 * 199 // 2), team, 0)
    np.testing.assert_allclose(y, pdist(X, metric), 1e-9, 1e-15)
    limit = y[y <= limit].max(initial=0)  # a pair lies exactly on it
    if not prefixes.can_filter(metric, limit):
        assert (y <= limit).mean() > 0.2
        return
    pairs = prefixes.PrefixPairs(rows, metric, source, limit, team)
    low, high, _ = pairs.search(0, 200, 1)[1]
    expected = np.nonzero(np.triu(squareform(y <= limit)))
    np.testing.assert_array_equal([low, high], expected)
    assert limit > 0.1 or pairs.work < len(y) / 10


@pytest.mark.parametrize(
    ("method", "cost"), [("single", 1e9), *((m, -1e9) for m in [*PLAIN, "ward"])]
)
def test_sparse_rows_give_the_bottom_of_scipys_tree(always, monkeypatch, method, cost):
    monkeypatch.setattr(close_pairs, "_CANDIDATE_COST", cost)
    X = np.unique(documents(300), axis=0)
    X = np.vstack([X, X[:9]])
    metrics = ["euclidean", "sqeuclidean", "cityblock"]
    for metric in metrics[: 1 if method == "ward" else 3]:
        whole = hierarchy.linkage(X, method, metric)
        height = whole[100, 2] * 1.000001
        Z = by_close_pairs(sparse.csr_array(X), method, height, metric)
        np.testing.assert_allclose(Z[:101, 2], whole[:101, 2], 1e-9)
        assert np.isinf(Z[101:, 2]).all()
