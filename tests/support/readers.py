"""A call of every function that reads a linkage matrix, of the rows X."""

from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import agglo
from agglo import hierarchy, plot


def _leaders(Z, X):
    return hierarchy.leaders(Z, hierarchy.fcluster(Z, 3, "maxclust"))


def _axes():
    return Figure().add_subplot()


READERS = {
    "audit": lambda Z, X: agglo.audit(Z, X, "average"),
    "compare": lambda Z, X: agglo.compare(Z, agglo.linkage(X, "ward", "euclidean")),
    "cophenet": lambda Z, X: hierarchy.cophenet(Z, pdist(X)),
    "correspond": lambda Z, X: hierarchy.correspond(Z, pdist(X)),
    "cut": lambda Z, X: agglo.cut(Z, len(X)),
    "cut at a height": lambda Z, X: agglo.cut(Z, height=1, min_size=2, order="leaves"),
    "cut_tree": lambda Z, X: hierarchy.cut_tree(Z),
    "dendrogram": lambda Z, X: agglo.dendrogram(Z, 3, "level", no_plot=True),
    "dynamic_cut": lambda Z, X: agglo.dynamic_cut(Z, X, "euclidean", min_size=2),
    "fcluster": lambda Z, X: agglo.fcluster(Z, 1),
    "inconsistent": lambda Z, X: hierarchy.maxinconsts(Z, hierarchy.inconsistent(Z, 3)),
    "is_monotonic": lambda Z, X: hierarchy.is_monotonic(Z),
    "leaders": _leaders,
    "leaves_list": lambda Z, X: hierarchy.leaves_list(Z),
    "maxdists": lambda Z, X: hierarchy.maxdists(Z),
    "optimal_leaf_ordering": lambda Z, X: hierarchy.optimal_leaf_ordering(Z, pdist(X)),
    "subtree": lambda Z, X: agglo.subtree(Z, [0, 1]),
    "suggest_k by gaps": lambda Z, X: agglo.suggest_k(Z),
    "suggest_k by inertia": lambda Z, X: agglo.suggest_k(Z, "inertia"),
    "to_hclust": lambda Z, X: agglo.to_hclust(Z),
    "to_mlab_linkage": lambda Z, X: hierarchy.to_mlab_linkage(Z),
    "to_newick": lambda Z, X: agglo.to_newick(Z),
    "to_tree": lambda Z, X: hierarchy.to_tree(Z).pre_order(),
}
# These take many milliseconds each.
SLOW_READERS = {
    "suggest_k": lambda Z, X: agglo.suggest_k(Z, "auto", y=X, metric="euclidean"),
    "dendrogram": lambda Z, X: agglo.dendrogram(Z, ax=_axes()),
    "plot.tree": lambda Z, X: plot.tree(Z, height=1, ax=_axes()),
    "plot.tree in a circle": lambda Z, X: plot.tree(
        Z, orientation="circular", ax=_axes()
    ),
    "plot.inertia": lambda Z, X: plot.inertia(Z, ax=_axes()),
    "plot.heatmap": lambda Z, X: plot.heatmap(X, row_linkage=Z, figure=Figure()),
    "plot.tanglegram": lambda Z, X: plot.tanglegram(
        Z, agglo.linkage(X, "ward", "euclidean"), figure=Figure()
    ),
}
