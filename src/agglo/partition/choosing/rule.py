"""The rule for k: keep well separated groups apart, then follow the silhouette."""

from typing import Any

import numpy as np

from agglo._base.linear_algebra import multiply
from agglo._base.observations import Observations
from agglo._base.work import start_team
from agglo.builders.methods import Method
from agglo.partition.choosing.coordinates import embed
from agglo.partition.choosing.sample import Sample, draw
from agglo.partition.choosing.valleys import (
    MOST_GROUPS,
    Groups,
    find_groups,
    find_large,
)
from agglo.partition.silhouettes import as_widths
from agglo.tree import Suggestion, cut
from agglo.tree.forests import count_parts
from agglo.tree.labellings import leaders
from agglo.tree.suggest import USUAL_MAX_K, suggest_by_heights

# A split of a Ward tree is clear if it gains this many times as much inertia as the
# next split. That ratio is 8 for halving one uniform group, and under 6 for a normal
# one.
_CLEAR_GAIN = 10
# With fewer rows, even well separated groups seldom pass the test for a valley.
_FEW_ROWS = 25
# The most clusters that a cut may have for each group. Ward's method seldom gives a few
# outliers a cluster of their own. The other methods often do.
_WARD_PER_GROUP, _OTHER_PER_GROUP = 1.5, 4


