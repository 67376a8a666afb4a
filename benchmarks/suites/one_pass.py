"""Exact trees of embeddings and fingerprints, against one pass over all pairs.

AGGLO_TEXT names a .npy file of text embeddings, AGGLO_TFIDF a .npz file of sparse rows,
and AGGLO_MOSES a folder with MOSES' three .csv.gz files of molecules.
docs/benchmarks/one-pass.md describes them.
"""

import gzip
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

import agglo
from benchmarks import datasets
from benchmarks.harness import Bench, measure
from benchmarks.trees import check_by_definition

WHOLE = (
    *(("ward", "euclidean"), ("single", "euclidean"), ("average", "cosine")),
    *(("complete", "euclidean"), ("average", "euclidean"), ("centroid", "euclidean")),
)
# The peers search from this many molecules, and their time is scaled up to all pairs.
QUERIES = 200
# Each sparse row is made dense for the check, so only small merges are checked.
check_heights = partial(check_by_definition, most_rows=200, most_merges=300)


def one_pass(X: np.ndarray) -> None:
    """Compute each pair's dot product once, in float32 blocks of 2,048."""
    out = np.empty((2048, 2048), np.float32)
    for i in range(0, len(X), 2048):
        for j in range(i, len(X), 2048):
            a, b = X[i : i + 2048], X[j : j + 2048]
            np.matmul(a, b.T, out=out[: len(a), : len(b)])


def _texts(bench: Bench, n: int, jobs: tuple, max_height: float | None) -> None:
    title = f"{n:,} texts" + (f", max_height={max_height}" if max_height else "")
    if not (jobs := tuple(j for j in jobs if bench.wants(f"{title}, {j[0]}, {j[1]}"))):
        return
    X = datasets.embeddings("AGGLO_TEXT", n)
    yardstick = measure(partial(one_pass, X)).seconds
    bench.note(f"{title}, one pass", f"{yardstick:.3g} s")
    for method, metric in jobs:
        ours = measure(partial(agglo.linkage, X, method, metric, max_height=max_height))
        check_heights(ours.result, X, method, metric)
        bench.note(
            f"{title}, {method}, {metric}",
            f"{ours}: **{ours.seconds / yardstick:.2g} passes**",
        )


def _documents(bench: Bench) -> None:
    """Time the bottom of the tree of sparse rows against the whole."""
    X = sparse.load_npz(os.environ["AGGLO_TFIDF"]).tocsr()
    X = X[np.diff(X.indptr) > 0][: bench.size(X.shape[0], 20_000)]
    for method in "single", "average":
        if not bench.wants(title := f"{X.shape[0]:,} tf-idf rows, {method}"):
            continue
        whole = measure(partial(agglo.linkage, X, method, "cosine"), 0)
        for height in 0.1, 0.3:
            low = measure(
                partial(agglo.linkage, X, method, "cosine", max_height=height)
            )
            if method == "single":  # ties can change the other methods' heights
                heights = whole.result[:, 2]
                expected = np.where(heights <= height + 1e-14, heights, np.inf)
                np.testing.assert_allclose(low.result[:, 2], expected, 1e-9, 1e-14)
            check_heights(low.result, X, method, "cosine")
            text = f"{low.seconds:.3g} s, and the whole tree {whole.seconds:.3g} s"
            bench.note(f"{title}, max_height={height}", text)


def _sample_molecules(n: int) -> list[str]:
    files = sorted(Path(os.environ["AGGLO_MOSES"]).glob("*.csv.gz"))
    smiles = [s for f in files for s in gzip.decompress(f.read_bytes()).split()[1:]]
    chosen = np.random.default_rng(0).choice(len(smiles), n, replace=False)
    return [smiles[i].decode() for i in chosen]


def _fingerprints(smiles: list[str]) -> np.ndarray:
    from rdkit import Chem
    from rdkit.Chem import rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    molecules = map(Chem.MolFromSmiles, smiles)
    return np.array([morgan.GetFingerprintAsNumPy(m) for m in molecules]).view(bool)


def _fpsim2_engine(smiles: list[str]) -> Any:
    from FPSim2 import FPSim2Engine
    from FPSim2.io import create_db_file

    numbered = [[molecule, i] for i, molecule in enumerate(smiles, 1)]
    with tempfile.TemporaryDirectory() as folder:
        file, options = f"{folder}/prints.h5", {"radius": 2, "fpSize": 2048}
        create_db_file(numbered, file, "smiles", "Morgan", options)
        return FPSim2Engine(file)


def _molecules(bench: Bench, n: int) -> None:
    if not bench.wants(title := f"{n:,} molecules, complete, max_height=0.35"):
        return
    X = _fingerprints(smiles := _sample_molecules(n))
    ours = measure(partial(agglo.linkage, X, "complete", "jaccard", max_height=0.35))
    check_heights(ours.result, X, "complete", "jaccard")
    bench.note(title, str(ours))
    if bench.alone:
        return
    from rdkit import DataStructs

    packed = np.packbits(X, axis=1, bitorder="little")
    prints = [DataStructs.CreateFromBinaryText(row.tobytes()) for row in packed]
    queries, engine = range(1, n, n // QUERIES), _fpsim2_engine(smiles)
    rdkit = measure(
        lambda: [
            DataStructs.BulkTanimotoSimilarity(prints[i], prints)[0] for i in queries
        ]
    )
    fpsim2 = measure(lambda: [engine.similarity(prints[i], 0.65) for i in queries])
    first = 1 - cdist(X[:1], X[queries], "jaccard")[0]
    np.testing.assert_allclose(rdkit.result, first, atol=1e-12)
    found = DataStructs.BulkTanimotoSimilarity(prints[queries[0]], prints)
    assert len(fpsim2.result[0]) == np.count_nonzero(np.array(found) >= 0.65)
    for name, theirs in ("RDKit, all pairs", rdkit), ("FPSim2, close pairs", fpsim2):
        # Each pair needs to be compared only once.
        seconds = theirs.seconds / len(queries) * n / 2
        bench.note(name, ours.against("about", seconds))


def run(bench: Bench) -> None:
    if "AGGLO_TEXT" in os.environ:
        _texts(bench, bench.size(50_000, 10_000), WHOLE, None)
        methods = "single", "complete", "average", "weighted"
        jobs = tuple((method, "cosine") for method in methods)
        _texts(bench, bench.size(100_000, 20_000), jobs, 0.1)
    if "AGGLO_TFIDF" in os.environ:
        _documents(bench)
    if "AGGLO_MOSES" in os.environ:
        _molecules(bench, bench.size(100_000, 10_000))
