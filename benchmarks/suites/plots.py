"""Pictures, saved as PNG, against SciPy and seaborn."""

import io
from functools import partial
from typing import Any

import fastcluster  # noqa: F401  (seaborn uses it if it is installed)
import numpy as np
import pandas as pd
import seaborn
from matplotlib import pyplot
from numpy.testing import assert_equal
from scipy.cluster import hierarchy as scipy

import agglo
from agglo import hierarchy, plot
from benchmarks import datasets
from benchmarks.harness import Bench, measure


def _same(peer: str, ours: Any, theirs: Any) -> None:
    assert_equal(ours, theirs)


def _save(figure: Any) -> None:
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close(figure)


def _draw_dendrogram(bench: Bench) -> None:
    Z = agglo.linkage(datasets.letter(150), "ward")

    def draw(module: Any) -> dict[str, Any]:
        figure = pyplot.figure()
        result = module.dendrogram(Z)
        _save(figure)
        return result

    peers = {"SciPy": partial(draw, scipy)}
    work = "dendrogram, 150 leaves, saved as PNG"
    bench.compare(work, partial(draw, hierarchy), peers, _same)

    def build(module: Any) -> dict[str, Any]:
        figure = pyplot.figure()
        result = module.dendrogram(Z)
        pyplot.close(figure)
        return result

    peers = {"SciPy": partial(build, scipy)}
    work = "dendrogram, 150 leaves, before saving"
    bench.compare(work, partial(build, hierarchy), peers, _same)


def _draw_heatmap(bench: Bench) -> None:
    n = bench.size(5000, 500)
    if not bench.wants(work := f"heatmap, {n:,} x 100 fashion pixels, saved as PNG"):
        return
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
        assert_equal(pairs // 9, np.arange(8))

    peers = {"building that tree": partial(agglo.linkage, X, "ward")}
    bench.compare(work, show, peers, check)
    calls = measure(lambda: (agglo.cut(Z, 8), pyplot.close(plot.tree(Z, 8).figure)))
    bench.note("the same, before saving", f"{calls.seconds * 1e3:.3g} ms")


def _draw_points(bench: Bench, name: str, n: int, columns: list[str]) -> None:
    if not bench.wants(work := f"{name}, {n:,} x {len(columns)} flights, saved as PNG"):
        return
    frame = pd.DataFrame(datasets.flights(n)[:, 3 : 3 + len(columns)], columns=columns)
    labels = agglo.kmeans(frame, 5).labels

    def count_points(drawn: Any) -> int:
        _save(drawn.figure)
        clouds = (cloud for ax in drawn.figure.axes for cloud in ax.collections)
        return max(len(cloud.get_offsets()) for cloud in clouds)

    def theirs() -> int:
        if name == "scatter":
            return count_points(seaborn.scatterplot(frame, x="a", y="b", hue=labels))
        table = frame.assign(cluster=labels)
        return count_points(seaborn.pairplot(table, hue="cluster", diag_kind="hist"))

    def ours() -> int:
        return count_points(getattr(plot, name)(frame, labels))

    bench.compare(work, ours, {"seaborn": theirs}, _same)


def run(bench: Bench) -> None:
    pyplot.switch_backend("Agg")
    if bench.wants(work := "empty axes, saved as PNG"):
        seconds = measure(lambda: _save(pyplot.subplots()[0])).seconds
        bench.note(work, f"{seconds * 1e3:.3g} ms")
    _draw_dendrogram(bench)
    _draw_heatmap(bench)
    _draw_points(bench, "scatter", bench.size(50_000, 500), ["a", "b"])
    _draw_points(bench, "pairs", bench.size(5000, 200), ["a", "b", "c"])
    _show_a_large_tree(bench)
