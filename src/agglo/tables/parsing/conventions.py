"""Decide the decimal mark or the order of dates, when one cell does not show it.

A column's other cells decide first, and then the table's other columns.
"""

from collections.abc import Iterable
from enum import Enum

from agglo.tables.parsing.dates import Dates
from agglo.tables.parsing.numbers import Numbers
from agglo.tables.parsing.text import Text, matches

# Each convention, as options and model files spell it, and in words.
CONVENTIONS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


class Cause(Enum):
    """What is unclear about a cell. The value follows that cell in a message."""

    MARK = "may have a decimal mark or a thousands separator"
    UNITS = "has a different unit from other cells"
    NO_DATE = "is not a date"
    ORDER = "may have the day or the month first"
    BOTH_ORDERS = "has a different order of day and month from other cells"


class Doubt(ValueError):
    """The cell at `row` is ambiguous. The cell at `other` may contradict it."""

    def __init__(self, cause: Cause, row: int, other: int = 0) -> None:
        super().__init__(cause, row, other)
        self.cause, self.row, self.other = cause, row, other


def agreed(evidence: Iterable[Iterable[str]]) -> str | None:
    """Return the one convention that the evidence shows, if there is just one."""
    shown = {each for found in evidence for each in found}
    return shown.pop() if len(shown) == 1 else None


def assume_point(text: Text, column: Numbers, separator: str | None) -> None:
    """Raise Doubt unless it is safe to assume a decimal point."""
    if not len(doubtful := column.doubtful()):
        return
    has_comma = "," in text[int(doubtful[0])].as_py()
    # A CSV file with decimal commas would have semicolons between its fields.
    if separator == "," and has_comma:
        return
    if has_comma or separator == ";" or _may_be_grouped(column):
        raise Doubt(Cause.MARK, int(doubtful[0]))


def _may_be_grouped(column: Numbers) -> bool:
    """Say whether 1.250 is ambiguous, as it is in a price, or next to 950."""
    point, comma = column.values["."], column.values[","]
    return column.is_price or bool((abs(point[point == comma]) >= 100).any())


def check_units(column: Numbers) -> None:
    """Raise Doubt if two cells have different units."""
    units = column.units
    # A currency sign is often left out, but 5 and 5% differ by a factor of 100.
    rivals = list(units if "%" in units else filter(None, units))
    if len(rivals) > 1:
        raise Doubt(Cause.UNITS, *sorted(units[unit] for unit in rivals[:2]))


def choose_order(text: Text, column: Dates, order: str | None) -> str | None:
    """Check the `order` that the evidence shows; None means that it does not matter."""
    if clash := [row for each, row in column.orders.items() if each != order]:
        raise Doubt(Cause.BOTH_ORDERS, clash[0])
    if order or not len(doubtful := column.doubtful()):
        return order
    # Nobody who puts the month first writes 01.02.2024.
    if matches(text.take(doubtful), r"^\s*\d+\.").all():
        return "dmy"
    raise Doubt(Cause.ORDER, int(doubtful[0]))
