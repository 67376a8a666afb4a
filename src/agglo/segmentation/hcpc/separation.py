"""Find islands: groups of rows that empty space parts, on the numbers alone.

Standardising shrinks the columns in which groups lie far apart, and leaves noise at
full size. Ward's heights may then rank a split of noise above a real one. So islands
are sought apart from the tree, with each number in units of its spread within groups.
"""

from dataclasses import dataclass, replace

import numpy as np

from agglo._base.work import serial_blas
from agglo.builders import linkage
from agglo.partition import group_means
from agglo.segmentation.famd.design import Design, noise_edge
from agglo.segmentation.prepare.outliers import smallest_group
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.variables import Number, Variable
from agglo.tree import cut

_SAMPLE, _FEWEST_ROWS = 1000, 40
# Among more numbers than this, groups either show in the tree or not at all.
_MOST_NUMBERS = 60
_PIECES, _ROWS_A_PIECE, _ROUNDS = 24, 6, 3
# A step between sorted values is a gap past so many deviations, plus so many over n.
_WIDE_STEP, _CHANCE_STEPS = 0.04, 25
# The distance between two pieces, over the sum of their deviations along it. The
# halves of one normal group are at 1.3, and those of a uniform one at 1.7.
_APART = 2.2
# The space between two pieces, in deviations of the wider one, and the share of the
# smaller one that may stray into it. A long tail leaves no such space.
_GAP, _STRAYS = 0.8, 0.05
# A piece's own deviation is mixed with this many rows' worth of the pooled one.
_DOUBT = 5
# Islands hold nearly all rows between them. A few beside one large island are outliers.
_MOST_ISLANDS, _NEARLY_ALL, _MORE_THAN_A_TAIL = 12, 0.86, 25
# Chance takes the leading eigenvalue a little past the edge of the noise.
_CHANCE = 1.15
# Islands that hold further structure must explain this share of all the columns.
_LEAST_EXPLAINED = 0.6
_AGREEMENT = 0.99


@dataclass(frozen=True)
class Islands:
    """Some rows of the table, and the island of each."""

    rows: np.ndarray
    labels: np.ndarray
    # By name, each number's deviation within islands, over its whole deviation.
    spreads: dict[str, float]
    # Whether no columns go together within an island, so nothing is left to find.
    are_all: bool

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def match(self, clusters: np.ndarray) -> bool:
        """Say whether `clusters`, one for each of `rows`, are these islands."""
        shared = np.zeros((self.count, self.count))
        np.add.at(shared, (self.labels, clusters), 1)
        return shared.max(axis=0).sum() >= _AGREEMENT * len(clusters)

    def narrow(self) -> list[str]:
        """Name the numbers that rescaling changes by over a tenth."""
        return [name for name, spread in self.spreads.items() if spread < 0.9]

    def rescale(self, variable: Variable) -> Variable:
        """Return a number that is scaled by its deviation within islands."""
        if not isinstance(variable, Number):
            return variable
        return replace(
            variable, scale=variable.scale * float(self.spreads[variable.name])
        )


def find_islands(prepared: Preparation) -> Islands | None:
    """Return the islands of a sample of rows, if they are what the table shows."""
    variables, rng = prepared.variables, np.random.default_rng(0)
    numbers = [j for j, each in enumerate(variables) if isinstance(each, Number)]
    if not 0 < len(numbers) <= _MOST_NUMBERS or not len(rows := _sample(prepared, rng)):
        return None
    columns = [replace(each, data=each.data[rows]) for each in prepared.clustered]
    design = Design(variables, columns, None)
    lines = [design.spans[j].start for j in numbers]
    table = design.block(slice(0, len(rows))).T
    points = np.column_stack([_untie(table[:, line], rng) for line in lines])
    with serial_blas:
        labels = _search(points)
    sizes = np.bincount(labels)
    real = sizes >= smallest_group(len(rows))
    beside = sizes[real].sum() - sizes.max()
    if (
        real.sum() > _MOST_ISLANDS
        or sizes[real].sum() < _NEARLY_ALL * len(rows)
        or beside < min(_MORE_THAN_A_TAIL, (1 - _NEARLY_ALL) * len(rows))
    ):
        return None

    kept = real[labels]
    labels = (real.cumsum() - 1)[labels[kept]]
    spreads, rest = _spreads(points[kept], labels), _residuals(table[kept], labels)
    rest[:, lines] /= spreads
    are_all = np.linalg.norm(rest, 2) ** 2 / len(rest) < _CHANCE * noise_edge(
        *rest.shape
    )
    explained = (1 - np.square(spreads)).sum() / len(variables)
    if not are_all and (real.sum() < 3 or explained < _LEAST_EXPLAINED):
        return None
    by_name = dict(zip((variables[j].name for j in numbers), spreads, strict=True))
    return Islands(rows[kept], labels, by_name, bool(are_all))


def _sample(prepared: Preparation, rng: np.random.Generator) -> np.ndarray:
    """Draw rows with no number filled or capped, or none if too few are left."""
    n = len(prepared.outliers)
    rows = np.sort(rng.choice(n, min(n, _SAMPLE), replace=False))
    fewest = max(_FEWEST_ROWS, len(rows) / 2)
    for variable, column in zip(prepared.variables, prepared.clustered, strict=True):
        if isinstance(variable, Number):
            values = column.numbers(rows)
            rows = rows[(values >= variable.low) & (values <= variable.high)]
    return rows if len(rows) >= fewest else rows[:0]


def _untie(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spread each value as far as the next, so that counts and flags have no gaps."""
    distinct, which = np.unique(values, return_inverse=True)
    steps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
    reach = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))
    return values + reach[which] * rng.uniform(-1, 1, len(values))


def _residuals(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return points - group_means(points, labels)[0][labels]


def _spreads(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return _residuals(points, labels).std(axis=0).clip(1e-3, 1)


def _spread_between_gaps(values: np.ndarray) -> float:
    """Return a first guess at a column's spread within groups, from it alone."""
    values = np.sort(values)
    is_gap = np.diff(values, prepend=values[0]) > _WIDE_STEP + _CHANCE_STEPS / len(
        values
    )
    return float(_spreads(values[:, None], is_gap.cumsum())[0])


def _search(points: np.ndarray) -> np.ndarray:
    """Cut the points into many pieces, and join the pieces that touch."""
    count = min(_PIECES, len(points) // _ROWS_A_PIECE)
    scaled = points / [_spread_between_gaps(values) for values in points.T]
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
        spreads[piece] = np.sqrt((squares + _DOUBT) / (len(along) + _DOUBT))
        strays = (_STRAYS * np.minimum(sizes, sizes[piece])).astype(int)
        edges[piece] = along[-1 - strays, np.arange(len(centres))]
    # In many dimensions, small pieces lie apart by chance.
    chance = 2 * points.shape[1] * (1 / sizes + 1 / sizes[:, None])
    beyond_chance = np.sqrt((distances**2 - chance).clip(0))
    apart = beyond_chance > _APART * (spreads + spreads.T)
    apart &= distances - edges - edges.T > _GAP * np.maximum(spreads, spreads.T)
    tree = linkage(apart[np.triu_indices(len(centres), 1)].astype(float), "single")
    return cut(tree, height=0.5)[pieces]
