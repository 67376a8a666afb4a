"""Seeded tables with no groups, and with plainly separated ones, of many shapes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist

ROWS, COLUMNS = (30, 60, 150, 400, 2000), (1, 2, 3, 5, 10, 30, 200)


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0), X.std(axis=0), 1)


def _correlated(r: Generator, n: int, d: int) -> np.ndarray:
    common = r.uniform(0.3, 0.95)
    return common**0.5 * r.normal(size=(n, 1)) + r.normal(
        0, (1 - common) ** 0.5, (n, d)
    )


def _ratings(r: Generator, n: int, d: int) -> np.ndarray:
    return (
        r.normal(r.uniform(2, 4.5, d), r.uniform(0.7, 1.5, d), (n, d))
        .round()
        .clip(1, 5)
    )


def _any_columns(r: Generator, n: int, d: int) -> np.ndarray:
    kinds = list(INDEPENDENT.values())
    columns = [kinds[kind](r, n, 1) for kind in r.integers(len(kinds), size=d)]
    return standardised(np.hstack(columns))


Maker = Callable[[Generator, int, int], np.ndarray]
# Shuffling each column of a table leaves columns like these.
INDEPENDENT: dict[str, Maker] = {
    "normal": lambda r, n, d: r.normal(size=(n, d)),
    "uniform": lambda r, n, d: r.random((n, d)),
    "exponential": lambda r, n, d: r.exponential(size=(n, d)),
    "log-normal": lambda r, n, d: r.lognormal(size=(n, d)),
    "heavy tails": lambda r, n, d: r.standard_t(2, (n, d)),
    "counts": lambda r, n, d: r.poisson(r.uniform(0.3, 6, d), (n, d)) * 1.0,
    "ratings": _ratings,
    "flags": lambda r, n, d: (r.random((n, d)) < r.uniform(0.1, 0.5, d)) * 1.0,
}
NO_GROUPS: dict[str, Maker] = INDEPENDENT | {
    "mixed columns, standardised": _any_columns,
    "correlated normal": _correlated,
    "sheared normal": lambda r, n, d: r.normal(size=(n, d)) @ r.normal(size=(d, d)),
    "sheared uniform": lambda r, n, d: r.random((n, d)) @ r.normal(size=(d, d)),
    "correlated log-normal": lambda r, n, d: np.exp(_correlated(r, n, d)),
    "correlated ratings": lambda r, n, d: (3 + _correlated(r, n, d)).round().clip(1, 5),
}


def _groups(
    r: Generator, d: int, sizes: np.ndarray, apart: float = 8, spreads: float = 1
) -> np.ndarray:
    """Normal groups, of which the closest two are `apart` deviations apart."""
    k = len(sizes)
    # Random points on a line would leave some groups far closer than the rest.
    centres = r.random((k, d)) if d > 1 else r.uniform(1, 2, (k, 1)).cumsum(axis=0)
    centres *= apart / pdist(centres).min()
    deviations = spreads ** -r.random((k, 1))
    groups = np.repeat(np.arange(k), sizes)
    return centres[groups] + deviations[groups] * r.normal(size=(len(groups), d))


def _even(r: Generator, n: int) -> np.ndarray:
    k = r.integers(2, min(n // 10, 8) + 1)
    return np.full(k, n // k)


def _with_outliers(r: Generator, n: int, d: int) -> np.ndarray:
    X = _groups(r, d, _even(r, n))
    outliers = X.mean(axis=0) + 3 * X.std(axis=0) * r.normal(size=(n // 50 + 1, d))
    return np.vstack([X, outliers])


def _apart(d: int) -> float:
    """Noise in many columns hides a distance that is plain in a few."""
    return max(8, d**0.5)


SEPARATED: dict[str, Maker] = {
    "2 to 8 groups": lambda r, n, d: _groups(r, d, _even(r, n), _apart(d)),
    "6 deviations apart": lambda r, n, d: _groups(r, d, _even(r, n), 0.75 * _apart(d)),
    "one small group": lambda r, n, d: _groups(
        r, d, np.array([n, max(n // 30, 8)]), 1.25 * _apart(d)
    ),
    "unequal spreads": lambda r, n, d: _groups(r, d, _even(r, n), _apart(d), 5),
    "up to 30 groups": lambda r, n, d: _groups(
        r, d, np.full(k := min(n // 10, 30), n // k), _apart(d)
    ),
    "with outliers": _with_outliers,
    "rounded": lambda r, n, d: _groups(r, d, _even(r, n), _apart(d)).round(),
}
KINDS = NO_GROUPS | SEPARATED
