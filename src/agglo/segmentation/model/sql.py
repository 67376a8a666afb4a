"""A model as one SQL query, in the forms that DuckDB and SQLite share.

The nearest centre c is the one with the lowest |c|² - 2 c·x, and the coordinates x are
a sum over the variables. So each centre has a score that is linear in the variables.
The work is done in a subquery for each row, which keeps its columns out of the result.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from agglo.segmentation.famd.factors import Factors
from agglo.segmentation.model.classifier import NONE, Classifier
from agglo.segmentation.model.record import Record
from agglo.segmentation.model.version_1 import (
    Version1Category,
    Version1Number,
    find_fitted_levels,
)
from agglo.segmentation.prepare.actions import Action
from agglo.segmentation.prepare.variables import POOL, Category, Number, Variable
from agglo.tables.kinds import Kind

# SQLite allows a SELECT 2,000 columns, and an expression a depth of 1,000. A sum is as
# deep as it is long, so a long one is written in groups.
_MOST_COLUMNS, _TERMS_A_GROUP = 2000, 50
_SPACES = "' \t\r\n\xa0'"
_DIGITS = "0123456789"
_FUNCTIONS = {"log": "LN", "sqrt": "SQRT"}
# From 1 March of the year 0 to 1 January 1970, and one more for the first of a month.
_DAYS_TO_1970 = 719_469
# The value that marks text that the query cannot read, although `predict` may.
_UNREADABLE = "-1.7e308"


def write_query(
    record: Record, table_name: Any, column: str, names: Sequence[str] | None
) -> str:
    """Return the query of `Model.to_sql`."""
    factors, classifier, choices = record.factors, record.classifier, record.choices
    variables = factors.variables
    from_text = set(choices["column"][choices["action"] == Action.CONVERTED])
    parts = table_name if isinstance(table_name, tuple) else (table_name,)
    if not parts or not all(isinstance(x, str) and x for x in (*parts, column)):
        raise ValueError(
            "table_name must be a name, or a tuple such as (schema, table), and "
            f"column must be a name, but they are {table_name!r} and {column!r}."
        )
    _check_names([variable.name for variable in variables], column)
    values = [_read(x, x.name in from_text) for x in variables]
    unreadable = [
        f"x{j} = {_UNREADABLE}"
        for j, value in enumerate(values)
        if _UNREADABLE in value
    ]
    scaled = [_scale(x, f"x{j}") for j, x in enumerate(variables)]
    scores = [_score(factors, center) for center in classifier.centers]
    labels = list(map(_text, names)) if names else range(classifier.segments.max() + 1)
    choice = _choose(classifier, list(map(str, labels)))
    if unreadable:
        flags = [f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in unreadable]
        scaled.append(_sum(flags))
        scores.append(f"z{len(variables)}")
        choice = f"CASE WHEN s{len(scores) - 1} = 0 THEN {choice} END"
    query = _select(values, "x")
    query = f"{_select(scaled, 'z')}\nFROM ({query}) AS cells"
    query = f"{_select(scores, 's')}\nFROM ({query}) AS scaled"
    # The OFFSET keeps SQLite from copying each score into every test that uses it.
    label = f"(SELECT {choice}\nFROM ({query} LIMIT 1 OFFSET 0) AS scores)"
    # DuckDB runs that subquery as a join, which would shuffle the rows.
    return (
        f"SELECT * FROM (SELECT t.*, {label} AS {_name(column)}\n"
        f"FROM {'.'.join(map(_name, parts))} AS t ORDER BY ROW_NUMBER() OVER ()) AS t"
    )


def _check_names(names: list[str], column: str) -> None:
    if len(names) >= _MOST_COLUMNS:
        raise ValueError(
            f"The model has {len(names):,} columns, but a query can hold at most "
            f"{_MOST_COLUMNS - 1:,} beside the segment. Use predict."
        )
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(_ascii_lower(name), name)) != name:
            raise ValueError(
                f"SQL cannot tell the columns {other!r} and {name!r} apart. "
                "Rename one, and fit the segments again."
            )
    if _ascii_lower(column) in seen:
        raise ValueError(
            f"The table already has a column {column!r}. Pass another name as column."
        )


def _ascii_lower(text: str) -> str:
    return re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)


def _quote(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the null character in {text!r}.")
    return mark + text.replace(mark, 2 * mark) + mark


def _name(name: str) -> str:
    return _quote(name, '"')


def _text(text: str) -> str:
    return _quote(text, "'")


def _real(value: float) -> str:
    """Write a float with an exponent. Without one, DuckDB reads it as a DECIMAL."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _select(expressions: Iterable[str], prefix: str) -> str:
    lines = (f"  {text} AS {prefix}{j}" for j, text in enumerate(expressions))
    return "SELECT\n" + ",\n".join(lines)


