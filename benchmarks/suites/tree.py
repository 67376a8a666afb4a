"""Everything that reads a tree, against SciPy and seaborn."""

import io
from functools import partial
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo import hierarchy, plot
from benchmarks import datasets
from benchmarks.harness import Bench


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


def _against_scipy(bench: Bench, work: str, name: str, *args: Any, **options: Any):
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


def _time_cophenet(bench: Bench, work: str, *args: np.ndarray):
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


def _save(figure: Any) -> None:
    from matplotlib import pyplot

    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def _draw_dendrogram(bench: Bench) -> None:
    from matplotlib import pyplot

    Z = agglo.linkage(datasets.letter(150), "ward")

    def draw(module: Any) -> dict[str, Any]:
        figure = pyplot.figure()
        result = module.dendrogram(Z)
        _save(figure)
        return result

    peers = {"SciPy": partial(draw, scipy)}
    work = "dendrogram, 150 leaves, saved as PNG"
    bench.compare(work, partial(draw, hierarchy), peers, _same)


def _draw_heatmap(bench: Bench) -> None:
    n = bench.size(5000, 500)
    if not bench.wants(work := f"heatmap, {n:,} x 100 fashion pixels, saved as PNG"):
        return
    import fastcluster  # noqa: F401  (seaborn uses it if it is installed)
    import seaborn

    # A little noise breaks ties, which fastcluster would settle in its own way.
    X = datasets.fashion(n)[:, 350:450] + np.random.default_rng(0).random((n, 100))

    def ours() -> np.ndarray:
        _save((drawn := plot.heatmap(X)).figure)
        return drawn.row_order

    def theirs() -> list[int]:
        _save((grid := seaborn.clustermap(X)).figure)
        return grid.dendrogram_row.reordered_ind

    bench.compare(work, ours, {"seaborn with fastcluster": theirs}, _same)


def _show_a_large_tree(bench: Bench) -> None:
    n = bench.size(1_000_000, 20_000)
    if not bench.wants(work := f"cut and plot.tree, {n:,} leaves, saved as PNG"):
        return
    X = np.random.default_rng(0).random((n, 2))
    Z = agglo.linkage(X, "ward")

    def show() -> np.ndarray:
        _save(plot.tree(Z, 8).figure)
        return agglo.cut(Z, 8)

    def check(peer: str, labels: np.ndarray, tree: np.ndarray) -> None:
        pairs = np.unique(labels * 9 + scipy.fcluster(tree, 8, "maxclust"))
        assert_array_equal(pairs // 9, range(8))

    peers = {"building that tree": partial(agglo.linkage, X, "ward")}
    bench.compare(work, show, peers, check)


def run(bench: Bench) -> None:
    import matplotlib

    matplotlib.use("Agg")
    # SciPy's time depends on the tree's shape far more than ours does.
    _order_leaves(bench, "normal", "average")
    _order_leaves(bench, "fashion", "average")
    _order_leaves(bench, "normal", "single")
    _order_leaves(bench, "fashion", "single")
    for n in (150, bench.size(20_000, 2000)):
        _read_trees(bench, n)
    _draw_dendrogram(bench)
    _draw_heatmap(bench)
    _show_a_large_tree(bench)
