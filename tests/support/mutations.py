"""Damage a file as editing, a failed copy or a wrong export might."""

import re

from support.fuzzing import pick

CELLS = [
    b"", b" ", b"NA", b"nan", b"inf", b"-inf", b"-1", b"0", b"-0", b"1e308", b"1e999",
    b"1e-320", b"99999999999999999999", b"1,5", b"5%", b"$3", b"(2)", b"x", b"-",
    b"TRUE", b"2024-02-30", b"31/01/2024", b"[1, 2]", b"[]", b'"', b'"a\nb"', b"=1+1",
    b"#", b"$x^$", "é²٣".encode(), b"\xff", b"\0", b"Total", b"a" * 300,
]  # fmt: skip


def mutated(content, rng):
    """Return the bytes after one to three changes."""
    for _ in range(pick(rng, [1, 1, 1, 2, 3])):
        content = pick(rng, [_cell, _cell, _line, _line, _column, _bytes])(content, rng)
    return content


def _cell(content, rng):
    if not (cells := list(re.finditer(rb"[^,;\s]+", content))):
        return content
    old, new = pick(rng, cells), pick(rng, [pick(rng, CELLS), pick(rng, cells)[0]])
    if rng.integers(6) == 0:
        return content.replace(old[0], new)
    return content[: old.start()] + new + content[old.end() :]


def _line(content, rng):
    lines = content.split(b"\n")
    i, other = rng.integers(len(lines)), pick(rng, lines)
    changes = [[], [lines[i]] * 2, [other], [b"", lines[i]], [lines[i] + other]]
    if rng.integers(8) == 0:
        return b"\n".join(lines[: i + 1])
    lines[i : i + 1] = pick(rng, [*changes, [pick(rng, CELLS), lines[i]]])
    return b"\n".join(lines)


def _column(content, rng):
    """Drop a column, repeat it, or fill it with one value."""
    separator = max([b",", b";", b"\t", b" "], key=content.count)
    rows = [line.split(separator) for line in content.split(b"\n")]
    j, count, cell = rng.integers(len(rows[0])), rng.integers(3), pick(rng, CELLS)
    for row in rows[1:] if count == 1 else rows:
        if j < len(row):
            row[j : j + 1] = [cell] if count == 1 else [row[j]] * count
    return b"\n".join(map(separator.join, rows))


def _bytes(content, rng):
    at = rng.integers(len(content) + 1)
    new = pick(rng, [b"", rng.bytes(1), rng.bytes(4), b",", b";", b"\t", b" ", b"\r"])
    return content[:at] + new + content[at + pick(rng, [0, 1, 1, 4, len(content)]) :]
