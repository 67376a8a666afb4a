"""Read a column of text as numbers, however they are written."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from agglo.cli.reading.text import Text, among, distinct, flags, fold, matches

# What stands for a missing number or date, in lower case.
GAP_WORDS = (
    *("", "-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "?", r"\n"),
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "nat", "null", "(null)", "none"),
    *("nil", "missing", "(blank)", "n/d", "n.d.", "k.a.", "#na", "#nv"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
_COMMON_GAPS = ("", "NA", "N/A", "NULL", "null", "#N/A")
_SAMPLE = 200

_UNIT = (
    r"(?:[a-z]{0,3}\p{Sc}|%|eur|euros?|usd|gbp|chf|jpy|cny|cad|aud|inr|sek|nok|dkk"
    r"|pln|czk|brl|rub|kr\.?|zł|kc\x{30c}|руб\.?|грн|円|元)"  # noqa: RUF001
)
_WRITTEN = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{_UNIT}?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>(?:e[-+]?\d+)?)"
    rf" ?(?P<after>{_UNIT}?)(?P<last>-?)(?P<close>\)?)$"
)
# Groups of three, or India's groups of two, then perhaps a fraction.
_WITH_POINT = r"^(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$"
_WITH_COMMA = r"^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


@dataclass
class Numbers:
    """A column's cells as numbers, with NaN for gaps and words."""

    # The values under each decimal mark. They differ for cells such as 1,234.
    values: dict[str, np.ndarray]
    words: np.ndarray
    # The decimal marks that some cell proves.
    marks: set[str] = field(default_factory=set)
    # The first cell with each currency or percent sign; "" is a bare number.
    units: dict[str, int] = field(default_factory=dict)
    # The spellings of a gap that occur, and how often.
    gaps: dict[str, int] = field(default_factory=dict)

    def doubtful(self) -> np.ndarray:
        """Return the rows whose value depends on the decimal mark."""
        point, comma = self.values["."], self.values[","]
        return np.flatnonzero([] if point is comma else abs(point - comma) > 0)


def read_numbers(text: Text, missing: list[str]) -> Numbers:
    """Read every cell that is a number. `missing` adds to the words for a gap."""
    plain = None if missing else _read_plain(text)
    return plain or _read_written(text, missing)


def _read_plain(text: Text) -> Numbers | None:
    """Read bare numbers at Arrow's speed, or return None if there is any doubt."""
    sample = text[:_SAMPLE].to_pylist()
    mark = "," if any("," in cell for cell in sample) else "."
    try:
        _cast(text[:_SAMPLE], mark)
        numbers = _cast(text, mark)
    except pa.ArrowInvalid:
        return None
    if mark == "," and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    marked = text[:_SAMPLE].filter(pc.match_substring(text[:_SAMPLE], mark))
    if matches(marked, _EITHER).all():
        marked = text.filter(pc.match_substring(text, mark))
        if len(marked) and matches(marked, _EITHER).all():
            return None
    spelt = pc.value_counts(text.filter(np.isnan(numbers))).to_pylist()
    return Numbers(
        dict.fromkeys(".,", numbers),
        np.zeros(len(text), bool),
        {mark} if len(marked) else set(),
        gaps={gap["values"]: gap["counts"] for gap in spelt if gap["values"]},
    )


def _cast(text: Text, mark: str) -> np.ndarray:
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    is_gap = pc.equal(text, "")
    # Digits sort before letters, so one comparison rules out the spelt gaps.
    if pc.any(pc.greater(text, "A")).as_py():
        is_gap = pc.is_in(text, pa.array(_COMMON_GAPS))
    if pc.any(is_gap).as_py():
        text = pc.if_else(is_gap, None, text)
    return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


def _read_written(text: Text, missing: list[str]) -> Numbers:
    """Read each distinct cell, with its signs and separators."""
    cells, codes = distinct(text)
    # Folding would turn a footnote's raised digit into part of the number.
    folded = fold(pc.replace_substring_regex(cells, r"\p{No}", "*"))
    is_gap = among(folded, [*GAP_WORDS, *missing])
    for typographic, typed in ((r"[\x{2212}\x{2013}]", "-"), (r"\x{2019}", "'")):
        folded = pc.replace_substring_regex(folded, typographic, typed)
    parts = pc.extract_regex(folded, _WRITTEN)
    part = {f.name: parts.field(f.name) for f in parts.type}
    unit = pc.binary_join_element_wise(part["before"], part["after"], "")
    sign = pc.binary_join_element_wise(
        *(part[name] for name in ("open", "sign", "inner", "last", "close")), ""
    )
    fits = flags(parts.is_valid()) & ~is_gap & among(sign, ["", "+", "-", "()"])
    as_point = fits & matches(part["digits"], _WITH_POINT)
    as_comma = fits & matches(part["digits"], _WITH_COMMA)
    is_number = as_point | as_comma
    # Moving the point, unlike dividing by 100, reads 0.7% exactly as 0.007.
    is_percent = among(unit, ["%"]) & among(part["power"], [""])
    power = pc.if_else(is_percent, "e-2", part["power"])
    factor = np.where(among(sign, ["-", "()"]), -1.0, 1.0)
    point = factor * _convert(part["digits"], power, as_point, ".")
    comma = factor * _convert(part["digits"], power, as_comma, ",")
    is_infinite = ~is_gap & matches(folded, r"^[-+]?(inf|infinity|∞)$")
    point[is_infinite] = comma[is_infinite] = np.inf

    counts = np.bincount(codes, minlength=len(cells))
    spelt = np.flatnonzero(is_gap & ~among(folded, [""]))
    proofs = {".": as_point & ~as_comma, ",": as_comma & ~as_point}
    kinds, kind_of = distinct(unit)
    signed = np.where(is_number & (point != 0) & (comma != 0), kind_of, -1)[codes]
    seen, first = np.unique(signed, return_index=True)
    return Numbers(
        {
            ".": np.where(as_point, point, comma)[codes],
            ",": np.where(as_comma, comma, point)[codes],
        },
        ~(is_number | is_gap | is_infinite)[codes],
        {mark for mark, proof in proofs.items() if proof.any()},
        {kinds[k].as_py(): int(i) for k, i in zip(seen, first, strict=True) if k >= 0},
        {cells[i].as_py(): int(counts[i]) for i in spelt},
    )


def _convert(digits: Text, power: Text, valid: np.ndarray, mark: str) -> np.ndarray:
    bare = pc.replace_substring_regex(digits, rf"[^\d{mark}]", "")
    bare = pc.binary_join_element_wise(pc.replace_substring(bare, ",", "."), power, "")
    numbers = pc.cast(pc.if_else(valid, bare, None), pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def find_code(text: Text, values: np.ndarray) -> int | None:
    """Return the first cell whose digits a number would lose, as 00123 does."""
    sizes = np.abs(values)
    # A leading space sorts before a leading zero, and both before any other digit.
    padded = flags(pc.less(text, "1")) & (values >= 1)
    suspects = np.flatnonzero(padded | (sizes >= 1e15))
    if len(suspects):
        are_codes = matches(text.take(suspects), r"^\s*(0\d+|\d{16,})\s*$")
        if are_codes.any():
            return int(suspects[are_codes.argmax()])
    return None
