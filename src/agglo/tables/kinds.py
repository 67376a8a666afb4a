"""The kinds of column, and the reasons why a column cannot be used."""

from enum import Enum, StrEnum


class Kind(StrEnum):
    """What a column holds. Model files and the option `--type` use the values."""

    NUMBER = "number"
    DATE = "date"
    DURATION = "duration"
    CATEGORY = "category"
    ORDINAL = "ordinal"


class Reason(Enum):
    """Why a column cannot be used to find groups. The value is shown in messages."""

    EMPTY = "empty"
    CONSTANT = "constant"
    NEARLY_CONSTANT = "constant except for a few rows"
    ROW_COUNT = "an identifier: it counts the rows"
    SERIAL_NUMBER = "an identifier, by its name and its distinct whole numbers"
    IDENTIFIER = "an identifier: most of its values are distinct"
    FREE_TEXT = "free text: most of its values are distinct"
    MOSTLY_DISTINCT = "too many levels: most of its values are distinct"
    MOSTLY_RARE = "most of its {:,} levels are rare"
    TOO_MANY_LEVELS = "too many levels: over {:,}"
    AMBIGUOUS = "text that looks like dates or amounts, but {}: convert it to use it"
    COLLECTIONS = "its cells hold lists or other collections"
    COMPLEX = "it holds complex numbers"
    TOO_LARGE = "it holds a number too large for a float"


class Unusable(ValueError):
    """A column cannot be used, for a `reason` whose text takes the `details`."""

    def __init__(self, reason: Reason, *details: object) -> None:
        super().__init__(reason, *details)
        self.reason = reason

    def __str__(self) -> str:
        return self.reason.value.format(*self.args[1:])
