"""`support`, against R's pvclust and against SciPy's trees of the same samples."""

import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

import agglo
from agglo.partition import Support
from agglo.partition.bootstrap.multiscale import fit_scales
from support import METHODS, reference
from support.platforms import interrupted_after

CALLS = {
    "correlation": ("average", "correlation"),
    "euclidean": ("ward", "euclidean"),
    "cityblock": ("complete", "cityblock"),
    "cosine": ("single", "cosine"),
    "missing": ("average", "correlation"),
}


def profiles(n=11, d=40):
    rng = np.random.default_rng(n)
    return 0.7 * rng.normal(size=(3, d))[np.arange(n) % 3] + rng.normal(size=(n, d))


def clusters_of(Z):
    found = [frozenset([row]) for row in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        found.append(found[a] | found[b])
    return found[len(Z) + 1 :]


def by_scipy(X, Z, method, metric, n_boot, **options):
    """Repeat the samples of seed 0, which fit in one batch, with Python's sets."""
    d, ours = X.shape[1], clusters_of(Z)
    frequencies = []
    for scale, size in enumerate(sorted({d * t // 10 for t in range(5, 15)})):
        trees = []
        for drawn in np.random.default_rng([0, scale, 0]).integers(
            0, d, (n_boot, size)
        ):
            own = {k: v if k == "p" else v[drawn] for k, v in options.items()}
            y = pdist(np.ascontiguousarray(X[:, drawn]), metric, **own)
            trees.append(set(clusters_of(hierarchy.linkage(y, method))))
        frequencies.append([np.mean([each in tree for tree in trees]) for each in ours])
    return np.transpose(frequencies)


@pytest.mark.parametrize("name", CALLS)
def test_the_figures_are_those_of_pvclust_within_sampling_error(name):
    results = reference("pvclust")
    case, X, options = results["cases"][name], np.array(results["x"]), {}
    if name == "missing":
        X.T.flat[np.array(results["holes"]) - 1] = np.nan
        options = {"missing": "pairwise"}
    found = agglo.support(X, *CALLS[name], **options)

    assert_array_equal(agglo.to_hclust(found.Z)["merge"], case["merge"])
    assert_allclose(found.scales, case["r"])
    theirs = np.array(case["count"]) / 1000
    both = (theirs + found.frequencies) / 2
    error = np.sqrt(2 * both * (1 - both) / 1000)
    assert (abs(found.frequencies - theirs) <= 4 * error).all()
    assert (abs(found.bp - case["bp"]) <= 5 * np.array(case["bp_error"]) + 1e-3).all()
    error = np.hypot(found.au_error, case["au_error"])
    assert (abs(found.au - case["au"]) <= 4 * error + 1e-3).all()


@pytest.mark.parametrize("name", CALLS)
def test_the_counts_of_pvclust_give_its_p_values_and_its_clusters(name):
    case = reference("pvclust")["cases"][name]
    fit = fit_scales(np.array(case["count"]), np.full(10, 1000), np.array(case["r"]))
    for field in fit._fields:
        assert_allclose(getattr(fit, field), case[field], rtol=1e-6)

    merge = np.array(case["merge"])
    Z = np.where(merge < 0, -merge - 1, merge + len(merge))
    labels = Support(Z, fit.au, fit.bp, fit.au_error, None, None).pick()
    picked = [
        (np.flatnonzero(labels == i) + 1).tolist() for i in range(labels.max() + 1)
    ]
    assert picked == sorted(filter(None, case["picked"]))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_counts_the_clusters_of_scipys_trees(method):
    X = profiles(19, 150)
    found = agglo.support(X, method, "euclidean", n_boot=5)
    assert_array_equal(found.Z, agglo.linkage(X, method))
    assert_allclose(found.frequencies, by_scipy(X, found.Z, method, "euclidean", 5))


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *[(name, {}) for name in ("correlation", "cosine", "sqeuclidean", "cityblock")],
        *[(name, {}) for name in ("canberra", "braycurtis", "chebyshev")],
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 3, "w": np.arange(40.0)}),
        ("euclidean", {"w": np.arange(40.0)}),
        ("correlation", {"w": np.arange(1.0, 41)}),
        ("seuclidean", {"V": np.arange(1.0, 41)}),
        (lambda u, v: np.median(abs(u - v)), {}),
    ],
)
def test_every_metric_counts_the_clusters_of_scipys_trees(metric, options):
    X = profiles(7) + 10
    found = agglo.support(X, "average", metric, n_boot=4, **options)
    expected = by_scipy(X, found.Z, "average", metric, 4, **options)
    assert_allclose(found.frequencies, expected)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "yule", "hamming", "euclidean"])
def test_ties_of_binary_rows_are_settled_as_in_scipy(metric):
    X = profiles(20, 70) > 0
    found = agglo.support(X, "complete", metric, n_boot=4)
    assert_allclose(found.frequencies, by_scipy(X, found.Z, "complete", metric, 4))


