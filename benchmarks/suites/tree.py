"""Everything that reads a tree, against SciPy."""

from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import hierarchy
from benchmarks import datasets
from benchmarks.harness import Bench, Measurement


def _same(peer: str, ours: Any, theirs: Any) -> None:
    if isinstance(theirs, dict):
        assert ours == theirs
    elif isinstance(theirs, scipy.ClusterNode):
        assert ours.pre_order() == theirs.pre_order()
    elif isinstance(theirs, tuple):
        for mine, other in zip(ours, theirs, strict=True):
            _same(peer, mine, other)
    elif np.size(theirs) > 10**6:
        assert np.array_equal(ours, theirs)
    else:
        assert_allclose(ours, theirs, rtol=1e-9)


def _against_scipy(
    bench: Bench, work: str, name: str, *args: Any, **options: Any
) -> dict[str, Measurement]:
    ours, theirs = (
        partial(getattr(module, name), *args, **options)
        for module in (hierarchy, scipy)
    )
    return bench.compare(work, ours, {"SciPy": theirs}, _same)


def _order_leaves(bench: Bench, data: str, method: str) -> None:
    n = bench.size(2000, 500)
    if not bench.wants(work := f"leaf ordering, {n:,} {data} rows, {method}"):
        return
    normal = np.random.default_rng(0).normal(size=(n, 10))
    y = pdist(normal if data == "normal" else getattr(datasets, data)(n))
    Z = agglo.linkage(y, method)

    def check(peer: str, *trees: np.ndarray) -> None:
        orders = map(scipy.leaves_list, trees)
        ours, theirs = (squareform(y)[o[:-1], o[1:]].sum() for o in orders)
        assert ours <= theirs * (1 + 1e-12)
        bench.note(work, f"{peer}'s path is {theirs / ours - 1:.1%} longer")

    peers = {"SciPy": partial(scipy.optimal_leaf_ordering, Z, y)}
    bench.compare(work, partial(hierarchy.optimal_leaf_ordering, Z, y), peers, check)


def _time_cophenet(
    bench: Bench, work: str, *args: np.ndarray
) -> dict[str, Measurement]:
    """Keep no result, or one side would get used memory and the other fresh.

    A virtual machine can take longer to supply gigabytes than either takes to fill.
    """

    def call(module: Any) -> None:
        module.cophenet(*args)

    _same("SciPy", hierarchy.cophenet(*args), scipy.cophenet(*args))
    peers = {"SciPy": partial(call, scipy)}
    return bench.compare(work, partial(call, hierarchy), peers, lambda *_: None)


def _read_trees(bench: Bench, n: int) -> None:
    X = datasets.letter(n)
    Z = agglo.linkage(X, "ward")
    R, T = scipy.inconsistent(Z), scipy.fcluster(Z, 26, "maxclust")
    calls = {
        "cut_tree": (Z, 26),
        "fcluster, inconsistent": (Z, 1.1),
        "fcluster, distance": (Z, 20, "distance"),
        "fcluster, maxclust": (Z, 26, "maxclust"),
        "inconsistent": (Z,),
        "maxdists": (Z,),
        "maxinconsts": (Z, R),
        "maxRstat": (Z, R, 1),
        "leaders": (Z, T),
        "leaves_list": (Z,),
        "to_tree": (Z,),
        "to_mlab_linkage": (Z,),
        "from_mlab_linkage": (scipy.to_mlab_linkage(Z),),
        "is_isomorphic": (T, T + 1),
        "is_monotonic": (Z,),
        "is_valid_im": (R,),
        "is_valid_linkage": (Z,),
        "num_obs_linkage": (Z,),
        "correspond": (Z, np.zeros(n * (n - 1) // 2)),
    }
    _against_scipy(
        bench, f"dendrogram, no_plot, {n:,} leaves", "dendrogram", Z, no_plot=True
    )
    rows = [
        _against_scipy(bench, f"{work}, {n:,} leaves", work.split(",")[0], *arguments)
        for work, arguments in calls.items()
    ]
    if bench.wants(work := f"cophenet, {n:,} leaves"):
        rows.append(_time_cophenet(bench, work, Z))
    if bench.wants(work := f"cophenet with distances, {n:,} leaves"):
        rows.append(_time_cophenet(bench, work, Z, pdist(X)))
    others = [row for row in rows[1:] if "SciPy" in row]
    ratios = (row["SciPy"].seconds / row["agglo"].seconds for row in others)
    bench.summarise(f"all but `dendrogram` and `cut_tree`, {n:,} leaves", ratios)


def _cut(bench: Bench, n: int) -> None:
    if not bench.wants(work := f"cut against fcluster, {n:,} flights"):
        return
    Z = agglo.linkage(datasets.flights(n)[:, 2:6], "ward")

    def check(peer: str, ours: np.ndarray, theirs: np.ndarray) -> None:
        assert scipy.is_isomorphic(ours, theirs)

    peers = {"SciPy": partial(scipy.fcluster, Z, 8, "maxclust")}
    bench.compare(work, partial(agglo.cut, Z, 8), peers, check)


def run(bench: Bench) -> None:
    # SciPy's time depends on the tree's shape far more than ours does.
    for data in "normal", "fashion":
        _order_leaves(bench, data, "average")
    for data in "normal", "fashion", "flights", "digits":
        _order_leaves(bench, data, "single")
    for n in (150, bench.size(20_000, 2000)):
        _read_trees(bench, n)
    _cut(bench, bench.size(300_000, 3000))
