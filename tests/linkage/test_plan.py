"""Which route runs, how much work it does, and that the machine changes neither."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import _core, linkage
from agglo._base import limits
from agglo.builders import estimates, matrix, recovery
from agglo.builders.methods import METHODS as RECORDS
from support import METHODS, ROOT
from support.platforms import needs_x86_scipy
from support.routes import favouring, traced
from support.tables import assert_same_tree, awkward

CHAIN = ["complete", "average", "weighted", "ward"]


def uniform(n, d=2):
    return np.random.default_rng(0).random((n, d))


def with_sentinel(n, value, row=0):
    X = uniform(n)
    X[row, 0] = value
    return X


def dated(n, unit=1.0):
    r = np.random.default_rng(0)
    return np.c_[(1.7e9 + 86_400 * r.integers(7, size=n)) * unit, r.normal(15, 8, n)]


def one_hots(n):
    r = np.random.default_rng(0)
    return np.hstack([np.eye(10)[r.integers(10, size=n)] for _ in range(4)])


def circle(n):
    angles = 2 * np.pi * uniform(n, 1)
    return np.c_[np.cos(angles), np.sin(angles)]


def slanted_lines(n):
    r = np.random.default_rng(0)
    return np.c_[r.random(n), 100 * r.integers(3, size=n)] @ [[3, 4], [-4, 3]]


def shares(n, d):
    return np.random.default_rng(0).dirichlet(np.full(d, 0.03), n)


@pytest.mark.parametrize(
    ("shape", "method", "metric", "route", "reason"),
    [
        ((300, 2), "ward", "euclidean", "matrix", "few"),
        ((1500, 2), "centroid", "euclidean", "matrix", "ties"),
        ((1100, 2), "average", "cityblock", "matrix", "cityblock"),
        ((1100, 2), "flexible", "euclidean", "matrix", "flexible"),
        ((4000, 2), "ward", "euclidean", "tree", "least work"),
        ((6000, 100), "single", "cosine", "lists", "least work"),
    ],
)
def test_a_plan_gives_its_route_and_its_reason(shape, method, metric, route, reason):
    _, plan, outcome = traced(uniform(*shape), method, metric)
    assert plan.route == outcome.route == route
    assert reason in plan.reason


@pytest.mark.parametrize("route", ["tree", "lists"])
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("method", CHAIN[:3])
@needs_x86_scipy
def test_a_route_that_is_asked_for_is_used(method, metric, route):
    # Copies of rows, and other rows in the same directions.
    X = awkward("normal", 40, 5)[np.arange(900) % 40]
    X[np.arange(900) % 120 < 8] *= 3
    Z, plan, outcome = traced(X, method, metric, algorithm=route)
    assert (outcome.route, plan.budget) == (route, np.inf)
    assert_same_tree(Z, hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("n", [5, 600])
@pytest.mark.parametrize("route", ["tree", "lists"])
def test_a_route_that_cannot_serve_is_refused(route, n):
    for given, metric in (uniform(n), "cityblock"), (pdist(uniform(n)), "euclidean"):
        with pytest.raises(ValueError, match=f"algorithm='{route}' cannot be used"):
            linkage(given, "average", metric, algorithm=route)
    with pytest.raises(ValueError, match="at most 256 columns"):
        linkage(uniform(n, 300), algorithm="tree")


@pytest.mark.parametrize("route", ["tree", "lists"])
@pytest.mark.parametrize("method", METHODS)
@needs_x86_scipy
def test_a_route_hands_over_to_the_matrix_at_its_budget(method, route):
    X = awkward("decimals", 2100, 3)
    with favouring(route):
        whole = traced(X, method)[2].work
    with favouring(route, whole / 2):
        Z, plan, outcome = traced(X, method)
    assert plan.route == route != outcome.route
    assert 0.3 * plan.budget < outcome.work < min(1.6 * plan.budget, whole)
    if method in CHAIN:
        assert_same_tree(Z, hierarchy.linkage(X, method))
    else:  # copies merge first, and other ties are free too
        assert Z[:, 2].sum() == pytest.approx(
            hierarchy.linkage(X, method)[:, 2].sum(), 1e-2
        )


@pytest.mark.parametrize("rows", [one_hots(2600), shares(2600, 10), circle(2600)])
def test_complete_linkage_of_awkward_data_stays_within_its_budget(monkeypatch, rows):
    monkeypatch.setattr(recovery, "_LEAST_OBSERVATIONS", 2000)
    expected = hierarchy.linkage(rows, "complete")
    for given in rows, pdist(rows):
        Z, _, outcome = traced(given, "complete")
        assert outcome.work < 1.1 * estimates.by_matrix(RECORDS["complete"], 2600, 40)
        assert_same_tree(Z, expected)


def work_on(X, method):
    _, plan, outcome = traced(X, method)
    assert plan.route == outcome.route == "tree"
    return outcome.work


@pytest.mark.parametrize("n", [20_000, 50_001])
@pytest.mark.parametrize("method", ["single", "complete", "ward", "centroid"])
def test_awkward_planes_take_about_the_work_of_uniform_ones(method, n):
    usual = work_on(uniform(n), method)
    for X in (
        with_sentinel(n, -9_999_999_999),
        with_sentinel(n, -9999, n // 2),
        with_sentinel(n, 9.97e36),
        dated(n),
        dated(n, 1e9),
        circle(n),
        slanted_lines(n),
        shares(n, 3)[:, :2],
    ):
        assert work_on(X, method) < 4 * usual


@pytest.mark.parametrize("method", ["single", "complete"])
def test_capsules_around_lines_and_arcs_lose_no_pair(method):
    rings = circle(4000) * (1 + np.arange(4000) % 2)[:, None]
    for X in (
        slanted_lines(4000),
        rings,
        np.c_[slanted_lines(4000), np.arange(4000) % 2],
    ):
        Z = linkage(X, method, algorithm="tree")
        expected = linkage(X, method, algorithm="matrix")
        np.testing.assert_allclose(Z[:, 2], expected[:, 2], rtol=1e-14)


def test_averages_between_tied_groups_replay_each_pair_about_once():
    n = 20_000
    assert work_on(dated(n), "average") < n * n / 2 * 2


@pytest.mark.parametrize("method", CHAIN)
@needs_x86_scipy
def test_remote_and_tied_clusters_keep_scipys_tree(method):
    by_date = dated(1500, 1e9)
    decimals = with_sentinel(1500, 1e20, 700).round(2)
    for X in (
        with_sentinel(1500, -9_999_999_999),
        with_sentinel(1500, 9.97e36, 3),
        decimals,
        dated(1500, 1e3),
        by_date[np.argsort(by_date[:, 0], kind="stable")],
        shares(1500, 3),
        np.indices((40, 40)).reshape(2, -1).T / 10,
    ):
        Z = linkage(X, method, algorithm="tree")
        assert_same_tree(Z, hierarchy.linkage(X, method))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_free_memory_changes_no_bit(monkeypatch, method, weighted):
    X = np.random.default_rng(0).integers(1, 6, (5200, 12))
    weights = np.arange(5200) % 3 + 1 if weighted else None
    expected = linkage(X, method, weights=weights)
    monkeypatch.setattr(limits, "available_memory", lambda: 60 * 2**20)
    try:
        Z = linkage(X, method, weights=weights)
    except MemoryError as error:
        assert 'algorithm="tree"' in str(error)
        assert len(linkage(X[:, :4], method, algorithm="tree")) == 5199
    else:
        np.testing.assert_array_equal(Z, expected)


def test_distances_have_the_same_bits_whether_or_not_there_is_room_to_store_them(
    monkeypatch,
):
    X, stores, open_points = uniform(3500, 5) @ uniform(5, 70), [], matrix.open_points

    def spy(points, team, store):
        stores.append(store)
        return open_points(points, team, store)

    monkeypatch.setattr(matrix, "open_points", spy)
    expected = linkage(X, "average", "cityblock")
    monkeypatch.setattr(limits, "available_memory", lambda: 60 * 2**20)
    Z, _, outcome = traced(X, "average", "cityblock")
    assert stores == [True, False]
    assert outcome.route == "contraction"
    np.testing.assert_array_equal(Z, expected)


CAPPED = """
import resource, numpy as np, psutil
from agglo import linkage
X = np.random.default_rng(0).integers(1, 6, (4500, 12))
linkage(X[:1100], "average", algorithm="matrix", n_jobs=1)  # loads the kernels
cap = psutil.Process().memory_info().vms + 20 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    linkage(X, "average", algorithm="matrix", n_jobs=1)
except MemoryError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan aborts")
def test_a_need_too_small_to_check_still_names_the_way_out():
    command = [sys.executable, "-c", CAPPED]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "4,500 observations ran out of memory" in printed
    assert 'algorithm="tree"' in printed


