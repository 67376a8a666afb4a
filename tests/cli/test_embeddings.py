"""`agglo tree` on vectors: .npy files, --algorithm, --medoids and --topics."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

RNG = np.random.default_rng(0)
GROUPS = np.arange(60) % 3
X = (np.eye(3, 8)[GROUPS] * 9 + RNG.normal(size=(60, 8))).astype(np.float32)
TEXTS = [f"text ${i}$, of some length" for i in range(60)]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", "i2"])
@pytest.mark.parametrize("algorithm", ["auto", "approximate"])
def test_an_array_gives_the_tree_of_its_rows(shell, dtype, algorithm):
    np.save("X.npy", rows := np.asfortranarray(1000 * X).astype(dtype))
    shell.run("tree", "X.npy", "--algorithm", algorithm, "--linkage", "Z.npy")
    np.testing.assert_allclose(np.load("Z.npy"), hierarchy.linkage(rows, "ward"))


def test_topics_are_named_by_their_medoids(shell, monkeypatch):
    monkeypatch.setitem(
        pytest.importorskip("matplotlib").rcParams, "svg.fonttype", "none"
    )
    np.save("X.npy", X)
    shell.save("\r\n".join(TEXTS) + "\r\n", "texts.txt")
    outputs = "--topics", "topics.svg", "--medoids", "medoids.csv"
    shell.run("tree", "X.npy", "--names", "texts.txt", "-k", 3, *outputs)
    central = [
        3 * squareform(pdist(X[g::3])).sum(axis=1).argmin() + g for g in range(3)
    ]
    written = pd.read_csv("medoids.csv")
    assert written["row"].tolist() == [row + 1 for row in central]
    assert written["name"].tolist() == [TEXTS[row] for row in central]
    picture = Path("topics.svg").read_text(encoding="utf-8")
    assert all(f"{g}: {TEXTS[row]} (20)" in picture for g, row in enumerate(central))


def test_duplicates_are_removed_from_a_parquet_file(shell):
    vectors = list(np.r_[X, 2 * X[:9]])
    pd.DataFrame({"text": TEXTS + TEXTS[:9], "vector": vectors}).to_parquet("a.parquet")
    options = "--metric", "cosine", "--max-height", 1e-6, "--algorithm", "approximate"
    shell.run("tree", "a.parquet", *options, "--medoids", "b.parquet")
    kept = pd.read_parquet("b.parquet")
    assert kept["text"].tolist() == TEXTS
    np.testing.assert_array_equal(np.stack(kept["vector"]), X)


@pytest.mark.parametrize(
    ("array", "words", "message"),
    [
        (X[0], [], "has shape (8,)"),
        (np.array([[{}, {}]] * 2), [], "cannot be read as numbers"),
        (np.where(X > 9, np.nan, X), [], "--gaps skip"),
        (np.where(X > 9, np.inf, X), [], "infinity"),
        (squareform(pdist(X)), [], "matrix of distances"),
        (X, ["--names", "one.txt"], "each of the 60 rows"),
        (X, ["--names", "one.txt", "--labels", "one.txt", "--force"], "is the input"),
        (X, ["--columns", "a"], "does not apply"),
        (X, ["--medoids", "out.npy"], "cannot be written as .npy"),
        (X, ["-k", "1", "--topics", "t.png"], "2 to 150"),
        (X, ["--method", "complete", "--algorithm", "approximate"], "not complete"),
    ],
)
def test_faults_are_named(shell, array, words, message):
    np.save("X.npy", array)
    shell.save("a\n", "one.txt")
    assert message in shell.refusal("tree", "X.npy", *words)