def _sum(terms: list[str]) -> str:
    while len(terms) > _TERMS_A_GROUP:
        starts = range(0, len(terms), _TERMS_A_GROUP)
        terms = [f"({_sum(terms[i : i + _TERMS_A_GROUP])})" for i in starts]
    return "\n    + ".join(terms)


def _case(value: str, results: Iterable[tuple[Any, Any]], otherwise: Any) -> str:
    tests = " ".join(f"WHEN {key} THEN {result}" for key, result in results)
    return f"CASE {value} {tests} ELSE {otherwise} END" if tests else str(otherwise)


def _read(variable: Variable, from_text: bool) -> str:
    """Return a column as a number, or as its level's position from 1, or NULL."""
    cell = f"t.{_name(variable.name)}"
    text = f"TRIM(CAST({cell} AS TEXT), {_SPACES})"
    if variable.levels:
        return _read_level(text, variable)
    if variable.kind == Kind.DATE:
        return _read_date(text)
    if variable.kind == Kind.DURATION:
        return f"EPOCH({cell}) / 86400e0"
    number = f"CAST({cell} AS DOUBLE PRECISION)"
    if not from_text or not isinstance(variable, Number):
        return number
    plain = f"TRIM({text}, '$€£¥ ')"
    if isinstance(variable, Version1Number):
        plain = text
    elif variable.convention == ",":
        plain = f"REPLACE(REPLACE({plain}, '.', ''), ',', '.')"
    else:
        plain = f"REPLACE({plain}, ',', '')"
    return (
        f"CASE WHEN LOWER(TYPEOF({cell})) NOT IN ('text', 'varchar') THEN {number} "
        f"WHEN {_lacks_digits(text)} THEN NULL "
        f"WHEN TRIM(LTRIM({plain}, '+-'), '{_DIGITS}') IN ('', '.') "
        f"THEN CAST({plain} AS DOUBLE PRECISION) ELSE {_UNREADABLE} END"
    )


def _lacks_digits(text: str) -> str:
    return f"NOT (COALESCE({text}, '') GLOB '*[0-9]*')"


def _read_level(text: str, variable: Variable) -> str:
    """Match the exact spelling, and then some others that `predict` takes too."""
    levels, spellings = variable.levels or (), set()
    for level in set(levels) - {POOL}:
        bare = " ".join(level.removesuffix(".").split())
        whole = bare.lstrip("0") or "0"
        forms = {level, bare, f"{bare}.", whole, f"{whole}.0"}
        forms |= {unicodedata.normalize(form, level) for form in ("NFC", "NFD")}
        forms |= {
            x for form in forms for x in (form.upper(), form.title(), form.lower())
        }
        # LOWER changes only A to Z in SQLite, but every letter in DuckDB.
        spellings |= {_ascii_lower(form) for form in forms}
    keys = sorted(spellings | {"0", "1", "0.0", "1.0", "true", "false"})
    codes = (find_fitted_levels(keys, variable) + 1).tolist()
    loose = {key: code for key, code in zip(keys, codes, strict=True) if key and code}
    other = levels.index(POOL) + 1 if POOL in levels else "NULL"
    cell = f"COALESCE({text}, '')"
    if not isinstance(variable, Version1Category):
        cell = f"REPLACE(REPLACE({cell}, '  ', ' '), '  ', ' ')"
    found = _case(
        f"LOWER({cell})",
        [("''", "NULL"), *((_text(key), code) for key, code in loose.items())],
        other,
    )
    exact = [
        (_text(level), code)
        for code, level in enumerate(levels, 1)
        if level != POOL
        and {loose.get(level.lower()), loose.get(_ascii_lower(level))} != {code}
    ]
    return _case(text, exact, found)


