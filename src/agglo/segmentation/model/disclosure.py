"""Statistical disclosure control: no figure in a model's file reveals a row.

A figure is sensitive if it is based on one or two rows. Leaving it out is not enough,
because it can be found by subtracting the other parts from a total. So the fit
perturbs the scaling and the centres once, and the same model predicts and is saved.
Figures that only describe stay exact in the result, and are suppressed in the file.
"""

import hashlib
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from agglo.partition import group_means
from agglo.segmentation.explain.profiles import Profiles
from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.classifier import NONE, Classifier
from agglo.segmentation.model.frames import SavedFrames
from agglo.segmentation.model.record import Record
from agglo.segmentation.partitions import Partition
from agglo.segmentation.prepare.preparation import Preparation
from agglo.segmentation.prepare.variables import Category, Number
from agglo.tables.columns import Column
from agglo.tables.kinds import Kind

FEWEST_SHOWN = 3
# Totals are perturbed as if a row had moved this many deviations, but at most by
# this share.
_MOVE, _MOST_NOISE = 3, 0.2


def perturb(
    factors: Factors,
    partition: Partition,
    prepared: Preparation,
    rows: np.ndarray,
) -> tuple[Factors, Classifier]:
    """Return the axes and centres to predict with; `rows` keep their predictions.

    Nothing is changed unless a clustered column has a sensitive figure.
    """
    columns, exact, paths = prepared.clustered, partition.classifier, partition.paths
    sizes = partition.path_sizes
    # All the columns with no missing value have the same sensitive paths.
    complete = [x for x in columns if x.name not in prepared.incomplete]
    tested = complete[:1] + [x for x in columns if x.name in prepared.incomplete]
    sensitive = np.any([_sensitive_paths(x, paths, sizes) for x in tested], axis=0)
    if not sensitive.any():
        return factors, exact
    exposed = sensitive[paths]
    # The draws are repeatable, but only for someone who has the rows.
    digest = hashlib.sha256()
    for column in columns:
        digest.update(np.nan_to_num(column.numbers()))
    rng = np.random.default_rng(list(digest.digest()))
    predicted = exact.last_centers(rows)
    farthest = np.abs(rows[exposed]).max() / factors.variances[0] ** 0.5
    noise = min(max(farthest, _MOVE) ** 2 / len(rows), _MOST_NOISE)
    for share in _shrinking_shares():
        perturbed = _perturb_factors(factors, len(rows), noise, share, rng)
        moved, centers = perturbed.project(columns), exact.centers.copy()
        for visit in partition.visits:
            inside = visit != NONE
            weights = None if prepared.weights is None else prepared.weights[inside]
            used, groups = np.unique(visit[inside], return_inverse=True)
            centers[used] += group_means((moved - rows)[inside], groups, weights)[0]
        shifted = replace(exact, centers=centers)
        if np.array_equal(shifted.last_centers(moved), predicted):
            break
    for visit in partition.visits:
        for center in np.unique(visit[exposed & (visit != NONE)]).tolist():
            size = int(np.count_nonzero(visit == center))
            shifted = _perturb_center(shifted, center, size, moved, rng)
    return perturbed, shifted


def hidden_rows(column: Column, partition: Partition) -> np.ndarray:
    """Flag the rows that no saved figure of this column may count."""
    return _sensitive_paths(column, partition.paths, partition.path_sizes)[
        partition.paths
    ]


def suppress(record: Record, prepared: Preparation, partition: Partition) -> Record:
    """Return the record to save, from which no sensitive figure can be found."""
    paths, sizes = partition.paths, partition.path_sizes
    sensitive = {
        name: _sensitive_paths(x, paths, sizes) for name, x in prepared.columns.items()
    }
    if not any(segments.any() for segments in sensitive.values()):
        return record
    columns = [
        _without(x, sensitive[name][paths]) for name, x in prepared.columns.items()
    ]
    frames = _profile_again(record, columns, partition.labels, prepared.weights)
    if not any(sensitive[variable.name].any() for variable in prepared.variables):
        return replace(record, frames=frames)
    factors = record.factors
    return replace(
        record,
        factors=replace(
            factors,
            eigenvalues=np.array(list(map(_two_digits, factors.eigenvalues))),
            variances=np.array(list(map(_two_digits, factors.variances))),
            total_variance=factors.total_variance
            and _two_digits(factors.total_variance),
        ),
        explained=round(record.explained, 2),
        frames=replace(frames, evidence=record.evidence.map(_two_digits)),
    )


