"""Names for segments: those suggested by their traits, and those that a user gives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import pandas as pd

from agglo._base.checks import as_count
from agglo._base.wording import list_names, one_line
from agglo.segmentation.explain.traits import (
    Repeats,
    distinct_lines,
    name_trait,
    notable_lines,
)
from agglo.tables.kinds import Kind

# A name takes a second trait if it then has at most this many characters.
_LONGEST = 48
_MOST_TRAITS = 4


def complete_names(
    given: Sequence[str | None], lines: pd.DataFrame, repeats: Repeats
) -> list[str]:
    """Return distinct names. A segment without one is named by its main traits."""
    options = [
        [name] if name else _suggestions(lines, repeats, segment)
        for segment, name in enumerate(given)
    ]
    for _ in range(_MOST_TRAITS):
        counts = Counter(names[0] for names in options)
        options = [x[1:] or x if counts[x[0]] > 1 else x for x in options]
    counts = Counter(names[0] for names in options)
    return [
        name or (f"{first} ({segment})" if counts[first] > 1 else first)
        for segment, (name, (first, *_)) in enumerate(zip(given, options, strict=True))
    ]


def _suggestions(lines: pd.DataFrame, repeats: Repeats, segment: int) -> list[str]:
    """Return possible names, each with one more trait than the last."""
    notable = notable_lines(lines, segment, leads=False)
    # A name must be true of most of the segment's rows.
    is_few = (notable["kind"] == Kind.CATEGORY) & (notable["in_segment"] < 0.5)
    is_few &= notable["v_test"] > 0
    notable = notable if is_few.all() else notable[~is_few]
    found = distinct_lines(notable.drop_duplicates("variable"), repeats)
    traits = [name_trait(x, x.v_test > 0) for x in islice(found, _MOST_TRAITS)]
    names = [one_line(", ".join(traits[: i + 1])) for i in range(len(traits))]
    if len(names) > 1 and len(names[1]) <= _LONGEST:
        return names[1:]
    return names or [f"Segment {segment}"]


def find_segment(segment: Any, names: Sequence[str], argument: str) -> int:
    """Return the number of a segment that is given by its number or its name."""
    if not isinstance(segment, str):
        return as_count(segment, argument, 0, len(names) - 1)
    if segment not in names:
        raise ValueError(
            f"{argument} is {segment!r}, but no segment has that name. Give a number "
            f"from 0 to {len(names) - 1}, or one of {list_names(names)}."
        )
    return names.index(segment)


def change_names(
    given: Sequence[str | None], current: Sequence[str], changes: Any
) -> tuple[str | None, ...]:
    """Return the given names after the `changes` that `rename` takes."""
    if not isinstance(changes, Mapping | pd.Series):
        raise ValueError(
            "names must be a dict from segments to their new names, such as "
            f"{{0: 'Loyal'}}, not a {type(changes).__name__}."
        )
    names = list(given)
    for segment, name in changes.items():
        if name is not None and not (isinstance(name, str) and name.strip()):
            raise ValueError(
                f"The name for segment {segment!r} must be some text, not {name!r}."
            )
        names[find_segment(segment, current, "A key of names")] = name
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(
                f"{count} segments would be named {name!r}. Give each its own name, "
                "or join them with merge."
            )
    return tuple(names)
