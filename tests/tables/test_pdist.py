"""`pdist` against SciPy's, bit for bit, and Boolean rows wherever they go."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.metrics import silhouette_samples

import agglo
from agglo._base.metrics import BIT_METRICS, MATRIX_BIT_METRICS
from agglo._base.points import unchecked_points
from support.platforms import needs_x86_scipy

METRICS = sorted(distance._METRICS)


def with_specials(rng, shape):
    X = rng.normal(size=shape).round(1)
    chosen = rng.random(shape) < 0.5 / shape[1]
    X[chosen] = rng.choice([np.nan, np.inf, -np.inf, -0.0], chosen.sum())
    X[-2:], X[0] = 0, 0.1
    return X


TABLES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.random(shape, np.float32),
    "fortran": lambda rng, shape: np.asfortranarray(rng.normal(3, size=shape)),
    "counts": lambda rng, shape: rng.integers(0, 4, shape),
    "boolean": lambda rng, shape: rng.random(shape) < rng.random((shape[0], 1)) ** 3,
    "bytes": lambda rng, shape: (rng.random(shape) < 0.3).astype(np.uint8, order="F"),
    "zeros and ones": lambda rng, shape: rng.random(shape).round(),
    "specials": with_specials,
    "extreme": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-320, 308, (shape[0], 1))
    ),
}


def assert_as_scipy(X, metric, n_jobs=None, **options):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            expected = distance.pdist(X, metric, **options)
        except ValueError:
            with pytest.raises(ValueError):
                agglo.pdist(X, metric, **options)
            return
        found = agglo.pdist(X, metric, n_jobs=n_jobs, **options)
    assert_array_equal(found, expected, f"{metric} {np.shape(X)}", strict=True)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("metric", METRICS)
@needs_x86_scipy
def test_every_metric_gives_scipys_bits(metric, table):
    rng = np.random.default_rng(0)
    for shape in [(2, 1), (3, 600), (9, 2), (37, 7), (17, 64), (41, 131)]:
        assert_as_scipy(TABLES[table](rng, shape), metric, n_jobs=shape[0] % 3 or None)


@pytest.mark.parametrize("shape", [(1100, 3), (290, 600), (35, 20_001)])
@pytest.mark.parametrize("metric", ["euclidean", "correlation", "jaccard"])
@needs_x86_scipy
def test_blocks_cover_every_pair_on_any_number_of_threads(metric, shape):
    X = np.random.default_rng(1).normal(size=shape).round(1).clip(0)
    for n_jobs in (1, 3):
        assert_as_scipy(X, metric, n_jobs)


@pytest.mark.parametrize("metric", ["jensenshannon", "mahalanobis", "minkowski"])
def test_scipys_own_metrics_are_shared_out_in_bands(metric):
    X = np.random.default_rng(2).random((400, 30))
    assert_as_scipy(X, metric, 3, **({"p": 0.5} if metric == "minkowski" else {}))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", [(0, 3), (1, 3), (0, 0), (4, 0)])
def test_empty_tables(metric, shape):
    assert_as_scipy(np.ones(shape), metric)
    assert_as_scipy(np.ones(shape, bool), metric)


def test_every_alias():
    X = np.random.default_rng(3).integers(0, 3, (20, 4))
    for alias in distance._METRIC_ALIAS:
        assert_as_scipy(X, alias.upper())
    assert_array_equal(agglo.pdist(X, w=None, V=None), distance.pdist(X))
    assert_array_equal(agglo.pdist(X, "manhattan"), distance.pdist(X, "cityblock"))


@pytest.mark.parametrize(
    "table", ["normal", "float32", "boolean", "specials", "extreme"]
)
@needs_x86_scipy
def test_options_give_scipys_bits(table):
    rng = np.random.default_rng(4)
    X, w = TABLES[table](rng, (30, 9)), rng.random(9)
    for weights in (w, w.round(), w * 1e200, w.astype("f4"), w > 0.5, 0 * w, -w, w[:3]):
        for metric in ("euclidean", "sqeuclidean", "cityblock", "cosine", "jaccard"):
            assert_as_scipy(X, metric, 2, w=weights)
        for p in (1, 2, 3, np.inf):
            assert_as_scipy(X, "minkowski", 2, p=p, w=weights)
        assert_as_scipy(X, "seuclidean", 2, V=weights)
    for p in (0.5, 1, 2, 2.5, np.inf):
        assert_as_scipy(X, "minkowski", 2, p=p)
    assert_as_scipy(X, "mahalanobis", 2, VI=np.diag(w))


@pytest.mark.parametrize(
    ("metric", "option"),
    [("euclidean", "w"), ("sqeuclidean", "w"), ("cityblock", "w"), ("seuclidean", "V")],
)
@needs_x86_scipy
def test_the_kernels_take_weights_of_columns_in_linkage_too(metric, option):
    rng = np.random.default_rng(5)
    X, options = rng.integers(0, 4, (500, 5)) / 3, {option: rng.random(5)}
    assert unchecked_points(X, metric, options) is not None
    for method in ("single", "average", "ward")[: 2 + (metric == "euclidean")]:
        expected = hierarchy.linkage(distance.pdist(X, metric, **options), method)
        assert_array_equal(agglo.linkage(X, method, metric, **options), expected)


def test_a_function_gets_the_rows_in_their_own_type():
    words = np.array([["ant"], ["bee"], ["bear"]])
    found = agglo.pdist(words, lambda u, v, by: by * len({*u[0]} ^ {*v[0]}), by=2)
    assert found.tolist() == [10, 10, 4]
    assert agglo.pdist([[1], [3], [6]], lambda u, v: u[0] ^ v[0]).tolist() == [2, 7, 5]
    X = np.random.default_rng(6).random((12, 3))
    for function in (distance.seuclidean, distance.mahalanobis, distance.cosine):
        assert_as_scipy(X, function)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("table", ["normal", "boolean"])
def test_any_librarys_table(make, table):
    X = TABLES[table](np.random.default_rng(7), (15, 6))
    assert_array_equal(agglo.pdist(make(X), "hamming"), distance.pdist(X, "hamming"))


def test_a_series_of_weights_is_matched_to_the_columns_by_name():
    table = pd.DataFrame({"a": [0, 1], "b": [0, 10]})
    weights = pd.Series({"b": 2, "a": 3})
    assert agglo.pdist(table, "cityblock", w=weights).tolist() == [23]


@pytest.mark.parametrize("metric", ["euclidean", "jensenshannon", distance.cityblock])
@needs_x86_scipy
def test_out_is_filled_and_returned(metric):
    X, out = np.random.default_rng(8).random((10, 3)), np.full(47, -1.0)
    X.flags.writeable = False
    assert agglo.pdist(X, metric, out=(inner := out[1:-1])) is inner
    assert_array_equal(out, np.r_[-1, distance.pdist(X, metric), -1])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"out": np.empty(4)}, ValueError, r"shape \(3,\)"),
        ({"out": np.empty(3, "f4")}, ValueError, "float64, not float32"),
        ({"out": np.empty(6)[::2]}, ValueError, "contiguous"),
        ({"out": np.frombuffer(bytes(24))}, ValueError, "writable"),
        ({"out": [0, 0, 0]}, TypeError, "NumPy array"),
        ({"X": [1, 2, 3]}, ValueError, "2-D"),
        ({"X": pd.DataFrame({"a": ["x", "y"]})}, ValueError, "'a'"),
        ({"X": np.ones((2**24, 1), bool)}, MemoryError, "16,777,216 observations"),
        ({"metric": "euclidian"}, ValueError, "euclidian"),
        ({"p": 3}, TypeError, "'p'"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        agglo.pdist(**{"X": np.eye(3)} | arguments)


@pytest.mark.parametrize("metric", MATRIX_BIT_METRICS)
@needs_x86_scipy
def test_trees_and_silhouettes_of_boolean_rows(metric):
    rng = np.random.default_rng(9)
    X, labels = rng.random((500, 70)) < 0.3, rng.integers(0, 3, 500)
    y = distance.pdist(X, metric)
    for method in ("single", "average"):
        for columns in (X, X[:, :20] | np.eye(20, dtype=bool)[0]):
            expected = hierarchy.linkage(distance.pdist(columns, metric), method)
            assert_array_equal(agglo.linkage(columns, method, metric), expected)
    assert_array_equal(agglo.divisive(X, metric=metric), agglo.divisive(y))
    square = distance.squareform(y)
    expected = silhouette_samples(square, labels, metric="precomputed")
    assert_allclose(agglo.silhouette(X, labels, metric), expected, atol=1e-12)


def test_a_boolean_distance_matrix_read_as_rows_draws_scipys_warning():
    with pytest.warns(hierarchy.ClusterWarning):
        agglo.linkage(~np.eye(4, dtype=bool), "single", "hamming")


@pytest.mark.parametrize("metric", BIT_METRICS)
def test_boolean_rows_are_never_copied_as_floats(metric):
    X = np.random.default_rng(10).random((64, 20_000)) < 0.5
    calls = [lambda: agglo.pdist(X, metric)]
    if metric in MATRIX_BIT_METRICS:
        calls += [
            lambda: agglo.linkage(X, "average", metric),
            lambda: agglo.linkage_vector(X, "single", metric),
            lambda: agglo.divisive(X, metric=metric),
            lambda: agglo.silhouette(X, np.arange(64) % 2, metric),
        ]
    for call in calls:
        call()  # the imports
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2 * X.size
