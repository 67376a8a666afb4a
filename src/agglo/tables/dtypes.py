"""Turn pandas' numbers, dates and durations into plain numbers."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from agglo.tables.kinds import Kind, Reason, Unusable


def typed_numbers(series: pd.Series) -> tuple[Kind, np.ndarray] | None:
    """Read a column whose dtype is for numbers, dates or durations."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if (letter := series.dtype.kind) in "Mm":
        return Kind.DATE if letter == "M" else Kind.DURATION, as_days(series)
    if letter == "c":
        raise Unusable(Reason.COMPLEX)
    if letter not in "biuf":
        return None
    if isinstance(series.dtype, np.dtype):
        return Kind.NUMBER, series.to_numpy()
    return Kind.NUMBER, series.to_numpy(np.float64, na_value=np.nan)


def from_objects(values: pd.Index) -> pd.Series | None:
    """Give a dtype to Python objects that are all numbers, dates or durations."""
    found = pd.api.types.infer_dtype(values)
    if found in ("integer", "floating", "mixed-integer-float", "decimal"):
        try:
            return pd.Series(values.astype(np.float64))
        except OverflowError:
            raise Unusable(Reason.TOO_LARGE) from None
    if found in ("date", "datetime", "datetime64"):
        return pd.Series(pd.to_datetime(values, utc=True, errors="coerce"))
    if found == "period":
        return pd.Series([period.start_time for period in values])
    lengths = datetime.timedelta | np.timedelta64 | datetime.time
    if len(values) and all(isinstance(value, lengths) for value in values):
        return pd.Series(pd.to_timedelta(values.map(as_duration)))
    return None


def as_duration(value: Any) -> Any:
    """Turn a time of day into a duration. Spreadsheets store short ones as times."""
    if not isinstance(value, datetime.time):
        return value
    midnight = datetime.datetime.min
    return datetime.datetime.combine(midnight, value, tzinfo=None) - midnight


def as_days(times: pd.Series) -> np.ndarray:
    """Return durations in days, or dates in days since 1970."""
    if times.dtype.kind == "m":
        ticks = pd.TimedeltaIndex(times).to_numpy()
    else:
        dates = pd.DatetimeIndex(times)
        ticks = (dates if dates.tz is None else dates.tz_convert(None)).to_numpy()
    # Whole microseconds first, so that a value does not depend on its column's unit.
    whole = ticks.astype(f"{ticks.dtype.kind}8[us]")
    days = whole.view("m8[us]") / np.timedelta64(1, "D")
    if np.datetime_data(ticks.dtype)[0] == "ns":
        days += (ticks - whole) / np.timedelta64(1, "D")
    return days
