"""Read a column of text as numbers, however they are written."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agglo.tables.parsing.text import (
    Text,
    among,
    any_byte,
    as_text,
    distinct,
    flags,
    fold,
    matches,
    null_unless,
    pack,
    unpack,
)

# What stands for a missing number or date, in lower case.
MISSING_WORDS = (
    *("", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "?", r"\n"),
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat", "null", "(null)", "none"),
    *("nil", "missing", "(blank)", "n/d", "n.d.", "k.a.", "#na", "#nv"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
# In a column longer than _LONG, shortcuts are first tried on this many cells.
_SAMPLE, _LONG = 200, 3000
_COMMA, _POINT, _ZERO = b",.0"
_SHAPE_OF = np.frombuffer(bytes.maketrans(b"23456789", b"11111111"), np.uint8)
_INTEGER = re.compile(r"-?[0-9]+")

CURRENCY_CODES = (
    "eur|euros?|usd|gbp|chf|jpy|cny|cad|aud|inr|sek|nok|dkk|pln|czk|brl|rub"
)
_UNIT = (
    rf"(?:[a-z]{{0,3}}\p{{Sc}}|%|{CURRENCY_CODES}"
    r"|kr\.?|zł|kc\x{30c}|руб\.?|грн|円|元)"  # noqa: RUF001
)
_WRITTEN = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_UNIT}?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>(?:e[-+]?\d+)?)"
    rf" ?(?P<after>{_UNIT}?)(?P<last>-?)(?P<close>\)?)$"
)
# Groups of three, or India's groups of two, then perhaps a fraction.
_WITH_POINT = r"^(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$"
_WITH_COMMA = r"^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?$"
# A price such as 50.- or 50,- is whole, and not negative.
_NO_CENTS = r"(\d[.,])[-\x{2014}]{1,2}([^-\d]|$)"
_UNPROVING = r"^([-+]?[1-9]\d{0,2}[.,]\d{3}|\D*)$"
# A whole number with leading zeros, or with more digits than a float is sure to keep.
_CODE = r"^\s*(0\d+|-?\d{16,})\s*$"


@dataclass
class Numbers:
    """A column's cells as numbers, with NaN for missing values and words."""

    # The values under each decimal mark. They differ for cells such as 1,234.
    values: dict[str, np.ndarray]
    words: np.ndarray
    # The decimal marks that some cell proves.
    marks: set[str] = field(default_factory=set)
    # The first cell with each currency or percent sign; "" is a bare number.
    units: dict[str, int] = field(default_factory=dict)
    # The spellings of a missing value that occur, and how often.
    missing_words: dict[str, int] = field(default_factory=dict)

    @property
    def is_price(self) -> bool:
        return bool(self.units.keys() - {"", "%"})

    def doubtful(self) -> np.ndarray:
        """Return the rows whose value depends on the decimal mark."""
        point, comma = self.values["."], self.values[","]
        if point is comma:
            return np.empty(0, np.intp)
        return np.flatnonzero((point < comma) | (point > comma))


def read_numbers(text: Text, missing: list[str]) -> Numbers:
    """Read every cell that is a number. `missing` adds to the words for missing values.

    The first two readers are shortcuts, which return None for anything unusual.
    """
    named = {}
    if missing:
        is_named = pc.is_in(pc.ascii_lower(text), as_text(missing))
        named, text = _count(text.filter(is_named)), pc.if_else(is_named, "", text)
    column = _read_plain(text) or _read_shapes(text) or _read_written(text, missing)
    column.missing_words |= named
    # A code for missing values, such as -999, may also be written -999.0.
    for code in filter(_INTEGER.fullmatch, missing):
        if (is_code := column.values["."] == float(code)).any():
            earlier = column.missing_words.get(code, 0)
            column.missing_words[code] = earlier + int(is_code.sum())
            for mark, values in column.values.items():
                column.values[mark] = np.where(is_code, np.nan, values)
    return column


class Bare(NamedTuple):
    """How bare numbers were written: `mark` is empty if all are whole."""

    mark: str
    is_proved: bool
    missing_words: dict[str, int]


