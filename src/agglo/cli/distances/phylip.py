"""PHYLIP's distance matrices: a count, then each name with its row of distances.

The matrix is a square or one triangle, with or without the diagonal. A row may
continue over several lines.
"""

import re
from collections.abc import Callable, Iterator
from itertools import product

from agglo.cli.distances.spaces import all_lines, top_lines
from agglo.tables.io.delimited import Content
from agglo.tables.parsing.text import shown

# A name and the fields of its distances.
Row = tuple[bytes, list[bytes]]
Split = Callable[[bytes], Row]
# The columns that row i of n fills.
Span = Callable[[int, int], range]

_STRICT_NAME_LETTERS = 10
_COUNT = re.compile(rb"\s*(\d{1,9})\s*")
_NUMBER = re.compile(rb"[-+]?(\.?\d[\d.]*(e[-+]?\d+)?|nan?|inf)", re.IGNORECASE)
_SPANS: tuple[Span, ...] = (
    lambda i, n: range(n),
    lambda i, n: range(i),
    lambda i, n: range(i + 1),
    lambda i, n: range(i + 1, n),
    lambda i, n: range(i, n),
)


def _split_relaxed(line: bytes) -> Row:
    """Split a name of any length from the first number that follows it."""
    fields = line.split()
    starts = (i for i in range(1, len(fields)) if _NUMBER.fullmatch(fields[i]))
    start = next(starts, len(fields))
    return b" ".join(fields[:start]), fields[start:]


def _split_at_tab(line: bytes) -> Row:
    name, _, rest = line.strip().partition(b"\t")
    return name.strip(), rest.split()


def _split_strict(line: bytes) -> Row:
    """Split off a padded name, which may end in a number or touch the first one."""
    text = line.decode()
    name, rest = text[:_STRICT_NAME_LETTERS], text[_STRICT_NAME_LETTERS:]
    return name.strip().encode(), rest.encode().split()


def rewrite_phylip(data: Content) -> bytes | None:
    """Return a PHYLIP matrix as a tab-separated square, with names on both sides."""
    top = top_lines(data, 3)
    count = _COUNT.fullmatch(top[0]) if len(top) == 3 else None
    if not count or int(count[1]) < 2:
        return None
    if len(top[1].split()) == 1 and _NUMBER.fullmatch(top[2].strip()):
        return None  # one column of numbers
    n, lines = int(count[1]), list(filter(bytes.strip, all_lines(data)))[1:]
    furthest: list[Row] = []
    whole: list[tuple[list[Row], Span]] = []
    for split, span in product((_split_relaxed, _split_at_tab, _split_strict), _SPANS):
        rest = iter(lines)
        rows = _read_rows(rest, n, split, span)
        after = next(rest, None)
        if len(rows) == n and after is None:
            # The 1 in a name such as "Sample 1" can look like a diagonal value.
            if _has_even_diagonal(rows, span):
                return _as_table(rows, span)
            whole.append((rows, span))
        elif len(rows) == n and after and _COUNT.fullmatch(after):
            raise ValueError("The PHYLIP file holds several matrices. Keep only one.")
        furthest = max(furthest, rows, key=_count_distances)
    if whole:
        return _as_table(*whole[0])
    # A table under a title such as 2024 can fit a triangle's first rows by chance.
    if _count_distances(furthest) < 3:
        return None
    last = shown(furthest[-1][0].decode())
    raise ValueError(
        f"The file starts as a PHYLIP matrix of {n:,} names, but the text after row "
        f"{len(furthest):,} ({last}) does not fit. Correct the count on the first "
        "line, or the number of distances in the next row."
    )


def _count_distances(rows: list[Row]) -> int:
    return sum(len(fields) for _, fields in rows)


def _read_rows(lines: Iterator[bytes], n: int, split: Split, span: Span) -> list[Row]:
    """Read up to n rows, as far as they fit."""
    rows: list[Row] = []
    while len(rows) < n and (line := next(lines, None)):
        name, fields = split(line)
        wanted = len(span(len(rows), n))
        while len(fields) < wanted and (more := next(lines, b"").split()):
            if not _NUMBER.fullmatch(more[0]):
                return rows
            fields += more
        # The table's reader will report any other words among the numbers.
        if len(fields) != wanted or not all(map(_NUMBER.fullmatch, fields[:1])):
            break
        rows.append((name, fields))
    return rows


def _has_even_diagonal(rows: list[Row], span: Span) -> bool:
    spans = (span(i, len(rows)) for i in range(len(rows)))
    cells = {rows[i][1][i - own.start] for i, own in enumerate(spans) if i in own}
    return len(cells) <= 1


def _as_table(rows: list[Row], span: Span) -> bytes:
    names = [b'"%s"' % name.replace(b'"', b'""') for name, _ in rows]
    lines = [b"\t".join([b"name", *names])]
    for i, (_, fields) in enumerate(rows):
        own = span(i, n := len(rows))
        cells = [names[i], *[b""] * own.start, *fields, *[b""] * (n - own.stop)]
        lines.append(b"\t".join(cells))
    return b"\n".join(lines)
