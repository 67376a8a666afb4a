"""Pictures, drawn and saved, against SciPy, seaborn and plain pyplot."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import fastcluster  # noqa: F401  (seaborn uses it if it is installed)
import numpy as np
import pandas as pd
import seaborn
from matplotlib import pyplot
from scipy.cluster import hierarchy as scipy

import agglo
from agglo import hierarchy, plot
from benchmarks import datasets
from benchmarks.harness import Bench, check_equal, measure

# Our figures clip no label, and have editable text. These settings give a peer both.
_OUR_SETTINGS = {
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


def _save(figure: Any, kind: str = "png") -> None:
    figure.savefig(io.BytesIO(), format=kind)
    pyplot.close(figure)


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

    bench.compare(work, ours, {"seaborn with fastcluster": theirs}, check_equal)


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
        assert scipy.is_isomorphic(labels, scipy.fcluster(tree, 8, "maxclust"))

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

    bench.compare(work, ours, {"seaborn": theirs}, check_equal)


def _small_pictures() -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    """Return our call and the peer's for each picture. Each returns what to compare.

    The peer is SciPy, seaborn or the least pyplot code, on a figure of the same size.
    """
    X = datasets.flights(150)
    Z, other = (agglo.linkage(X[:30], method) for method in ("ward", "average"))
    names = [f"flight {i}" for i in range(30)]
    labels, found = agglo.kmeans(X, 5).labels, agglo.elbow(X, range(2, 11))
    widths, gains = agglo.silhouette(X, labels), agglo.suggest_k(Z, "inertia")
    stable = agglo.stability(X, [2, 3, 4, 5], n_boot=9)
    beside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)}

    def axes(width: float, height: float, count: int = 1, **options: Any) -> Any:
        return pyplot.subplots(1, count, figsize=(width, height), subplot_kw=options)[1]

    def ticks(axis: Any) -> list[str]:
        return axis.get_major_formatter().format_ticks(axis.get_majorticklocs())

    def tree() -> list[str]:
        ax = axes(7, 4.8, ylabel="Height")
        scipy.dendrogram(Z, color_threshold=Z[-2, 2], labels=names, leaf_rotation=90)
        ax.axhline(Z[-3:-1, 2].mean(), linestyle="--")
        ax.legend(ax.collections[:3], ["0", "1", "2"], title="Cluster", **beside)
        return ticks(ax.xaxis)

    def tanglegram() -> list[str]:
        left, middle, right = axes(9.2, 5.5, 3)
        orders = [
            scipy.dendrogram(each, labels=names, orientation=side, ax=ax)["leaves"]
            for each, side, ax in ((Z, "left", left), (other, "right", right))
        ]
        middle.plot(np.argsort(orders), "k")
        middle.set_axis_off()
        return sorted(ticks(left.yaxis))

    def scatter() -> np.ndarray:
        ax = axes(6.2, 4.5, xlabel="Column 3", ylabel="Column 4")
        seaborn.scatterplot(x=X[:, 3], y=X[:, 4], hue=labels, palette="tab10")
        return np.asarray(ax.collections[0].get_offsets())

    def silhouette() -> float:
        ax, top = axes(7, 4.5, xlabel="Silhouette width", ylabel="Rows", yticks=[]), 0
        for label in range(5):
            own = np.sort(widths[labels == label])
            caption = f"{label} (n = {len(own)}): {own.mean():.2f}"
            ax.fill_betweenx(top + np.arange(len(own)), own, label=caption)
            top += len(own) + 3
        ax.axvline(widths.mean(), label="All rows")
        ax.legend(title="Cluster: mean width", loc="upper right")
        return ax.lines[0].get_xdata()

    def elbow() -> np.ndarray:
        scores = "inertia", "calinski_harabasz", "silhouette"
        for ax, name in zip(axes(10, 3.3, 3), scores, strict=True):
            ax.plot(found.ks, getattr(found, name), "o-")
            ax.set(title=name, xlabel="Number of clusters, k")
        return ax.lines[0].get_xydata()

    def inertia() -> np.ndarray:
        ax = axes(6, 4, xlabel="Number of clusters, k", ylabel="Inertia gained")
        bars = ax.bar(gains.evidence["k"], gains.evidence["gain"], label="Suggested")
        ax.legend(loc="upper right")
        return bars.datavalues

    def stability() -> np.ndarray:
        ax = axes(7, 4.5, xlabel="Number of clusters, k", ylabel="Stability")
        ax.axhspan(0.75, 1, alpha=0.1)
        ax.axhspan(0, 0.5, alpha=0.1)
        ks = np.repeat(stable.k, stable.k)
        ax.scatter(ks, np.concatenate(stable.jaccard), label="Cluster")
        ax.plot(stable.k, [each.mean() for each in stable.jaccard], label="Mean")
        ax.legend(loc="lower left")
        return ax.lines[0].get_xydata()

    dendrograms = {
        f"dendrogram, {n} leaves": tuple(
            partial(module.dendrogram, agglo.linkage(datasets.letter(n), "ward"))
            for module in (hierarchy, scipy)
        )
        for n in (10, 150)
    }
    two_trees = partial(plot.tanglegram, Z, other, labels=names)
    points = partial(plot.scatter, X[:, 3:5], labels)
    return dendrograms | {
        "tree, 30 leaves": (lambda: ticks(plot.tree(Z, 3, labels=names).xaxis), tree),
        "tanglegram, 30 leaves": (
            lambda: sorted(ticks(two_trees().axes[0].yaxis)),
            tanglegram,
        ),
        "scatter, 150 rows": (
            lambda: np.asarray(points().collections[0].get_offsets()),
            scatter,
        ),
        "silhouette, 150 rows": (
            lambda: plot.silhouette(widths, labels).lines[0].get_xdata(),
            silhouette,
        ),
        "elbow": (lambda: plot.elbow(found).axes[2].lines[0].get_xydata(), elbow),
        "inertia": (lambda: plot.inertia(gains).containers[0].datavalues, inertia),
        "stability": (lambda: plot.stability(stable).lines[0].get_xydata(), stability),
    }


def _draw_small_pictures(bench: Bench) -> None:
    def saved(draw: Callable[[], Any], kind: str, settings: Any) -> Any:
        with pyplot.rc_context(settings):
            result = draw()
            _save(pyplot.gcf(), kind)
        return result

    for name, (ours, theirs) in _small_pictures().items():
        for kind in ("png", "svg", "pdf"):
            peers = {"defaults": partial(saved, theirs, kind, {})}
            if "dendrogram" not in name:  # which makes no figure of its own
                peers["same settings"] = partial(saved, theirs, kind, _OUR_SETTINGS)
            work = f"small {name}, saved as {kind.upper()}"
            bench.compare(work, partial(saved, ours, kind, {}), peers, check_equal)


def run(bench: Bench) -> None:
    pyplot.switch_backend("Agg")
    if bench.wants(work := "empty axes, saved as PNG"):
        seconds = measure(lambda: _save(pyplot.subplots()[0])).seconds
        bench.note(work, f"{seconds * 1e3:.3g} ms")
    _draw_small_pictures(bench)
    _draw_heatmap(bench, 50, 10, "euclidean", strips=False)
    _draw_heatmap(bench, 50, 10, "correlation", strips=True)
    for metric in ("euclidean", "correlation"):
        _draw_heatmap(bench, bench.size(20_000, 500), 200, metric, strips=True)
    _draw_points(bench, "pairs", 150, ["a", "b", "c"])
    _draw_points(bench, "scatter", bench.size(50_000, 500), ["a", "b"])
    _draw_points(bench, "pairs", bench.size(5000, 200), ["a", "b", "c"])
    _show_a_large_tree(bench)