def test_distances_that_are_already_stored_are_not_counted_again(monkeypatch):
    needs, X = [], uniform(2100, 2)
    monkeypatch.setattr(matrix, "require_memory", lambda need, *_: needs.append(need))
    _, _, outcome = traced(X, "average", "minkowski", p=3, max_height=10)
    assert outcome.route == "matrix"
    assert len(needs) == 1
    assert needs[0] < pdist(X).nbytes


EVERY_ROUTE = """
import hashlib, sys, numpy as np
from agglo import linkage, silhouette
from agglo._core.linkage.matrix import lazy_rows
from support import METHODS
from support.routes import traced
r, n_jobs = np.random.default_rng(0), int(sys.argv[1])
flags = (r.random((2100, 24)) < 0.25) * 0.1 + 0.3
print(lazy_rows.__name__)
for X in r.normal(size=(2100, 3)).round(1), flags, r.normal(size=(500, 41)).round(1):
    for method in METHODS:
        for route in ("auto", "matrix", "tree", "lists"):
            rows = X[:700] if route == "tree" and X is flags else X
            Z, _, outcome = traced(rows, method, algorithm=route, n_jobs=n_jobs)
            digest = hashlib.sha256(Z.tobytes()).hexdigest()
            print(X.shape, method, route, outcome.route, outcome.work, digest)
    graph = r.random((len(X), len(X))) < 0.002
    for method in ("single", "complete", "average", "ward"):
        Z = linkage(X, method, connectivity=graph, n_jobs=n_jobs)
        print(X.shape, method, "graph", hashlib.sha256(Z.tobytes()).hexdigest())
X, labels = r.normal(size=(700, 300)), r.integers(3, size=700)
widths = [silhouette(X, labels, m, n_jobs=n_jobs) for m in ("euclidean", "cosine")]
print(hashlib.sha256(np.array(widths).tobytes()).hexdigest())
"""


def test_the_cpu_and_the_threads_change_neither_the_bits_nor_the_work():
    module = "agglo._core.linkage.matrix.lazy_rows"
    built = [level for level in _core.USABLE_LEVELS if find_spec(f"{module}_{level}")]
    path = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    results = []
    for n_jobs, level in enumerate([*built, built[-1]], 1):
        env = os.environ | {"AGGLO_CPU": level, "PYTHONPATH": path}
        command = [sys.executable, "-c", EVERY_ROUTE, str(n_jobs)]
        name, *lines = subprocess.check_output(command, env=env, text=True).splitlines()
        assert name.endswith(level)
        results.append(lines)
    assert len(results[0]) == 3 * (len(METHODS) + 1) * 4 + 1
    for lines in results[1:]:
        assert lines == results[0]
