"""algorithm="approximate": true heights, nearly all of them between closest pairs."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

from agglo import audit, linkage
from agglo.builders import buckets
from support.replay import assert_merges_are_closest

CASES = [
    ("ward", "euclidean"),
    ("centroid", "euclidean"),
    ("average", "cosine"),
    ("average", "correlation"),
    ("average", "sqeuclidean"),
    ("single", "euclidean"),
    ("single", "cosine"),
]


@pytest.fixture(autouse=True)
def buckets_for_few_rows(monkeypatch):
    monkeypatch.setattr(buckets, "ALL_PAIRS", 300)


def approximate(X, method="ward", metric="euclidean", **options):
    return linkage(X, method, metric, algorithm="approximate", **options)


def topics(n, d=37):
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, d))[rng.integers(0, 40, n)] + rng.normal(size=(n, d))


def true_heights(Z, X, method, metric):
    """Compute each merge's height by the definition."""
    X, members, heights = X.astype(float), [[i] for i in range(len(X))], []
    for a, b in Z[:, :2].astype(int):
        left, right = X[members[a]], X[members[b]]
        members.append(members[a] + members[b])
        if method in ("average", "single"):
            block = cdist(left, right, metric)
            heights.append(block.mean() if method == "average" else block.min())
        else:
            apart = (left - left[0]).mean(axis=0) - (right - left[0]).mean(axis=0)
            factor = 2 / (1 / len(left) + 1 / len(right)) if method == "ward" else 1
            heights.append(np.sqrt(factor * apart @ apart))
    return np.array(heights)


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("n", [2, 3, 200])
def test_a_small_tree_is_scipys(method, metric, n):
    X = topics(n)
    expected = hierarchy.linkage(X, method, metric)
    np.testing.assert_allclose(approximate(X, method, metric), expected, rtol=1e-9)


@pytest.mark.parametrize(("method", "metric"), CASES[:5])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_heights_are_true_even_where_the_search_is_poor(method, metric, dtype):
    X = topics(900).astype(dtype)
    Z = approximate(X, method, metric, n_probes=1)
    assert hierarchy.is_valid_linkage(Z)
    np.testing.assert_allclose(Z[:, 2], true_heights(Z, X, method, metric), rtol=1e-9)


@pytest.mark.parametrize(("method", "metric"), [CASES[0], CASES[3]])
def test_a_mapped_float16_file_gives_true_heights(method, metric, tmp_path):
    np.save(tmp_path / "X.npy", topics(1100, 1000).astype(np.float16))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    Z = approximate(X, method, metric)
    found = audit(Z, X.astype(float), method, metric, n_samples=100)
    np.testing.assert_allclose(Z[found.merges, 2], found.heights, rtol=1e-9)
    assert found.exact >= 0.95


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_single_linkage_is_sorted_and_made_of_real_edges(metric):
    X = topics(1200) + 30 * np.random.default_rng(1).normal(size=(12, 37)).repeat(
        100, 0
    )
    Z, pairs = approximate(X, "single", metric), np.sort(pdist(X, metric))
    assert (np.diff(Z[:, 2]) >= 0).all()
    nearest = pairs[np.searchsorted(pairs, Z[:, 2] * (1 - 1e-9))]
    np.testing.assert_allclose(Z[:, 2], nearest, rtol=1e-9)
    assert np.isclose(Z[:, 2], true_heights(Z, X, "single", metric)).mean() > 0.98
    assert Z[:, 2].sum() < 1.01 * hierarchy.linkage(X, "single", metric)[:, 2].sum()


def awkward(kind):
    rng, X = np.random.default_rng(2), topics(2400)
    if kind == "copies":
        X[:800] = X[rng.integers(800, 810, 800)]
    elif kind == "near copies":
        X[:800] = X[rng.integers(800, 820, 800)] + 1e-4 * rng.normal(size=(800, 37))
    elif kind == "sentinels":
        X[::400, 3] = -1e100 * np.arange(1, 7)
    elif kind == "far apart":
        X[:1200] += 1e5
    elif kind == "mixed scales":
        X *= np.logspace(-8, 8, 37)
    elif kind == "one-hot":
        X = np.eye(12)[rng.integers(0, 12, (2400, 4))].reshape(2400, -1)
    elif kind == "tiny":
        X = (X * 1e-30).astype(np.float32)
    elif kind == "a line":
        X = X[:, :1]
    return X


