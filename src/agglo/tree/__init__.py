"""Everything that reads a linkage matrix: check, cut, lay out, order and export."""

from agglo.tree.comparison import Comparison, compare
from agglo.tree.dynamic import dynamic_cut
from agglo.tree.export import to_hclust, to_newick
from agglo.tree.flat import cut, fcluster
from agglo.tree.subtrees import subtree
from agglo.tree.suggest import Suggestion
from agglo.tree.validate import as_linkage

__all__ = [
    "Comparison",
    "Suggestion",
    "as_linkage",
    "compare",
    "cut",
    "dynamic_cut",
    "fcluster",
    "subtree",
    "to_hclust",
    "to_newick",
]
