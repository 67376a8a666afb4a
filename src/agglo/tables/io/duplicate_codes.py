"""Keep the bytes of a character that has two codes, as some do in cp932 and Big5.

Python reads both codes, but writes only one of them. So we add a variation selector
after a character that had the other code. The selector records which code that was.
Only the original cells hold selectors: `tidy` removes them from names and levels.
"""

import re
from functools import cache
from itertools import product

from agglo.tables.parsing.text import SELECTORS

_SELECTED = re.compile(f"(.[{SELECTORS}])")


@cache
def _other_codes(code_page: str) -> dict[str, list[bytes]]:
    """Return the two-byte codes of each letter that Python reads but never writes."""
    others: dict[str, list[bytes]] = {}
    for code in map(bytes, product(range(0x81, 0xFF), range(0x40, 0xFF))):
        letter = code.decode(code_page, "replace")
        written = letter.encode(code_page, "ignore")
        if len(letter) == 1 and len(written) == 2 and written != code:
            others.setdefault(letter, []).append(code)
    return others


def mark_codes(text: str, data: bytes, code_page: str) -> str:
    """Return the `text` of `data`, with the selectors that `encode_marked` needs."""
    is_kept = len(text) == len(data) or text.encode(code_page, "ignore") == data
    if is_kept or not (others := _other_codes(code_page)):
        return text
    parts, end = re.split(f"([{re.escape(''.join(others))}])", text), 0
    for i in range(1, len(parts), 2):
        end += len(parts[i - 1].encode(code_page, "ignore")) + 2
        if (code := data[end - 2 : end]) in (codes := others[parts[i]]):
            parts[i] += SELECTORS[codes.index(code)]
    return "".join(parts)


def encode_marked(text: str, code_page: str) -> bytes:
    """Undo `mark_codes`."""
    return b"".join(
        _other_codes(code_page)[part[0]][SELECTORS.index(part[1])]
        if i % 2
        else part.encode(code_page)
        for i, part in enumerate(_SELECTED.split(text))
    )
