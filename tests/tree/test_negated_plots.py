"""Trees of negated similarities are drawn at their own heights."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from agglo import plot

NEGATED = hierarchy.linkage([-0.9, -0.2, -0.1, -0.3, -0.2, -0.8], "average")


def test_a_dendrogram_is_that_of_the_raised_tree():
    found = plot.dendrogram(NEGATED, color_threshold=-0.85, ax=Figure().subplots())
    raised = np.add(NEGATED, [0, 0, 1, 0])
    expected = hierarchy.dendrogram(raised, color_threshold=0.15, no_plot=True)

    for key in ("leaves", "icoord", "color_list"):
        assert found[key] == expected[key]
    np.testing.assert_allclose(np.array(found["dcoord"])[:, 1], NEGATED[:, 2])


@pytest.mark.parametrize("cut", [{"k": 2}, {"height": -0.5}])
def test_the_cut_is_drawn_at_its_height(cut):
    ax = plot.tree(NEGATED, **cut, ax=Figure().subplots())

    assert ax.lines[0].get_ydata()[0] == pytest.approx(-0.5)
    assert ax.get_ylim()[0] < -0.9 < -0.2 < ax.get_ylim()[1]
    assert [x.get_text() for x in ax.get_legend().texts] == ["0 (n = 2)", "1 (n = 2)"]


def test_a_heatmap_takes_a_negated_metric():
    rows = np.random.default_rng(0).random((8, 5))
    drawn = plot.heatmap(rows, metric=lambda a, b: -a @ b, k=2, figure=Figure())

    expected = hierarchy.linkage(rows, "average", lambda a, b: -a @ b)
    np.testing.assert_allclose(drawn.row_linkage, expected)
