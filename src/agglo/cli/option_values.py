"""Read and check the value of an option, for argparse's `type`."""

import contextlib
import csv
import re
from argparse import ArgumentTypeError

TYPES = ("number", "date", "category", "ordinal")
_TRANSFORMS = ("auto", "log", "sqrt", "none")
_SEPARATORS = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def read_segment_name(text: str) -> tuple[int, str]:
    number, _, name = text.partition("=")
    if not number.strip().isdecimal() or not name.strip():
        raise ArgumentTypeError(f"{text!r} is not of the form 0=Loyal")
    return int(number), name.strip()


def read_whole(text: str, least: int = 0) -> int:
    if not text.strip().isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def read_count(text: str) -> int:
    return read_whole(text, 1)


def read_inches(text: str) -> tuple[float, float]:
    # A larger size is almost certainly in pixels or millimetres.
    least, most = 1, 50
    with contextlib.suppress(ValueError):
        width, height = map(float, text.lower().split("x"))
        if least <= width <= most and least <= height <= most:
            return width, height
    raise ArgumentTypeError(
        f"{text!r} is not a width and height of {least} to {most} inches, such as 3.5x5"
    )


def read_rows(text: str) -> list[range]:
    ends = [sorted(map(read_count, span.split("-", 1))) for span in text.split(",")]
    return [range(span[0], span[-1] + 1) for span in ends]


def read_count_or_range(text: str) -> int | tuple[int, int]:
    least, dash, most = text.partition("-")
    if not (least and dash):
        return read_count(text)
    return read_whole(least, 2), read_whole(most, read_whole(least))


def read_share(text: str) -> float:
    with contextlib.suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share < 0.5:
            return share
    raise ArgumentTypeError(f"{text!r} is not a share of at least 0 and less than 0.5")


def read_column_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    with contextlib.suppress(ValueError):
        if name and float(weight) >= 0:
            return name, float(weight)
    raise ArgumentTypeError(f"{text!r} is not COLUMN=WEIGHT, such as spend=2")


def read_transform(text: str) -> tuple[str, str]:
    name, _, how = text.rpartition("=")
    if (how := how.strip().lower()) not in _TRANSFORMS:
        raise ArgumentTypeError(f"{how!r} is not one of {', '.join(_TRANSFORMS)}")
    return name, how


def read_column_type(text: str) -> tuple[str, str, list[str]]:
    """Return the columns, their kind, and any levels in order."""
    if ordered := re.fullmatch(r"(.+?)=\s*ordinal\s*:(.+)", text, re.IGNORECASE):
        levels = next(csv.reader([ordered[2]], skipinitialspace=True))
        return ordered[1], "ordinal", [level.strip() for level in levels]
    name, _, kind = text.rpartition("=")
    kind = kind.strip().lower()
    kind = "category" if kind == "text" else kind
    if not name or kind not in TYPES:
        choices = ", ".join(f"COLUMN={kind}" for kind in TYPES)
        raise ArgumentTypeError(f"{text!r} is not one of {choices}")
    return name, kind, []


def read_separator(text: str) -> str:
    letter = _SEPARATORS.get(text.lower(), text)
    if len(letter) != 1 or not letter.isascii() or letter in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one ASCII character")
    return letter


def read_decimal(text: str) -> str:
    if text.lower() not in _DECIMALS:
        raise ArgumentTypeError(f"{text!r} is neither point nor comma")
    return _DECIMALS[text.lower()]
