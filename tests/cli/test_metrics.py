"""`agglo tree` with missing values, and with the metrics that SciPy lacks."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

import agglo

RNG = np.random.default_rng(0)
GENES = pd.DataFrame(
    RNG.normal(size=(12, 9)),
    pd.Index([f"gene {letter}" for letter in "ABCDEFGHIJKL"], name="gene"),
    list("abcdefghi"),
).mask(RNG.random((12, 9)) < 0.15)
CITIES = pd.DataFrame(
    {"longitude": [2.35, -0.13, 139.7, 151.2], "latitude": [48.9, 51.5, 35.7, -33.9]},
    pd.Index(["Paris", "London", "Tokyo", "Sydney"], name="city"),
)


def tree_of(shell, frame, *options):
    outcome = shell.run("tree", shell.save(frame.to_csv()), "--linkage", "-", *options)
    return np.loadtxt(io.StringIO(outcome.out), delimiter=",")


def link(square, method="average"):
    return hierarchy.linkage(squareform(square, checks=False), method)


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_gaps_pairwise_gives_the_correlations_of_pandas(shell, metric):
    options = "--metric", metric, "--gaps", "pairwise"
    assert_allclose(tree_of(shell, GENES, *options), link(1 - GENES.T.corr(metric)))
    found = tree_of(shell, GENES, *options, "--transpose", "--medoids", "m.csv")
    assert_allclose(found, link(1 - GENES.corr(metric)))


@pytest.mark.parametrize("options", [["--gaps=pairwise"], ["--metric=nan_euclidean"]])
def test_columns_are_scaled_by_the_values_that_are_there(shell, options):
    standard = (GENES - GENES.mean()) / GENES.std(ddof=0)
    wanted = link(nan_euclidean_distances(standard), "ward")
    assert_allclose(tree_of(shell, GENES, *options), wanted)


def test_missing_values_are_explained_in_the_terms_of_the_file(shell):
    genes, options = GENES.copy(), ["--metric", "pearson", "--gaps", "pairwise"]
    assert "--gaps pairwise" in shell.refusal("tree", shell.save(genes.to_csv()))
    genes.iloc[3] = [np.nan, *[2] * 8]
    file = shell.save(genes.to_csv())
    assert "--skip-constant" in shell.refusal("tree", file, *options)
    assert shell.run("tree", file, *options, "--skip-constant").says("11 rows")
    genes.iloc[0, :5] = genes.iloc[5, 5:] = np.nan
    refusal = shell.refusal("tree", shell.save(genes.drop("gene D").to_csv()), *options)
    assert "rows 'gene A' and 'gene F'" in refusal
    assert "not with dice" in shell.refusal("tree", file, *options, "--metric=dice")
    assert "'spearman'?" in shell.refusal("tree", file, "--metric", "sperman")


def test_places_are_read_by_their_headings(shell):
    wanted = link(haversine_distances(np.radians(CITIES[["latitude", "longitude"]])))
    options = "--metric", "haversine"
    assert_allclose(tree_of(shell, np.radians(CITIES), *options), wanted)
    assert_allclose(tree_of(shell, CITIES, *options, "--degrees"), wanted)
    refusal = shell.refusal("tree", "table.csv", *options)
    assert "48.9 for 'Paris'" in refusal
    assert "--degrees" in refusal
    with pytest.raises(ValueError, match="Swap them"):
        agglo.pdist(np.radians(CITIES), "haversine")


def test_flexible_linkage_takes_beta(shell):
    options = "--method", "flexible", "--scale", "none", "--beta", "-0.5"
    rows = GENES.fillna(0)
    wanted = agglo.linkage(rows, "flexible", beta=-0.5)
    assert_allclose(tree_of(shell, rows, *options), wanted)
    assert "--method flexible" in shell.refusal("tree", "table.csv", "--beta", "0")


APART = np.array([1, 4, np.inf, np.inf, 2, np.inf, np.inf, np.inf, np.inf, 3])
SQUARE = pd.DataFrame(squareform(APART), list("vwxyz"), list("vwxyz"))


@pytest.mark.parametrize(
    "text",
    [
        SQUARE.to_csv(),
        SQUARE.to_csv(header=False, index=False).replace("inf", "Inf"),
        SQUARE.where(np.tri(5, dtype=bool)).to_csv(),
        SQUARE.stack().rename_axis(["first", "second"]).rename("distance").to_csv(),
    ],
)
def test_infinite_distances_keep_pairs_apart(shell, text):
    outputs = "--medoids=m.csv", "--dendrogram=d.svg", "--linkage=Z.npy"
    assert shell.run("tree", shell.save(text), *outputs).says("Cluster 1: 2 rows")
    assert np.load("Z.npy")[:, 2].tolist() == [1, 3, 3, np.inf]
    assert len(pd.read_csv("m.csv")) == 2


def test_what_infinite_distances_rule_out_is_refused(shell):
    file = shell.save(SQUARE.to_csv())
    assert "leave 2 clusters" in shell.refusal("tree", file, "-k", 1)
    assert "--method single" in shell.refusal("tree", file, "--method", "ward")
    assert "must be finite" in shell.refusal("tree", file, "--similarities")
    assert "infinite" in shell.refusal("tree", file, "--metric", "euclidean")
    one_way = SQUARE.copy()
    one_way.iloc[0, 4] = 5
    assert "--symmetrize" in shell.refusal("tree", shell.save(one_way.to_csv()))
