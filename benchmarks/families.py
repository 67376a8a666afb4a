"""Awkward families of tables. Each is a function of the rows wanted and a generator.

The families come in pairs of the same kind. The first of each pair is in TUNING, which
is used to tune the algorithms. The second is in HELD_OUT, which is only reported.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Family = Callable[[int, Generator], np.ndarray]
DAY, EPOCH = 86_400, 1.7e9


def _one_hot(n: int, r: Generator, *levels: int, skew: float = 0) -> np.ndarray:
    odds = [1 / np.arange(1, count + 1) ** skew for count in levels]
    return np.hstack([np.eye(len(p))[r.choice(len(p), n, p=p / p.sum())] for p in odds])


def _sentinel(X: np.ndarray, rows: int | np.ndarray, value: float) -> np.ndarray:
    X[rows, 0] = value
    return X


def _dated(
    n: int, r: Generator, days: int, unit: float, *others: np.ndarray
) -> np.ndarray:
    return np.column_stack([(EPOCH + DAY * r.integers(days, size=n)) * unit, *others])


def _circle(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _sphere(n: int, r: Generator, d: int) -> np.ndarray:
    X = r.normal(size=(n, d))
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _lattice(n: int, d: int) -> np.ndarray:
    side = int(np.ceil(n ** (1 / d)))
    return np.indices([side] * d).reshape(d, -1).T[:n].astype(float)


def _blobs(n: int, r: Generator, d: int, count: int, apart: float) -> np.ndarray:
    centres = apart * r.normal(size=(count, d))
    return r.normal(size=(n, d)) + centres[r.integers(count, size=n)]


def _repeated(X: np.ndarray, n: int, r: Generator) -> np.ndarray:
    return X[r.integers(len(X), size=n)]


def _half_zero(X: np.ndarray, r: Generator) -> np.ndarray:
    return X * (r.random((len(X), 1)) < 0.5)


def _spiral(turns: np.ndarray) -> np.ndarray:
    return _circle(2 * np.pi * turns) * turns[:, None]


# fmt: off
_PAIRS: list[tuple[str, Family, str, Family]] = [
    ("four one-hots", lambda n, r: _one_hot(n, r, 10, 10, 10, 10),
     "skewed one-hots", lambda n, r: _one_hot(n, r, 40, 25, 12, 3, skew=1)),
    ("one-hot of 300 levels", lambda n, r: _one_hot(n, r, 300),
     "one-hots and a number", lambda n, r: np.c_[_one_hot(n, r, 30, 8), r.random(n)]),
    ("sparse flags", lambda n, r: (r.random((n, 24)) < 0.25) * 0.1 + 0.3,
     "rare flags", lambda n, r: (r.random((n, 120)) < 0.02) * 1.0),
    ("ratings", lambda n, r: r.integers(1, 6, (n, 12)) * 1.0,
     "counts", lambda n, r: r.poisson(2, (n, 6)) * 1.0),
    ("one sentinel", lambda n, r: _sentinel(r.random((n, 2)), 0, -9_999_999_999),
     "one mild sentinel", lambda n, r: _sentinel(r.random((n, 3)), n // 3, -9999)),
    ("a fill value", lambda n, r: _sentinel(r.normal(size=(n, 2)), 5, 9.97e36),
     "a fill value in decimals",
     lambda n, r: _sentinel(r.normal(size=(n, 3)).round(2), n // 2, 1e20)),
    ("many sentinels",
     lambda n, r: _sentinel(r.random((n, 3)), r.random(n) < 0.05, -999),
     "sentinels in every column",
     lambda n, r: np.where(r.random((n, 2)) < 0.02, 99_999, r.normal(size=(n, 2)))),
    ("wide rows with a sentinel",
     lambda n, r: _sentinel(_blobs(n, r, 60, 8, 1), 0, 1e12),
     "wide rows with sentinels",
     lambda n, r: np.where(r.random((n, 40)) < 0.002, -9999, r.normal(size=(n, 40)))),
    ("seven dates", lambda n, r: _dated(n, r, 7, 1, r.normal(15, 8, n)),
     "thirty dates",
     lambda n, r: _dated(n, r, 30, 1, r.normal(15, 8, n), 100 * r.random(n))),
    ("dates in nanoseconds", lambda n, r: _dated(n, r, 12, 1e9, r.normal(size=n)),
     "dates in milliseconds", lambda n, r: _dated(n, r, 365, 1e3, r.lognormal(size=n))),
    ("a regular time series",
     lambda n, r: np.c_[EPOCH + 60 * np.arange(n), r.normal(size=n).cumsum()],
     "a row number", lambda n, r: np.c_[np.arange(n), r.random((n, 2))]),
    ("a circle", lambda n, r: _circle(2 * np.pi * r.random(n)),
     "an even circle", lambda n, r: _circle(2 * np.pi * np.arange(n) / n)),
    ("a sphere", lambda n, r: _sphere(n, r, 3),
     "a cylinder", lambda n, r: np.c_[_circle(2 * np.pi * r.random(n)), r.random(n)]),
    ("a spiral", lambda n, r: _spiral(5 * r.random(n)),
     "rings", lambda n, r: _sphere(n, r, 2) * r.integers(1, 5, (n, 1))),
    ("oblique lines",
     lambda n, r: np.c_[r.random(n), 100 * r.integers(5, size=n)] @ [[3, 4], [-4, 3]],
     "a diagonal", lambda n, r: np.outer(r.random(n), [1, 2, 3])),
    ("shares of ten", lambda n, r: r.dirichlet(np.full(10, 0.03), n),
     "shares of fifty", lambda n, r: r.dirichlet(np.full(50, 0.02), n)),
    ("shares of three", lambda n, r: r.dirichlet(np.full(3, 0.03), n),
     "milder shares of three", lambda n, r: r.dirichlet([0.05, 0.1, 0.3], n)),
    ("a square lattice", lambda n, r: _lattice(n, 2),
     "a shuffled cubic lattice", lambda n, r: r.permutation(_lattice(n, 3)) / 10),
    ("a hypercube", lambda n, r: _lattice(n, 14),
     "an even line", lambda n, r: _lattice(n, 1) / 10),
    ("repeated rows", lambda n, r: _repeated(r.normal(size=(n // 20, 3)), n, r),
     "half the rows zero", lambda n, r: _half_zero(r.lognormal(size=(n, 2)), r)),
    ("near duplicates",
     lambda n, r: _blobs(n, r, 50, 40, 1e7),
     "repeated wide rows", lambda n, r: _repeated(r.random((n // 3, 100)), n, r)),
    ("mixed scales", lambda n, r: r.random((n, 3)) * [1e9, 1, 1e-9],
     "income, age and flags",
     lambda n, r: np.c_[r.lognormal(10, 1, n).round(-3), r.integers(18, 90, n),
                        r.random((n, 6)) < 0.3]),
    ("heavy tails", lambda n, r: r.standard_cauchy((n, 2)),
     "many magnitudes", lambda n, r: 10 ** r.uniform(-12, 12, (n, 3))),
    ("remote groups", lambda n, r: _blobs(n, r, 2, 10, 1e8),
     "remote groups in 12 columns", lambda n, r: _blobs(n, r, 12, 4, 1e4)),
    ("noise in 30 columns", lambda n, r: r.normal(size=(n, 30)),
     "wide rows of every length",
     lambda n, r: _sphere(n, r, 100) * r.lognormal(size=(n, 1))),
]
# fmt: on
TUNING = {name: family for name, family, _, _ in _PAIRS}
HELD_OUT = {name: family for _, _, name, family in _PAIRS}


def draw(name: str, n: int) -> np.ndarray:
    """Return n rows of a family, always the same."""
    family = (TUNING | HELD_OUT)[name]
    return np.ascontiguousarray(family(n, np.random.default_rng(0)), dtype=float)
