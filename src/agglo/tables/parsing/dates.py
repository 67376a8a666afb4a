"""Read a column of text as dates, in any common format."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.parsing.numbers import MISSING_WORDS
from agglo.tables.parsing.text import (
    Text,
    among,
    distinct,
    flags,
    fold,
    matches,
    null_unless,
)

_MOMENT = (
    r"^(?P<day>.*?)(?:(?:,? |t)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_ENDS = "tember|ember|ruary|uary|ober|ust|ch|il|e|y|t"
# These steps reduce a date to its day, month and year, separated by single spaces.
_SIMPLIFY = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (rf"({_MONTHS})({_MONTH_ENDS})?", r" \1 "),
    (r"[-/., 年月日]+", " "),
    (r"^ | $", ""),
)
_CERTAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %Y")
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
# Not versions such as 1.2.10, nor lists such as "1, 2, 10".
_IN_FIGURES = (
    r"^(\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4})$"
)
_MONTH_IN_FIGURES = {
    "%Y %m": r"^(19|20)\d\d[-/]\d\d$",
    "%m %Y": r"^\d\d[-/](19|20)\d\d$",
}
# A spreadsheet's count of days, from 1954 to 2064.
_SERIAL, _SERIAL_ZERO = r"^[2-5]\d{4}$", np.datetime64("1899-12-30")
_NEVER = np.datetime64("NaT", "us")


@dataclass
class Dates:
    """A column's cells as dates and times, with NaT for missing values and words."""

    # The values with the day first, and with the month first.
    values: dict[str, np.ndarray]
    words: np.ndarray
    # The first cell that proves each order.
    orders: dict[str, int] = field(default_factory=dict)

    def doubtful(self) -> np.ndarray:
        """Return the rows whose value depends on the order."""
        dmy, mdy = self.values["dmy"], self.values["mdy"]
        if dmy is mdy:
            return np.empty(0, np.intp)
        return np.flatnonzero(dmy.view("i8") != mdy.view("i8"))


def read_dates(text: Text, missing: list[str]) -> Dates:
    """Read every cell that is a date, with or without a time of day."""
    iso = None if missing else _read_iso(text)
    return iso or _read_spelt(text, missing)


def are_seasons(text: Text) -> bool:
    """Say whether all cells such as 2010-11 name two consecutive years."""
    cells = pc.unique(text.filter(matches(text, r"^\d{4}[-/]\d\d$"))).to_pylist()
    return {(int(cell[5:]) - int(cell[:4])) % 100 for cell in cells} == {1}


def _read_iso(text: Text) -> Dates | None:
    try:
        for cells in (text[:100], text):  # a cast that fails is slow
            filled = null_unless(pc.not_equal(cells, ""), cells)
            moments = pc.cast(filled, pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    values = moments.to_numpy(zero_copy_only=False)
    return Dates(dict.fromkeys(_ORDERS, values), np.zeros(len(text), bool))


def _read_spelt(text: Text, missing: list[str]) -> Dates:
    cells, codes = distinct(text)
    folded = fold(cells)
    is_missing = among(folded, [*MISSING_WORDS, *missing])
    parts = pc.extract_regex(folded, _MOMENT)
    days, day_of = distinct(parts.field("day"))
    clock = np.where(is_missing, np.timedelta64("NaT", "s"), _read_clock(parts))
    dmy, mdy = ((each[day_of] + clock)[codes] for each in _read_days(days))
    proofs = {
        "dmy": np.isnat(mdy) > np.isnat(dmy),
        "mdy": np.isnat(dmy) > np.isnat(mdy),
    }
    return Dates(
        {
            "dmy": np.where(np.isnat(dmy), mdy, dmy),
            "mdy": np.where(np.isnat(mdy), dmy, mdy),
        },
        np.isnat(dmy) & np.isnat(mdy) & ~is_missing[codes],
        {order: int(proof.argmax()) for order, proof in proofs.items() if proof.any()},
    )


def _read_days(days: pa.Array) -> list[np.ndarray]:
    """Return the days read with the day first, and with the month first."""
    in_figures, is_serial = matches(days, _IN_FIGURES), matches(days, _SERIAL)
    months = {layout: matches(days, form) for layout, form in _MONTH_IN_FIGURES.items()}
    for pattern, replacement in _SIMPLIFY:
        days = pc.replace_substring_regex(days, pattern, replacement)
    spelt = days.to_numpy(zero_copy_only=False)

    def attempt(formats: tuple[str, ...], rows: np.ndarray) -> np.ndarray:
        found = np.full(len(spelt), _NEVER)
        for layout in formats:
            if (left := rows & np.isnat(found)).any():
                parsed = pd.to_datetime(spelt[left], format=layout, errors="coerce")
                found[left] = parsed.to_numpy("M8[us]")
        return found

    # Each attempt is slow. Every certain format has a year or the name of a month.
    may_fit = matches(days, r"^\w+( \w+){1,2}$") & matches(days, rf"\d{{4}}|{_MONTHS}")
    certain = attempt(_CERTAIN, ~in_figures & may_fit)
    for layout, rows in (months | {"%Y%m%d": matches(days, r"^\d{8}$")}).items():
        certain[rows] = attempt((layout,), rows)[rows]
    certain[is_serial] = _SERIAL_ZERO + spelt[is_serial].astype(int).astype("m8[D]")
    return [
        np.where(in_figures, attempt(formats, in_figures), certain)
        for formats in _ORDERS.values()
    ]


def _read_clock(parts: pa.StructArray) -> np.ndarray:
    """Return the time since midnight, in UTC where a zone is given."""

    def number(name: str) -> np.ndarray:
        digits = parts.field(name)
        return pc.if_else(pc.equal(digits, ""), "0", digits).cast("double").to_numpy()

    hour, half = number("hour"), parts.field("half")
    hours = np.where(among(half, [""]), hour, hour % 12 + 12 * among(half, ["pm"]))
    zone = 60 * number("zone_hour") + number("zone_minute")
    east = np.where(flags(pc.equal(parts.field("sign"), "-")), -zone, zone)
    seconds = 60 * (60 * hours + number("minute") - east) + number("second")
    clock = np.round(seconds * 1e6).astype("m8[us]")
    return np.where(hour > 24, np.timedelta64("NaT", "s"), clock)
