"""Find well-separated groups of rows, on the numbers alone.

Standardising shrinks the columns in which groups lie far apart, and leaves noise at
full size. Ward's heights may then rank a split of noise above a real one. So such
groups are sought apart from the tree, with each number in units of its spread within
groups. A sample is cut into many small pieces, and pieces that touch are joined.
"""

from dataclasses import dataclass, replace

import numpy as np

from agglo._base.work import serial_blas
from agglo.builders import linkage
from agglo.partition import group_means
from agglo.segmentation.famd.design import Design, noise_edge
from agglo.segmentation.hcpc.hierarchy import Hierarchy
from agglo.segmentation.prepare.outliers import smallest_group
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.variables import Number, Variable
from agglo.segmentation.prepare.weights import effective_size
from agglo.tree import cut

_SAMPLE, _FEWEST_ROWS = 1000, 40
# A row of under this share of the usual weight is drawn only by chance, however small
# the table, so that negligible rows neither make a group nor join two.
_LIGHT = 0.25
# Among more numbers than this, groups either show in the tree or not at all.
_MOST_NUMBERS = 60
# The pieces are twice the most groups. Each round rescales by the spread within them.
_PIECES, _ROWS_A_PIECE, _ROUNDS = 24, 6, 3
# A step between sorted values ends a run past so many deviations, plus so many over n.
_WIDE_STEP, _CHANCE_STEPS = 0.04, 25
# The distance between two pieces, over the sum of their deviations along it. The
# halves of one normal group are at 1.3, and those of a uniform one at 1.7.
_APART = 2.2
# The space between two pieces, in deviations of the wider one, and the share of the
# smaller one that may stray into it. A long tail leaves no such space.
_CLEARANCE, _STRAYS = 0.8, 0.05
# A piece's own deviation is mixed with this many rows' worth of the pooled one.
_PRIOR_ROWS = 5
# The groups hold nearly all the weight. A few rows beside one group are outliers.
_MOST_GROUPS, _NEARLY_ALL, _MORE_THAN_A_TAIL = 12, 0.86, 25
# Chance takes the leading eigenvalue a little past the edge of the noise.
_CHANCE = 1.15
# Groups that hold further structure must explain this share of all the columns.
_LEAST_EXPLAINED = 0.6
# The share of the weight on which a cut must agree with the groups.
_AGREEMENT = 0.99


@dataclass(frozen=True)
class SeparatedGroups:
    """Some rows of the table, the weight that each stands for, and its group."""

    rows: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    # By name, each number's deviation within groups, over its whole deviation.
    spreads: dict[str, float]
    # Whether no columns go together within a group, so nothing is left to find.
    are_all: bool

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def agree_with(self, tree: Hierarchy) -> bool:
        """Say whether a cut of the tree gives these groups."""
        clusters = tree.clusters_of(self.rows, self.count)
        shared = np.zeros((self.count, self.count))
        np.add.at(shared, (self.labels, clusters), self.weights)
        return shared.max(axis=0).sum() >= _AGREEMENT * self.weights.sum()

    def narrow(self) -> list[str]:
        """Name the numbers that rescaling changes by over a tenth."""
        return [name for name, spread in self.spreads.items() if spread < 0.9]

    def rescale(self, variable: Variable) -> Variable:
        """Return a number that is scaled by its deviation within groups."""
        if not isinstance(variable, Number):
            return variable
        return replace(
            variable, scale=variable.scale * float(self.spreads[variable.name])
        )


def find_separated(prepared: Preparation) -> SeparatedGroups | None:
    """Return the well-separated groups of a sample, if they are the main structure."""
    variables, rng = prepared.variables, np.random.default_rng(0)
    numbers = [j for j, each in enumerate(variables) if isinstance(each, Number)]
    if not 0 < len(numbers) <= _MOST_NUMBERS or not (sample := _sample(prepared, rng)):
        return None
    rows, weights = sample
    columns = [replace(each, data=each.data[rows]) for each in prepared.clustered]
    design = Design(variables, columns, None)
    narrow = design.part(numbers)[0].block(slice(0, len(rows)))
    points = np.column_stack([_untie(values, rng) for values in narrow])
    with serial_blas():
        labels = _search(points)
    # A group needs enough weight to matter, and enough rows not to be chance.
    totals = np.bincount(labels, weights)
    real = np.minimum(totals, np.bincount(labels)) >= smallest_group(len(rows))
    beside = totals[real].sum() - totals[real].max(initial=0)
    if (
        real.sum() > _MOST_GROUPS
        or totals[real].sum() < _NEARLY_ALL * len(rows)
        or beside < min(_MORE_THAN_A_TAIL, (1 - _NEARLY_ALL) * len(rows))
    ):
        return None

    kept = real[labels]
    labels, weights = (real.cumsum() - 1)[labels[kept]], weights[kept]
    spreads = _spreads(points[kept], labels, weights)
    rest = _residuals(design.block(slice(0, len(rows))).T[kept], labels, weights)
    rest[:, [design.spans[j].start for j in numbers]] /= spreads
    with serial_blas():
        product = rest.T @ rest if len(rest) > design.width else rest @ rest.T
        leading = np.linalg.eigvalsh(product)[-1] / len(rest)
    edge = noise_edge(effective_size(weights, len(rest)), design.width)
    are_all = leading < _CHANCE * edge
    explained = (1 - np.square(spreads)).sum() / len(variables)
    if not are_all and (real.sum() < 3 or explained < _LEAST_EXPLAINED):
        return None
    by_name = dict(zip((variables[j].name for j in numbers), spreads, strict=True))
    return SeparatedGroups(rows[kept], weights, labels, by_name, bool(are_all))


