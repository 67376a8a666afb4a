"""The approximate route: merge among candidates that an inexact search finds.

Searching and merging alternate, and each round of both is called a *turn*. The heights
are computed exactly afterwards.
"""

import numpy as np

from agglo._base.checks import as_count
from agglo._base.limits import require_memory
from agglo._base.points import Points
from agglo._core.linkage.approximate import buckets as kernels
from agglo._core.linkage.approximate import greedy
from agglo._core.linkage.approximate.candidate_graph import CandidateGraph
from agglo._core.linkage.approximate.subtrees import Subtrees, post_order
from agglo._core.linkage.assemble import assemble
from agglo._core.linkage.forests import join_parts
from agglo._core.linkage.graph import spanning_forest
from agglo._core.linkage.vector.equal_rows import first_copies
from agglo._core.runtime.threads import Team
from agglo.builders import buckets
from agglo.builders.groups import compare_within
from agglo.builders.problem import Problem
from agglo.builders.stopping import ceiling

# With this many buckets, nearly every cluster shares one with its nearest neighbour.
# Each further bucket takes more time and gains less.
_DEFAULT_PROBES = 7
# The search is repeated when this share of the clusters is left.
_SHRINKING = 0.6
# Under centroid linkage, scores also decrease. So a turn rescores the lists this often.
_RESCORINGS = 4
# A short turn merges _GROUP_TURN of the clusters in well-separated groups. It must
# merge at least _SHORTEST_TURN of all clusters, to be worth scoring their lists again.
_GROUP_TURN, _SHORTEST_TURN = 0.2, 0.005
# A group gets another short turn only if the last one shrank it below this share.
_MERGING = 0.95
# This share of the merges, at the end, is exact. Their number is kept within limits.
_EXACT_SHARE, _FEWEST_EXACT, _MOST_EXACT = 0.03, 256, 2048
# Scores from float32 centroids may be too high by this relative error.
_ROUNDING = 1e-4
# The bytes for a row besides its centroid: its list, its buckets, the heap and so on.
_BYTES_PER_ROW = 450


