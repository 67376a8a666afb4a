"""Small operations on Arrow columns of text, and on the text of messages."""

import shlex
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Text: TypeAlias = pa.Array | pa.ChunkedArray

# The last of Unicode's variation selectors, to which no standard gives a meaning.
SELECTORS = "".join(map(chr, range(0xE01E8, 0xE01F0)))
# Terminal colour codes, and characters that take no room.
_INVISIBLE = r"\x1b\[[0-9;]*m|[\x{feff}\x{200b}\x{200e}\x{200f}\x{ad}" + SELECTORS + "]"
_SPACES = r"[\s\pZ\p{Cc}]+"


def as_text(words: Iterable[str | None]) -> pa.Array:
    return pa.array(words, pa.string())


def as_valid_text(words: Iterable[str]) -> pa.Array:
    """Convert a program's strings, which may hold halves of surrogate pairs."""
    encoded = [word.encode(errors="backslashreplace") for word in words]
    return pa.array(encoded, pa.string())


def flags(mask: Text) -> np.ndarray:
    """Return an Arrow mask as a NumPy one, with False for null."""
    mask = mask.combine_chunks() if isinstance(mask, pa.ChunkedArray) else mask
    mask = mask.fill_null(False) if mask.null_count else mask
    return mask.to_numpy(zero_copy_only=False)


def matches(text: Text, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


def among(text: Text, words: Iterable[str]) -> np.ndarray:
    return flags(pc.is_in(text, as_text(words)))


def distinct(text: Text) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct cells, and each row's position among them."""
    coded = pc.dictionary_encode(text)
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    cells, codes = coded.dictionary, coded.indices
    if codes.null_count:
        codes = codes.fill_null(len(cells))
        cells = pa.concat_arrays([cells, pa.nulls(1, cells.type)])
    return cells, codes.to_numpy()


def pick(text: Text, rows: np.ndarray) -> Text:
    """Return some rows. Arrow's `take` would copy all of them."""
    if len(rows) > 100:
        return text.take(rows)
    return as_text(text[row].as_py() for row in rows.tolist())


def _bytes_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts


def any_byte(text: Text, test: Callable[[np.ndarray], Any]) -> bool:
    """Say whether `test` holds for the bytes of any stretch of cells."""
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    stretches = (_bytes_of(chunk)[0] for chunk in chunks if len(chunk))
    return any(test(letters) for letters in stretches if len(letters))


def unpack(text: Text) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes of all cells, end to end, and where each cell starts.

    NumPy changes a byte many times faster than Arrow changes a string.
    """
    cells = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    letters, starts = _bytes_of(cells)
    return letters, starts - starts[0] if starts[0] else starts


def may_start_with(text: Text, letters: str) -> np.ndarray:
    """Flag the cells that are empty or start with one of `letters`, and few more."""
    is_first = np.isin(np.arange(256), [letter.encode()[0] for letter in letters])
    data, starts = unpack(text)
    is_empty = starts[1:] == starts[:-1]
    if not len(data):
        return is_empty
    return is_empty | is_first.take(data.take(starts[:-1], mode="clip"))


def pack(letters: np.ndarray, starts: np.ndarray) -> pa.Array:
    """Undo `unpack`."""
    buffers = pa.py_buffer(starts), pa.py_buffer(letters)
    return pa.StringArray.from_buffers(len(starts) - 1, *buffers)


def null_unless(keep: Text, text: Text) -> Text:
    """Make the cells null where `keep` is false. `text` must have no nulls.

    Older versions of Arrow's `if_else` corrupt the last cells of a sliced array when
    they do this. So it gets one array that starts at the start of its buffer.
    """
    if not len(text):
        return text
    keep = keep.combine_chunks() if isinstance(keep, pa.ChunkedArray) else keep
    return pc.if_else(keep, pack(*unpack(text)), None)


def _may_be_untidy(letters: np.ndarray) -> bool:
    return (
        letters.min() < ord(" ") or letters.max() > ord("~") or b"  " in bytes(letters)
    )


def tidy(text: Text) -> Text:
    """Remove extra spaces and invisible characters."""
    if not any_byte(text, _may_be_untidy):  # compiling the patterns takes longer
        return pc.ascii_trim(text, " ")
    visible = pc.replace_substring_regex(text, _INVISIBLE, "")
    return pc.utf8_trim(pc.replace_substring_regex(visible, _SPACES, " "), " ")


def fold(text: Text, keep_case: bool = False) -> Text:
    """Return a key that all spellings of a word share."""
    key = pc.utf8_normalize(tidy(text), "NFKD")
    # Use upper case first, so that both Greek sigmas and both Turkish i's agree.
    return key if keep_case else pc.utf8_lower(pc.utf8_upper(key))


def fold_words(words: Iterable[str], keep_case: bool = False) -> list[str]:
    return fold(as_text(words), keep_case).to_pylist()


def shown(cell: str) -> str:
    """Quote a cell for a message."""
    return repr(cell if len(cell) <= 50 else cell[:47] + "...")


def option(name: str, value: object) -> str:
    """Format an option so that it can be pasted into a shell."""
    return f"{name}{'=' if str(value)[:1] == '-' else ' '}{shlex.quote(str(value))}"


def list_rows(rows: Iterable[int], most: int = 5) -> str:
    """Return "row 3", or "rows 3, 7, 8 and 120 more"."""
    numbers = list(rows)
    rest = f" and {len(numbers) - most:,} more" if len(numbers) > most else ""
    noun = "row" if len(numbers) == 1 else "rows"
    return f"{noun} {', '.join(map(str, numbers[:most]))}{rest}"
