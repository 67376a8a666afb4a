import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import squareform

from agglo import to_hclust, to_newick
from support import reference
from support.trees import chain, sample_trees


def read_newick(text):
    return pytest.importorskip("Bio.Phylo").read(io.StringIO(text), "newick")


def test_biopython_reads_the_order_and_the_heights():
    for Z in sample_trees():
        parsed = read_newick(to_newick(Z))
        leaves = parsed.get_terminals()
        order = [int(leaf.name) for leaf in leaves]
        assert order == scipy.leaves_list(Z.copy()).tolist()
        heights = squareform(scipy.cophenet(Z.copy()))[order[0], order]
        paths = [parsed.distance(leaves[0], leaf) for leaf in leaves]
        assert_allclose(paths, 2 * heights, atol=1e-12)


def test_awkward_labels_come_back_whole():
    labels = [
        "it's",
        "a b",
        "a_b",
        "(x,y):1;",
        "[note]",
        "東京",
        '"',
        "q'",
        "1e5",
        "a\\",
    ]
    parsed = read_newick(to_newick(chain(len(labels)), labels))
    assert sorted(leaf.name for leaf in parsed.get_terminals()) == sorted(labels)


def test_a_line_break_in_a_label_becomes_a_space():
    assert to_newick(chain(2), ["a\r\nb", ""]) == "('a b':1.0,'':1.0);"


def test_hclust_fields_are_rs():
    for name, case in reference("hclust")["cases"].items():
        fields = to_hclust(case["Z"])
        assert_array_equal(fields["merge"], case["merge"])
        assert_array_equal(fields["order"], case["order"])
        squared = name in ("centroid", "median", "ward.D_squared")
        assert_allclose(np.power(fields["height"], 1 + squared), case["height"])


@pytest.mark.parametrize("export", [to_newick, to_hclust])
def test_labels_must_match_the_leaves(export):
    with pytest.raises(ValueError, match="3 leaves, but there are 2 labels"):
        export(chain(3), ["a", "b"])