def _sensitive_paths(
    column: Column, paths: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Flag the paths whose figures for this column would be sensitive.

    A path holds the rows that share every centre. In a plain model it is a segment.
    """
    if column.kind != Kind.CATEGORY:
        sizes = sizes - np.bincount(paths[column.is_missing()], minlength=len(sizes))
    return (sizes > 0) & (sizes < FEWEST_SHOWN)


def _without(column: Column, hidden: np.ndarray) -> Column:
    missing = -1 if column.kind == Kind.CATEGORY else np.nan
    return replace(column, data=np.where(hidden, missing, column.data))


def _profile_again(
    record: Record,
    columns: list[Column],
    labels: np.ndarray,
    weights: np.ndarray | None,
) -> SavedFrames:
    profile, ranking = record.profile[:0], record.ranking[:0]
    if columns := [column for column in columns if not column.is_missing().all()]:
        profiles = Profiles(columns, labels, len(record.sizes), weights)
        profile, ranking = profiles.profile(), profiles.ranking()
    shown = record.sizes.to_numpy()[profile["segment"]] >= FEWEST_SHOWN
    return SavedFrames(record.choices, record.evidence, profile[shown], ranking)


def _shrinking_shares() -> Iterator[float]:
    """Yield ever smaller shares of the noise, to try until no row changes segment."""
    yield from 0.8 ** np.arange(100)
    yield 0


def _perturb_factors(
    factors: Factors, n: int, noise: float, share: float, rng: np.random.Generator
) -> Factors:
    def factor(size: float | np.ndarray, *shape: int) -> np.ndarray:
        return np.exp(share * size * rng.normal(size=shape))

    variables: list[Number | Category] = []
    loadings = []
    for variable, lines in zip(factors.variables, factors.loadings, strict=True):
        if isinstance(variable, Number):
            # The loadings and variances give the deviation, whatever the scale is.
            sd = variable.scale * np.sqrt(lines[0] ** 2 @ factors.variances)
            mean = variable.mean + share * noise * sd * rng.normal()
            low, high = variable.low, variable.high
            # A transformed number's limits are round figures, which reveal no row.
            if not variable.transform:
                spans = np.array([low, high]) - variable.mean
                with np.errstate(over="ignore"):
                    limits = mean + spans * factor(noise, 2)
                largest = sys.float_info.max
                low, high = limits.clip(-largest, largest).tolist()
            least, most = replace(variable, low=low, high=high).limits()
            mean = np.clip(mean, least, most)
            scale = float(variable.scale * factor(noise))
            variables.append(
                replace(variable, mean=float(mean), scale=scale, low=low, high=high)
            )
            loadings.append(lines * factor(noise, *lines.shape))
        else:
            counts = np.array(variable.shares) * n
            by_level = np.clip(_MOVE / counts.clip(1), noise, _MOST_NOISE)
            shares = counts * np.exp(by_level * rng.normal(size=len(counts)))
            shares /= shares.sum()
            variables.append(replace(variable, shares=tuple(shares.tolist())))
            loadings.append(lines * factor(by_level, len(lines))[:, None])
    return replace(factors, variables=variables, loadings=loadings)


def _perturb_center(
    classifier: Classifier,
    center: int,
    size: int,
    rows: np.ndarray,
    rng: np.random.Generator,
) -> Classifier:
    """Move a centre as if one row had gone part of the way to the next centre."""
    centers, before = classifier.centers, classifier.last_centers(rows)
    in_step = centers[classifier.steps == classifier.steps[center]]
    distances = np.sort(np.linalg.norm(in_step - centers[center], axis=1))
    distance = distances[1] if len(distances) > 1 else 1
    for share in _shrinking_shares():
        way = rng.normal(size=centers.shape[1])
        moved = replace(classifier, centers=centers.copy())
        step = share * distance * rng.uniform(0.2, 0.4) / size
        moved.centers[center] += step * way / np.linalg.norm(way)
        if np.array_equal(moved.last_centers(rows), before):
            break
    return moved


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
