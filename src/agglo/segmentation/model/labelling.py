"""Apply a model to new rows, in memory or in a Dask DataFrame.

The methods of `Model` with the same names document these functions.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agglo.segmentation.model.checks import (
    CHECKED_ROWS,
    describe_blank_rows,
    find_blank_rows,
    find_problems,
)
from agglo.segmentation.model.description import Description
from agglo.segmentation.model.details import Details, SavedDetails
from agglo.segmentation.model.drift import (
    Drift,
    Tally,
    join_tallies,
    measure_drift,
    tally_column,
)
from agglo.segmentation.model.new_rows import NewRows, read_new_rows
from agglo.segmentation.model.record import by_segment, on_axes
from agglo.segmentation.prepare.sampling import sample_parts
from agglo.tables.arguments import name_text
from agglo.tables.frames import column_names, is_dask


def predict(model: Description, new_rows: Any, names: bool) -> pd.Series:
    if _is_lazy(new_rows):
        return _map_partitions(predict, model, new_rows, names=names)
    new = _read_and_warn(model.details, new_rows)
    labels = _as_labels(model, _find_segments(model, new), names)
    return pd.Series(labels, new.table.index, name="segment")


def transform(model: Description, new_rows: Any) -> pd.DataFrame:
    if _is_lazy(new_rows):
        return _map_partitions(transform, model, new_rows)
    factors = model.record.factors
    new = read_new_rows(new_rows, factors.variables)
    return on_axes(factors.project(new.columns), new.table.index)


def distances(model: Description, new_rows: Any, names: bool) -> pd.DataFrame:
    if _is_lazy(new_rows):
        return _map_partitions(distances, model, new_rows, names=names)
    new, classifier = _read_and_warn(model.details, new_rows), model.record.classifier
    rows = model.record.factors.project(new.columns)
    last = classifier.last_centers(rows)
    labels = classifier.segments[last]
    own, second, second_distance = classifier.distances(rows, last)
    found = {
        "segment": _as_labels(model, labels, names),
        "distance": own,
        "runner_up": _as_labels(model, second, names),
        "runner_up_distance": second_distance,
    }
    return pd.DataFrame(found, new.table.index, copy=False)


class _Counted(NamedTuple):
    """All that `drift` needs from some rows, apart from a sample for the checks."""

    sizes: np.ndarray
    tallies: list[Tally]
    blank_rows: tuple[int, Any]


def drift(model: Description, new_rows: Any) -> Drift:
    details, variables = model.details, model.record.factors.variables
    if _is_lazy(new_rows):
        parts, sample = _count_partitions(model, new_rows)
        new = read_new_rows(sample, variables)
    else:
        new = read_new_rows(new_rows, variables)
        parts = [_count(model, new)]
    if not len(new.table):
        raise ValueError("new_rows has no rows to compare with the fitted ones.")
    sizes, tallies, blank_rows = zip(*parts, strict=True)
    joined = map(join_tallies, zip(*tallies, strict=True))
    first_blank = next((label for count, label in blank_rows if count), None)
    return measure_drift(
        model.record.sizes,
        np.sum(sizes, axis=0),
        by_segment(np.array(model.names, object), "name"),
        list(zip(variables, joined, strict=True)),
        details.saved_lines.drop_duplicates("variable"),
        details.baseline,
        _problems(details, new, (sum(count for count, _ in blank_rows), first_blank)),
    )


def _count(model: Description, new: NewRows) -> _Counted:
    return _Counted(
        np.bincount(_find_segments(model, new), minlength=model.k),
        [tally_column(x, model.details.baseline(x.name)) for x in new.columns],
        find_blank_rows(new),
    )


def _count_partition(model: Description, rows: pd.DataFrame) -> _Counted:
    return _count(model, read_new_rows(rows, model.record.factors.variables))


def _count_partitions(
    model: Description, rows: Any
) -> tuple[list[_Counted], pd.DataFrame]:
    """Count each partition of a Dask DataFrame and draw a sample, in one pass."""
    import dask

    model, rows = _for_workers(model, rows)
    partitions = rows.to_delayed()
    count = dask.delayed(partial(_count_partition, model))
    # Up to this size, the checks read all the rows that they are given.
    drawn = sample_parts(partitions, rows.dtypes, 2 * CHECKED_ROWS, seed=0)
    parts, (sample, _) = dask.compute([count(x) for x in partitions], drawn)
    return parts, sample


def _read_and_warn(details: Details, new_rows: Any) -> NewRows:
    new = read_new_rows(new_rows, details.record.factors.variables)
    for problem in _problems(details, new, find_blank_rows(new)):
        warnings.warn(problem, stacklevel=4)
    return new


def _problems(details: Details, new: NewRows, blank_rows: tuple[int, Any]) -> list[str]:
    variables = details.record.factors.variables
    found = find_problems(variables, new, details.root_mean_squares, details.baseline)
    return found + describe_blank_rows(*blank_rows)


def _find_segments(model: Description, new: NewRows) -> np.ndarray:
    factors, classifier = model.record.factors, model.record.classifier
    return classifier.segments[classifier.last_centers(factors.project(new.columns))]


def _as_labels(model: Description, segments: np.ndarray, names: bool) -> Any:
    if names:
        return pd.Categorical.from_codes(segments, model.names)
    return segments.astype(np.int64, copy=False)


def _is_lazy(rows: Any) -> bool:
    return is_dask(rows) and column_names(rows) is not None


def _for_workers(model: Description, rows: Any) -> tuple[Description, Any]:
    """Return the model without the fitted rows, and only the columns that it reads."""
    saved = model.details.without_rows(model.given_names)
    needed = {variable.name for variable in saved.record.factors.variables}
    rows = rows[[name for name in rows.columns if name_text(name) in needed]]
    return Description(SavedDetails(saved), saved.names), rows


def _map_partitions(
    function: Callable[..., Any], model: Description, rows: Any, **options: Any
) -> Any:
    """Apply a function to a Dask DataFrame."""
    from dask.dataframe.utils import make_meta

    model, rows = _for_workers(model, rows)
    apply = partial(function, model, **options)
    # The call for `meta` reports a missing column at once.
    return rows.map_partitions(apply, meta=apply(make_meta(rows)))
