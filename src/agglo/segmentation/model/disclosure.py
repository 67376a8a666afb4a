"""Make a record fit to be saved: no figure in it gives away a row's values.

A figure is thin if it rests on one or two rows. Leaving it out is not enough, since
a total less its other parts gives it back. So the profile is made again without the
thin cells, and the scaling and the centres, which `predict` needs, are blurred.
"""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from agglo.partition import group_means, nearest
from agglo.segmentation.explain.profiles import profile_groups
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.record import Record
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.variables import Category, Number
from agglo.tables.columns import Column

FEWEST_SHOWN = 3
# Totals are blurred as if a row had moved this many deviations, or by this share.
_REACH, _MOST_BLUR = 3, 0.2


def withhold(
    record: Record, prepared: Preparation, rows: np.ndarray, labels: np.ndarray
) -> Record:
    """Return the record to save, which gives the fitted `rows` the same segments."""
    sizes = record.sizes.to_numpy()
    thin = {name: _thin(x, labels, sizes) for name, x in prepared.columns.items()}
    if not any(segments.any() for segments in thin.values()):
        return record
    columns = [_without(x, thin[name][labels]) for name, x in prepared.columns.items()]
    record = _profile_again(record, columns, labels, prepared.weights)
    exposed = np.any([thin[variable.name] for variable in prepared.variables], axis=0)
    if not exposed.any():
        return record

    # The draws are repeatable, but only for someone who has the rows.
    rng = np.random.default_rng(list(hashlib.sha256(rows.tobytes()).digest()))
    predicted = nearest(rows, record.centers)
    farthest = np.abs(rows[exposed[labels]]).max() / record.factors.variances[0] ** 0.5
    blur = min(max(farthest, _REACH) ** 2 / len(rows), _MOST_BLUR)
    for share in _dwindling():
        factors = _blur_factors(record.factors, len(rows), blur, share, rng)
        moved = factors.project(prepared.clustered)
        centers = record.centers.copy()
        drift = group_means(moved - rows, labels, prepared.weights)[0]
        centers[: len(drift)] += np.nan_to_num(drift)
        if np.array_equal(nearest(moved, centers), predicted):
            break
    for segment in np.flatnonzero(exposed).tolist():
        centers = _blur_centre(centers, segment, sizes[segment], moved, rng)
    return replace(
        record,
        factors=factors,
        centers=centers,
        explained=round(record.explained, 2),
        evidence=record.evidence.map(_roughly),
    )


def _thin(column: Column, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Flag the segments whose figures for this column would be thin."""
    if column.kind != "category":
        sizes = sizes - np.bincount(labels[column.gaps()], minlength=len(sizes))
    return (sizes > 0) & (sizes < FEWEST_SHOWN)


def _without(column: Column, hidden: np.ndarray) -> Column:
    gap = -1 if column.kind == "category" else np.nan
    return replace(column, data=np.where(hidden, gap, column.data))


def _profile_again(
    record: Record,
    columns: list[Column],
    labels: np.ndarray,
    weights: np.ndarray | None,
) -> Record:
    profile: pd.DataFrame = record.profile[:0]
    ranking: pd.DataFrame = record.ranking[:0]
    if columns := [column for column in columns if not column.gaps().all()]:
        profile, ranking = profile_groups(columns, labels, len(record.sizes), weights)
    shown = record.sizes.to_numpy()[profile["segment"]] >= FEWEST_SHOWN
    return replace(record, profile=profile[shown], ranking=ranking)


def _dwindling() -> Iterator[float]:
    """Yield ever smaller shares of a blur, to try until no row changes segment."""
    yield from 0.8 ** np.arange(100)
    yield 0


def _blur_factors(
    factors: Factors, n: int, blur: float, share: float, rng: np.random.Generator
) -> Factors:
    def factor(size: float | np.ndarray, *shape: int) -> np.ndarray:
        return np.exp(share * size * rng.normal(size=shape))

    variables: list[Number | Category] = []
    loadings = []
    for variable, lines in zip(factors.variables, factors.loadings, strict=True):
        if isinstance(variable, Number):
            # The loadings and variances tell a deviation, whatever the scale is.
            sd = variable.scale * np.sqrt(lines[0] ** 2 @ factors.variances)
            mean = variable.mean + share * blur * sd * rng.normal()
            spans = np.array([variable.low, variable.high]) - variable.mean
            with np.errstate(over="ignore"):
                limits = mean + spans * factor(blur, 2)
            low, high = limits.clip(-sys.float_info.max, sys.float_info.max).tolist()
            scale = float(variable.scale * factor(blur))
            variables.append(
                replace(variable, mean=float(mean), scale=scale, low=low, high=high)
            )
            loadings.append(lines * factor(blur, *lines.shape))
        else:
            counts = np.array(variable.shares) * n
            by_level = np.clip(_REACH / counts.clip(1), blur, _MOST_BLUR)
            shares = counts * np.exp(by_level * rng.normal(size=len(counts)))
            shares /= shares.sum()
            variables.append(replace(variable, shares=tuple(shares.tolist())))
            loadings.append(lines * factor(by_level, len(lines))[:, None])
    eigenvalues = np.array(list(map(_roughly, factors.eigenvalues)))
    variances = np.array(list(map(_roughly, factors.variances)))
    return Factors(variables, loadings, eigenvalues, variances, factors.dtype)


def _blur_centre(
    centers: np.ndarray,
    segment: int,
    size: int,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move a centre as if one row had gone part of the way to the next centre."""
    gaps = np.sort(np.linalg.norm(centers - centers[segment], axis=1))
    gap, labels = gaps[1] if len(gaps) > 1 else 1, nearest(rows, centers)
    for share in _dwindling():
        way, moved = rng.normal(size=centers.shape[1]), centers.copy()
        step = share * gap * rng.uniform(0.2, 0.4) / size
        moved[segment] += step * way / np.linalg.norm(way)
        if np.array_equal(nearest(rows, moved), labels):
            break
    return moved


def _roughly(value: float) -> float:
    return float(f"{value:.2g}")
