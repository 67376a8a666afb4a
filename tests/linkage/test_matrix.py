"""The matrix route gives SciPy's tree bit for bit."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import load_digits, load_iris

from agglo import linkage
from agglo._base import scipy_metrics
from agglo._base.distances import open_stored
from agglo._base.observations import read_observations
from agglo._core.linkage.assemble import assemble
from agglo._core.linkage.generic import merge_closest
from agglo._core.linkage.matrix import lazy_rows, square
from agglo._core.linkage.nn_chain import follow_chain
from agglo._core.runtime.threads import Team
from agglo.builders.methods import find_method
from support import METHODS, ROOT
from support.platforms import needs_x86_scipy
from support.tables import KINDS, assert_same_tree, awkward

REAL = {
    "iris": lambda: load_iris().data,
    "digits": lambda: load_digits().data[:700],
    "letter": lambda: np.load(ROOT / "benchmarks/data/letter.npz")["X"][:1500],
}
FAST = "euclidean sqeuclidean cityblock chebyshev cosine correlation hamming canberra"
BOOLEAN = "jaccard dice rogerstanimoto russellrao sokalsneath yule"
SLOW = "braycurtis seuclidean mahalanobis minkowski sokalsneath"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", REAL)
@needs_x86_scipy
def test_real_tables_give_scipys_tree(name, method):
    X = REAL[name]()
    expected = hierarchy.linkage(X, method)
    np.testing.assert_array_equal(linkage(pdist(X), method), expected)
    np.testing.assert_array_equal(linkage(X, method, algorithm="matrix"), expected)
    assert_same_tree(linkage(X, method), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
@needs_x86_scipy
def test_awkward_tables_give_scipys_tree(kind, method):
    for seed, (n, d) in enumerate(
        [(2, 1), (3, 2), (9, 2), (33, 1), (130, 3), (300, 2)]
    ):
        X = awkward(kind, n, d, seed)
        y = pdist(X.astype(float))
        expected = hierarchy.linkage(y, method)
        np.testing.assert_array_equal(linkage(y, method), expected)
        np.testing.assert_array_equal(linkage(X, method, algorithm="matrix"), expected)
        Z = linkage(squareform(y), method, "precomputed")
        np.testing.assert_array_equal(Z, expected)


@pytest.mark.parametrize("method", METHODS)
@needs_x86_scipy
def test_distances_that_are_no_metric_give_scipys_tree(method):
    rng = np.random.default_rng(0)
    for n in rng.integers(2, 80, size=40):
        y = rng.integers(0, 4, size=n * (n - 1) // 2) / 10
        np.testing.assert_array_equal(linkage(y, method), hierarchy.linkage(y, method))


@pytest.mark.parametrize("method", METHODS)
@needs_x86_scipy
def test_the_thread_count_changes_nothing(method):
    y = pdist(awkward("decimals", 3000, 3)).astype(np.float32)
    expected = hierarchy.linkage(y, method)
    for n_jobs in (1, 2, 5):
        np.testing.assert_array_equal(linkage(y, method, n_jobs=n_jobs), expected)


@pytest.mark.parametrize("options", [{}, {"w": [1, 2, 3]}])
@needs_x86_scipy
def test_scikit_learns_names_of_metrics_work_too(options):
    X = awkward("decimals", 30, 3)
    for alias, name in [("manhattan", "cityblock"), ("l1", "cb"), ("l2", "euclidean")]:
        expected = hierarchy.linkage(pdist(X, name, **options))
        assert_same_tree(linkage(X, metric=alias, **options), expected)


def test_squares_that_share_a_root_tie():
    X = np.array([[0, 0], [-1, 2.0**-26], [1, 0], [0, 5]])
    assert (X[1] ** 2).sum() > 1 == pdist(X)[0]
    np.testing.assert_array_equal(linkage(X), hierarchy.linkage(X))


@pytest.mark.parametrize("metric", FAST.split())
@pytest.mark.parametrize("d", [3, 4, 9, 75])
@pytest.mark.parametrize("method", ["single", "average"])
@needs_x86_scipy
def test_fast_metrics_round_as_pdist_does(method, d, metric):
    X = awkward("decimals", 290, d)
    X = X[X.std(axis=1) > 1e-9]
    Z = linkage(X, method, metric, algorithm="matrix")
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("metric", [*BOOLEAN.split(), "braycurtis", "canberra"])
@pytest.mark.parametrize("d", [9, 75, 130])
@needs_x86_scipy
def test_metrics_of_counts_and_flags_round_as_pdist_does(metric, d):
    X = np.random.default_rng(d).poisson(0.7, size=(500, d)) * 0.1
    X[:, 0], X[7] = 0.3, 0
    X = X > 0 if metric in BOOLEAN else X
    for method in ("single", "average"):
        expected = hierarchy.linkage(X, method, metric)
        np.testing.assert_array_equal(linkage(X, method, metric), expected)


@pytest.mark.parametrize("exponent", [-700, 700])
@pytest.mark.parametrize(
    ("metric", "options", "power"),
    [
        ("canberra", {}, 0),
        ("braycurtis", {}, 0),
        ("seuclidean", {}, 0),
        ("mahalanobis", {}, 0),
        ("cosine", {"w": [1, 2, 3]}, 0),
        ("euclidean", {"w": [1, 2, 3]}, 1),
        ("minkowski", {"p": 3}, 1),
    ],
)
def test_extreme_scales_change_only_the_heights(metric, options, power, exponent):
    X = np.random.default_rng(0).random((30, 3))
    expected = hierarchy.linkage(pdist(X, metric, **options), "average")
    Z = linkage(np.ldexp(X, exponent), "average", metric, **options)
    Z[:, 2] = np.ldexp(Z[:, 2], -power * exponent)
    assert_same_tree(Z, expected)


@pytest.mark.parametrize("work", [50, 3000])
@pytest.mark.parametrize("n_jobs", [1, 3])
@needs_x86_scipy
def test_scipys_metrics_are_computed_in_pieces(monkeypatch, work, n_jobs):
    monkeypatch.setattr(scipy_metrics, "_WORK", work)
    X = awkward("decimals", 101, 3)
    Z = linkage(X, "average", "mahalanobis", n_jobs=n_jobs)
    np.testing.assert_array_equal(Z, hierarchy.linkage(X, "average", "mahalanobis"))
    with pytest.raises(TypeError, match="does not take"):
        linkage(X, "average", "mahalanobis", n_jobs=n_jobs, p=3)


@pytest.mark.parametrize("metric", [*SLOW.split(), "jensenshannon", "Cheb", "co"])
@pytest.mark.parametrize("n_jobs", [1, 3])
@needs_x86_scipy
def test_other_metrics_match(metric, n_jobs):
    X = np.random.default_rng(0).integers(0, 3, size=(170, 20)) / 2
    X[0, 0] -= metric == "braycurtis"
    expected = hierarchy.linkage(X, "complete", metric)
    assert_same_tree(linkage(X, "complete", metric, n_jobs=n_jobs), expected)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1}),
        ("minkowski", {"p": 100}),
        ("euclidean", {"w": None}),
        ("cosine", {"w": [1, 2, 3]}),
        ("minkowski", {"p": np.inf}),
        ("euclidean", {"w": [1, 2, 3]}),
        ("seuclidean", {"V": [1.0, 2, 3]}),
        (lambda u, v, power: np.abs(u - v).sum() ** power, {"power": 0.5}),
    ],
)
def test_options_reach_the_metric(metric, options):
    X = awkward("decimals", 40, 3)
    expected = hierarchy.linkage(pdist(X, metric, **options), "average")
    assert_same_tree(linkage(X, "average", metric, **options), expected)


LazyRows, Square = lazy_rows.LazyRows, square.Square


def tree_by(kind, y, name, weights=None, threads=1):
    method = find_method(name, {})
    with Team(threads) as team:
        source = open_stored(read_observations(y, None, {}), team)
        space, Z = kind(source, method, weights, team), np.empty((source.n - 1, 4))
        (follow_chain if method.reducible else merge_closest)(space, Z)
        assemble(Z, method.reducible, team)
    return Z


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("kind", [Square, LazyRows])
@needs_x86_scipy
def test_each_layout_gives_scipys_tree_at_every_size(kind, method):
    rng = np.random.default_rng(0)
    # Rows are padded to 32 columns, and scanned in blocks of 256.
    for n in (*range(2, 36), 63, 64, 65, 255, 256, 257, 513, 800):
        for levels in (3, 10**9):
            y = rng.integers(levels, size=n * (n - 1) // 2) / 10
            expected = hierarchy.linkage(y, method)
            np.testing.assert_array_equal(tree_by(kind, y, method), expected)


@pytest.mark.parametrize("method", ["average", "ward", "centroid", "flexible"])
def test_the_layouts_agree_where_scipy_has_no_answer(method):
    y = pdist(awkward("decimals", 600, 3))
    weights = np.random.default_rng(0).integers(1, 9, 600) / 3
    np.testing.assert_array_equal(
        tree_by(LazyRows, y, method, weights), tree_by(Square, y, method, weights)
    )


@pytest.mark.parametrize("method", ["average", "median"])
@pytest.mark.parametrize("shape", ["one long chain", "all pairs first"])
@needs_x86_scipy
def test_lazy_rows_have_room_for_the_worst_orders(shape, method):
    for n in (40, 101, 530, 3000):
        i = np.arange(n)
        x = np.sqrt(i) if shape == "one long chain" else i // 2 * 10.0 + i % 2
        y = pdist(x[:, None])
        expected = hierarchy.linkage(y, method)
        np.testing.assert_array_equal(tree_by(LazyRows, y, method), expected)


@pytest.mark.parametrize("n", [5000, 20_000, 100_000])
def test_lazy_rows_never_take_over_three_fifths_of_a_condensed_matrix(n):
    assert lazy_rows.room_needed(n) <= 0.6 * n * (n - 1) / 2


@pytest.mark.parametrize("method", ["average", "centroid"])
@needs_x86_scipy
def test_threads_share_wide_rows_without_changing_a_bit(method):
    # Short steps stay on one thread. Rows of 60 columns make them long enough.
    X = np.random.default_rng(0).integers(3, size=(4500, 60)).astype(float)
    expected = hierarchy.linkage(X, method)
    for n_jobs in (2, 5):
        Z = linkage(X, method, algorithm="matrix", n_jobs=n_jobs)
        np.testing.assert_array_equal(Z, expected)
