"""A tree in the formats of other tools: Newick, R and MATLAB."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agglo._core.tree import outline, walks
from agglo.tree.flat import as_number
from agglo.tree.forests import linked
from agglo.tree.layout import leaf_order, node_heights
from agglo.tree.validate import as_doubles, as_leaf_labels, as_linkage, as_support

# An unquoted underscore would be read as a space. Some readers treat a backslash in
# quotes as an escape, so a backslash is safer without quotes.
_BARE_LABEL = re.compile(r"[A-Za-z0-9.\\-]+")


def _quote(label: str) -> str:
    if _BARE_LABEL.fullmatch(label):
        return label
    return "'" + " ".join(label.splitlines()).replace("'", "''") + "'"


def to_newick(
    Z: ArrayLike, labels: Any = None, *, support: Any = None, scale: float = 1.0
) -> str:
    """Write a tree in the Newick format.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    labels : sequence of length n, optional
        The leaves' names, by position; by default their numbers. They are quoted
        where needed. The format has no line breaks, so those become spaces.
    support : result of `agglo.support`, or array_like of shape (n - 1,), optional
        A number for each merge, written as the name of its node. A result gives its
        ``au``. NaN is left out.
    scale : float
        A factor for all lengths. With 0.5, the path between two leaves is as long as
        the height at which they join. That is the convention of UPGMA.

    Returns
    -------
    str
        A branch's length is its parent's height minus its own. So the distance from the
        root to each leaf equals the root's height. An inversion gives a negative
        length. A forest gives a line for each of its trees.

    Notes
    -----
    Takes O(n) time, at any depth.

    Examples
    --------
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], ["a", "b", "it's"])
    "('it''s':2.5,(a:1.0,b:1.0):1.5);"
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 2.5, 3]], support=[0.9, 1], scale=0.5)
    '(2:1.25,(0:0.5,1:0.5)0.9:0.75)1;'
    """
    tree = as_linkage(Z)
    n = len(tree) + 1
    if not 0 < (factor := as_number(scale, "scale")) < np.inf:
        raise ValueError(f"scale must be positive and finite, not {factor}.")
    if labels is None:
        names = list(map(str, range(n)))
    else:
        names = [_quote(str(label)) for label in as_leaf_labels(labels, n)]
    links, starts = linked(tree), walks.leaf_starts(tree)
    children, count = links[:, :2].astype(np.intp), n + len(links)
    lengths = (links[:, 2:3] - node_heights(tree, children)) * factor
    # The text after each node: the length of its branch, or a semicolon for a root.
    tails = [";\n"] * count
    for left, right, a, b in zip(
        *children.T.tolist(), *lengths.T.tolist(), strict=True
    ):
        tails[left], tails[right] = f":{a!r},", f":{b!r}"
    # A cluster opens before its first leaf, and closes in post-order.
    opened = np.bincount(starts[n:count], minlength=n)[starts[:n]].tolist()
    heads = ["(" * depth + name for depth, name in zip(opened, names, strict=True)]
    if support is None:
        heads += [")"] * len(links)
    else:
        values = as_support(support, tree)[0].tolist()
        heads += [")" if math.isnan(value) else f"){value:.15g}" for value in values]
    nodes = outline.post_order(tree, 0, n)
    nodes = np.maximum(nodes, ~nodes)
    return "".join([heads[i] + tails[i] for i in nodes[nodes < count].tolist()])[:-1]


def to_hclust(Z: ArrayLike, labels: Any = None) -> dict[str, Any]:
    """Return the fields of R's ``hclust`` object for a tree, in O(n) time.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    labels : sequence of length n, optional
        The leaves' names, by position.

    Returns
    -------
    dict
        ``merge``, in which -i is observation i and +i is merge i; ``height``;
        ``order``, the leaves from left to right; and ``labels``, if given. All
        count from 1.

    Examples
    --------
    >>> fields = to_hclust([[0, 1, 1.0, 2], [2, 3, 2.5, 3]])
    >>> fields["merge"].tolist(), fields["order"].tolist()
    ([[-1, -2], [-3, 1]], [3, 1, 2])
    """
    tree = as_linkage(Z, negated=True)
    n, children = len(tree) + 1, tree[:, :2].astype(np.int32)
    fields: dict[str, Any] = {
        "merge": np.where(children < n, -1 - children, children - n + 1),
        "height": tree[:, 2].copy(),
        "order": leaf_order(tree)[0] + 1,
    }
    if labels is not None:
        fields["labels"] = list(map(str, as_leaf_labels(labels, n)))
    return fields


def to_mlab_linkage(Z: ArrayLike) -> np.ndarray:
    """Return MATLAB's form of a tree, in O(n) time: no counts, and nodes from 1.

    Examples
    --------
    >>> to_mlab_linkage([[0, 1, 3.0, 2]])
    array([[1., 2., 3.]])
    """
    matrix = as_doubles(Z, "Z")
    if matrix.shape in ((), (0,)):
        return matrix.copy()
    tree = as_linkage(matrix)
    return np.stack([tree[:, 0] + 1, tree[:, 1] + 1, tree[:, 2]], axis=1)


def from_mlab_linkage(Z: ArrayLike) -> np.ndarray:
    """Return the linkage matrix for a tree in MATLAB's form, in O(n) time.

    Examples
    --------
    >>> from_mlab_linkage([[1, 2, 3.0]])
    array([[0., 1., 3., 2.]])
    """
    matrix = as_doubles(Z, "Z")
    if matrix.ndim == 0 or len(matrix) == 0:
        return matrix.copy()
    if matrix.ndim != 2 or matrix.shape[1] != 3:
        raise ValueError(
            f"Z must have MATLAB's 3 columns, but has shape {matrix.shape}."
        )
    return as_linkage(walks.from_matlab(matrix), "Z, renumbered from 0,")
