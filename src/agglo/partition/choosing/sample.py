"""The bounded sample of observations from which k and the verdict are judged."""

from typing import NamedTuple

import numpy as np

from agglo._base import distances
from agglo._base.forms import as_square
from agglo._base.observations import Observations
from agglo._core.runtime.threads import Team
from agglo.partition.rows import take_observations

# A group of 1% of the rows then has ten of them, which is just enough to detect it.
SAMPLE_ROWS = 1000


class Sample(NamedTuple):
    """Some observations, and the square matrix of their distances.

    The weights add up to Kish's effective number of observations, so they can be
    used as counts.
    """

    positions: np.ndarray
    weights: np.ndarray
    square: np.ndarray
    # Dense rows under the plain Euclidean metric, in the unit of `square`, or None.
    rows: np.ndarray | None


def draw(
    given: Observations,
    weights: np.ndarray | None,
    members: np.ndarray | None,
    rng: np.random.Generator,
    team: Team,
) -> Sample | None:
    """Draw from the `members`, or from all the observations.

    Return None if the sample's distances are infinite or negative.
    """
    positions, shares = _pick(
        given.n if members is None else len(members), weights, rng
    )
    chosen = positions if members is None else members[positions]
    part, rows = take_observations(given, chosen), None
    if given.are_distances:
        condensed = part.values.astype(np.float64)
        _refuse_missing(condensed, chosen, given.name)
    else:
        try:
            condensed = distances.condensed(part, team)
        except ValueError:
            distances.as_points(given, team)  # names the row by its place in the table
            raise
        is_plain = given.metric == "euclidean" and not given.options
        if is_plain and isinstance(part.values, np.ndarray):
            rows = part.values.astype(np.float64)
    largest = condensed.max()
    # Rounding can leave a distance a little below 0.
    if largest == np.inf or condensed.min() < -1e-6 * largest:
        return None
    unit = largest or 1.0
    if rows is not None:
        rows = (rows - rows[0]) / unit
    condensed /= unit
    square = as_square(condensed.clip(0, out=condensed), len(chosen))
    shares = shares * (shares.sum() / np.square(shares).sum())
    return Sample(positions, shares, square, rows)


def _pick(
    n: int, weights: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted positions, and weights of at most 1 that keep sums unbiased."""
    if weights is None:
        size = min(n, SAMPLE_ROWS)
        return np.sort(rng.choice(n, size, replace=False)), np.ones(size)
    shares = weights / weights.max()
    if n <= SAMPLE_ROWS:
        return np.arange(n), shares
    # Priority sampling, as in `sampling.draw_sample`, which needs a table of rows.
    priorities = shares / (1 - rng.random(n))
    order = np.argpartition(-priorities, SAMPLE_ROWS)
    positions = np.sort(order[:SAMPLE_ROWS])
    shares = np.maximum(shares[positions], priorities[order[SAMPLE_ROWS]])
    return positions, shares / shares.max()


def _refuse_missing(condensed: np.ndarray, positions: np.ndarray, name: str) -> None:
    """Refuse a NaN among the distances of the observations at `positions`."""
    if (missing := np.isnan(condensed)).any():
        pair = np.transpose(np.triu_indices(len(positions), 1))[missing.argmax()]
        i, j = np.sort(positions[pair])
        raise ValueError(
            f"{name} has a missing value (NaN) for observations {i} and {j}."
        )
