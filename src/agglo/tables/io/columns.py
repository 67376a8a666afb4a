"""Decide each column's type, and settle what one column cannot tell alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from agglo._base.wording import count_of
from agglo._base.work import map_columns
from agglo.tables.columns import MOST_LEVELS
from agglo.tables.io.levels import read_levels
from agglo.tables.io.settings import Habits, Settings
from agglo.tables.io.table import SHORT, Table
from agglo.tables.parsing.dates import Dates, read_dates
from agglo.tables.parsing.guessing import (
    SAMPLE,
    are_abbreviations,
    guess_kind,
    sample_of,
    why_text,
)
from agglo.tables.parsing.numbers import (
    Numbers,
    read_numbers,
    read_together,
)
from agglo.tables.parsing.text import among, fold_words, matches, option, shown

_BATCH = 50


@dataclass
class Values:
    """Typed columns, on an index of the file's row numbers."""

    frame: pd.DataFrame
    notes: list[str]
    habits: Habits
    # The columns in which every cell is a number or empty.
    numeric: set[str]


def read_values(
    table: Table,
    names: Sequence[str],
    settings: Settings,
    types: Mapping[str, str] | None = None,
    expected: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[str]] | None = None,
    earlier: Habits | None = None,
) -> Values:
    """Read the named columns as numbers, dates or categories.

    `types` are the user's orders: a cell that does not fit becomes a gap. The
    rest describe an earlier file. A cell that does not fit an `expected` type is
    refused, `levels` are the spellings to use, and `earlier` settles what this
    file leaves open.
    """
    earlier = earlier or Habits()
    missing = fold_words([*settings.missing, *earlier.missing])
    keep_case = settings.keep_case or earlier.keep_case
    settings = replace(settings, missing=missing, keep_case=keep_case)
    reader = _Reader(
        table, settings, types or {}, expected or {}, levels or {}, earlier
    )
    return reader.read(names)


