"""Linkage on a graph, against Higra and scikit-learn."""

from functools import partial
from typing import Any

import higra
import numpy as np
from scipy import sparse
from sklearn.cluster import linkage_tree, ward_tree
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

import agglo
from benchmarks.harness import Bench, measure

METHODS = ("ward", "complete", "average")


def photograph(height: int = 427, width: int = 640, noise: float = 0) -> tuple:
    """Return the pixels of scikit-learn's china.jpg, tiled or cut, and their grid."""
    image = load_sample_image("china.jpg")
    image = image[np.arange(height) % 427][:, np.arange(width) % 640]
    X = image.reshape(-1, 3).astype(float)
    X += np.random.default_rng(0).normal(0, noise, X.shape)
    return X, grid_to_graph(height, width)


def gaussian(shape: str, n: int) -> tuple:
    """Return rows of 20 columns, and a "path", a "star" or their "neighbours"."""
    X = np.random.default_rng(0).normal(size=(n, 20))
    if shape == "neighbours":
        return X, kneighbors_graph(X, 15)
    rest = np.arange(1, n)
    ends = rest, rest - 1 if shape == "path" else 0 * rest
    return X, sparse.coo_array((np.ones(n - 1), ends), shape=(n, n))


def higra_graph(graph: Any) -> higra.UndirectedGraph:
    """Convert a graph. This is not included in Higra's time."""
    edges = sparse.triu(graph + graph.T, 1, "coo")
    converted = higra.UndirectedGraph(graph.shape[0])
    converted.add_edges(edges.row, edges.col)
    return converted


def by_higra(X: np.ndarray, graph: higra.UndirectedGraph, method: str) -> np.ndarray:
    if method == "ward":
        tree = higra.binary_partition_tree_ward_linkage(graph, X, None, "none")
        return np.sqrt(2 * tree[1][len(X) :])
    name = f"binary_partition_tree_{method}_linkage"
    build = higra.bpt_canonical if method == "single" else getattr(higra, name)
    tree = build(graph, higra.weight_graph(graph, X, higra.WeightFunction.L2))
    return tree[1][len(X) :]


def by_sklearn(X: np.ndarray, graph: Any, method: str) -> np.ndarray:
    build = ward_tree if method == "ward" else partial(linkage_tree, linkage=method)
    return build(X, connectivity=graph, return_distance=True)[-1]


def check(
    method: str, ties: bool, peer: str, Z: np.ndarray, heights: np.ndarray
) -> None:
    """Higra breaks ties differently, and its average is the mean of the edges."""
    if peer == "Higra" and method != "single" and (ties or method == "average"):
        np.testing.assert_allclose(Z[:, 2].sum(), heights.sum(), rtol=0.03)
    else:
        np.testing.assert_allclose(Z[:, 2], heights, rtol=1e-9)


def _row(
    bench: Bench, work: str, X: np.ndarray, graph: Any, method: str, ties: bool = False
) -> dict:
    peers = {"Higra": partial(by_higra, X, higra_graph(graph), method)}
    if X.shape[1] > 3:  # on images, scikit-learn is far slower than Higra
        peers["scikit-learn"] = partial(by_sklearn, X, graph, method)
    ours = partial(agglo.linkage, X, method, connectivity=graph)
    return bench.compare(f"{method}, {work}", ours, peers, partial(check, method, ties))


def _hubs(bench: Bench, n: int) -> None:
    for method in ("complete", "average"):
        if bench.wants(work := f"{method}, a star of {n:,} beside a path"):
            star, path = (
                measure(partial(agglo.linkage, X, method, connectivity=graph)).seconds
                for X, graph in (gaussian("star", n), gaussian("path", n))
            )
            bench.note(work, f"{star:.3g} s and {path:.3g} s: **{star / path:.3g}x**")


def _large_image(bench: Bench, side: int) -> None:
    if not bench.wants(work := f"tiled photograph with noise, {side**2:,} pixels"):
        return
    small = _row(bench, work, *photograph(side, side, noise=2), "ward")
    X, graph = photograph(5 * side // 2, 4 * side, noise=2)
    large = measure(partial(agglo.linkage, X, "ward", connectivity=graph))
    # Ward's costs add up to the whole sum of squares, in whatever order it merges.
    squares = (large.result[:, 2] ** 2).sum() / 2
    np.testing.assert_allclose(squares, len(X) * X.var(axis=0).sum(), rtol=1e-9)
    text = str(large)
    if "Higra" in small:
        text += f": **{large.seconds / small['Higra'].seconds:.3g}x** Higra's, above"
    bench.note(f"ward, the same, {len(X):,} pixels", text)


def run(bench: Bench) -> None:
    X, graph = photograph(bench.size(427, 100))
    for method in (*METHODS, "single"):
        _row(bench, f"photograph, {len(X):,} pixels", X, graph, method, ties=True)
    sizes = {"neighbours": bench.size(100_000, 3000), "star": bench.size(5000, 500)}
    for shape, n in sizes.items():
        work = f"{shape}, {n:,} x 20"
        if wanted := [name for name in METHODS if bench.wants(f"{name}, {work}")]:
            X, graph = gaussian(shape, n)
            for method in wanted:
                _row(bench, work, X, graph, method)
    for n in 20, 150, 1000:
        for method in ("ward", "single"):
            _row(bench, f"neighbours, {n:,} x 20", *gaussian("neighbours", n), method)
    _hubs(bench, bench.size(1_000_000, 50_000))
    _large_image(bench, bench.size(1000, 200))