def _read_date(text: str) -> str:
    """Count days since 1970 from ISO text, with functions that both databases have."""

    def part(start: int, source: str = text) -> str:
        digits = f"SUBSTR({source}, {start}, {4 if start == 1 else 2})"
        return f"CAST('0' || {digits} AS INTEGER)"

    def floor(whole: str, divisor: int) -> str:
        return f"({whole} - {whole} % {divisor}) / {divisor}"

    # With years that start in March, a leap day comes last.
    year = f"({part(1)} - CASE WHEN {part(6)} < 3 THEN 1 ELSE 0 END)"
    month = f"(153 * (({part(6)} + 9) % 12) + 2)"
    days = (
        f"365 * {year} + {floor(year, 4)} - {floor(year, 100)} + {floor(year, 400)} "
        f"+ {floor(month, 5)} + {part(9)} - {_DAYS_TO_1970}"
    )
    zone = f"LTRIM(SUBSTR({text}, 17), ':.{_DIGITS}')"
    sign = _case(f"SUBSTR({zone}, 1, 1)", [("'+'", 1), ("'-'", -1)], 0)
    offset = f"{sign} * (60 * {part(2, zone)} + {part(5, zone)})"
    minutes = f"60 * {part(12)} + {part(15)} - {offset}"
    return (
        f"CASE WHEN {_lacks_digits(text)} THEN NULL "
        f"WHEN {text} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*' "
        f"THEN {days} + ({minutes}) / 1440e0 + {part(18)} / 86400e0 "
        f"ELSE {_UNREADABLE} END"
    )


def _scale(variable: Variable, value: str) -> str:
    """Scale a value as `standardise` does. NaN and the infinities are missing."""
    if isinstance(variable, Category):
        return value
    low, high = _real(variable.low), _real(variable.high)
    number = (
        f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} "
        f"ELSE {value} END"
    )
    if variable.transform:
        origin = _real(variable.origin or 0)
        number = f"{_FUNCTIONS[variable.transform]}({number} - {origin})"
    return (
        f"CASE WHEN ABS({value}) <= {_real(sys.float_info.max * 0.99)} "
        f"THEN ({number} - {_real(variable.mean)}) / {_real(variable.scale)} ELSE 0 END"
    )


def _score(factors: Factors, center: np.ndarray) -> str:
    terms = [_real(center @ center)]
    for j, variable in enumerate(factors.variables):
        weights = list(map(_real, -2 * factors.loadings[j] @ center))
        if isinstance(variable, Category):
            terms.append(_case(f"z{j}", enumerate(weights, 1), 0))
        else:
            terms.append(f"{weights[0]} * z{j}")
    return _sum(terms)


def _choose(classifier: Classifier, labels: list[str], step: int = 0) -> str:
    """Choose the centre with the lowest score in a step, then do any later step."""
    in_step = np.flatnonzero(classifier.steps == step).tolist()
    # The first centre wins a tie. Centres with the same outcome share one branch.
    tests: dict[tuple[int, int], list[str]] = {}
    for center in in_step:
        wins = [
            f"s{center} {'<' if other < center else '<='} s{other}"
            for other in in_step
            if other != center
        ]
        place = int(classifier.next_steps[center]), int(classifier.segments[center])
        tests.setdefault(place, []).append(" AND ".join(wins) or "1 = 1")
    branches = [
        f"\n  WHEN {' OR '.join(wins)} THEN "
        + (labels[segment] if later == NONE else _choose(classifier, labels, later))
        for (later, segment), wins in tests.items()
    ]
    return f"CASE{''.join(branches)}\nEND"
