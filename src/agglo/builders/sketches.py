"""Sketches: short summaries of rows, which show that most pairs are not close.

A row of numbers is projected on some leading principal components, and rounded to 16
bits. A row of bits is shortened by exclusive or, which can hide a difference but never
add one. The rows are also sorted by the first component, or by their number of ones.
That rules out more pairs without comparing them. A pair *passes* if it is not ruled
out.

The length of a sketch changes only the time taken, so it may depend on the CPU.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from agglo._core.distance.source import Source
from agglo._core.linkage.close import close_pairs
from agglo._core.runtime.threads import Team
from agglo.builders.coordinates import Coordinates
from agglo.builders.indexes import find_frame

# For each metric, a function of a height h, a row's number of ones and the number of
# columns. If two rows are within h, the number of bits that differ is at most the sum
# of this function for both rows.
ALLOWANCES: dict[str, Callable[[float, np.ndarray, int], np.ndarray]] = {
    "hamming": lambda h, ones, d: np.full(len(ones), h * d / 2),
    "jaccard": lambda h, ones, d: h / (2 - h) * ones,
    "dice": lambda h, ones, d: h * ones,
}
# Rows on which sketches are tried, and from which the components are found.
_SAMPLE = 1024
_COMPONENTS = (16, 24, 32, 48, 64, 96, 128)
# With fewer rows, finding the components takes longer than they save.
_FEWEST_PROJECTED = 4000
# In the units of `Work`: comparing two sketches, for each word of numbers or of bits.
_PRODUCT_COST, _BITS_COST = 0.006, 0.07
_BAND = 2**17  # values that are converted at a time, and stay in the cache


class Sketches(NamedTuple):
    """What `ClosePairs.use_sketches` takes, and an interval for each row.

    Rows are close only if their intervals overlap.
    """

    words: np.ndarray
    base: np.ndarray
    factor: np.ndarray | None
    threshold: float
    starts: np.ndarray
    stops: np.ndarray

    def open(
        self, source: Source | None, limit: float, team: Team
    ) -> close_pairs.ClosePairs:
        order = np.argsort(self.starts, kind="stable")
        ends = np.searchsorted(self.starts[order], self.stops[order], "right")
        pairs = close_pairs.ClosePairs(source, len(order), limit, team)
        pairs.use_sketches(*self[:4], order, ends)
        return pairs

    def share_passing(self, team: Team) -> float:
        n = len(self.words)
        return self.open(None, 0, team).search(0, n, 1)[0] / max(math.comb(n, 2), 1)


def _sample(n: int, seed: int = 0) -> np.ndarray:
    """Pick rows for a trial, which takes a small part of the work of all pairs."""
    size = min(max(n // 4, 2), max(_SAMPLE, n // 64), n)
    return np.sort(np.random.default_rng(seed).choice(n, size, replace=False))


def of_bits(
    words: np.ndarray,
    metric: str,
    columns: int,
    limit: float,
    most_share: float,
    pair_cost: float,
    team: Team,
) -> Sketches | None:
    """Sketch packed rows, or return None if more than `most_share` of pairs pass."""
    ones = np.bitwise_count(words).sum(axis=1, dtype=float)
    # The margin is for the rounding of the distances.
    allowed = ALLOWANCES[metric](min(max(limit, 0), 1), ones, columns) + 1e-6

    def fold(rows: np.ndarray | slice, depth: int) -> Sketches:
        whole, own, margin = words[rows], ones[rows], allowed[rows]
        folded = whole[:, :depth].copy()
        for start in range(depth, whole.shape[1], depth):
            part = whole[:, start : start + depth]
            folded[:, : part.shape[1]] ^= part
        return Sketches(folded, margin, None, 0, own - margin, own + margin)

    sample, best = _sample(len(words)), words.shape[1]
    if (share := fold(sample, best).share_passing(team)) > most_share:
        return None
    least = best * _BITS_COST + share * pair_cost
    for depth in (2**k for k in range((best - 1).bit_length())):
        if depth * _BITS_COST < least:
            share = fold(sample, depth).share_passing(team)
            if (cost := depth * _BITS_COST + share * pair_cost) < least:
                best, least = depth, cost
    return fold(slice(None), best)


def of_coordinates(
    coordinates: Coordinates,
    limit: float,
    most_share: float,
    pair_cost: float,
    team: Team,
) -> Sketches | None:
    """Sketch points, or return None if more than `most_share` of pairs pass."""
    rows, (n, d) = coordinates.rows, coordinates.rows.shape
    origin, magnify = find_frame(rows)
    radius = math.sqrt(max(limit, 0)) if coordinates.squared else max(limit, 0)
    radius = min(radius * magnify * (1 + 1e-9), 2.0**60)

    def centred(which: np.ndarray | slice) -> np.ndarray:
        band = rows[which] - origin
        with np.errstate(over="ignore"):
            band *= magnify
        # Clipping only shortens distances, and keeps the products finite.
        return band.clip(-(2.0**38), 2.0**38, out=band)

    def sketch(bands: Iterator[np.ndarray] | list[np.ndarray]) -> Sketches:
        parts = [
            (*close_pairs.round_rows(np.ascontiguousarray(band)), band[:, 0].copy())
            for band in bands
        ]
        words, base, factor, keys = map(np.concatenate, zip(*parts, strict=True))
        # The factor, about 2 ** -15 of a row's length, scales the keys' rounding.
        reach = radius / 2 + 1e-6 * factor.astype(float)
        return Sketches(words, base, factor, radius**2, keys - reach, keys + reach)

    # This trial has only integer products, so every CPU gives up on the same data.
    sample = centred(_sample(n))
    if (share := sketch([sample]).share_passing(team)) > most_share:
        return None
    least, basis = d / 2 * _PRODUCT_COST + share * pair_cost, None
    if n >= _FEWEST_PROJECTED and d > _COMPONENTS[0]:
        components = _leading_components(centred(_sample(n, 1)[:: n // 2**17 + 1]))
        projected = sample @ components
        for depth in _COMPONENTS:
            if depth / 2 * _PRODUCT_COST < least:
                share = sketch([projected[:, :depth]]).share_passing(team)
                if (cost := depth / 2 * _PRODUCT_COST + share * pair_cost) < least:
                    least, basis = cost, components[:, :depth].copy()

    def bands() -> Iterator[np.ndarray]:
        for top in range(0, n, step := _BAND // d + 1):
            band = centred(slice(top, top + step))
            yield band if basis is None else band @ basis
            team.report(0)

    return sketch(bands())


def _leading_components(rows: np.ndarray) -> np.ndarray:
    """Return orthonormal columns, by subspace iteration (Halko and others 2011)."""
    rows = rows - rows.mean(axis=0)
    basis = rows[: _COMPONENTS[-1]].T
    basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    projected = rows @ basis
    return basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
