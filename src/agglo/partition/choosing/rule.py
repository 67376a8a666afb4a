"""The rule for k: the best silhouette of the cuts that keep separate groups apart."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from agglo._base.work import serial_blas
from agglo.partition.choosing.coordinates import embed
from agglo.partition.choosing.sample import Sample
from agglo.partition.choosing.valleys import MOST_GROUPS, Groups, find_groups
from agglo.tree import Suggestion, cut
from agglo.tree.forests import count_parts
from agglo.tree.labellings import leaders
from agglo.tree.suggest import USUAL_MAX_K

# A split of a Ward tree is plain if it gains this many times what the next one does.
# Halving one uniform group gains 8 times as much, and one normal group less than 6.
_PLAIN = 10

# Returns the suggestion of the heights' own rule, for the candidates up to a given k.
ByHeights = Callable[[int], Suggestion]


def from_heights(
    tree: np.ndarray, found: Suggestion, observations: float
) -> Suggestion:
    """Choose among the candidates of `found` with nothing but the tree."""
    evidence = found.evidence
    counts, k, reason = evidence["k"], found.k, found.reason
    if "gain" in evidence and count_parts(tree) < counts[0]:
        if plain := _last_plain_split(tree, found):
            k, reason = plain, _plain_reason(plain)
        else:
            with np.errstate(all="ignore"):
                spread = evidence["between"] / evidence["within"]
            scores = np.nan_to_num(spread * (observations - counts) / (counts - 1))
            evidence = evidence | {"calinski_harabasz": scores}
            k = int(counts[scores.argmax()])
            reason = f"k = {k} has the highest Calinski-Harabasz ratio{_among(counts)}."
    reason += " Heights alone cannot show whether the groups are real."
    return Suggestion(k, "auto", evidence, reason)


def from_sample(
    tree: np.ndarray,
    by_heights: ByHeights,
    max_k: int | None,
    sample: Sample,
    leaves: np.ndarray,
    rng: np.random.Generator,
) -> Suggestion:
    """Choose k and give the verdict. `leaves` has the leaf of each sampled row."""
    found = by_heights(max_k or MOST_GROUPS)
    counts = found.evidence["k"]
    cuts = _cut_leaves(tree, counts, leaves)
    with serial_blas():
        if sample.square.any():
            groups = find_groups(*embed(sample, rng), sample.weights)
        else:
            groups = Groups("none", np.zeros(len(leaves), int), 1, 1.0)
        apart = _count_apart(groups, cuts, sample.weights)
        least = int(counts[apart.argmax()])
        if max_k is None:
            found = by_heights(max(USUAL_MAX_K, least, counts[0]))
            counts = found.evidence["k"]
            cuts, apart = cuts[: len(counts)], apart[: len(counts)]
        widths = _mean_silhouettes(sample, cuts)

    # A group that is too small for the sample still shows in the heights.
    plain = _last_plain_split(tree, found) if "gain" in found.evidence else 0
    k = int(counts[np.where(counts >= max(least, plain), widths, -np.inf).argmax()])
    if count_parts(tree) == counts[0]:
        k, reason = found.k, found.reason
    else:
        reason = (
            f"k = {k} has the highest mean silhouette, {widths[k - counts[0]]:.2f},"
        )
        if k == counts[widths.argmax()]:
            reason = f"{reason.rstrip(',')}{',' * (len(counts) > 1)}{_among(counts)}."
        elif least >= plain:
            reason += " of the cuts that keep the well separated groups apart."
        else:
            reason += f" of the cuts from {plain} up. {_plain_reason(plain)}"
    reason += " " + _explain(groups, k, int(apart[k - counts[0]]))
    evidence = found.evidence | {"silhouette": widths, "separated": apart}
    return replace(
        found,
        k=k,
        rule="auto",
        evidence=evidence,
        reason=reason,
        verdict=groups.verdict,
    )


def _last_plain_split(tree: np.ndarray, found: Suggestion) -> int:
    """Return the last candidate whose split is plain, or 0."""
    counts = found.evidence["k"]
    counts = counts[counts <= len(tree)]
    heights = tree[::-1, 2]
    # Gains are in proportion to the squares of the heights. The floor is for rounding.
    floor = 1e-10 * heights.max(initial=0, where=heights < np.inf)
    following = np.maximum(heights[counts - 1], floor)
    return int(counts[heights[counts - 2] > _PLAIN**0.5 * following].max(initial=0))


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
    """Count, for each cut, the clusters that are the main home of some group."""
    if groups.count == 1:
        return np.ones(len(cuts), int)
    members = groups.labels >= 0
    labels, weights, counts = groups.labels[members], weights[members], []
    for clusters in cuts[:, members]:
        names, codes = np.unique(clusters, return_inverse=True)
        shape = groups.count, len(names)
        table = np.bincount(labels * shape[1] + codes, weights, shape[0] * shape[1])
        counts.append(len(set(table.reshape(shape).argmax(axis=1).tolist())))
    return np.array(counts)


def _mean_silhouettes(sample: Sample, cuts: np.ndarray) -> np.ndarray:
    """Return the weighted mean silhouettes of nested cuts, which share their sums."""
    _, firsts, finest = np.unique(cuts[-1], return_index=True, return_inverse=True)
    weights, rows = sample.weights, np.arange(len(finest))
    members = (finest[:, np.newaxis] == np.arange(len(firsts))) * weights[:, np.newaxis]
    sums, means = sample.square @ members, np.zeros(len(cuts))
    for i, clusters in enumerate(cuts):
        names, codes = np.unique(clusters, return_inverse=True)
        if len(names) == 1:  # the other clusters are too small to be in the sample
            continue
        totals = sums @ (codes[firsts, np.newaxis] == np.arange(len(names)))
        sizes = np.bincount(codes, weights)
        fellows = sizes[codes] - weights
        own = totals[rows, codes] / np.where(fellows > 0, fellows, 1)
        totals[rows, codes] = np.inf
        other = (totals / sizes).min(axis=1)
        larger = np.maximum(own, other)
        counted = (fellows > 0) & (larger > 0)
        means[i] = weights[counted] @ ((other - own)[counted] / larger[counted])
    return means / weights.sum()


def _among(counts: np.ndarray) -> str:
    return f" among k = {counts[0]} to {counts[-1]}" if len(counts) > 1 else ""


def _plain_reason(k: int) -> str:
    return (
        f"The split into {k} clusters gains over {_PLAIN} times as much inertia as "
        "the next."
    )


def _explain(groups: Groups, k: int, apart: int) -> str:
    """Give the reason for the verdict, and say how the k clusters fit the groups."""
    if groups.verdict == "none":
        return (
            "The density between the clusters is no lower than data with no groups "
            "could give. They may be slices of one cloud."
        )
    if groups.verdict == "weak":
        return (
            f"The density between two parts of the data falls to {groups.depth:.0%} "
            "of that inside them. That suggests groups, but they overlap or are small."
        )
    found = f"The data has {groups.count} well separated groups"
    if apart < groups.count:
        return f"{found}, but this cut joins some of them."
    if k > groups.count:
        return f"{found}. The other splits divide them, or set outliers apart."
    return f"{found}, and this cut keeps them apart."
