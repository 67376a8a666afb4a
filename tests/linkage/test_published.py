"""R's results, and those that four tutorials print."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from agglo import dendrogram, fcluster, linkage
from support import reference, reference_file
from support.tables import assert_same_tree


def table(name):
    return pd.read_csv(reference_file(f"{name}.csv"))


def results(name, case):
    return reference(f"seeds/{name}")[case]


@pytest.mark.parametrize(
    ("case", "method", "metric"),
    [
        *[(m, m, "euclidean") for m in ("single", "complete", "average")],
        *[(m, m, "euclidean") for m in ("centroid", "median")],
        ("mcquitty", "weighted", "euclidean"),
        ("ward.D2", "ward", "euclidean"),
        ("manhattan_average", "average", "cityblock"),
    ],
)
def test_hclust(case, method, metric):
    expected = np.array(reference("hclust")["cases"][case]["Z"])
    assert_same_tree(linkage(table("usarrests_scaled"), method, metric), expected)


@pytest.mark.parametrize("algorithm", ["matrix", "tree", "lists"])
@pytest.mark.parametrize("method", ["average", "centroid", "ward"])
def test_hclust_with_members(method, algorithm):
    expected = np.array(reference("hclust_members")["cases"][method]["Z"])
    X, weights = table("usarrests_scaled"), table("usarrests")["weight"]
    assert_same_tree(linkage(X, method, weights=weights, algorithm=algorithm), expected)
    assert_same_tree(linkage(pdist(X), method, weights=weights), expected)


def test_eleven_points():
    Z, printed = (
        linkage(table("seeds/eleven_points"), "ward"),
        results("printed", "eleven_points"),
    )
    np.testing.assert_allclose(Z, printed["ward_Z"], atol=5e-9)
    assert fcluster(Z, 4, "maxclust").tolist() == printed["fcluster_maxclust_4"]
    drawn = dendrogram(Z, truncate_mode="lastp", p=4, no_plot=True)
    assert drawn["ivl"] == results("computed", "eleven_points")["lastp_4_leaf_labels"]


def test_iris():
    expected = results("computed", "iris")
    Z = linkage(table("iris").iloc[:, :4], "ward")
    assert_same_tree(Z, np.array(expected["ward_Z"]))
    drawn = dendrogram(Z, truncate_mode="lastp", p=10, no_plot=True)
    assert drawn["ivl"] == expected["lastp_10_leaf_labels"]


def test_wheat():
    kernels, expected = table("seeds/wheat"), results("computed", "wheat")
    variety = kernels.pop("grain_variety")
    labels = fcluster(linkage(kernels, "complete"), 6, "distance")
    assert labels.tolist() == expected["fcluster_distance_6"]
    assert (
        pd.crosstab(labels, variety).values.tolist() == expected["crosstab"]["counts"]
    )


@pytest.mark.parametrize("method", ["single", "complete"])
def test_eurovision(method):
    votes = table("seeds/eurovision_2016_televoting").iloc[:, 1:].fillna(12).to_numpy()
    votes = votes / np.sqrt((votes**2).sum(axis=1, keepdims=True))
    expected = results("computed", "eurovision")[f"{method}_Z"]
    assert_same_tree(linkage(votes, method), np.array(expected))
