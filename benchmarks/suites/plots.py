"""Pictures, saved as PNG, against SciPy and seaborn."""

import io
from collections.abc import Callable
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

    def draw(module: Any, finish: Callable[[Any], None]) -> dict[str, Any]:
        figure = pyplot.figure()
        result = module.dendrogram(Z)
        finish(figure)
        return result

    for stage, finish in ("saved as PNG", _save), ("before saving", pyplot.close):
        peers = {"SciPy": partial(draw, scipy, finish)}
        work = f"dendrogram, 150 leaves, {stage}"
        bench.compare(work, partial(draw, hierarchy, finish), peers, _same)


def _draw_heatmap(bench: Bench, n: int, d: int, metric: str, strips: bool) -> None:
    """Under correlation, the rows are shown as z-scores, as genes usually are."""
    work = f"heatmap, {n:,} x {d} fashion pixels, {metric}"
    if not bench.wants(work := f"{work}{', with strips' * strips}, saved as PNG"):
        return
    # A little noise breaks ties, which fastcluster would settle in its own way.
    rng = np.random.default_rng(0)
    X = pd.DataFrame(datasets.fashion(n)[:, 300 : 300 + d] + rng.random((n, d)))
    X = X.rename(index="image {}".format, columns="pixel {}".format)
    is_scaled = metric == "correlation"
    groups, colors = {}, {}
    for side, noun, index in ("row", "row", X.index), ("col", "column", X.columns):
        if strips:
            codes = pd.DataFrame(
                rng.integers(4, size=(len(index), 2)), index, ["a", "b"]
            )
            groups[f"{noun}_groups"] = codes.map("group {}".format)
            colors[f"{side}_colors"] = codes.map(plot.PALETTE.__getitem__)

    def ours() -> np.ndarray:
        scale = "rows" if is_scaled else None
        _save((drawn := plot.heatmap(X, metric=metric, scale=scale, **groups)).figure)
        return drawn.row_order

    def theirs() -> list[int]:
        z_score = 0 if is_scaled else None
        grid = seaborn.clustermap(X, metric=metric, z_score=z_score, **colors)
        _save(grid.figure)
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


def _draw_scores(bench: Bench) -> None:
    """No library draws these, so the peer is the least that pyplot needs for them."""
    X = datasets.flights(150)
    labels, found = agglo.kmeans(X, 5).labels, agglo.elbow(X, range(2, 11))
    widths = agglo.silhouette(X, labels)

    def mean_line(ax: Any) -> float:
        _save(ax.figure)
        return ax.lines[0].get_xdata()[0]

    def silhouette() -> float:
        ax, top = pyplot.subplots()[1], 0
        for label in range(5):
            own = np.sort(widths[labels == label])
            ax.fill_betweenx(top + np.arange(len(own)), own, label=label)
            top += len(own) + 3
        ax.axvline(widths.mean())
        ax.set(xlabel="Silhouette width", yticks=[])
        ax.legend(loc="upper right")
        return mean_line(ax)

    def curves(figure: Any) -> list[np.ndarray]:
        _save(figure)
        return [ax.lines[0].get_xydata() for ax in figure.axes]

    def elbow() -> list[np.ndarray]:
        figure, axes = pyplot.subplots(1, 3, figsize=(10, 3.3))
        names = "inertia", "calinski_harabasz", "silhouette"
        for ax, name in zip(axes, names, strict=True):
            ax.plot(found.ks, getattr(found, name), "o-")
            ax.set(title=name, xlabel="Number of clusters, k")
        return curves(figure)

    bench.compare(
        "silhouette, 150 flights, saved as PNG",
        lambda: mean_line(plot.silhouette(widths, labels)),
        {"plain pyplot": silhouette},
        _same,
    )
    bench.compare(
        "elbow, 9 values of k, saved as PNG",
        lambda: curves(plot.elbow(found)),
        {"plain pyplot": elbow},
        _same,
    )


def run(bench: Bench) -> None:
    pyplot.switch_backend("Agg")
    if bench.wants(work := "empty axes, saved as PNG"):
        seconds = measure(lambda: _save(pyplot.subplots()[0])).seconds
        bench.note(work, f"{seconds * 1e3:.3g} ms")
    _draw_dendrogram(bench)
    _draw_heatmap(bench, 50, 10, "euclidean", strips=False)
    _draw_heatmap(bench, 50, 10, "correlation", strips=True)
    for metric in ("euclidean", "correlation"):
        _draw_heatmap(bench, bench.size(20_000, 500), 200, metric, strips=True)
    _draw_points(bench, "scatter", 150, ["a", "b"])
    _draw_points(bench, "pairs", 150, ["a", "b", "c"])
    _draw_scores(bench)
    _draw_points(bench, "scatter", bench.size(50_000, 500), ["a", "b"])
    _draw_points(bench, "pairs", bench.size(5000, 200), ["a", "b", "c"])
    _show_a_large_tree(bench)
