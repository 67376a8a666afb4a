"""`agglo.patch` changes who computes SciPy's results, and never the results."""

import sys
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance

import agglo
from agglo import patching
from support import METHODS
from support.platforms import needs_x86_scipy

LINKAGE, PDIST = hierarchy.linkage, distance.pdist
r = np.random.default_rng(0)
ROWS, TIED = r.normal(size=(60, 5)), r.integers(0, 3, (300, 6))
SQUARE = distance.squareform(PDIST(ROWS))


@pytest.fixture(autouse=True)
def ran(monkeypatch):
    """Record the names of agglo's functions that return a result."""
    names = []

    def watch(name, function):
        def watched(*args, **kwargs):
            result = function(*args, **kwargs)
            names.append(name)
            return result

        return watched

    monkeypatch.setattr(patching, "build_tree", watch("linkage", patching.build_tree))
    monkeypatch.setattr(patching, "pdist", watch("pdist", patching.pdist))
    yield names
    agglo.unpatch()


def outcome(call):
    """Return all that a caller can see: the bits or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
            seen = type(result), result.dtype, result.astype(float).tobytes()
        except Exception as error:
            seen = type(error), str(error), error.__context__ is None
    return seen, {(each.category, str(each.message)) for each in caught}


def assert_unchanged(call):
    before = outcome(call)
    with agglo.patch():
        assert outcome(call) == before


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("condensed", [False, True])
@pytest.mark.parametrize("tied", [False, True])
@needs_x86_scipy
def test_trees_keep_their_bits_where_other_routes_would_not(
    method, condensed, tied, ran
):
    rows = np.random.default_rng(1).random((2600, 2)).round(1 if tied else 15)
    y = PDIST(rows) if condensed else rows
    assert_unchanged(lambda: hierarchy.linkage(y, method))
    assert ran == ["linkage"]


@pytest.mark.parametrize(
    "metric",
    ["cosine", "correlation", "jaccard", "Hamming", "seuclidean", "mahalanobis", "js"],
)
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int8])
@needs_x86_scipy
def test_every_kind_of_metric_keeps_its_bits(metric, kind, ran):
    rows = pd.DataFrame((TIED + np.array([0, 0, 0, 0, 0, 3])).astype(kind))
    assert_unchanged(lambda: distance.pdist(rows, metric))
    assert ran == ["pdist"]
    assert_unchanged(lambda: hierarchy.linkage(rows, "average", metric))
    assert ran[-1] == "linkage"


@pytest.mark.parametrize("y", [ROWS, PDIST(TIED[:80])])
@needs_x86_scipy
def test_leaves_are_in_scipys_order_though_ours_differs(y, ran):
    assert_unchanged(lambda: hierarchy.linkage(y, "average", optimal_ordering=True))
    assert "linkage" in ran
    ours = agglo.linkage(y, "average", optimal_ordering=True)
    assert (ours != LINKAGE(y, "average", optimal_ordering=True)).any()


@pytest.mark.parametrize(
    "arguments",
    [
        ([-1e-16, 1, 1], "average"),
        ([-0.5, 1, 2], "average"),
        ([2e-190, 5e-190, 3e-190], "ward"),
        (ROWS * 1e-170, "single"),
        (ROWS * 1e170, "single"),
        ([1, np.inf, 2], "single"),
        ([1, np.nan, 2], "single"),
        ([1, 2], "single"),
        ([], "single"),
        (3.0, "single"),
        ([[1, 2]], "single"),
        (np.zeros((3, 0)), "single"),
        (np.zeros((2, 2, 2)), "single"),
        (np.zeros((4, 2)), "average", "cosine"),
        (ROWS, "flexible"),
        (ROWS, ["ward"]),
        (ROWS, "ward", "l2"),
        (ROWS, "ward", "euclid"),
        (ROWS, "average", "manhattan"),
        (ROWS, "average", "dice"),
        (ROWS, "average", lambda u, v: u @ v),
        (SQUARE, "average"),
        (SQUARE, "average", "precomputed"),
        (SQUARE + 1e-7, "average", "cityblock"),
        (np.ma.masked_less(ROWS, 0), "average"),
        (ROWS.astype(str), "average"),
    ],
)
@needs_x86_scipy
def test_odd_trees_get_scipys_answer_warning_or_error(arguments):
    assert_unchanged(lambda: hierarchy.linkage(*arguments))


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (TIED, {"metric": "l1"}),
        (TIED, {"metric": None}),
        (TIED, {"n_jobs": 1}),
        (TIED, {"p": 3}),
        (TIED, {"metric": "minkowski", "p": 3}),
        (TIED, {"w": -np.ones(6)}),
        (TIED, {"w": np.ones(6, np.longdouble)}),
        (pd.DataFrame(TIED), {"w": pd.Series(np.arange(6.0), index=range(5, -1, -1))}),
        (TIED, {"out": np.empty(3)}),
        (TIED, {"metric": "cosine"}),
        (TIED > 0, {"metric": "dice"}),
        (TIED.astype(np.longdouble), {}),
        (np.where(TIED == 0, np.nan, TIED), {}),
        (TIED[0], {}),
        (TIED[:1], {}),
    ],
)
def test_odd_distances_get_scipys_answer_warning_or_error(X, options):
    assert_unchanged(lambda: distance.pdist(X, **options))


def test_options_that_only_agglo_has_are_still_refused():
    with agglo.patch(), pytest.raises(TypeError, match="weights"):
        hierarchy.linkage(ROWS, weights=np.ones(60))


def test_our_own_calls_keep_the_originals(ran):
    with agglo.patch():
        agglo.pdist(ROWS, "minkowski", p=3)
        agglo.linkage(ROWS, "average", "minkowski", p=3)
    assert ran == []


def is_patched():
    assert (hierarchy.linkage is LINKAGE) == (distance.pdist is PDIST)
    return hierarchy.linkage is not LINKAGE


def test_the_patch_lasts_while_any_call_holds_it():
    with pytest.raises(KeyError), agglo.patch():
        with agglo.patch():
            pass
        assert is_patched()
        raise KeyError
    assert not is_patched()
    agglo.patch()
    with agglo.patch():
        agglo.patch()
    assert is_patched()
    agglo.unpatch()
    assert not is_patched()


def test_a_block_in_one_thread_outlasts_that_in_another():
    entered, may_leave = threading.Event(), threading.Event()

    def hold():
        with agglo.patch():
            entered.set()
            may_leave.wait(60)

    with agglo.patch():
        (thread := threading.Thread(target=hold)).start()
        entered.wait(60)
    outlasted = is_patched()
    may_leave.set()
    thread.join()
    assert outlasted
    assert not is_patched()


def test_names_imported_before_or_during_the_patch(ran):
    ward = hierarchy.ward
    with agglo.patch():
        LINKAGE(ROWS)
        ward(ROWS)
        kept = hierarchy.linkage
    kept(ROWS)
    assert ran == ["pdist", "linkage"]


@needs_x86_scipy
def test_a_wrapper_that_another_library_adds_is_left_in_place(monkeypatch):
    monkeypatch.setattr(distance, "pdist", PDIST)  # which restores it afterwards
    with agglo.patch():
        inner = distance.pdist
        distance.pdist = theirs = lambda *args, **kwargs: inner(*args, **kwargs)
    assert distance.pdist is theirs
    with agglo.patch():
        assert_array_equal(distance.pdist(ROWS, "minkowski"), PDIST(ROWS, "minkowski"))


@pytest.mark.parametrize("method", METHODS)
@needs_x86_scipy
def test_fastclusters_trees_keep_their_bits(method, ran):
    fastcluster = pytest.importorskip("fastcluster")
    rows = np.random.default_rng(2).random((1000, 3))
    assert_unchanged(lambda: fastcluster.linkage(rows, method))
    assert_unchanged(lambda: fastcluster.linkage_vector(rows, method))
    assert ran == ["pdist"]
    assert fastcluster.pdist is PDIST


@pytest.mark.parametrize("with_fastcluster", [False, True])
def test_seaborn_draws_the_same_clustermap(with_fastcluster, ran, monkeypatch):
    seaborn = pytest.importorskip("seaborn")
    from matplotlib import pyplot

    if with_fastcluster:
        pytest.importorskip("fastcluster")
    else:
        monkeypatch.setitem(sys.modules, "fastcluster", None)

    def trees():
        grid = seaborn.clustermap(TIED[:40], xticklabels=False, yticklabels=False)
        pyplot.close(grid.figure)
        return np.vstack([grid.dendrogram_row.linkage, grid.dendrogram_col.linkage])

    before = trees()
    with agglo.patch():
        assert_array_equal(trees(), before)
    assert ran == ["pdist" if with_fastcluster else "linkage"] * 2


def test_scanpy_finds_the_same_dendrogram(ran):
    scanpy = pytest.importorskip("scanpy")
    cells = scanpy.AnnData(ROWS)
    cells.obs["kind"] = pd.Categorical(np.arange(60) % 12).rename_categories(str)

    def tree():
        options = {"use_rep": "X", "optimal_ordering": True, "inplace": False}
        return scanpy.tl.dendrogram(cells, "kind", **options)["linkage"]

    before = tree()
    with agglo.patch():
        assert_array_equal(tree(), before)
    assert ran == ["linkage"]
