"""Check the arguments of `segment` that say something about single columns."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from agglo.segmentation.prepare.variables import TRANSFORMS
from agglo.tables.arguments import check_names

# Beyond these, a column's variance is lost in the rounding of the others'.
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-6, 1e6


def read_transforms(
    transform: Any, named: dict[str, Any]
) -> tuple[str | None, dict[str, str | None]]:
    """Return the transform of most columns, and those of the columns that are named."""
    if not isinstance(transform, Mapping | pd.Series):
        return _as_transform(transform, "transform"), {}
    return "auto", {
        name: _as_transform(value, f"transform[{name!r}]")
        for name, value in _by_column(transform, "transform", named).items()
    }


def read_column_weights(weights: Any, named: dict[str, Any]) -> dict[str, float]:
    """Return the weights of the columns that are named."""
    if weights is None:
        return {}
    if not isinstance(weights, Mapping | pd.Series):
        raise ValueError(
            "column_weights must be a dict from column names to weights, "
            f"not a {type(weights).__name__}."
        )
    found = _by_column(weights, "column_weights", named)
    for name, weight in found.items():
        value = float(weight) if isinstance(weight, Real) else math.nan
        if value != 0 and not _LEAST_WEIGHT <= value <= _MOST_WEIGHT:
            raise ValueError(
                f"column_weights[{name!r}] must be 0, or a number from "
                f"{_LEAST_WEIGHT:g} to {_MOST_WEIGHT:g}, not {weight!r}."
            )
    return {name: float(weight) for name, weight in found.items()}


def _by_column(given: Any, argument: str, named: dict[str, Any]) -> dict[str, Any]:
    given = dict(given)
    names = check_names(list(given), argument, named)
    return dict(zip(names, given.values(), strict=True))


def _as_transform(value: Any, argument: str) -> str | None:
    if value is None or value is False:
        return None
    if not isinstance(value, str) or value not in ("auto", "none", *TRANSFORMS):
        raise ValueError(
            f'{argument} must be "auto", "log", "sqrt" or None, not {value!r}.'
        )
    return None if value == "none" else value