@dataclass
class _Reader:
    table: Table
    settings: Settings
    types: Mapping[str, str]
    expected: Mapping[str, str]
    levels: Mapping[str, Sequence[str]]
    earlier: Habits
    notes: dict[str, list[str]] = field(default_factory=dict)
    gaps: dict[str, list[str]] = field(default_factory=dict)

    def read(self, names: Sequence[str]) -> Values:
        rows = len(self.table.rows)
        batched = self._read_wide(names)
        left = [name for name in names if name not in batched]
        found = dict(zip(left, map_columns(self._classify, left, rows), strict=True))
        marks = [c.marks for c in found.values() if isinstance(c, Numbers)]
        # A batch takes every point for a decimal mark, which a comma puts in doubt.
        if self.settings.decimal == "," or any("," in each for each in marks):
            found |= {name: self._classify(name) for name in batched}
        else:
            found |= batched
        numbers = {n: c for n, c in found.items() if isinstance(c, Numbers)}
        dates = {n: c for n, c in found.items() if isinstance(c, Dates)}
        spelt = set(fold_words(gap for c in numbers.values() for gap in c.gaps))
        rest = [name for name, column in found.items() if column is None]
        categories = map_columns(lambda name: self._as_levels(name, spelt), rest, rows)
        values = dict(zip(rest, categories, strict=True))
        decimal = self.settings.decimal or _agreed(c.marks for c in numbers.values())
        order = self.settings.dates or _agreed(c.orders for c in dates.values())
        values |= {n: self._as_numbers(n, c, decimal) for n, c in numbers.items()}
        values |= {n: self._as_dates(n, c, order) for n, c in dates.items()}
        index = pd.Index(self.table.rows, name="row")
        frame = pd.DataFrame({name: values[name] for name in names}, index, copy=False)
        notes = [f"{n}: {note}" for n in names for note in self.notes.get(n, ())]
        percentages = [name for name, column in numbers.items() if "%" in column.units]
        settings = self.settings
        habits = Habits(
            decimal,
            order,
            settings.keep_case,
            list(settings.missing),
            self.gaps,
            percentages,
            [name for name in self.types if name in numbers or name in dates],
            self.table.separator,
        )
        numeric = {n for n, c in numbers.items() if not (c.gaps or c.words.any())}
        return Values(frame, notes, habits, numeric)

    def _note(self, name: str, note: str) -> None:
        self.notes.setdefault(name, []).append(note)

    def _read_wide(self, names: Sequence[str]) -> dict[str, Numbers]:
        """Read a wide table's bare numbers a batch of columns at a time."""
        table = self.table
        if len(names) < _BATCH or len(table.rows) >= SHORT or self.settings.missing:
            return {}
        likely = [
            name
            for name in names
            if name not in table.stored and self._may_be_number(name)
        ]
        found: dict[str, Numbers] = {}
        for start in range(0, len(likely), _BATCH):
            batch = likely[start : start + _BATCH]
            columns = read_together([table.cells[name] for name in batch])
            found.update(zip(batch, columns or (), strict=False))
        return found

    def _may_be_number(self, name: str) -> bool:
        kind = self.types.get(name) or self.expected.get(name)
        first = self.table.cells[name][0].as_py()
        return kind == "number" if kind else first[-1:].isdigit()

    def _classify(self, name: str) -> Numbers | Dates | None:
        """Return the column as numbers or dates, or None for levels."""
        text, missing = self.table.cells[name], list(self.settings.missing)
        kind = self.types.get(name) or self.expected.get(name)
        is_guessed = kind is None
        kind = kind or guess_kind(text, missing)
        if kind == "category":
            return None
        column = (
            self._parse_numbers(name) if kind == "number" else read_dates(text, missing)
        )
        if is_guessed and (why := why_text(text, column)):
            retype = option("--type", f"{name}={kind}")
            self._note(name, f"{why} To change that, pass {retype}.")
            return None
        if column.words.any():
            self._settle_words(name, kind, column.words, is_guessed)
        return column

    def _settle_words(
        self, name: str, kind: str, words: np.ndarray, is_guessed: bool
    ) -> None:
        """Refuse words among numbers or dates, unless the user has set the type."""
        first, cells = int(words.argmax()), count_of(int(words.sum()), "cell")
        word = self.table.cells[name][first].as_py().strip()
        if name in self.types:
            note = f"{cells} with no {kind}, such as {shown(word)}, read as gaps."
            self._note(name, note)
            return
        ways = [
            f"{option('--missing', word)} to read it as a gap",
            f"--skip-rows {self.table.rows[first]} to leave the row out",
            f"{option('--type', f'{name}={kind}')} to read all words there as gaps",
        ]
        if is_guessed:
            ways.append(f"{option('--type', f'{name}=category')} to read it as levels")
        others = f" (one of {cells})" if words.sum() > 1 else ""
        raise ValueError(
            f"{self.table.place(name, first)}, which is not a {kind}{others}. "
            f"Pass {', '.join(ways[:-1])}, or {ways[-1]}."
        )

    def _parse_numbers(self, name: str) -> Numbers:
        text, missing = self.table.cells[name], list(self.settings.missing)
        if (stored := self.table.stored.get(name)) is None:
            return read_numbers(text, missing)
        # A cell stored as a number is one, whatever the decimal mark of the others.
        is_stored = ~np.isnan(stored)
        if missing:
            is_stored &= ~among(text, missing)
        if is_stored.all():
            return Numbers(dict.fromkeys(".,", stored), ~is_stored)
        column = read_numbers(pc.if_else(is_stored, "", text), missing)
        values = {m: np.where(is_stored, stored, v) for m, v in column.values.items()}
        return replace(column, values=values)

    def _as_numbers(self, name: str, column: Numbers, usual: str | None) -> np.ndarray:
        mark = self.settings.decimal or _agreed([column.marks]) or usual
        if mark is None and len(doubtful := column.doubtful()):
            mark = self._assume_decimal(name, column, int(doubtful[0]))
        # 1,2 could also be a list.
        if "," in column.marks and self.table.separator == ",":
            self._note(name, "commas are read as decimal marks.")
        values = column.values[mark or "."]
        if (infinite := np.isinf(values)).any():
            first = int(infinite.argmax())
            if name not in self.types:
                word = self.table.cells[name][first].as_py().strip()
                raise ValueError(
                    f"{self.table.place(name, first)}, which is infinite. "
                    f"Pass {option('--missing', word)} to read it as a gap."
                )
            values = np.where(infinite, np.nan, values)
            cells = count_of(int(infinite.sum()), "infinite value")
            self._note(name, f"{cells} read as gaps.")
        self._check_units(name, column, values)
        if column.gaps:
            cells = count_of(sum(column.gaps.values()), "cell")
            words = ", ".join(map(shown, list(column.gaps)[:5]))
            self._note(name, f"{words} read as a gap, in {cells}.")
        return values

    def _assume_decimal(self, name: str, column: Numbers, row: int) -> str:
        """Choose the decimal mark of a file in which no cell proves one."""
        has_comma = "," in self.table.cells[name][row].as_py()
        if self.earlier.decimal and self.earlier.separator == self.table.separator:
            return self.earlier.decimal
        # Where decimals take a comma, the fields of a CSV file take a semicolon.
        if self.table.separator == "," and has_comma:
            self._note(name, "commas separate thousands. If not, pass --decimal comma.")
        elif has_comma or self.table.separator == ";" or _may_be_grouped(column):
            raise ValueError(
                f"{self.table.place(name, row)}, where the mark may start the decimals "
                "or separate thousands. Pass --decimal comma or --decimal point."
            )
        return "."

    def _check_units(self, name: str, column: Numbers, values: np.ndarray) -> None:
        units = column.units
        # A currency sign is often left out, but 5 and 5% are a hundredfold apart.
        rivals = list(units if "%" in units else filter(None, units))
        retype = option("--type", f"{name}=number")
        if len(rivals) > 1 and name not in self.types:
            one, other = sorted(units[unit] for unit in rivals[:2])
            cell = shown(self.table.cells[name][other].as_py())
            raise ValueError(
                f"{self.table.place(name, one)} but {cell} in row "
                f"{self.table.rows[other]}, and their units differ. "
                f"Convert them, or pass {retype} to take them as they are."
            )
        if "%" in units:
            self._note(name, "percentages are read as fractions: 25% is 0.25.")
        elif rivals:
            self._note(name, "read as numbers, without the currency sign.")
        was_percent = name in self.earlier.percentages and name not in self.types
        if was_percent and "%" not in units and (large := abs(values) > 1).any():
            raise ValueError(
                f"{self.table.place(name, int(large.argmax()))}, but the model's file "
                f"had percent signs there. Add them, or pass {retype} if 1 means 100%."
            )

    def _as_dates(self, name: str, column: Dates, usual: str | None) -> np.ndarray:
        order = self.settings.dates or _agreed([column.orders]) or usual
        if clash := [row for each, row in column.orders.items() if each != order]:
            first = "day" if clash[0] == column.orders.get("dmy") else "month"
            rival = f"--dates {order}" if self.settings.dates else "other rows"
            raise ValueError(
                f"{self.table.place(name, clash[0])}, with the {first} first, unlike "
                f"{rival}. Correct the file, or pass {option('--ignore', name)}."
            )
        if len(doubtful := column.doubtful()):
            # Nobody who puts the month first writes 01.02.2024.
            has_dots = matches(
                self.table.cells[name].take(doubtful), r"^\s*\d+\."
            ).all()
            order = order or self.earlier.dates or ("dmy" if has_dots else None)
            if order is None:
                raise ValueError(
                    f"{self.table.place(name, int(doubtful[0]))}, and no date shows if "
                    "the day or the month comes first. Pass --dates dmy or --dates mdy."
                )
            first = "day" if order == "dmy" else "month"
            self._note(name, f"dates are read with the {first} first.")
        return column.values[order or "dmy"]

    def _as_levels(self, name: str, spelt_gaps: set[str]) -> Any:
        text = self.table.cells[name]
        is_guessed = name not in self.types and name not in self.expected
        is_long = is_guessed and len(text) > 10 * SAMPLE
        if is_long and pc.count_distinct(sample_of(text)).as_py() > MOST_LEVELS:
            # Names or free text, which nothing reads level by level.
            return pd.arrays.ArrowStringArray(text)
        gaps = [*self.settings.missing, *self.earlier.gaps.get(name, ()), "#n/a"]
        # NA is a gap where the file's numbers say so, unless it is one code of many.
        if is_guessed and spelt_gaps and not are_abbreviations(sample_of(text)):
            gaps += spelt_gaps - {"none", "nil"}
        known = self.levels.get(name, ())
        levels = read_levels(text, gaps, self.settings.keep_case, known)
        if levels.gaps:
            self.gaps[name] = levels.gaps
            words = ", ".join(shown(word.upper()) for word in levels.gaps)
            cells = count_of(levels.gap_count, "cell")
            self._note(name, f"{words} read as a gap, in {cells}.")
        if levels.joined:
            more = levels.joined_count - len(levels.joined)
            rest = f" and {more:,} more alike" if more else ""
            self._note(
                name,
                f"read {', '.join(levels.joined)}{rest}. "
                "If letter case matters, pass --keep-case.",
            )
        return levels.values


def _may_be_grouped(column: Numbers) -> bool:
    """Say whether 1.250 is in doubt, as it is in a price, or beside a bare 950."""
    point, comma = column.values["."], column.values[","]
    is_price = bool(column.units.keys() - {"", "%"})
    return is_price or bool((abs(point[point == comma]) >= 100).any())


def _agreed(evidence: Iterable[Iterable[str]]) -> str | None:
    """Return the one convention that the evidence shows, if there is just one."""
    shown = {each for found in evidence for each in found}
    return shown.pop() if len(shown) == 1 else None
