"""Choose the number of clusters from a tree's heights."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from agglo._base.checks import as_count, check_choice
from agglo.tree.forests import count_parts
from agglo.tree.statistics import unit_near
from agglo.tree.validate import as_linkage


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A number of clusters, and why it was chosen.

    Attributes
    ----------
    k : int
        The chosen number.
    rule : str
        ``"gap"`` or ``"inertia"``.
    evidence : dict of str to ndarray
        Columns with an entry for each candidate, ready for ``pandas.DataFrame``.
        Both rules give ``k``, and ``height``: that of the merge which leaves
        k - 1 clusters. The gap rule adds ``gap``, the range of heights over which
        there are k clusters. The inertia rule adds ``within`` and ``between``;
        ``gain``, the fall in ``within`` from k - 1 clusters to k; and ``ratio``,
        ``within`` over its value for k - 1.
    """

    k: int
    rule: str
    evidence: dict[str, np.ndarray]

    def __index__(self) -> int:
        return self.k

    def __repr__(self) -> str:
        lines = [f"Suggestion: k = {self.k}, by the {self.rule} rule"]
        lines.append("".join(f"{name:>11}" for name in self.evidence))
        for row in zip(*self.evidence.values(), strict=True):
            mark = "  <" if row[0] == self.k else ""
            lines.append("".join(f"{value:>11.5g}" for value in row) + mark)
        return "\n".join(lines)


def suggest_k(
    Z: ArrayLike,
    rule: str = "gap",
    min_k: int = 2,
    max_k: int = 10,
    *,
    total_weight: float | None = None,
    leaf_inertia: float = 0.0,
) -> Suggestion:
    """Suggest how many clusters to cut a tree into.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    rule : {"gap", "inertia"}
        ``"gap"`` cuts the longest branches: it takes the k that lasts over the
        widest range of heights. ``"inertia"``, for Ward trees, takes the k with the
        least W(k) / W(k - 1), where W is the inertia within clusters.
    min_k, max_k : int
        The candidates. Both rules lean toward 2; ``min_k=3`` is the setting of R's
        HCPC. Unless `min_k` is higher, they stop at n - 1, and for inertia at half
        the observations, past which the ratio falls whatever the data. For a
        forest they start at its number of parts, which both rules then choose; a
        higher `min_k` looks inside the parts.
    total_weight : float, optional
        For a tree built with weights, their sum. Inertia is a sum of squares
        divided by this, or by n.
    leaf_inertia : float
        If each leaf is the centre of a group of rows, the inertia within those
        groups, which the tree cannot show. It is added to W.

    Returns
    -------
    Suggestion
        The chosen `k`, the lowest if several tie, and the `evidence` for each k.

    Notes
    -----
    Takes O(n) time. The ratio is that of FactoMineR's ``HCPC``.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 2.0, 2], [4, 5, 9.0, 4]]
    >>> suggestion = suggest_k(Z)
    >>> suggestion.k, suggestion.evidence["gap"]
    (2, array([7., 1.]))
    """
    tree = as_linkage(Z, negated=rule == "gap")
    n = len(tree) + 1
    check_choice(rule, "rule", ("gap", "inertia"))
    weight = n if total_weight is None else total_weight
    if not 0 < weight < math.inf:
        raise ValueError(f"total_weight must be positive and finite, not {weight}.")
    if not 0 <= leaf_inertia < math.inf:
        raise ValueError(
            f"leaf_inertia must be finite and not negative, not {leaf_inertia}."
        )
    least = as_count(min_k, "min_k", 2, n)
    most = min(as_count(max_k, "max_k", least), n - 1)
    if rule == "inertia":
        most = min(most, round(max(n, weight) / 2))
    least = max(least, count_parts(tree))
    counts = np.arange(least, max(most, least) + 1)

    # Entry i is the height at which n - i clusters are left.
    heights = np.concatenate([[min(tree[0, 2], 0.0)], tree[:, 2]])
    made = n - counts
    evidence = {"k": counts, "height": heights[made + 1]}
    if rule == "gap":
        reached = np.maximum.accumulate(heights)
        evidence["gap"] = reached[made + 1] - reached[made]
        best = evidence["gap"].argmax()
    else:
        evidence |= _inertia(heights, made, weight, leaf_inertia)
        best = evidence["ratio"].argmin()
    return Suggestion(int(counts[best]), rule, evidence)


def _inertia(
    heights: np.ndarray, made: np.ndarray, weight: float, leaf_inertia: float
) -> dict[str, np.ndarray]:
    """Describe the partitions left by `made` merges of a Ward tree."""
    unit = unit_near(
        max(heights.max(initial=0, where=heights < np.inf), math.sqrt(leaf_inertia))
    )
    # Ward's height is the root of twice the rise in the sum of squares.
    gains = np.square(heights / unit) / (2 * weight)
    gains[0] = leaf_inertia / unit / unit
    within = np.cumsum(gains)
    after, before = within[made], within[made + 1]
    columns = {
        "gain": gains[made + 1],
        "within": after,
        "between": within[-1] - after,
    }
    with np.errstate(over="ignore"):
        columns = {name: values * unit * unit for name, values in columns.items()}
    # Splitting identical observations gains nothing.
    ratio = np.divide(after, before, out=np.ones(len(made)), where=before > 0)
    return columns | {"ratio": ratio}
