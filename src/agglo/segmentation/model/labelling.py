"""Apply a model to new rows, in memory or in a Dask DataFrame.

The methods of `Model` with the same names document these functions.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from agglo.segmentation.model.checks import find_problems
from agglo.segmentation.model.description import Description
from agglo.segmentation.model.details import Details, SavedDetails
from agglo.segmentation.model.drift import Drift, measure_drift
from agglo.segmentation.model.new_rows import NewRows, read_new_rows
from agglo.segmentation.model.record import by_segment, on_axes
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
    second, second_distance = classifier.runners_up(rows, labels)
    found = {
        "segment": _as_labels(model, labels, names),
        "distance": np.linalg.norm(rows - classifier.centers[last], axis=1),
        "runner_up": _as_labels(model, second, names),
        "runner_up_distance": second_distance,
    }
    return pd.DataFrame(found, new.table.index)


def drift(model: Description, new_rows: Any) -> Drift:
    details = model.details
    new = read_new_rows(new_rows, model.record.factors.variables)
    if not len(new.table):
        raise ValueError("new_rows has no rows to compare with the fitted ones.")
    return measure_drift(
        model.record.sizes,
        np.bincount(_find_segments(model, new), minlength=model.k),
        by_segment(np.array(model.names, object), "name"),
        new.columns,
        details.saved_lines.drop_duplicates("variable"),
        details.baseline,
        _problems(details, new),
    )


def _read_and_warn(details: Details, new_rows: Any) -> NewRows:
    new = read_new_rows(new_rows, details.record.factors.variables)
    for problem in _problems(details, new):
        warnings.warn(problem, stacklevel=4)
    return new


def _problems(details: Details, new: NewRows) -> list[str]:
    variables = details.record.factors.variables
    return find_problems(variables, new, details.root_mean_squares, details.baseline)


def _find_segments(model: Description, new: NewRows) -> np.ndarray:
    factors, classifier = model.record.factors, model.record.classifier
    return classifier.segments[classifier.last_centers(factors.project(new.columns))]


def _as_labels(model: Description, segments: np.ndarray, names: bool) -> Any:
    if names:
        return pd.Categorical.from_codes(segments, model.names)
    return segments.astype(np.int64, copy=False)


def _is_lazy(rows: Any) -> bool:
    return is_dask(rows) and column_names(rows) is not None


def _map_partitions(
    function: Callable[..., Any], model: Description, rows: Any, **options: Any
) -> Any:
    """Apply a function to a Dask DataFrame. The workers get none of the fitted rows."""
    from dask.dataframe.utils import make_meta

    saved = model.details.without_rows(model.given_names)
    apply = partial(function, Description(SavedDetails(saved), saved.names), **options)
    # Read only the model's columns. The call for `meta` reports a missing one at once.
    needed = {variable.name for variable in saved.record.factors.variables}
    rows = rows[[name for name in rows.columns if name_text(name) in needed]]
    return rows.map_partitions(apply, meta=apply(make_meta(rows)))