def apply_rule(
    tree: np.ndarray,
    method: Method,
    given: Observations | None,
    *,
    weights: Any = None,
    leaves: Any = None,
    members: np.ndarray | None = None,
    min_k: int = 2,
    max_k: int | None = None,
    total_weight: float | None = None,
    leaf_inertia: float = 0.0,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Suggestion:
    """Do the work of `choose_k` on checked arguments.

    If the tree is a branch of another, `members` has the observation of each leaf.
    """
    rng, sample = np.random.default_rng(seed), None
    observations = max(len(tree) + 1, total_weight or 0)

    def candidates(most: int) -> Suggestion:
        # Only Ward's heights measure inertia.
        rule = "inertia" if method.grows_with_size else "gap"
        most = max_k or max(most, USUAL_MAX_K, min_k)
        return suggest_by_heights(tree, rule, min_k, most, total_weight, leaf_inertia)

    if given is not None:
        with start_team("choosing k", n_jobs, progress) as team:
            sample = draw(given, weights, members, rng, team)
    if sample is None:
        return _from_heights(tree, candidates(USUAL_MAX_K), observations)
    sampled = sample.positions if leaves is None else leaves[sample.positions]
    groups = find_groups(*embed(sample, rng), sample.weights)
    per_group = _WARD_PER_GROUP if method.grows_with_size else _OTHER_PER_GROUP
    found = candidates(min(int(per_group * groups.n_groups), MOST_GROUPS))
    counts = found.evidence["k"]
    cuts = _cut_leaves(tree, counts, sampled)
    widths = _mean_silhouettes(sample, cuts)
    apart = _count_apart(groups, cuts, sample.weights)
    k, reason = _choose(tree, found, widths, apart, _count_large(cuts, sample.weights))
    reason += " " + _explain(groups, k, apart[k - counts[0]], sample.weights.sum())
    evidence = found.evidence | {"silhouette": widths, "separated": apart}
    return Suggestion(k, "auto", evidence, reason, groups.verdict)


def _from_heights(
    tree: np.ndarray, found: Suggestion, observations: float
) -> Suggestion:
    """Choose among the candidates of `found` with nothing but the tree."""
    evidence = found.evidence
    counts, k, reason = evidence["k"], found.k, found.reason
    if found.rule == "inertia" and count_parts(tree) < counts[0]:
        if clear := _last_clear_split(tree, found):
            k, reason = clear, _clear_reason(clear)
        else:
            with np.errstate(all="ignore"):
                spread = evidence["between"] / evidence["within"]
                scores = np.nan_to_num(spread * (observations - counts) / (counts - 1))
            evidence = evidence | {"calinski_harabasz": scores}
            k = int(counts[scores.argmax()])
            reason = f"k = {k} has the highest Calinski-Harabasz ratio{_among(counts)}."
    reason += " Heights alone cannot show whether the groups are real."
    return Suggestion(k, "auto", evidence, reason)


def _choose(
    tree: np.ndarray,
    found: Suggestion,
    widths: np.ndarray,
    apart: np.ndarray,
    large: np.ndarray,
) -> tuple[int, str]:
    """Return k and its reason.

    The arrays have an entry for each cut: its mean silhouette, the number of groups
    that it keeps apart, and the number of its clusters that are not a few outliers.
    """
    counts = found.evidence["k"]
    if count_parts(tree) == counts[0]:
        return int(counts[0]), f"k = {counts[0]} is the number of unlinked parts."
    # A group that is too small for the sample still shows in the heights.
    clear = _last_clear_split(tree, found) if found.rule == "inertia" else 0
    first = max(int(apart.argmax()), clear - counts[0])
    if apart.max() > 1:
        is_better = (np.diff(widths[first:]) > 0) & (np.diff(large[first:]) > 0)
        best = first + np.append(is_better, False).argmin()
    else:
        best = first + widths[first:].argmax()
    k, width = int(counts[best]), f"mean silhouette ({widths[best]:.2f})"
    if best == widths.argmax():
        return k, f"k = {k} has the highest {width}{_among(counts)}."
    if first > apart.argmax():
        reason = _clear_reason(clear)
    else:
        reason = (
            f"It takes {counts[first]} clusters to keep {apart.max()} groups apart."
        )
    if best == first:
        return k, reason
    return k, f"{reason} From there, the {width} rises until k = {k}."


def _last_clear_split(tree: np.ndarray, found: Suggestion) -> int:
    """Return the last candidate whose split is clear, or 0."""
    counts = found.evidence["k"]
    counts = counts[counts <= len(tree)]
    heights = tree[::-1, 2]
    # Gains are in proportion to the squares of the heights. The floor is for rounding.
    floor = 1e-10 * heights.max(initial=0, where=heights < np.inf)
    following = np.maximum(heights[counts - 1], floor)
    return int(
        counts[heights[counts - 2] > _CLEAR_GAIN**0.5 * following].max(initial=0)
    )


def _cut_leaves(tree: np.ndarray, counts: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return the clusters of some leaves for each of these consecutive counts.

    Only the deepest cut visits the whole tree. The others join its clusters.
    """
    n, deepest = len(tree) + 1, cut(tree, counts[-1])
    nodes, numbers = leaders(tree, deepest)
    cuts = [nodes[np.argsort(numbers)][deepest[leaves]]]
    for merge in range(n - counts[-1], n - counts[0]):
        is_merged = (cuts[-1] == tree[merge, 0]) | (cuts[-1] == tree[merge, 1])
        cuts.append(np.where(is_merged, n + merge, cuts[-1]))
    return np.array(cuts[::-1])


def _count_apart(groups: Groups, cuts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Count, for each cut, the clusters that hold the largest part of some group."""
    if groups.n_groups == 1:
        return np.ones(len(cuts), int)
    members = groups.labels >= 0
    labels, weights, counts = groups.labels[members], weights[members], []
    for clusters in cuts[:, members]:
        names, codes = np.unique(clusters, return_inverse=True)
        shape = groups.n_groups, len(names)
        table = np.bincount(labels * shape[1] + codes, weights, shape[0] * shape[1])
        counts.append(len(set(table.reshape(shape).argmax(axis=1).tolist())))
    return np.array(counts)


def _count_large(cuts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Count, for each cut, the clusters that are large enough to be a group."""
    codes = (np.unique(clusters, return_inverse=True)[1] for clusters in cuts)
    return np.array([len(find_large(np.bincount(each, weights))) for each in codes])


def _mean_silhouettes(sample: Sample, cuts: np.ndarray) -> np.ndarray:
    """Return the weighted mean silhouettes of nested cuts, which share their sums."""
    _, firsts, finest = np.unique(cuts[-1], return_index=True, return_inverse=True)
    weights, rows = sample.weights, np.arange(len(finest))
    members = (finest == np.arange(len(firsts))[:, np.newaxis]) * weights
    sums, means = multiply(members, sample.square, threads=1), np.zeros(len(cuts))
    for i, clusters in enumerate(cuts):
        names, joined = np.unique(clusters[firsts], return_inverse=True)
        if len(names) == 1:  # the other clusters are too small to be in the sample
            continue
        order = joined.argsort(kind="stable")
        starts = joined[order].searchsorted(np.arange(len(names)))
        codes, totals = joined[finest], np.add.reduceat(sums[order], starts)
        sizes = np.bincount(codes, weights)
        own = totals[codes, rows]
        totals[codes, rows] = np.inf
        other = (totals / sizes[:, np.newaxis]).min(axis=0)
        means[i] = (weights * as_widths(own, other, sizes[codes] - weights)).sum()
    return means / weights.sum()


def _among(counts: np.ndarray) -> str:
    return f" among k = {counts[0]} to {counts[-1]}" if len(counts) > 1 else ""


def _clear_reason(k: int) -> str:
    return (
        f"The split into {k} clusters gains over {_CLEAR_GAIN} times as much inertia "
        "as the next."
    )


def _explain(groups: Groups, k: int, apart: int, rows: float) -> str:
    """Give the reason for the verdict, and say how the k clusters fit the groups."""
    if groups.verdict == "none" and rows < _FEW_ROWS:
        return "The rows are too few to show that groups are not due to chance."
    if groups.verdict == "none":
        return (
            "Data with no groups could look the same, because the density between the "
            "clusters is not clearly lower. They may be slices of one cloud."
        )
    if groups.verdict == "weak":
        return (
            f"The density between two parts of the data is {groups.depth:.0%} of the "
            "density inside them. That suggests groups, but they overlap or are small."
        )
    found = f"The data has {groups.n_groups} well separated groups"
    if apart < groups.n_groups:
        return f"{found}, but the cut at k = {k} joins some of them."
    if k > groups.n_groups:
        return f"{found}. The other splits divide them, or set outliers apart."
    return f"{found}, and the cut at k = {k} keeps them apart."
