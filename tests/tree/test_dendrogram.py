import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from agglo import dendrogram
from support.trees import chain, sample_trees

OPTIONS = [
    {},
    {"color_threshold": 0},
    {"color_threshold": 1.5, "above_threshold_color": "k"},
    {"count_sort": True, "distance_sort": "descending"},
    {"count_sort": "descending"},
    {"distance_sort": "ascending", "truncate_mode": "level", "p": 2},
    {"distance_sort": "descending", "truncate_mode": "lastp", "p": 5},
    {"truncate_mode": "lastp", "p": 1},
    {"truncate_mode": "lastp", "p": 0},
    {"truncate_mode": "lastp", "p": 7.5, "show_leaf_counts": False},
    {"truncate_mode": "mtica", "p": 1, "leaf_label_func": hex},
    {"truncate_mode": "level", "p": 0, "link_color_func": "C{}".format},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_field_is_scipys(options):
    for Z in sample_trees():
        for labels in (None, [f"leaf {i}" for i in range(len(Z) + 1)]):
            expected = scipy.dendrogram(Z, no_plot=True, labels=labels, **options)
            assert dendrogram(Z, no_plot=True, labels=labels, **options) == expected


@pytest.mark.parametrize("orientation", ["top", "bottom", "left", "right"])
def test_the_picture_is_scipys(orientation):
    Z = sample_trees()[25]
    ours, theirs = Figure().add_subplot(), Figure().add_subplot()
    options = {"orientation": orientation, "show_contracted": True}
    dendrogram(Z, 12, "lastp", ax=ours, **options)
    scipy.dendrogram(Z, 12, "lastp", ax=theirs, **options)

    assert_allclose(ours.viewLim, theirs.viewLim)
    *links, marks = ours.collections
    for mine, other in zip(links, theirs.collections, strict=True):
        assert_array_equal(mine.get_segments(), other.get_segments())
        assert_array_equal(mine.get_color(), other.get_color())
    centres = sorted(tuple(ellipse.center) for ellipse in theirs.patches)
    assert sorted(map(tuple, marks.get_offsets())) == centres

    def ticks(ax):
        axis = ax.xaxis if orientation in ("top", "bottom") else ax.yaxis
        return [
            (text.get_text(), text.get_position(), text.get_size(), text.get_rotation())
            for text in axis.get_ticklabels()
        ]

    assert ticks(ours) == ticks(theirs)


def test_ordinary_argument_types_are_accepted():
    Z = [[0, 1, 1, 2], [2, 3, 2, 3]]
    labels = pd.Series(["a", "b", "c"], index=[2, 0, 1])
    result = dendrogram(
        Z, np.int64(3), "lastp", labels=labels, get_leaves=False, no_plot=True
    )
    assert result["ivl"] == ["c", "a", "b"]
    assert result["leaves"] is None
    assert result["leaves_color_list"] == ["C0", "C1", "C1"]


def test_font_size_and_rotation_may_be_words():
    ax = Figure().add_subplot()
    dendrogram(chain(3), ax=ax, leaf_font_size="medium", leaf_rotation="vertical")
    assert {(t.get_size(), t.get_rotation()) for t in ax.get_xticklabels()} == {
        (10, 90)
    }


def test_a_chain_of_100_000_leaves_is_laid_out():
    result = dendrogram(chain(100_000), no_plot=True)
    assert result["leaves"] == [*range(99_999, 1, -1), 0, 1]


def test_crowded_labels_are_thinned_until_they_can_be_read():
    dendrogram(chain(3000), ax=(ax := Figure().add_subplot()))
    assert 20 < len(ax.get_xticklabels()) < 100


def test_a_layout_loads_no_heavy_library():
    script = (
        "import sys; from agglo import dendrogram, fcluster;"
        "dendrogram([[0, 1, 1, 2]], no_plot=True);"
        "print(*{'matplotlib', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""
