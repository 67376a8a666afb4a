"""A segmentation as an Excel workbook. No cell of it is a formula."""

import datetime
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from agglo.segmentation.explain.comparison import WHOLE, compare, in_order
from agglo.segmentation.explain.lines import is_share
from agglo.segmentation.model.description import Description
from agglo.segmentation.model.summary import (
    write_findings,
    write_overview,
    write_remarks,
)
from agglo.tables.arguments import name_text
from agglo.tables.io import writing
from agglo.tables.kinds import Kind

_SHARE, _COUNT = "0.0%", "#,##0"
_BOLD, _WRAPPED = Font(bold=True), Alignment(wrap_text=True, vertical="top")
_HEADING = PatternFill("solid", fgColor="E3E7EA")
# An index is marked from 120 up and from 80 down, as is usual in market research.
_MARKED = 20
_ABOVE, _BELOW = (PatternFill("solid", fgColor=x) for x in ("F8D7BF", "C5DDF2"))
_SHEET_TYPES = (
    str,
    int,
    float,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    Decimal,
)


class _Sheet:
    def __init__(self, book: Workbook, title: str, widths: Sequence[float]) -> None:
        self.sheet = book.create_sheet(title)
        for number, width in enumerate(widths, 1):
            self.sheet.column_dimensions[get_column_letter(number)].width = width

    def cell(self, value: Any, **style: Any) -> Any:
        value = writing.sheet_value(
            value.item() if isinstance(value, np.number) else value
        )
        if isinstance(value, str):
            cell = writing.text_cell(self.sheet, value)
        else:
            cell = WriteOnlyCell(self.sheet, value)
        for name, setting in style.items():
            setattr(cell, name, setting)
        return cell

    def add(self, values: Iterable[Any], formats: Sequence[str | None]) -> None:
        """Add a row. The cells without a number format hold text, which is wrapped."""
        self.sheet.append(
            [
                self.cell(value, number_format=form)
                if form
                else self.cell(value, alignment=_WRAPPED)
                for value, form in zip(values, formats, strict=True)
            ]
        )

    def head(self, titles: Iterable[Any]) -> None:
        style = {"font": _BOLD, "fill": _HEADING, "alignment": _WRAPPED}
        self.sheet.append([self.cell(title, **style) for title in titles])


def write_workbook(
    file: BinaryIO,
    description: Description,
    rules: pd.DataFrame,
    rows: pd.DataFrame | None,
) -> None:
    """Write the segments, the comparison, the rules and any labelled `rows`."""
    # A sheet that is left half written cannot be closed, so check the rows first.
    columns = None if rows is None else _as_columns(rows)
    book = Workbook(write_only=True)
    _add_segments(book, description)
    _add_comparison(book, description)
    sheet = _Sheet(book, "Rules", [10, 36, 70, 11, 11])
    sheet.head(["Segment", "Name", "Rule", "Coverage", "Precision"])
    for x in rules.itertuples():
        values = x.segment, description.names[x.segment], x.rule
        sheet.add([*values, x.coverage, x.precision], ["0", None, None, _SHARE, _SHARE])
    if columns is not None:
        widths = [min(max(len(column[0]) + 3, 12), 40) for column in columns]
        sheet = _Sheet(book, "Rows", widths)
        sheet.sheet.freeze_panes = "A2"
        lines = zip(*columns, strict=True)
        sheet.head(next(lines))
        writing.append_rows(sheet.sheet, lines)
    book.save(file)


def _add_segments(book: Workbook, description: Description) -> None:
    record, stability = description.record, description.details.assessment.stability
    sheet = _Sheet(book, "Segments", [10, 36, 10, 9, 10, 70])
    sheet.head(["Segment", "Name", "Rows", "Share", "Stability", "Traits"])
    for segment, name in enumerate(description.names):
        traits = "\n".join(
            f"{x.trait}: {x.in_segment} against {x.overall}"
            for x in description.traits(segment, 5)
        )
        figures = record.sizes[segment], record.shares[segment], stability[segment]
        formats = ["0", None, _COUNT, _SHARE, "0.00", None]
        sheet.add([segment, name, *figures, traits], formats)
    sheet.sheet.append([])
    findings = write_findings(description) + write_remarks(description)
    for sentence in findings + write_overview(record):
        sheet.sheet.append([sheet.cell(sentence)])


def _add_comparison(book: Workbook, description: Description) -> None:
    record, names, k = description.record, description.names, description.k
    shown = in_order(description.details.lines, record.ranking)
    frame = compare(description.details.lines, shown, list(range(k)))
    longest = max((len(line.label) for line in shown), default=0)
    sheet = _Sheet(
        book, "Comparison", [min(max(longest + 2, 16), 50), *[17] * (3 * k + 1)]
    )
    sheet.sheet.freeze_panes = "B3"
    blanks = [None] * (k - 1)
    titles = "Mean, or share of rows", "Index (all = 100)", "Share of the total"
    sheet.head([None, titles[0], *blanks, None, titles[1], *blanks, titles[2], *blanks])
    sheet.head(["Variable", *names, WHOLE.capitalize(), *names, *names])
    sizes = ["Rows", *record.sizes, record.sizes.sum(), *[None] * k, *record.shares]
    sheet.add(sizes, [None, *[_COUNT] * (2 * k + 1), *[_SHARE] * k])
    for line, figures in zip(shown, frame.to_numpy(object), strict=True):
        form = _number_format(line)
        label = line.label + " (days)" * (line.kind == Kind.DURATION)
        cells = [sheet.cell(label, font=Font(bold=bool(line.leads)))]
        cells += [sheet.cell(_plain(x), number_format=form) for x in figures[: k + 1]]
        for index in figures[k + 1 : -k]:
            cells.append(sheet.cell(index, number_format="0"))
            if abs(index - 100) >= _MARKED:
                cells[-1].fill = _ABOVE if index > 100 else _BELOW
        cells += [sheet.cell(share, number_format=_SHARE) for share in figures[-k:]]
        sheet.sheet.append(cells)


def _number_format(line: Any) -> str:
    if is_share(line):
        return _SHARE
    if line.kind == Kind.DATE:
        return "yyyy-mm-dd"
    if line.overall_sd >= 100:
        return _COUNT
    return "0.00" if line.overall_sd >= 0.1 else "General"


def _plain(value: Any) -> Any:
    """Convert a frame's value to a Python type that a sheet can hold."""
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, datetime.datetime):
        # In UTC, since a sheet has no zones.
        if value.tzinfo:
            value = value.astimezone(datetime.UTC).replace(tzinfo=None)
        return value.date() if value.time() == datetime.time.min else value
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, _SHEET_TYPES) else str(value)


def _as_columns(rows: pd.DataFrame) -> list[list[Any]]:
    writing.check_sheet(len(rows) + 1, rows.shape[1], "Pass rows=False.")
    return [
        writing.sheet_column(
            name_text(name), map(_plain, series.tolist()), "Pass rows=False."
        )
        for name, series in rows.items()
    ]
