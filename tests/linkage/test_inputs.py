"""Every form of input works, and bad input is refused by name."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import fcluster, linkage, linkage_vector
from agglo._base import limits
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team
from agglo.hierarchy import linkage as link_like_scipy
from support import METHODS
from support.platforms import needs_x86_scipy
from support.tables import assert_same_tree, awkward

X = awkward("ratings", 30, 4)
ROUTES = ["matrix", "tree", "lists"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"-" + array.tobytes(), offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        unaligned,
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
        lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
        lambda a: (pd.DataFrame(a) if a.ndim == 2 else pd.Series(a)).convert_dtypes(),
        *[lambda a, t=t: a.astype(t) for t in ("u1", "i8", "f2", "f4", ">f8", "O")],
    ],
)
def test_any_array_like_works(convert):
    y = pdist(X, "cityblock")
    assert_same_tree(linkage(convert(y), "average"), hierarchy.linkage(y, "average"))
    for route in ROUTES:
        Z = linkage(convert(X), "ward", algorithm=route)
        assert_same_tree(Z, hierarchy.linkage(X, "ward"))


def test_booleans_work():
    Z = linkage(X > 2, "average", "jaccard")
    assert_same_tree(Z, hierarchy.linkage(X > 2, "average", "jaccard"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", METHODS)
def test_a_mapped_file_is_read_and_not_written(tmp_path, method, dtype):
    y = pdist(awkward("normal", 450, 3)).astype(dtype)
    np.save(tmp_path / "y.npy", y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    assert_same_tree(linkage(mapped, method), hierarchy.linkage(y, method))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("method", ["average", "centroid", "ward"])
def test_whole_weights_are_repeated_rows(method, route):
    points = awkward("normal", 450, 3)
    weights = np.random.default_rng(1).integers(1, 4, size=450)
    repeated = hierarchy.linkage(np.repeat(points, weights, axis=0), method)
    Z = linkage(points, method, weights=weights, algorithm=route)
    np.testing.assert_allclose(Z[:, 2], repeated[-449:, 2], rtol=1e-9)
    assert Z[-1, 3] == 450


@pytest.mark.parametrize("method", ["single", "complete", "weighted", "median"])
def test_other_methods_ignore_weights(method):
    Z = linkage(X, method, weights=np.arange(1, 31))
    np.testing.assert_array_equal(Z, linkage(X, method))


@pytest.mark.parametrize("power", [-1000, -600, 600, 1000])
@pytest.mark.parametrize("method", METHODS)
def test_extreme_scales_change_only_the_heights(method, power):
    def check(Z, expected):
        assert_same_tree(Z, expected * [1, 1, 2.0**power, 1])

    check(linkage(np.ldexp(pdist(X), power), method), hierarchy.linkage(X, method))
    for route in ROUTES:
        Z = linkage(np.ldexp(X, power), method, algorithm=route)
        check(Z, linkage(X, method, algorithm=route))


@pytest.mark.parametrize("method", [*METHODS, "flexible"])
def test_the_short_path_for_tiny_input_changes_no_result_or_error(method):
    def outcome(y, **options):
        try:
            return linkage(y, method, **options).tobytes()
        except ValueError as error:
            return str(error)

    for n in 2, 7, 299:
        y = pdist(awkward("ratings", n, 4))
        for first in (
            0.0,
            -0.0,
            -1e-17,
            -1,
            1e-100,
            1e-200,
            1e100,
            1e200,
            np.nan,
            np.inf,
        ):
            y[0] = first
            # With `n_jobs`, a call takes every step.
            assert outcome(y) == outcome(y, n_jobs=1)


def test_extreme_weights_scale_wards_heights():
    Z = linkage(X, "ward", weights=np.full(30, 4.0**400))
    assert_same_tree(Z, hierarchy.linkage(X, "ward") * [1, 1, 2.0**400, 1])


def test_tiny_distances_beside_large_ones_keep_their_order():
    Z = linkage([3e-200, 1e-200, 1, 2.5e-200, 1, 1], "ward")
    assert Z[0].tolist() == [0, 2, 1e-200, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_range_of_the_values_is_exact(dtype):
    rng, smallest = np.random.default_rng(0), np.finfo(dtype).smallest_subnormal
    for size in range(3, 70):
        values = rng.choice([0, -0.0, 1, -2, 0.5, -0.75, smallest], size).astype(dtype)
        tiniest = np.abs(values[values != 0]).min(initial=np.inf)
        assert scan.survey(values, Team()) == (values.min(), values.max(), tiniest, -1)
        values[bad := rng.integers(size)] = rng.choice([np.nan, np.inf, -np.inf])
        assert scan.survey(values, Team())[3] == bad


def test_rounding_below_zero_is_zero():
    parallel = [[1, 1, 1], [2, 2, 2], [1, 0, 0]]
    for Z in (
        linkage([-1e-16, 1, 1], "ward"),
        linkage([-0.0, 1, 1]),
        linkage(parallel, "average", "cosine"),
    ):
        assert Z[0, 2] == 0
        assert not np.signbit(Z[0, 2])
        assert fcluster(Z, 2, "maxclust").tolist() == [1, 1, 2]


@needs_x86_scipy
def test_a_square_matrix_may_be_off_by_rounding():
    square = 1 - np.corrcoef(awkward("normal", 40, 9))
    expected = hierarchy.linkage(squareform(square, checks=False), "average")
    np.testing.assert_array_equal(linkage(square, "average", "precomputed"), expected)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([-5, 1, 2], {"method": "ward"}, "-5.0 for observations 0 and 1"),
        ([-1, 1e10, 2e10], {}, "must not be negative"),
        (np.float32([-5, 1e6, 2]), {}, "must not be negative"),
        (
            [[0, 1, 1e10], [9, 0, 1e10], [1e10, 1e10, 0]],
            {"metric": "precomputed"},
            "symmetric",
        ),
        (X[:, [0, 0]], {"metric": "mahalanobis"}, "singular"),
        ([1, 1, 1, 1, np.nan, 1], {}, "nan for observations 1 and 3"),
        ([1, 1, np.inf], {"method": "ward"}, "inf for observations 1 and 2"),
        ([1e-300, 1e100, 1], {"method": "ward"}, "range is too wide"),
        ([1, 2], {}, "has 2 distances"),
        ([], {}, "at least two"),
        ([[1, 2]], {}, "At least two"),
        (np.ones((3, 0)), {}, "empty"),
        (np.ones((2, 2, 2)), {}, "shape"),
        (3, {}, "shape"),
        ([[1, 2], [3]], {}, "equal length"),
        ([1j, 2, 3], {}, "real numbers"),
        ([[0, 0], [1, None]], {}, "row 1, column 1"),
        (np.ma.masked_equal([[0, 1], [2, 3]], 2), {}, "row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "b": [np.inf, 0]}), {}, r"row 0, column 1 \('b'\)"),
        ([[1.7e308], [-1.7e308]], {}, "too large"),
        ([[0, 0], [1, 0], [0, 1]], {"metric": "cosine"}, "row 0 .* all zero"),
        ([[1, 2], [3, 3], [0, 1]], {"metric": "correlation"}, "row 1 .* all equal"),
        ([[1, 2], [1, 3], [1, 5]], {"metric": "seuclidean"}, "column 0"),
        ([[1, 2], [0, 0], [0, 0]], {"metric": "braycurtis"}, "rows 1 and 2"),
        ([[1, 2], [3, -1], [-3, 1]], {"metric": "braycurtis"}, "observations 1 and 2"),
        ([[0, 0], [1, 0], [0, 0]], {"metric": "dice"}, "rows 0 and 2"),
        (X, {"metric": lambda u, v: u[0] - v[0]}, "must not be negative"),
        (X, {"method": "ward", "metric": "cityblock"}, "Euclidean"),
        (X, {"method": "wrad"}, "method must be one of"),
        ([[0], [10], [1e300], [11]], {}, r"1e\+300 at row 2, column 0.*too wide"),
        ([[1e300], [1e-300], [2e-300]], {"metric": "braycurtis"}, "too wide"),
        (X, {"metric": "mahalanobis", "VI": np.eye(9)}, "VI must have shape"),
        (X, {"metric": "minkowski", "p": None}, "p must be a positive number"),
        (X, {"metric": "nonesuch"}, "nonesuch"),
        (X, {"metric": X}, "metric must be a name or a function"),
        (X, {"metric": "cityblock", "algorithm": "tree"}, "'cityblock'"),
        (X, {"weights": [1, 2]}, "each of the 30 rows"),
        (X, {"weights": [1] * 29 + [-1]}, "row 29"),
        (X, {"n_jobs": 0}, "n_jobs"),
        (X, {"metric": "precomputed"}, "square"),
        ([[0, 1], [2, 0]], {"metric": "precomputed"}, r"symmetric, but y\[0, 1\]"),
        ([[1, 0.5], [0.5, 1]], {"metric": "precomputed"}, "diagonal"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        linkage(y, **options)


def test_a_matrix_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "available_memory", lambda: 2**30)
    for metric in ("cityblock", "jensenshannon"):
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ GiB.*Euclidean"):
            linkage(np.ones((100_000, 2)), "average", metric)


def test_optimal_ordering_is_that_of_the_function():
    from agglo.hierarchy import optimal_leaf_ordering

    expected = optimal_leaf_ordering(linkage(X, "average", "cityblock"), X, "cityblock")
    np.testing.assert_array_equal(linkage(X, "average", "cityblock", True), expected)


@pytest.mark.parametrize("link", [linkage_vector, link_like_scipy])
def test_the_other_libraries_names_take_max_height_and_n_probes(link):
    X = np.random.default_rng(0).random((60, 3))
    expected = hierarchy.linkage(X, "ward")
    low = expected[:, 2] <= 0.5
    Z = link(X, "ward", max_height=0.5)
    np.testing.assert_allclose(Z[low], expected[low])
    assert np.isinf(Z[~low, 2]).all()
    Z = link(X, "ward", algorithm="approximate", n_probes=2)
    np.testing.assert_allclose(Z[:, 2], expected[:, 2])
    with pytest.raises(ValueError, match="n_probes applies only"):
        link(X, "ward", n_probes=2)


def test_linkage_vector_takes_fastclusters_arguments():
    assert_same_tree(linkage_vector(X, "ward"), hierarchy.linkage(X, "ward"))
    for metric, extra, y in [
        ("minkowski", 3, pdist(X, "minkowski", p=3)),
        ("seuclidean", [1, 2, 3, 4], pdist(X, "seuclidean", V=[1.0, 2, 3, 4])),
        ("matching", None, pdist(X - 1 != 0, "hamming")),
    ]:
        Z = linkage_vector(X - 1, metric=metric, extraarg=extra)
        assert_same_tree(Z, hierarchy.linkage(y))
    assert linkage_vector([[1, 2]]).shape == (0, 4)