def read_bare(text: pa.Array, out: np.ndarray) -> Bare | None:
    """Read cells into `out`, if all are missing or finite numbers and none is a code.

    If no cell proves that a mark is decimal, it is assumed only for a point among
    numbers below 100. Those show no sign of a thousands separator.
    """
    mark = "," if _holds(text, ",") else "." * _holds(text, ".")
    if (cast := _cast(text, mark)) is None:
        return None
    out[:], missing_words = cast
    largest = max(np.fmax.reduce(out), -np.fmin.reduce(out))
    if np.isinf(largest) or find_code(text, out) is not None:
        return None
    is_proved = bool(mark) and _proves(text[:_SAMPLE], mark)
    if mark and not is_proved and (largest >= 100 or mark == ","):
        return Bare(mark, True, missing_words) if _proves(text, mark) else None
    return Bare(mark, is_proved, missing_words)


def _count(cells: Text) -> dict[str, int]:
    found = pc.value_counts(cells).to_pylist()
    return {each["values"]: each["counts"] for each in found if each["values"]}


def _read_plain(text: Text) -> Numbers | None:
    """Read bare numbers, with one decimal mark, by Arrow's cast."""
    top = text[:_SAMPLE] if len(text) > _LONG else text
    mark = "," if _holds(top, ",") else "."
    # A cast that fails is slow, so try the first cells first.
    cast = _cast(top, mark)
    if cast and len(text) > len(top):
        cast = _cast(text, mark)
    if cast is None:
        return None
    has_mark = _holds(text, mark)
    if has_mark and not any(_proves(cells, mark) for cells in (text[:_SAMPLE], text)):
        return None
    values, missing_words = cast
    marks = {mark} if has_mark else set()
    words = np.zeros(len(text), bool)
    return Numbers(
        dict.fromkeys(".,", values), words, marks, missing_words=missing_words
    )


def _holds(text: Text, letter: str) -> bool:
    return any_byte(text, lambda letters: (letters == ord(letter)).any())


def _proves(text: Text, mark: str) -> bool:
    """Say whether some cell has `mark` where it cannot separate thousands."""
    marked = text.filter(pc.match_substring(text, mark))
    return not matches(marked, _UNPROVING).all()


def _cast(text: Text, mark: str) -> tuple[np.ndarray, dict[str, int]] | None:
    """Return the numbers and the words for missing values. None if there are others."""
    cells, missing_words = text, {}
    if mark == ",":
        if _holds(text, "."):
            return None
        letters, starts = unpack(text)
        is_comma = (letters == _COMMA).view(np.uint8)
        cells = pack(letters + is_comma * np.uint8(_POINT - _COMMA), starts)
    is_filled = pc.cast(pc.binary_length(cells), pa.bool_())
    if any_byte(cells, lambda letters: letters.max() >= ord("A")):
        # Numbers sort before letters, so one comparison finds words such as NA.
        missing_words = _count(text.filter(is_word := pc.greater(cells, "A")))
        if not all(word.lower() in MISSING_WORDS for word in missing_words):
            return None
        is_filled = pc.and_not(is_filled, is_word)
    if not pc.all(is_filled).as_py():
        cells = null_unless(is_filled, cells)
    try:
        numbers = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False), missing_words


def _read_shapes(text: Text) -> Numbers | None:
    """Read a long column of formatted numbers through its few shapes.

    The shape of $3,250.75 is $1,110.11. It has the same sign, unit and decimal
    places, so only the cell's digits remain to be read.
    """
    if len(text) < _LONG:
        return None
    letters, starts = unpack(text)
    is_digit = letters - np.uint8(_ZERO) < 10
    shapes, codes = distinct(pack(_SHAPE_OF[letters], starts))
    if matches(shapes, r"\d[eE][-+\d]|[^\P{Nd}01]|(\d\D*){16}").any():
        return None
    model = _read_written(shapes, [])
    if model.words.any() or np.isinf(model.values["."]).any():
        return None
    figures = pc.replace_substring_regex(shapes, r"\D", "")
    lengths = pc.binary_length(figures).to_numpy()
    ends = np.append(0, lengths[codes].cumsum()).astype(np.int32)
    digits, shape_digits = _whole(pack(letters[is_digit], ends)), _whole(figures)
    values = {}
    for mark, of_shape in model.values.items():
        # Dividing two exact floats gives the nearest float, as parsing would.
        ratio = shape_digits.clip(1) / np.where(of_shape == 0, 1, of_shape)
        divisor = np.sign(ratio) * 10 ** np.log10(abs(ratio)).round()
        values[mark] = digits / divisor[codes]
    units = {unit: int((codes == i).argmax()) for unit, i in model.units.items()}
    missing_words = (
        _count(text.filter(np.isnan(values["."]))) if model.missing_words else {}
    )
    return Numbers(values, np.zeros(len(text), bool), model.marks, units, missing_words)