def _sample(
    prepared: Preparation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Draw rows with no number filled or capped, and their weights, of mean 1."""
    n = len(prepared.outliers)
    if prepared.weights is None:
        rows = np.sort(rng.choice(n, min(n, _SAMPLE), replace=False))
        weights = np.ones(len(rows))
    else:
        # Priority sampling (Duffield, Lund and Thorup 2007), with a least threshold.
        priorities = prepared.weights / (1 - rng.random(n))
        threshold = _LIGHT * prepared.row_weight
        if n > _SAMPLE:
            threshold = max(threshold, np.partition(priorities, -_SAMPLE)[-_SAMPLE])
        rows = np.flatnonzero(priorities > threshold)
        weights = np.maximum(prepared.weights[rows], threshold)
    usable = np.ones(len(rows), bool)
    for variable, column in zip(prepared.variables, prepared.clustered, strict=True):
        if isinstance(variable, Number):
            values = column.numbers(rows)
            usable &= (values >= variable.low) & (values <= variable.high)
    if usable.sum() < _FEWEST_ROWS or weights[usable].sum() < weights.sum() / 2:
        return None
    return rows[usable], weights[usable] / weights[usable].mean()


def _untie(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spread each value as far as the next, so that counts and flags are continuous."""
    distinct, which = np.unique(values, return_inverse=True)
    steps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
    reach = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))
    return values + reach[which] * rng.uniform(-1, 1, len(values))


def _residuals(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Return the offsets from the groups' means, times the roots of the weights."""
    offsets = points - group_means(points, labels, weights)[0][labels]
    if weights is None:
        return offsets
    return offsets * np.sqrt(weights / weights.mean())[:, None]


def _spreads(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each column's deviation within groups. The floor keeps it a divisor."""
    variances = np.square(_residuals(points, labels, weights)).mean(axis=0)
    return np.sqrt(variances).clip(1e-3, 1)


def _spread_within_runs(values: np.ndarray) -> float:
    """Return a first guess at a column's spread within groups, from it alone."""
    values = np.sort(values)
    steps = np.diff(values, prepend=values[0])
    runs = np.cumsum(steps > _WIDE_STEP + _CHANCE_STEPS / len(values))
    return float(_spreads(values[:, None], runs)[0])


def _search(points: np.ndarray) -> np.ndarray:
    """Cut the points into many pieces, and join the pieces that touch."""
    count = min(_PIECES, len(points) // _ROWS_A_PIECE)
    scaled = points / [_spread_within_runs(values) for values in points.T]
    for _ in range(_ROUNDS):
        pieces = cut(linkage(scaled, "ward", "euclidean"), count)
        scaled = points / _spreads(points, pieces)
    # Small pieces can stand apart by chance, but not from all that surrounds them.
    while 1 < (joined := _join(scaled, pieces)).max() + 1 < count:
        pieces, count = joined, joined.max() + 1
        scaled = points / _spreads(points, pieces)
    return joined


def _join(points: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Return the pieces after joining all that touch. Their pooled spread is 1."""
    centres, sizes = group_means(points, pieces)
    distances = np.linalg.norm(centres[:, None] - centres, axis=2).clip(1e-12)
    # How far each piece spreads toward each other one, and where it ends.
    spreads, edges = np.empty((2, *distances.shape))
    for piece, centre in enumerate(centres):
        along = (points[pieces == piece] - centre) @ (centres - centre).T
        along = np.sort(along / distances[piece], axis=0)
        squares = np.square(along).sum(axis=0)
        spreads[piece] = np.sqrt((squares + _PRIOR_ROWS) / (len(along) + _PRIOR_ROWS))
        strays = (_STRAYS * np.minimum(sizes, sizes[piece])).astype(int)
        edges[piece] = along[-1 - strays, np.arange(len(centres))]
    # In many dimensions, small pieces lie apart by chance.
    chance = 2 * points.shape[1] * (1 / sizes + 1 / sizes[:, None])
    beyond_chance = np.sqrt((distances**2 - chance).clip(0))
    apart = beyond_chance > _APART * (spreads + spreads.T)
    apart &= distances - edges - edges.T > _CLEARANCE * np.maximum(spreads, spreads.T)
    tree = linkage(apart[np.triu_indices(len(centres), 1)].astype(float), "single")
    return cut(tree, height=0.5)[pieces]
