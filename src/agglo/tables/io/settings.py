"""What the user, or an earlier file, says about how to read a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    """The reading options of the command line. None means: detect it from the file."""

    sheet: str | None = None
    sep: str | None = None
    encoding: str | None = None
    header: int | None = None
    skip_rows: Sequence[range] = ()
    ragged: str | None = None
    number_repeats: bool = False
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    keep_case: bool = False
    # Whether +inf is a value, as it is among distances.
    keeps_infinity: bool = False
    # The code page of an earlier file. It is used for any text that is not Unicode.
    code_page: str | None = None


@dataclass(frozen=True)
class Habits:
    """How one file wrote its values. A later file is read in the same way."""

    decimal: str | None = None
    dates: str | None = None
    keep_case: bool = False
    missing: list[str] = field(default_factory=list)
    # The words that stood for a missing value in each column of levels.
    gaps: dict[str, list[str]] = field(default_factory=dict)
    # Columns that were written with percent signs.
    percentages: list[str] = field(default_factory=list)
    # Columns whose type the user set. Any word in them is a missing value.
    lenient: list[str] = field(default_factory=list)
    separator: str | None = None
    code_page: str | None = None
