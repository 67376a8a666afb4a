"""A tree as linked objects. Nothing here recurses with the tree's depth."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from numpy.typing import ArrayLike

from agglo.tree.validate import as_linkage


class ClusterNode:
    """A leaf, or the merge of two nodes. `to_tree` makes these.

    Nodes compare by `dist`. They can be copied and pickled at any depth.

    Parameters
    ----------
    id : int
        An observation's number, or n plus the row of the merge.
    left, right : ClusterNode, optional
        Both children, or neither.
    dist : float
        The height of the merge.
    count : int
        The number of observations in a leaf. For a merge, it is the sum of the
        children's counts.

    Examples
    --------
    >>> ClusterNode(2, ClusterNode(0), ClusterNode(1), 1.5).pre_order()
    [0, 1]
    """

    def __init__(
        self,
        id: int,
        left: "ClusterNode | None" = None,
        right: "ClusterNode | None" = None,
        dist: float = 0.0,
        count: int = 1,
    ) -> None:
        if id < 0 or dist < 0 or count < 1:
            raise ValueError(
                "A node needs id >= 0, dist >= 0 and count >= 1, "
                f"but got {id}, {dist} and {count}."
            )
        if left is not None and right is not None:
            count = left.count + right.count
        elif left is not right:
            raise ValueError(f"Node {id} has one child. Give it two, or none.")
        self.id = id
        self.left: Any = left
        self.right: Any = right
        self.dist = dist
        self.count: int = count

    def __repr__(self) -> str:
        return f"<ClusterNode {self.id}: dist={self.dist}, count={self.count}>"

    def __lt__(self, node: object) -> bool:
        return self.dist < _height_of(node)

    def __gt__(self, node: object) -> bool:
        return self.dist > _height_of(node)

    def __eq__(self, node: object) -> bool:
        return self.dist == _height_of(node)

    def get_id(self) -> int:
        """Return the node's number."""
        return self.id

    def get_count(self) -> int:
        """Return the number of observations under the node."""
        return self.count

    def get_left(self) -> Any:
        """Return the left child; None for a leaf."""
        return self.left

    def get_right(self) -> Any:
        """Return the right child; None for a leaf."""
        return self.right

    def is_leaf(self) -> bool:
        """Say whether the node has no children."""
        return self.left is None

    def pre_order(self, func: Callable[[Any], Any] = attrgetter("id")) -> list[Any]:
        """Return `func` of each leaf, from left to right; by default its id."""
        results, waiting = [], [self]
        while waiting:
            node = waiting.pop()
            while node.left is not None:
                waiting.append(node.right)
                node = node.left
            results.append(func(node))
        return results

    def __getstate__(self) -> tuple[list["ClusterNode"], dict[str, Any]]:
        return _waypoints(self), vars(self)

    def __setstate__(self, state: tuple[list["ClusterNode"], dict[str, Any]]) -> None:
        vars(self).update(state[1])


def _height_of(node: object) -> float:
    if not isinstance(node, ClusterNode):
        raise ValueError(f"Can't compare ClusterNode to type {type(node)}.")
    return node.dist


def _waypoints(top: ClusterNode) -> list[ClusterNode]:
    """Return a few descendants, deepest first, to be stored before `top`.

    pickle and deepcopy recurse, but they stop at nodes that they have already seen. The
    path through the larger children is used as a skip list. A node's level is the
    highest bit in which its count differs from its larger child's count. For each level
    up to that of `top`, the next node of that level is listed. The depth of the
    recursion is then logarithmic, and shared nodes stay shared.
    """
    found: list[ClusterNode] = []
    node, own_level, record = top, 0, 0
    while node.left is not None and record <= own_level:
        larger = node.left if node.left.count > node.right.count else node.right
        level = (int(node.count) ^ int(larger.count)).bit_length()
        if node is top:
            own_level = level
        elif level > record:
            found.append(node)
            record = level
        node = larger
    return found[::-1]


def to_tree(Z: ArrayLike, rd: bool = False) -> Any:
    """Turn a linkage matrix into `ClusterNode` objects, in O(n) time.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
    rd : bool
        Also return the list of all 2n - 1 nodes, by id.

    Returns
    -------
    ClusterNode, or (ClusterNode, list)
        The root.

    Examples
    --------
    >>> to_tree([[0, 1, 1.0, 2], [2, 3, 2.0, 3]]).right
    <ClusterNode 3: dist=1.0, count=2>
    """
    tree = as_linkage(Z)
    nodes = [ClusterNode(leaf) for leaf in range(len(tree) + 1)]
    lefts, rights = tree[:, :2].T.astype(int).tolist()
    for left, right, height in zip(lefts, rights, tree[:, 2].tolist(), strict=True):
        nodes.append(ClusterNode(len(nodes), nodes[left], nodes[right], height))
    return (nodes[-1], nodes) if rd else nodes[-1]