@pytest.mark.parametrize(
    "kind",
    [
        *("plain", "copies", "near copies", "sentinels", "far apart"),
        *("mixed scales", "one-hot", "tiny", "a line"),
    ],
)
@pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "euclidean"), ("average", "sqeuclidean"), ("single", "euclidean")],
)
def test_nearly_all_merges_are_exact(method, metric, kind):
    X = awkward(kind)
    found = audit(approximate(X, method, metric), X, method, metric, n_samples=300)
    assert found.exact >= 0.95
    assert found.within_5_percent >= 0.98


def test_a_tight_crowd_far_from_the_rest_is_searched_from_within(monkeypatch):
    monkeypatch.setattr(buckets, "_FULLEST", 2)
    X = topics(6000, 16)
    X[:2500] = 1e4 + 1e-2 * X[:2500]
    assert audit(approximate(X, n_probes=4), X, "ward", n_samples=300).exact >= 0.95


def test_centroid_linkage_follows_a_cluster_that_absorbs_the_others():
    X = np.random.default_rng(0).normal(size=(3000, 40))
    assert audit(approximate(X, "centroid"), X, "centroid").exact > 0.85


def test_more_probes_miss_less():
    X = np.random.default_rng(0).normal(size=(3000, 30))
    few, many = (audit(approximate(X, n_probes=p), X, "ward").exact for p in (1, 32))
    assert few < 0.9
    assert many > 0.97


@pytest.mark.parametrize(("method", "metric"), CASES[::2])
def test_the_threads_change_no_bit(method, metric):
    X = awkward("near copies").astype(np.float32)
    trees = [approximate(X, method, metric, n_jobs=jobs) for jobs in (1, 3)]
    np.testing.assert_array_equal(*trees)


@pytest.mark.parametrize("method", ["ward", "centroid", "single"])
def test_equal_rows_merge_at_zero(method):
    assert (approximate(np.ones((700, 5)), method)[:, 2] == 0).all()


@pytest.mark.parametrize(("method", "metric"), CASES[:3])
def test_weights_count_as_copies(method, metric):
    X, weights = topics(60), np.random.default_rng(0).uniform(1, 90, 60)
    Z = approximate(X, method, metric, weights=weights)
    assert_merges_are_closest(Z, X, method, metric, weights)


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_max_height_stops_at_the_first_merge_above_it(method, metric):
    X = topics(1000)
    whole = approximate(X, method, metric)
    height = whole[600, 2]
    made = np.argmax(whole[:, 2] > height)
    Z = approximate(X, method, metric, max_height=height)
    np.testing.assert_allclose(Z[:made], whole[:made], rtol=1e-12)
    assert np.isinf(Z[made:, 2]).all()


@pytest.mark.parametrize("method", ["ward", "single"])
def test_groups_of_near_copies_that_fill_their_lists_still_find_each_other(method):
    rng, X = np.random.default_rng(0), topics(3000)
    X[:240] = X[240:244].repeat(60, 0) + 1e-3 * rng.normal(size=(8, 37)).repeat(30, 0)
    X[:240] += 1e-7 * rng.normal(size=(240, 37))
    Z = approximate(X, method, max_height=0.5)
    assert np.isfinite(Z[:, 2]).sum() == 240


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (topics(9), {"method": "complete"}, "not complete"),
        (topics(9), {"method": "average"}, "needs the cosine"),
        (topics(9), {"method": "single", "metric": "cityblock"}, "not 'cityblock'"),
        (pdist(topics(9)), {}, "dense table"),
        (sparse.eye_array(9, 5000).tocsr(), {}, "dense table"),
        (topics(9), {"connectivity": np.ones((9, 9))}, "algorithm"),
        (topics(9), {"n_probes": 0}, "from 1 to 32"),
        (np.full((9, 2), np.nan), {}, "missing value"),
    ],
)
def test_what_it_cannot_do_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        approximate(y, **options)


def test_n_probes_needs_the_approximate_algorithm():
    with pytest.raises(ValueError, match="applies only"):
        linkage(topics(9), n_probes=4)


@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("average", "cosine")]
)
def test_a_large_group_of_noisy_copies_is_merged_almost_exactly(method, metric):
    r = np.random.default_rng(0)
    X = r.normal(size=(6600, 5)) @ r.normal(size=(5, 128))
    X[:2200] = X[-1] + r.normal(0, 1e-3, (2200, 128))
    Z = linkage(X, method, metric, algorithm="approximate")
    assert audit(Z, X, method, metric, n_samples=400).exact > 0.97