def merge(problem: Problem, team: Team) -> np.ndarray:
    """Return the merges in the order made. Those above `max_height` may be infinite."""
    points, method = problem.points, problem.method
    assert points is not None
    n_probes = _DEFAULT_PROBES
    if problem.n_probes is not None:
        n_probes = as_count(problem.n_probes, "n_probes", 1, kernels.PROBES_LIMIT)
    n, d = points.rows.shape
    require_memory(
        n * (_BYTES_PER_ROW + d * max(points.rows.itemsize, 4) // 2),
        f"Approximate linkage on {n:,} rows of {d:,} columns",
        "Use a sample, or fewer columns.",
    )
    first = first_copies(points.rows, team)
    is_cosine = points.metric == "cosine"
    graph = CandidateGraph(points.rows, method, is_cosine, problem.sizes, team)
    if method.spanning:
        merges = _span(graph, first, n_probes, team)
    else:
        _agglomerate(graph, first, problem, points, n_probes)
        merges, made = graph.merges, graph.made
        del graph
        join_parts(merges, made, team)
        assemble(Z := merges.copy(), False, team)
        order = post_order(Z)[0]
        walk = Subtrees(points.rows, method, is_cosine, problem.sizes, order, team)
        walk.advance(len(order))
        merges[:made, 2] = walk.scores[:made]
    if points.metric == "euclidean":
        np.sqrt(merges[:, 2], out=merges[:, 2])
    return merges


def _roots(graph: CandidateGraph) -> np.ndarray:
    return np.flatnonzero(graph.parents == np.arange(len(graph.parents))).astype(
        np.intc
    )


def _agglomerate(
    graph: CandidateGraph,
    first: np.ndarray | None,
    problem: Problem,
    points: Points,
    n_probes: int,
) -> None:
    """Search and merge in turns. Compare all pairs once few clusters are left."""
    merger = greedy.Greedy(graph, problem.method.reducible)
    if first is not None:
        merger.join_copies(first)
    highest = max(ceiling(problem, points.exponent), 0) * (1 + _ROUNDING)
    highest *= highest if points.metric == "euclidean" else 1
    slots, rng = _roots(graph), np.random.default_rng(0)
    total, steps = len(slots), 1 if problem.method.reducible else _RESCORINGS
    last = int(min(max(_EXACT_SHARE * total, _FEWEST_EXACT), _MOST_EXACT))
    while (m := len(slots)) > last:
        left = max(int(_SHRINKING * m), last)
        share = (m**1.3 - left**1.3) / total**1.3  # an estimate for the progress bar
        merger.rescore(slots)
        filled = buckets.search(graph, slots, n_probes, rng, 0.75 * share)
        slots = _merge_groups(graph, merger, slots, filled, left, highest)
        for step, rest in enumerate(np.linspace(len(slots), left, steps + 1)[1:]):
            if step:
                merger.rescore(slots := _roots(graph))
            part = 0.25 * share / steps
            if merger.merge(slots, *filled[:3], int(rest), highest, False, part):
                return
        del filled
        slots = _roots(graph)
    merger.merge(slots, *buckets.one_bucket(graph, slots)[:3], 1, highest, True, 0)


def _merge_groups(
    graph: CandidateGraph,
    merger: greedy.Greedy,
    slots: np.ndarray,
    filled: buckets.Filled,
    left: int,
    highest: float,
) -> np.ndarray:
    """Take short turns while the groups are merging, and return the live slots.

    After each turn, only the groups are searched again.
    """
    groups, fewest = filled.groups, _SHORTEST_TURN * len(slots)
    while fewest < (step := int(_GROUP_TURN * sum(map(len, groups)))):
        if (rest := len(slots) - step) <= left:
            break
        merger.merge(slots, *filled[:3], rest, highest, False, 0)
        merger.rescore(slots := _roots(graph))
        lives = [(group[graph.parents[group] == group], len(group)) for group in groups]
        groups = [live for live, was in lives if 1 < len(live) < _MERGING * was]
        compare_within(graph, groups, filled.magnify)
    return slots


def _span(
    graph: CandidateGraph, first: np.ndarray | None, n_probes: int, team: Team
) -> np.ndarray:
    """Return a spanning tree of the candidates' edges, with their scores.

    The rows of a tight group list only each other. So a second search looks for edges
    between the groups of mutual neighbours. If the graph is still not connected, its
    components are joined through samples of their rows.
    """
    n, rng = len(graph.parents), np.random.default_rng(0)
    scorer, slots = greedy.Greedy(graph, True), np.arange(n, dtype=np.intc)
    tree, made = graph.merges, 0

    def add_edges(searched: np.ndarray, share: float) -> np.ndarray:
        nonlocal made
        buckets.search(graph, searched, n_probes, rng, share)
        others, scores = scorer.rescore(searched, True)
        ends = tree[:made, :2].astype(np.intc)
        low = np.append(ends[:, 0], np.repeat(searched, others.shape[1]))
        high, lengths = np.append(ends[:, 1], others), np.append(tree[:made, 2], scores)
        done = team.done
        made = spanning_forest.merge(low, high, lengths, tree, team)
        team.report(done)
        return scores[:, -1].copy()

    if first is not None:
        copies, slots = slots[first != slots], slots[first == slots]
        made = len(copies)
        tree[:made, 0], tree[:made, 1], tree[:made, 2] = copies, first[copies], 0
    reach = np.full(n, np.inf)
    reach[slots] = add_edges(slots, 0.5)
    a, b = tree[:made, :2].astype(np.intp).T
    is_mutual = tree[:made, 2] <= np.minimum(reach[a], reach[b])
    _label_components(graph, tree[:made][is_mutual])
    add_edges(slots, 0.5)
    while made < n - 1:
        count = _label_components(graph, tree[:made])
        shuffled = rng.permutation(slots)
        shuffled = shuffled[np.argsort(graph.parents[shuffled], kind="stable")]
        parts = graph.parents[shuffled]
        ranks = np.arange(len(parts)) - np.searchsorted(parts, parts)
        # The components give rows in turn, so large ones give more than small ones.
        places = max(buckets.ALL_PAIRS, count)
        add_edges(np.sort(shuffled[np.argsort(ranks, kind="stable")[:places]]), 0)
    return tree


def _label_components(graph: CandidateGraph, edges: np.ndarray) -> int:
    """Make each row's parent the first row of its component. Count the components."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, ends = len(graph.parents), edges[:, :2].astype(np.intc)
    links = coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(n, n))
    count, labels = connected_components(links, directed=False)
    graph.parents[:] = np.unique(labels, return_index=True)[1][labels]
    return count
