"""Read space-separated columns, as R's `write.table` and NumPy's `savetxt` write."""

import codecs
import re
from itertools import islice

from agglo.tables.io.delimited import Content

_TOP_LINES = 30
_LINE = re.compile(rb"[^\r\n]+")
_QUOTED = re.compile(rb'"[^"]*"')
_SPACES = re.compile(rb" +")
# Clustal counts the rows of its identity matrix, as in "  1: name  100.00".
_COUNTER = re.compile(rb"^ *\d+: +(?=\S)")
_NUMBER = re.compile(rb"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|NA|TRUE|FALSE")


def top_lines(data: Content, count: int) -> list[bytes]:
    """Return the first lines that are not blank."""
    lines = (found[0].removeprefix(codecs.BOM_UTF8) for found in _LINE.finditer(data))
    return list(islice(filter(bytes.strip, lines), count))


def all_lines(data: Content) -> list[bytes]:
    return bytes(data).removeprefix(codecs.BOM_UTF8).splitlines()


def rewrite_spaces(data: Content) -> bytes | None:
    """Put tabs between the fields, if the only separator is the space."""
    lines = [_QUOTED.sub(b'""', line) for line in top_lines(data, _TOP_LINES)]
    lines = [line for line in lines if not line.startswith(b"#")]
    # Two fields may be one, as in 1 250. Titles and the header hold no numbers.
    counts = list(map(_count_fields, lines))
    if max(counts, default=0) < 3 or 2 * sum(map(bool, counts)) < len(lines):
        return None
    # If single spaces split the rows evenly, two spaces together mean an empty cell.
    top, *rest = (line.count(b" ") for line in lines)
    is_even = len(set(rest)) == 1 and rest[0] - top in (0, 1)
    is_padded = not is_even or b"  " in lines[0] or lines[-1].startswith(b" ")
    first, *others = all_lines(data)
    if all(map(_COUNTER.match, lines)):
        first, *others = (_COUNTER.sub(b"", line) for line in [first, *others])
    # NumPy writes a header as a comment.
    if first.startswith(b"# ") and len(first.split()) - 1 == counts[0]:
        first = first[2:]
    return b"\n".join(_with_tabs(line, is_padded) for line in [first, *others])


def _count_fields(line: bytes) -> int:
    """Count the fields of a space-separated row of data. Any other line gives 0."""
    if any(separator in line for separator in b"\t;|"):
        return 0
    fields = line.split()
    are_numbers = (_NUMBER.fullmatch(field) for field in fields[1:])
    if b"," not in line:
        return len(fields) if any(are_numbers) else 0
    # The commas must all be decimal marks.
    ends_field = b", " in line or (b"," in fields[0] and not fields[0][:1].isdigit())
    return len(fields) if len(fields) > 3 and not ends_field and all(are_numbers) else 0


def _with_tabs(line: bytes, is_padded: bool) -> bytes:
    if line.startswith(b"#"):
        return line
    parts = (line.strip() if is_padded else line).split(b'"')
    parts[::2] = [
        _SPACES.sub(b"\t", part) if is_padded else part.replace(b" ", b"\t")
        for part in parts[::2]
    ]
    return b'"'.join(parts)
