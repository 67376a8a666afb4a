"""Lay out text for a terminal."""

import textwrap
from collections.abc import Sequence

from agglo._base.wording import one_line

_WIDTH = 88


def wrap(text: str, indent: int = 0) -> str:
    """Break a sentence into lines, at spaces only."""
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def align(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Return the lines of a table. `sides` has "<" or ">" for each column."""
    cells = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(map("{:{}{}}".format, row, sides, widths)).rstrip() for row in cells
    ]
