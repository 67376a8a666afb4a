"""The dynamic cut against R, and the comparison of two trees against building one."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from sklearn.metrics import fowlkes_mallows_score

import agglo
from agglo.tree import Comparison
from benchmarks.harness import Bench, measure
from benchmarks.rscript import HAS_R, run_r

# Writes the most variable genes of a data set from Bioconductor, row by row.
GENES_IN_R = """
a <- commandArgs(TRUE)
data(list = a[2], package = a[1])
X <- Biobase::exprs(get(a[3]))
writeBin(as.vector(t(X[order(-apply(X, 1, var))[seq_len(as.integer(a[4]))], ])), a[5])
"""
# Reads a tree and its distances. For each deepSplit, prints the time of the call
# alone, then the labels.
CUT_IN_R = """
a <- commandArgs(TRUE)
n <- as.integer(a[2])
numbers <- function(name, count) readBin(file.path(a[1], name), "double", count)
merges <- matrix(numbers("tree", 3 * (n - 1)), ncol = 3, byrow = TRUE)
tree <- list(merge = merges[, 1:2], height = merges[, 3])
D <- numbers("square", n * n)
dim(D) <- c(n, n)
cut <- dynamicTreeCut::cutreeHybrid
for (split in as.integer(a[-(1:2)])) {
  seconds <- system.time(found <- cut(tree, D, deepSplit = split, verbose = 0))
  cat(seconds[["elapsed"]], found$labels, "\\n")
}
"""
SOURCES = {
    "leukaemia": ("ALL", "ALL", "ALL"),
    "bladder": ("bladderbatch", "bladderdata", "bladderEset"),
}


def _dynamic_cut(bench: Bench, name: str, n: int, splits: list[int]) -> None:
    work = f"dynamic_cut, {n:,} {name} genes"
    splits = [split for split in splits if bench.wants(f"{work}, deep_split={split}")]
    if not splits:
        return
    with tempfile.TemporaryDirectory() as folder:
        run_r(GENES_IN_R, *SOURCES[name], n, path := Path(folder, "genes"))
        X = np.fromfile(path).reshape(n, -1)
        Z = agglo.linkage(y := agglo.pdist(X, "correlation"), "average")
        fields = agglo.to_hclust(Z)
        np.column_stack([fields["merge"], fields["height"]]).tofile(f"{folder}/tree")
        squareform(y).tofile(f"{folder}/square")
        lines = [] if bench.alone else run_r(CUT_IN_R, folder, n, *splits).splitlines()
    for number, split in enumerate(splits):
        for form, data in {"distances": (y,), "rows": (X, "correlation")}.items():
            ours = measure(partial(agglo.dynamic_cut, Z, *data, deep_split=split), 0.2)
            text = str(ours)
            if lines:
                seconds, *labels = map(float, lines[number].split())
                assert_array_equal(ours.result + 1, labels)
                text += f"; {ours.against('R', seconds)}"
            bench.note(f"{work}, deep_split={split}, from {form}", text)


def _chain(order: np.ndarray) -> np.ndarray:
    """Return the tree to which the leaves are added one at a time."""
    steps = np.arange(1.0, n := len(order))
    tree = np.column_stack([order[1:], n + steps - 2, steps, steps + 1])
    tree[0, 1] = order[0]
    return tree


def _compare(bench: Bench, n: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.random((n, 2))
    trees = {
        method: agglo.linkage(X, method) for method in ("ward", "average", "single")
    }
    trees |= {name: _chain(rng.permutation(n)) for name in ("chain", "another chain")}

    def check(
        Z1: np.ndarray, Z2: np.ndarray, _: str, ours: Comparison, __: object
    ) -> None:
        expected = fowlkes_mallows_score(agglo.cut(Z1, 50), agglo.cut(Z2, 50))
        assert_allclose(ours.fowlkes_mallows[50], expected)

    peers = {"building the Ward tree": partial(agglo.linkage, X, "ward")}
    for first, second in [
        ("ward", "average"),
        ("ward", "single"),
        ("ward", "chain"),
        ("chain", "another chain"),
    ]:
        pair = trees[first], trees[second]
        work = f"compare, {n:,} leaves, {first} with {second}"
        bench.compare(work, partial(agglo.compare, *pair), peers, partial(check, *pair))


def run(bench: Bench) -> None:
    if HAS_R:
        _dynamic_cut(bench, "leukaemia", bench.size(10_000, 1000), [1, 4])
        _dynamic_cut(bench, "bladder", bench.size(3000, 500), [0, 1, 2, 3, 4])
    _compare(bench, bench.size(100_000, 5000))