def test_many_rows_count_the_clusters_of_scipys_trees():
    X = profiles(1030, 3)
    found = agglo.support(X, "single", "cityblock", n_boot=2)
    assert_allclose(found.frequencies, by_scipy(X, found.Z, "single", "cityblock", 2))


@pytest.mark.parametrize("metric", ["correlation", "euclidean"])
def test_a_sentinel_spoils_no_sample_that_lacks_it(metric):
    X = profiles()
    X[2, 5] = -1e15
    found = agglo.support(X, "average", metric, n_boot=6)
    assert_allclose(found.frequencies, by_scipy(X, found.Z, "average", metric, 6))


@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean", "minkowski"])
def test_threads_and_units_change_nothing(metric):
    X, options = profiles(), {"p": 4} if metric == "minkowski" else {}
    expected = agglo.support(X, metric=metric, n_boot=140, n_jobs=1, **options)
    for unit, n_jobs in (2.0**-600, 3), (2.0**600, 50):
        found = agglo.support(
            X * unit, metric=metric, n_boot=140, n_jobs=n_jobs, **options
        )
        assert_array_equal(found.au, expected.au)
    other = agglo.support(X, metric=metric, n_boot=140, random_state=1, **options)
    assert not np.array_equal(other.au, expected.au)


def test_wards_squares_neither_overflow_nor_vanish_with_missing_values():
    X = np.where(profiles() > 2, np.nan, profiles())
    small, plain, large = (
        agglo.support(X * unit, "ward", "euclidean", n_boot=3, missing="pairwise")
        for unit in (2.0**-600, 1, 2.0**600)
    )
    assert_array_equal(small.frequencies, plain.frequencies)
    assert_array_equal(large.frequencies, plain.frequencies)


def test_a_frame_names_the_members_and_its_weights_go_by_name():
    frame = pd.DataFrame(profiles(4), list("abcd")).add_prefix("g")
    w = pd.Series(np.arange(40.0), frame.columns)
    found = agglo.support(frame, metric="minkowski", n_boot=9, p=3, w=w[::-1])
    plain = agglo.support(frame.values, metric="minkowski", n_boot=9, p=3, w=w.values)
    assert_array_equal(found.frequencies, plain.frequencies)
    assert found.names == list("abcd")
    assert "a, d" in repr(found)


@pytest.mark.parametrize("metric", ["correlation", "cosine"])
def test_samples_in_which_a_row_is_constant_are_left_out(metric):
    X = profiles()
    X[0] = 0.1 * (metric == "correlation")
    X[0, :2] = 1
    with pytest.warns(RuntimeWarning, match="samples of the columns") as caught:
        found = agglo.support(X, metric=metric, n_boot=100)
    lost = int(str(caught[0].message).split()[1])
    assert lost == pytest.approx(100 * sum(0.95 ** np.arange(20, 57, 4)), abs=40)
    assert (found.frequencies[-1] == 1).all()


def test_samples_in_which_two_rows_share_no_value_are_left_out():
    X = profiles()
    X[0, 2:] = np.nan
    with pytest.warns(RuntimeWarning, match="samples of the columns"):
        found = agglo.support(X, "ward", "euclidean", n_boot=20, missing="pairwise")
    assert (found.frequencies[-1] == 1).all()


def test_ranks_are_those_within_each_sample():
    def spearman(u, v):
        return 1 - np.corrcoef(rankdata(u), rankdata(v))[0, 1]

    X = profiles(4)
    found = agglo.support(X, metric="spearman", n_boot=3)
    assert_allclose(found.frequencies, by_scipy(X, found.Z, "average", spearman, 3))


def test_bad_input_is_named():
    X = profiles()
    for values, options, message in (
        (pdist(X), {}, "holds distances"),
        (X[:, :2], {}, "needs at least 3"),
        (X[:1], {}, "two observations"),
        (sparse.csr_array(X), {}, "toarray"),
        (X.T, {"metric": "mahalanobis"}, "cannot use the mahalanobis"),
        (X, {"method": "ward"}, "Euclidean"),
        (X, {"n_boot": 0}, "n_boot"),
        (np.where(X > 2, np.nan, X), {}, "missing value"),
        (np.eye(30, 40), {"n_boot": 20}, "Too few samples are left"),
    ):
        with pytest.raises(ValueError, match=message):
            agglo.support(values, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda: agglo.support(profiles(300, 300), n_boot=10**6, n_jobs=3),
        lambda: agglo.stability(profiles(3000, 3), 2, n_boot=10**6, n_jobs=3),
    ],
)
def test_ctrl_c_stops_every_thread(call):
    threads = threading.active_count()
    with interrupted_after(0.15):
        call()  # which would take an hour
    assert threading.active_count() == threads


def test_progress_is_shown_on_request(capsys):
    agglo.support(profiles(60, 100), n_boot=1000, progress=True)
    assert "support" in capsys.readouterr().err
