"""Recognise whole numbers that are identifiers or codes, not measurements."""

import re

import numpy as np
import pandas as pd

from agglo.tables.columns import Column
from agglo.tables.kinds import Reason, Unusable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_ENTITY = (
    "(client|cust|customer|employee|flight|invoice|member|patient|product|store"
    "|subject|ticket|user)"
)
_SERIAL = "(no|nr|num|number|#)"
_PAPER = "(account|acct|case|doc|invoice|order|rec|ref|seq|serial)"
# A column with a code name is never a measurement. A column with a serial name is an
# identifier if its values are distinct.
_CODE_NAME = re.compile(
    r"^id\b|\b(id|uid|key|code|zip|zipcode|postcode|phone|ssn|sku)$"
    rf"|^{_ENTITY}(id| {_SERIAL})?$"
)
_TIME_NAME = re.compile(r"\b(age|year|month|week|day|hour|time)s?\b")
_SERIAL_NAME = re.compile(rf"(^| )({_PAPER}?{_SERIAL}|index|idx|row|rownames|unnamed)$")
# In fewer rows, any count may happen to take only a few values.
_FEWEST_ROWS = 20
# A value is rare if it has under this part of an equal share of the rows.
_RARE_CODE = 0.2


def is_named_as_code(column: Column) -> bool:
    """Say whether a number is a code for groups. Raise Unusable for an identifier."""
    if float(column.data[0]) % 1 > 0:
        return False
    words = " ".join(_WORD.findall(column.name)).lower()
    if _counts_rows(column.data) and not _TIME_NAME.search(words):
        raise Unusable(Reason.ROW_COUNT)
    is_code = bool(_CODE_NAME.search(words))
    if not (is_code or _SERIAL_NAME.search(words)) or not _is_whole(column):
        return False
    values = column.data[~column.is_missing()]
    if len(pd.unique(values)) > 0.95 * len(values):
        raise Unusable(Reason.SERIAL_NUMBER)
    return is_code


def is_flag(column: Column, least: float, greatest: float) -> bool:
    """Say whether a number with this range is only ever 0 or 1, or only 1 or 2."""
    is_short = len(column.data) < _FEWEST_ROWS
    pairs = [(0, 1)] if is_short else [(0, 1), (1, 2)]
    return (least, greatest) in pairs and _is_whole(column)


def may_be_code(column: Column, least: float, greatest: float) -> bool:
    """Say whether a number looks like the codes of a category.

    Codes run from 1 to at most 9, or from 0 to 2 or 3. A count usually has a longer
    range from 0, or its highest value is rare.
    """
    is_run = (least == 1 and 3 <= greatest <= 9) or (least == 0 and greatest in (2, 3))
    if not is_run or len(column.data) < _FEWEST_ROWS or not _is_whole(column):
        return False
    equal_count = np.count_nonzero(~column.is_missing()) / (greatest - least + 1)
    return bool(np.count_nonzero(column.data == greatest) >= _RARE_CODE * equal_count)


def _is_whole(column: Column) -> bool:
    return (
        column.data.dtype.kind != "f" or not (np.floor(column.data) < column.data).any()
    )


def _counts_rows(values: np.ndarray) -> bool:
    """Say whether a column rises by one in each row, from a usual first number."""
    n, first = len(values), float(values[0])
    plausible = (first in (0, 1) and n >= 10) or (first >= 1000 and n >= 50)
    return (
        plausible
        and float(values[-1]) == first + n - 1
        and bool((np.diff(values) == 1).all())
    )
