"""Cut the tree for `agglo tree`, and find the root node of each cluster."""

from argparse import Namespace

import numpy as np

from agglo._base.observations import Observations
from agglo._base.wording import count_of
from agglo.builders.methods import Method
from agglo.partition.choosing.rule import apply_rule
from agglo.tree import Suggestion, cut, subtree
from agglo.tree.flat import count_range
from agglo.tree.labellings import leaders
from agglo.tree.layout import child_sizes


def cut_as_asked(
    Z: np.ndarray, given: Observations, method: Method, args: Namespace
) -> tuple[np.ndarray, list[str]]:
    """Return the clusters, and sentences on the cut and on the evidence for groups."""
    k, least = args.k, args.min_size
    fewest, most = count_range(Z, least)
    if k is not None and k < fewest:
        top = args.max_height
        cause = (
            "Infinite distances leave"
            if top is None
            else f"--max-height {top:g} leaves"
        )
        raise ValueError(
            f"{cause} {fewest:,} clusters, so -k cannot be {k}. Raise -k, or leave "
            "it out."
        )
    if least > 1 and most < (k or 1):
        raise ValueError(
            f"The tree has at most {count_of(most, 'cluster')} of {least:,} rows or "
            f"more. Lower --min-size{' or -k' * bool(k and most)}."
        )
    found, suggested = _suggest(Z, given, method, least)
    if args.height is not None:
        clusters = cut(Z, height=args.height, min_size=least)
        how = f"It is cut at height {args.height:g}."
    elif k is not None:
        clusters, how = cut(Z, k, min_size=least), f"It is cut at k = {k}, as asked."
    else:
        k = min(max(suggested, fewest), most)
        clusters = cut(Z, k, min_size=least)
        how = f"It is cut at k = {k}; -k changes that."
    if (left := int(np.count_nonzero(clusters < 0))) == len(clusters):
        raise ValueError(
            f"No cluster has {least:,} rows at height {args.height:g}. Lower "
            "--min-size, or cut higher."
        )
    if left:
        how += (
            f" Branches of fewer than {least:,} rows get no cluster, which leaves out "
            f"{count_of(left, 'row')}."
        )
    if clusters.max() + 1 != suggested:
        how += f" The suggested k is {suggested}."
    if suggested != found.k:
        how += f" With the small branches, the suggested k is {found.k}."
    verdict = f"Evidence of groups: {found.verdict}. " if found.verdict else ""
    return clusters, [how, verdict + found.reason]


def _suggest(
    Z: np.ndarray, given: Observations, method: Method, least: int
) -> tuple[Suggestion, int]:
    """Suggest k, and count the suggested clusters that have at least `least` rows."""
    members = None
    if least > 1 and len(splits := np.flatnonzero(child_sizes(Z).min(axis=1) >= least)):
        # Leave out the small branches at the top, because they would decide k.
        Z, members = subtree(Z, len(Z) + 1 + splits[-1])
    found = apply_rule(Z, method, given, members=members)
    return found, max(int(np.sum(np.bincount(cut(Z, found.k)) >= least)), 2)


def cluster_nodes(Z: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return the root node of each cluster of a cut."""
    k = clusters.max() + 1
    # Each row without a cluster counts as its own cluster here.
    alone = np.where(clusters < 0, k + np.arange(len(clusters)), clusters)
    nodes, numbers = leaders(Z, alone)
    return nodes[np.argsort(numbers)[:k]]
