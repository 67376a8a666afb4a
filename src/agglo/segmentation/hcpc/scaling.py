"""Scale the numbers by their deviations within well separated groups, if there are any.

Standardising shrinks a column in which groups are far apart, and leaves noise at full
size. The pooled deviation within the groups does not (Gnanadesikan, Kettenring and
Tsao 1995). But it lets the groups decide the whole tree, so it is used only if they
are the table's main structure, or its only one.
"""

from dataclasses import replace

import numpy as np

from agglo._base.linear_algebra import eigenvalues, gram
from agglo._core.table import separation
from agglo.builders import linkage
from agglo.partition.choosing.coordinates import jitter
from agglo.segmentation.famd.design import Design, by_type, noise_edge
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.prepare.variables import Number, Variable, standardise
from agglo.segmentation.prepare.weights import draw_rows
from agglo.tables.columns import Column
from agglo.tree import cut

# A group of 3% has 18 rows in a full sample.
_SAMPLE, _FEWEST_ROWS = 600, 40
# Among more numbers than this, groups either show in the tree or cannot be found.
_MOST_NUMBERS = 60
# A value in over this share of the rows is a spike, such as the zeros of an amount.
# It would pass for a group with no deviation, so its column is not searched.
_SPIKE = 0.2
# In a sample of n, a step between sorted values is wide if it is over 0.04 + 25 / n
# deviations. Chance gives such steps only in the tails.
_WIDE_STEP, _CHANCE_STEPS = 0.04, 25
# The deepest cut, and the number of trees. Each tree uses the deviations within the
# clusters of the previous tree's deepest cut.
_MOST_GROUPS, _ROUNDS = 12, 3
# Two groups are well separated if their centres are this many deviations apart. The
# halves of a normal cloud are 2.7 apart, and those of a uniform one 3.5. The larger of
# the two deviations counts, so a long tail is not separated from the rest.
_SEPARATION = 5.0
# A cluster with fewer rows, or a smaller share, is taken for outliers and is ignored.
_GROUP_ROWS, _GROUP_SHARE = 5, 0.02
# Groups are the main structure if they leave at most this share of the total variance.
_MOST_WITHIN = 0.5
# By chance, the first eigenvalue of a sample can be this many times the noise edge.
_CHANCE = 1.15
# A number is rescaled if the groups keep under this share of its deviation. The floor
# stops one number from hiding all the others.
_MOST_SPREAD, _LEAST_SPREAD = 0.8, 0.02
# The tree has the groups already if this share of the rows is with their own group.
_PURE = 0.99


def scale_within_groups(
    variables: list[Variable], columns: list[Column], tree: Hierarchy
) -> dict[int, Number]:
    """Return the rescaled numbers by their positions, or none if `tree` is to stay."""
    numbers = by_type(variables)[0]
    if len(numbers) > _MOST_NUMBERS:
        return {}
    rows = np.unique(draw_rows(tree.weights, len(tree.rows), _SAMPLE))
    numbers = {j: x for j, x in numbers.items() if not _has_spike(columns[j], rows)}
    for j, number in numbers.items():
        # Missing and capped values are outside every group.
        values = columns[j].numbers(rows)
        rows = rows[(values >= number.low) & (values <= number.high)]
    if not numbers or len(rows) < _FEWEST_ROWS:
        return {}
    points = np.ascontiguousarray(standardise(numbers, columns, rows).T)
    points += jitter(points, np.random.default_rng(0))
    if (groups := _find_groups(points)) is None:
        return {}
    if _purity(tree.clear_clusters(groups.max() + 1, rows), groups) >= _PURE:
        return {}
    sample = [replace(column, data=column.data[rows]) for column in columns]
    design, spreads = Design(variables, sample, None), _spreads(points, groups)
    table = np.ascontiguousarray(design.block(slice(0, len(rows))).T)
    within = _residuals(table, groups).var(axis=0).sum() / table.var(axis=0).sum()
    table[:, [design.spans[j].start for j in numbers]] = points / spreads
    if within > _MOST_WITHIN and _has_correlation(_residuals(table, groups)):
        return {}
    return {
        j: replace(number, scale=number.scale * spread)
        for (j, number), spread in zip(numbers.items(), spreads.tolist(), strict=True)
        if spread < _MOST_SPREAD
    }


def _has_spike(column: Column, rows: np.ndarray) -> bool:
    counts = np.unique(column.numbers(rows), return_counts=True)[1]
    return bool(counts.max() > _SPIKE * len(rows))


def _find_groups(points: np.ndarray) -> np.ndarray | None:
    """Return the deepest cut whose clusters are all well separated, if there is one."""
    spreads = np.array([_spread_between_steps(values) for values in points.T])
    found, count = None, 1
    least_size = max(_GROUP_ROWS, _GROUP_SHARE * len(points))
    for _ in range(_ROUNDS):
        scaled = points / spreads
        Z = linkage(scaled, "ward", "euclidean", n_jobs=1, progress=False)
        cuts = cut(Z, range(_MOST_GROUPS, 1, -1)).T.astype(np.int64, order="C")
        for clusters in cuts[: _MOST_GROUPS - count]:
            if separation.are_separated(scaled, clusters, least_size, _SEPARATION):
                found, count = clusters, int(clusters.max()) + 1
                break
        spreads = _spreads(points, cuts[0])
    return found


def _spread_between_steps(values: np.ndarray) -> float:
    """Return a column's pooled deviation, when its wide steps divide it into groups."""
    values = np.sort(values)
    is_wide = np.diff(values) > _WIDE_STEP + _CHANCE_STEPS / len(values)
    return float(_spreads(values[:, np.newaxis], np.append(0, is_wide.cumsum()))[0])


def _residuals(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return points - separation.cluster_means(points, groups)[0][groups]


def _spreads(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each column's pooled deviation within the groups."""
    return _residuals(points, groups).std(axis=0).clip(_LEAST_SPREAD)


def _has_correlation(residuals: np.ndarray) -> bool:
    """Say whether the first eigenvalue is above that of unrelated columns."""
    n, width = residuals.shape
    first = eigenvalues(gram(residuals.T if width < n else residuals))[0] / n
    return bool(first > _CHANCE * noise_edge(n, width))


def _purity(clusters: np.ndarray, groups: np.ndarray) -> float:
    """Return the share of the rows that are in their cluster's commonest group."""
    cells = np.zeros((clusters.max() + 1, groups.max() + 1))
    np.add.at(cells, (clusters, groups), 1)
    return float(cells.max(axis=1).sum() / len(groups))
