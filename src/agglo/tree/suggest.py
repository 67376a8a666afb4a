"""Choose the number of clusters from a tree's heights."""

import math
import textwrap
from dataclasses import dataclass

import numpy as np

from agglo._base.checks import as_count
from agglo.tree.forests import count_parts
from agglo.tree.statistics import unit_near

USUAL_MAX_K = 10


@dataclass(frozen=True, eq=False)
class Suggestion:
    """A number of clusters, and why it was chosen.

    Attributes
    ----------
    k : int
        The chosen number.
    rule : str
        ``"gap"``, ``"inertia"`` or ``"auto"``.
    evidence : dict of str to ndarray
        Columns with an entry for each candidate, ready for ``pandas.DataFrame``.
        Every rule gives ``k``, and ``height``: that of the merge which leaves
        k - 1 clusters. The gap rule adds ``gap``, the range of heights over which
        there are k clusters. The inertia rule adds ``within`` and ``between``;
        ``gain``, the decrease in ``within`` from k - 1 clusters to k; and ``ratio``,
        which is ``within`` divided by its value for k - 1. ``"auto"`` has the inertia
        rule's columns for a Ward tree, and the gap rule's for another. With the data it
        adds the mean ``silhouette``, and ``separated``: how many well separated groups
        the cut keeps apart. Without the data, it adds ``calinski_harabasz`` if that
        ratio decides k.
    reason : str
        Why this k was chosen, and why the verdict was given, in a few sentences.
    verdict : {"strong", "weak", "none"} or None
        The evidence that the data has groups. "strong" means that some groups are well
        separated, and "weak" that they overlap. With "none", data that has no groups
        could look the same. It is None unless the rule is "auto" and has the data.
    """

    k: int
    rule: str
    evidence: dict[str, np.ndarray]
    # A pickle of version 1.0 lacks these two, and reads the defaults from the class.
    reason: str = ""
    verdict: str | None = None

    def __index__(self) -> int:
        return self.k

    def __repr__(self) -> str:
        lines = [f"Suggestion: k = {self.k}, by the {self.rule} rule"]
        if self.verdict is not None:
            lines.append(f"Evidence of groups: {self.verdict}")
        if self.rule == "auto":  # the name of another rule is its whole reason
            lines += textwrap.wrap(self.reason, 88)
        widths = [max(len(name) + 1, 11) for name in self.evidence]
        lines.append("".join(map(str.rjust, self.evidence, widths)))
        for row in zip(*self.evidence.values(), strict=True):
            mark = "  <" if row[0] == self.k else ""
            cells = (f"{value:.5g}" for value in row)
            lines.append("".join(map(str.rjust, cells, widths)) + mark)
        return "\n".join(lines)


def suggest_by_heights(
    tree: np.ndarray,
    rule: str,
    min_k: int,
    max_k: int | None,
    total_weight: float | None,
    leaf_inertia: float,
) -> Suggestion:
    """Apply the gap or the inertia rule of `agglo.suggest_k` to a checked tree."""
    n = len(tree) + 1
    weight = n if total_weight is None else total_weight
    if not 0 < weight < math.inf:
        raise ValueError(f"total_weight must be positive and finite, not {weight}.")
    if not 0 <= leaf_inertia < math.inf:
        raise ValueError(
            f"leaf_inertia must be finite and not negative, not {leaf_inertia}."
        )
    least = as_count(min_k, "min_k", 2, n)
    most = USUAL_MAX_K if max_k is None else as_count(max_k, "max_k", least)
    most = min(most, n - 1)
    if rule == "inertia":
        most = min(most, round(max(n, weight) / 2))
    least = max(least, parts := count_parts(tree))
    counts = np.arange(least, max(most, least) + 1)

    # Entry i is the height at which n - i clusters are left.
    heights = np.concatenate([[min(tree[0, 2], 0.0)], tree[:, 2]])
    made = n - counts
    evidence = {"k": counts, "height": heights[made + 1]}
    if rule == "gap":
        reached = np.maximum.accumulate(heights)
        evidence["gap"] = reached[made + 1] - reached[made]
        best = evidence["gap"].argmax()
        merit = "is given by the widest range of heights"
    else:
        evidence |= _inertia(heights, made, weight, leaf_inertia)
        best = evidence["ratio"].argmin()
        merit = "has the lowest ratio of its inertia to that of k - 1 clusters"
    if counts[best] == parts:
        merit = "is the number of unlinked parts"
    return Suggestion(int(counts[best]), rule, evidence, f"k = {counts[best]} {merit}.")


def _inertia(
    heights: np.ndarray, made: np.ndarray, weight: float, leaf_inertia: float
) -> dict[str, np.ndarray]:
    """Describe the partitions left by `made` merges of a Ward tree."""
    unit = unit_near(
        max(heights.max(initial=0, where=heights < np.inf), math.sqrt(leaf_inertia))
    )
    # Ward's height is the square root of twice the increase in the sum of squares.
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
