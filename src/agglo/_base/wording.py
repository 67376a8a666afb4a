"""Format numbers, dates and shares as text for people to read."""

import math
from collections.abc import Sequence

import numpy as np

# Past this many days from 1970, a date is shown as that number.
_LAST_DAY = 1e10
_PLURALS = {"axis": "axes", "category": "categories"}


def count_of(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else _PLURALS.get(noun, noun + 's')}"


def list_names(names: Sequence[object], most: int = 12) -> str:
    """Quote the first few names."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def show_share(share: float) -> str:
    """Return a percentage that says 0% and 100% only when they are true."""
    if math.isnan(share):
        return "n/a"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1 - 1e-12:
        return ">99.9%"
    return (
        f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share <= 0.999 else f"{share:.0%}"
    )


def show_value(value: float, kind: str = "number", spread: float = math.inf) -> str:
    """Round to three digits, or to as many as show a tenth of `spread`."""
    if math.isnan(value):
        return "n/a"
    if kind == "date" and abs(value) < _LAST_DAY:
        return show_date(value, "D" if spread > 5 else "m" if spread > 0.01 else "s")
    unit = " days" if kind == "duration" else ""
    # The mean of a centred column is zero, except for rounding.
    if abs(value) < 1e-4 * min(10 * spread, 1) and spread < math.inf:
        return f"0{unit}"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}{unit}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    if 0 < spread < math.inf:
        fine = 1 - math.floor(math.log10(spread))
        decimals = min(max(decimals, fine), fine + 2)
    # A year gets no separator. It is under 10,000, and varies by under 1,000.
    comma = "," if abs(value) >= 1e4 or 1000 <= spread < math.inf else ""
    return f"{value:z{comma}.{max(decimals, 0)}f}{unit}"


def show_date(days: float, unit: str = "auto") -> str:
    """Format days since 1970 as an ISO date, rounded to NumPy's `unit`."""
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(np.datetime_as_string(moment, unit)).replace("T", " ")  # type: ignore[call-overload]


def one_line(text: str) -> str:
    """Replace line breaks and control characters in a user's text by spaces."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)
