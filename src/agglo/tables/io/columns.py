"""Find the type of a file's column, and read it. An ambiguous column is refused."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from agglo._base.wording import count_of
from agglo.tables.columns import MOST_LEVELS
from agglo.tables.io.categories import read_category
from agglo.tables.io.settings import Habits, Settings
from agglo.tables.io.table import Table
from agglo.tables.io.typed import distinct_text, spell, to_values
from agglo.tables.kinds import Kind
from agglo.tables.parsing.conventions import (
    CONVENTIONS,
    Cause,
    Doubt,
    agreed,
    assume_point,
    check_units,
    choose_order,
)
from agglo.tables.parsing.dates import Dates, read_dates
from agglo.tables.parsing.guessing import (
    SAMPLE,
    are_abbreviations,
    are_labels,
    first_code,
    guess_kind,
    is_wordy,
    sample_of,
)
from agglo.tables.parsing.numbers import Numbers, read_numbers
from agglo.tables.parsing.text import among, distinct, fold, option, shown


def missing_note(words: list[str], count: int) -> str:
    listed = ", ".join(map(shown, words[:5]))
    return f"{listed} read as missing, in {count_of(count, 'cell')}."


@dataclass
class ColumnReader:
    """Reads the columns of `table`; the arguments are those of `read_values`."""

    table: Table
    settings: Settings
    types: Mapping[str, Kind]
    expected: Mapping[str, Kind]
    earlier: Habits
    notes: dict[str, list[str]] = field(default_factory=dict)
    missing_words: dict[str, list[str]] = field(default_factory=dict)

    def _note(self, name: str, note: str) -> None:
        self.notes.setdefault(name, []).append(note)

    def _wanted(self, name: str) -> Kind | None:
        return self.types.get(name) or self.expected.get(name)

    def _stated(self, name: str) -> Kind | None:
        """Return the kind in which the file stores a column, if that is to be kept."""
        kind = self.table.kinds.get(name)
        return kind if self._wanted(name) in (None, kind) else None

    def _typed_values(self, name: str) -> Any:
        column, missing = self.table.typed[name], self.settings.missing
        if (
            missing
            and (is_missing := among(fold(self.table.cells[name]), missing)).any()
        ):
            self._note_missing(
                name,
                pc.unique(self.table.cells[name].filter(is_missing)).to_pylist(),
                int(is_missing.sum()),
            )
            column = column.take(pa.array(np.arange(len(column)), mask=is_missing))
        return to_values(column)

    def _note_missing(self, name: str, words: list[str], count: int) -> None:
        self._note(name, missing_note(words, count))

    def classify(self, name: str) -> Numbers | Dates | None:
        """Return the column as numbers or dates, or None for anything else."""
        table, missing = self.table, list(self.settings.missing)
        if stated := self._stated(name):
            if stated not in (Kind.NUMBER, Kind.DATE):
                return None
            values, words = self._typed_values(name), np.zeros(len(table.rows), bool)
            if stated is Kind.NUMBER:
                return Numbers(dict.fromkeys(".,", values), words)
            return Dates(dict.fromkeys(("dmy", "mdy"), values), words)
        is_guessed = self._wanted(name) is None
        kind = self._wanted(name) or self._guess(name)
        if kind not in (Kind.NUMBER, Kind.DATE):
            return None
        text = table.cells[name]
        column = (
            self._parse_numbers(name)
            if kind == Kind.NUMBER
            else read_dates(text, missing)
        )
        if is_guessed and (why := self._why_text(name, column)):
            retype = option("--type", f"{name}={kind}")
            self._note(name, f"{why} To change that, pass {retype}.")
            return None
        if column.words.any():
            self._settle_words(name, kind, column.words, is_guessed)
        return column

    def _sample(self, name: str) -> Any:
        """Return a sample of a column as text, without converting the whole column."""
        if name in self.table.typed:
            return spell(sample_of(self.table.typed[name]))
        return sample_of(self.table.cells[name])

    def _guess(self, name: str) -> Kind:
        missing, typed = list(self.settings.missing), self.table.typed.get(name)
        if typed is None:
            return guess_kind(self.table.cells[name], missing)
        return guess_kind(spell(sample_of(typed.drop_null())), missing)

    def _why_text(self, name: str, column: Numbers | Dates) -> str | None:
        """Return the reason to read apparent numbers or dates as text, or None."""
        text = self.table.cells[name]
        if isinstance(column, Numbers):
            if (code := first_code(text, column)) is not None:
                example = shown(text[code].as_py())
                return f"codes such as {example} are levels, not numbers."
            if name in self.table.typed and are_labels(text, column, len(text)):
                return "numbers that the file stores as text are read as levels."
        if is_wordy(text, column):
            return "read as text, since it mixes numbers with many different words."
        return None

    def _settle_words(
        self, name: str, kind: Kind, words: np.ndarray, is_guessed: bool
    ) -> None:
        """Refuse words among numbers or dates, unless the user has set the type."""
        first, cells = int(words.argmax()), count_of(int(words.sum()), "cell")
        word = self.table.cells[name][first].as_py().strip()
        if name in self.types:
            note = f"{cells} with no {kind}, such as {shown(word)}, read as missing."
            self._note(name, note)
            return
        ways = [
            f"{option('--missing', word)} to read it as missing",
            f"--skip-rows {self.table.rows[first]} to leave the row out",
            f"{option('--type', f'{name}={kind}')} to read all words there as missing",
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
        # A cell that is stored as a number does not depend on the decimal mark.
        is_stored = ~np.isnan(stored)
        if missing:
            is_stored &= ~among(text, missing)
        if is_stored.all():
            return Numbers(dict.fromkeys(".,", stored), ~is_stored)
        column = read_numbers(pc.if_else(is_stored, "", text), missing)
        values = {m: np.where(is_stored, stored, v) for m, v in column.values.items()}
        return replace(column, values=values)

    def as_numbers(self, name: str, column: Numbers, usual: str | None) -> np.ndarray:
        mark = self.settings.decimal or agreed([column.marks]) or usual
        if mark is None and len(column.doubtful()):
            mark = self._assume_decimal(name, column)
        # 1,2 could also be a list.
        if "," in column.marks and self.table.separator == ",":
            self._note(name, "commas are read as decimal marks.")
        values = column.values[mark or "."]
        infinite = (
            values == -np.inf if self.settings.keeps_infinity else np.isinf(values)
        )
        if infinite.any():
            first = int(infinite.argmax())
            if name not in self.types:
                word = self.table.cells[name][first].as_py().strip()
                raise ValueError(
                    f"{self.table.place(name, first)}, which is infinite. "
                    f"Pass {option('--missing', word)} to read it as missing."
                )
            values = np.where(infinite, np.nan, values)
            cells = count_of(int(infinite.sum()), "infinite value")
            self._note(name, f"{cells} read as missing.")
        self._check_units(name, column, values)
        if column.missing_words:
            self._note_missing(
                name, list(column.missing_words), sum(column.missing_words.values())
            )
        return values

    def _assume_decimal(self, name: str, column: Numbers) -> str:
        """Choose the decimal mark of a file in which no cell proves one."""
        text, separator = self.table.cells[name], self.table.separator
        if self.earlier.decimal and self.earlier.separator == separator:
            return self.earlier.decimal
        try:
            assume_point(text, column, separator)
        except Doubt as doubt:
            raise ValueError(
                f"{self.table.place(name, doubt.row)}, which may have a decimal mark "
                "or a thousands separator. Pass --decimal comma or --decimal point."
            ) from None
        if "," in text[int(column.doubtful()[0])].as_py():
            self._note(name, "commas separate thousands. If not, pass --decimal comma.")
        return "."

    def _check_units(self, name: str, column: Numbers, values: np.ndarray) -> None:
        units, retype = column.units, option("--type", f"{name}=number")
        try:
            check_units(column)
        except Doubt as doubt:
            if name not in self.types:
                cell = shown(self.table.cells[name][doubt.other].as_py())
                raise ValueError(
                    f"{self.table.place(name, doubt.row)} but {cell} in row "
                    f"{self.table.rows[doubt.other]}, and their units differ. "
                    f"Convert them, or pass {retype} to use the numbers as they are."
                ) from None
        if "%" in units:
            self._note(name, "percentages are read as fractions: 25% is 0.25.")
        elif column.is_price:
            self._note(name, "read as numbers, without the currency sign.")
        was_percent = name in self.earlier.percentages and name not in self.types
        if was_percent and "%" not in units and (large := abs(values) > 1).any():
            raise ValueError(
                f"{self.table.place(name, int(large.argmax()))}, but the model's file "
                f"had percent signs there. Add them, or pass {retype} if 1 means 100%."
            )

    def as_dates(self, name: str, column: Dates, usual: str | None) -> np.ndarray:
        if not column.orders and not len(column.doubtful()):
            return column.values["dmy"]
        order = self.settings.dates or agreed([column.orders]) or usual
        if not column.orders:
            order = order or self.earlier.dates
        try:
            order = choose_order(self.table.cells[name], column, order) or "dmy"
        except Doubt as doubt:
            place = self.table.place(name, doubt.row)
            if doubt.cause is Cause.ORDER:
                raise ValueError(
                    f"{place}, and no date shows if the day or the month comes first. "
                    "Pass --dates dmy or --dates mdy."
                ) from None
            own = CONVENTIONS["dmy" if doubt.row == column.orders.get("dmy") else "mdy"]
            rival = f"--dates {order}" if self.settings.dates else "other rows"
            raise ValueError(
                f"{place}, with {own}. That does not agree with {rival}. Correct the "
                f"file, or pass {option('--ignore', name)}."
            ) from None
        if len(column.doubtful()):
            self._note(name, f"dates are read with {CONVENTIONS[order]}.")
        return column.values[order]

    def as_other(self, name: str, spelt_missing: set[str]) -> Any:
        """Return a column of durations or of levels."""
        if self._stated(name):
            return self._typed_values(name)
        table, is_guessed = self.table, self._wanted(name) is None
        if (
            is_guessed
            and name in table.typed
            and pa.types.is_nested(table.typed[name].type)
        ):
            return table.typed[name].to_numpy()  # lists and records cannot be levels
        is_long = is_guessed and len(table.rows) > 10 * SAMPLE
        if is_long and pc.count_distinct(self._sample(name)).as_py() > MOST_LEVELS:
            # Names or free text. No later step needs their levels.
            return pd.arrays.ArrowStringArray(table.cells[name])
        missing_words = [
            *self.settings.missing,
            *self.earlier.gaps.get(name, ()),
            "#n/a",
        ]
        # If NA is missing among the numbers, it is here too, except in a list of codes.
        if is_guessed and spelt_missing and not are_abbreviations(self._sample(name)):
            missing_words += spelt_missing - {"none", "nil"}
        cells, codes = (
            distinct_text(table.typed[name])
            if name in table.typed
            else distinct(table.cells[name])
        )
        join = name not in self.expected
        levels = read_category(
            cells, codes, missing_words, self.settings.keep_case, join
        )
        if levels.missing_words:
            self.missing_words[name] = levels.missing_words
            self._note_missing(
                name, [w.upper() for w in levels.missing_words], levels.missing_count
            )
        if levels.joined:
            advice = "If letter case matters, pass --keep-case."
            self._note(name, f"read {levels.joined}. {advice}")
        return levels.values