def _whole(digits: pa.Array) -> np.ndarray:
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.int64()).to_numpy()


def _read_written(text: Text, missing: list[str]) -> Numbers:
    """Read each distinct cell, with its signs and separators."""
    cells, codes = distinct(text)
    # Folding would turn a footnote's superscript into a digit of the number.
    folded = fold(pc.replace_substring_regex(cells, r"\p{No}", "*"))
    is_missing = among(folded, [*MISSING_WORDS, *missing])
    for typographic, typed in ((r"[\x{2212}\x{2013}]", "-"), (r"\x{2019}", "'")):
        folded = pc.replace_substring_regex(folded, typographic, typed)
    folded = pc.replace_substring_regex(folded, _NO_CENTS, r"\100\2")
    parts = pc.extract_regex(folded, _WRITTEN)
    part = {f.name: parts.field(f.name) for f in parts.type}
    unit = pc.binary_join_element_wise(part["before"], part["after"], "")
    sign = pc.binary_join_element_wise(
        *(part[name] for name in ("open", "sign", "inner", "last", "close")), ""
    )
    fits = flags(parts.is_valid()) & ~is_missing & among(sign, ["", "+", "-", "()"])
    # If every number ends in a dash, as in 50- and 55-, these are ranges.
    fits &= (fits & among(part["last"], [""])).any()
    as_point = fits & matches(part["digits"], _WITH_POINT)
    as_comma = fits & matches(part["digits"], _WITH_COMMA)
    is_number = as_point | as_comma
    # Moving the point, unlike dividing by 100, reads 0.7% exactly as 0.007.
    is_percent = among(unit, ["%"]) & among(part["power"], [""])
    power = pc.if_else(is_percent, "e-2", part["power"])
    factor = np.where(among(sign, ["-", "()"]), -1.0, 1.0)
    point = factor * _convert(part["digits"], power, as_point, ".")
    comma = factor * _convert(part["digits"], power, as_comma, ",")
    is_infinite = ~is_missing & matches(folded, r"^[-+]?(inf|infinity|∞)$")
    point[is_infinite] = comma[is_infinite] = np.inf

    counts = np.bincount(codes, minlength=len(cells))
    spelt = np.flatnonzero(is_missing & ~among(folded, [""]))
    proofs = {".": as_point & ~as_comma, ",": as_comma & ~as_point}
    kinds, kind_of = distinct(unit)
    signed = np.where(is_number & (point != 0) & (comma != 0), kind_of, -1)[codes]
    seen, first = np.unique(signed, return_index=True)
    return Numbers(
        {
            ".": np.where(as_point, point, comma)[codes],
            ",": np.where(as_comma, comma, point)[codes],
        },
        ~(is_number | is_missing | is_infinite)[codes],
        {mark for mark, proof in proofs.items() if proof.any()},
        {kinds[k].as_py(): int(i) for k, i in zip(seen, first, strict=True) if k >= 0},
        {cells[i].as_py(): int(counts[i]) for i in spelt},
    )


def _convert(digits: Text, power: Text, valid: np.ndarray, mark: str) -> np.ndarray:
    bare = pc.replace_substring_regex(digits, rf"[^\d{mark}]", "")
    bare = pc.binary_join_element_wise(pc.replace_substring(bare, ",", "."), power, "")
    numbers = pc.cast(pc.if_else(valid, bare, None), pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def find_code(text: Text, values: np.ndarray, code: str = _CODE) -> int | None:
    """Return the first cell whose digits a number would lose, as 00123 does.

    Only padded or very large numbers are matched with the pattern `code`.
    """
    # A leading space, plus sign or zero sorts before the digit 1.
    padded = flags(pc.less(text, "1")) & (values >= 1)
    suspects = np.flatnonzero(padded | (abs(values) >= 1e15))
    if len(suspects):
        are_codes = matches(text.take(suspects), code)
        if are_codes.any():
            return int(suspects[are_codes.argmax()])
    return None
