"""`agglo tree` gives SciPy's tree of what the file holds."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

import agglo
from support.spreadsheets import PENGUINS, as_csv, reopen

X = np.random.default_rng(0).normal(size=(9, 4)) * [1, 10, 100, 1]
NAMES = [
    "Zürich",
    "Москва",
    "東京",
    "$x^2$",
    "<script>",
    "a (b)",
    "O'Hare",
    "=1+1",
    "z",
]
TABLE = pd.DataFrame(X, pd.Index(NAMES, name="city"), list("abcd")).to_csv()
SQUARE = pd.DataFrame(squareform(pdist(X)), NAMES, NAMES)


def tree_of(shell, file, *options):
    outcome = shell.run("tree", file, "--linkage", "-", *options)
    return np.loadtxt(io.StringIO(outcome.out), delimiter=",")


@pytest.mark.parametrize(
    ("options", "rows", "method", "metric"),
    [
        ("", zscore(X), "ward", "euclidean"),
        ("--scale none --method single", X, "single", "euclidean"),
        ("--metric cityblock --scale range", X / np.ptp(X, 0), "average", "cityblock"),
        ("--metric correlation", X, "average", "correlation"),
        ("--ignore b --ignore D", zscore(X[:, [0, 2]]), "ward", "euclidean"),
    ],
)
def test_rows_give_scipys_tree(shell, options, rows, method, metric):
    Z = tree_of(shell, shell.save(TABLE), *options.split())
    np.testing.assert_allclose(Z, hierarchy.linkage(rows, method, metric))


@pytest.mark.parametrize(
    "content",
    [
        SQUARE.to_csv(),
        SQUARE.to_csv(sep=";", decimal=",", index_label="From"),
        SQUARE.where(np.tri(9, k=-1, dtype=bool)).to_csv(),
        SQUARE.where(np.tri(9, dtype=bool).T).to_csv(),
        SQUARE.iloc[:, ::-1].rename(columns=str.upper).to_csv(),
        SQUARE.reset_index(drop=True).set_axis(range(9), axis=1).to_csv(),
    ],
    ids=["whole", "semicolons", "lower", "upper", "reordered", "numbered"],
)
def test_a_table_of_distances_is_recognised(shell, content):
    Z = tree_of(shell, shell.save(content))
    np.testing.assert_allclose(Z, hierarchy.linkage(X, "average"))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.rename(columns=lambda name: f"to {name}"),
        lambda table: table[table.columns[::-1]],
        lambda table: table.assign(remarks="by road"),
        lambda table: table.drop(columns="place"),
        lambda table: table.replace("b", "B-town"),
    ],
)
def test_distances_are_recognised_whatever_surrounds_them(shell, change):
    rows = [["a", 0, 1, 4, 9], ["b", 1, 0, 3, 8], ["c", 4, 3, 0, 5], ["d", 9, 8, 5, 0]]
    table = change(pd.DataFrame(rows, columns=["place", *"abcd"]))
    Z = tree_of(shell, shell.save(table.to_csv(index=False)))
    np.testing.assert_allclose(Z, hierarchy.average([1, 4, 9, 3, 8, 5]))


@pytest.mark.parametrize(
    ("cell", "words"),
    [(7, "other direction has 1"), (-1, "negative"), ("far", "number")],
)
def test_a_wrong_distance_is_named(shell, cell, words):
    rows = [["", "a", "b", "c"], ["a", 0, cell, 2], ["b", 1, 0, 3], ["c", 2, 3, 0]]
    message = shell.refusal("tree", shell.save(as_csv(rows)))
    assert f"Column 'b' has '{cell}' in row 2" in message
    assert words in message


def test_missing_values_need_a_decision(shell):
    assert "'bill_length_mm' has a missing value in row 5" in shell.refusal(
        "tree", PENGUINS
    )

    outcome = shell.run(
        "tree", PENGUINS, "--gaps", "skip", "-k", 3, "--labels", "x.csv"
    )
    numbers = pd.read_csv(PENGUINS).select_dtypes("number")
    found = pd.read_csv("x.csv")["cluster"]
    assert found.isna().equals(numbers.isna().any(axis=1))
    theirs = hierarchy.cut_tree(hierarchy.ward(zscore(numbers.dropna())), 3)
    assert found.dropna().tolist() == theirs.ravel().tolist()
    assert outcome.says("Set aside 'species', 'island', 'sex'")

    Z = tree_of(shell, PENGUINS, "--gaps", "mean")
    filled = zscore(numbers.fillna(numbers.mean()))
    np.testing.assert_allclose(Z[:, 2], hierarchy.ward(filled)[:, 2], atol=1e-9)


def test_an_undefined_distance_is_located_in_the_file(shell):
    file = shell.save("Title\nn,a,b\nx,1,2\ny,0,0\nz,3,1\n")
    assert "for row 4," in shell.refusal("tree", file, "--metric", "cosine")


def test_gower_uses_categories_and_allows_missing_values(shell):
    distances = agglo.gower(pd.read_csv(PENGUINS))
    Z = tree_of(shell, PENGUINS, "--metric", "gower")
    np.testing.assert_allclose(Z, hierarchy.average(distances))


def test_a_serial_number_is_not_clustered_on(shell):
    rows = np.random.default_rng(1).normal(size=(12, 2))
    file = shell.save(pd.DataFrame(rows, columns=["x", "y"]).to_csv())
    np.testing.assert_allclose(tree_of(shell, file), hierarchy.ward(zscore(rows)))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_every_output_carries_the_rows_names(shell):
    from Bio import Phylo

    outputs = "--newick t.nwk --linkage Z.npy --labels new/c.csv --dendrogram t.svg"
    shell.run("tree", shell.save(TABLE), "--height", 3, *outputs.split())

    leaves = Phylo.read(io.StringIO(Path("t.nwk").read_text("utf-8")), "newick")
    assert sorted(leaf.name for leaf in leaves.get_terminals()) == sorted(NAMES)
    clusters = [int(row[-1]) for row in reopen(Path("new/c.csv"))[1:]]
    assert clusters == hierarchy.cut_tree(np.load("Z.npy"), height=3).ravel().tolist()
    picture = Path("t.svg").read_text("utf-8")
    assert "<script>" not in picture
    assert "&lt;script&gt;" in picture


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(("name", "start"), [("x.PNG", b"\x89PNG"), ("x.pdf", b"%PDF")])
def test_a_heatmap_takes_its_format_from_its_name(shell, name, start):
    content = TABLE if name == "x.pdf" else SQUARE.to_csv()
    shell.run("tree", shell.save(content), "--heatmap", name)
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--dendrogram t.jpg", ".png, .svg or .pdf"),
        ("--newick a --labels ./a", "Two outputs"),
        ("--labels table.csv --force", "never overwritten"),
        ("--method ward --metric cosine --labels x", "cosine"),
        ("--columns city,a", "--metric gower"),
        ("--metric precomputed", "9 rows and 5 columns"),
    ],
)
def test_a_wrong_request_writes_nothing(shell, options, words):
    assert words in shell.refusal("tree", shell.save(TABLE), *options.split())
    assert os.listdir() == ["table.csv"]


@pytest.mark.parametrize(
    "lines",
    [
        "0.0e+00,1.0e+00,4.0e+00 1.0e+00,0.0e+00,3.0e+00 4.0e+00,3.0e+00,0.0e+00",
        "0,1.0,4.00 1,0,3 4,3,0",
        "0.0,1.0000000000000002,4.0 1.0,0.0,3.0 4.0,3.0,0.0",
    ],
)
def test_unnamed_distances_are_recognised_however_they_are_spelt(shell, lines):
    Z = tree_of(shell, shell.save("\n".join(["a,b,c", *lines.split()])))
    np.testing.assert_allclose(Z, hierarchy.average([1, 4, 3]))


@pytest.mark.parametrize(
    ("rows", "index", "columns"),
    [
        ([[3, 0, 0, 0], [5, 0, 0, 2], [1, 0, 2, 0]], [*"xyz"], [*"abcd"]),
        ([[1, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 0]], [*"xyz"], [*"abcd"]),
        (X.T[:, :6], None, None),
    ],
    ids=["counts", "flags", "numbered"],
)
def test_a_nearly_square_table_of_values_is_read_as_rows(shell, rows, index, columns):
    file = shell.save(pd.DataFrame(rows, index, columns).to_csv())
    as_rows = tree_of(shell, file, "--metric", "euclidean")
    np.testing.assert_array_equal(tree_of(shell, file), as_rows)


def test_max_height_builds_the_bottom_of_the_tree_and_cuts_there(shell):
    file, whole = shell.save(TABLE), hierarchy.linkage(zscore(X), "ward")
    height = whole[3:5, 2].mean()
    Z = tree_of(shell, file, "--max-height", height)
    np.testing.assert_allclose(Z[:4], whole[:4])
    assert np.isinf(Z[4:, 2]).all()
    outputs = "--labels", "labels.csv", "--newick", "tree.nwk", "--dendrogram", "a.svg"
    shell.run("tree", file, "--max-height", height, *outputs)
    assert pd.read_csv("labels.csv")["cluster"].nunique() == 5
    options = "tree", file, "--max-height", height
    assert "leaves 5 clusters" in shell.refusal(*options, "-k", 2)
    assert "above --max-height" in shell.refusal(*options, "--height", 99)
