"""Put a segmentation into words, for a terminal and for a notebook."""

import textwrap
from collections import Counter
from html import escape

import numpy as np
import pandas as pd

from agglo._base.wording import count_of, one_line, show_share
from agglo.segmentation.explain.traits import find_traits
from agglo.segmentation.model.record import Record
from agglo.segmentation.prepare.actions import Action
from agglo.tables.columns import KINDS

_WIDTH = 88
_MOST_NAMES = 8


def write_overview(record: Record) -> list[str]:
    """Return a sentence for each step that was taken."""
    factors, k = record.factors, len(record.sizes)
    kinds = Counter(variable.kind for variable in factors.variables)
    columns = ", ".join(count_of(kinds[kind], kind) for kind in KINDS if kinds[kind])
    axes = count_of(len(factors.variances), "axis")
    kept = show_share(factors.shares().sum())
    tree = "exact Ward on all rows"
    if record.tree_method == "mixed":
        tree = f"the mixed method (Ward on {record.n_leaves:,} k-means centres)"
    finish = (
        "then consolidated by k-means" if record.consolidated else "not consolidated"
    )
    sentences = [
        f"Clustered on {columns}; {factors.method} kept {axes}, "
        f"with {kept} of the variance.",
        f"The tree is {tree}, cut at k = {k} "
        f"({'chosen from the data' if record.k_was_chosen else 'as asked'}), {finish}.",
        f"The segments explain {show_share(record.explained)} of the variance "
        "on those axes.",
    ]
    if record.n_outliers and record.outlier_limit:
        sentences.append(
            f"Flagged as outliers, and kept: {count_of(record.n_outliers, 'row')} "
            f"beyond {record.outlier_limit:g} standard deviations."
        )
    return sentences


def _title(record: Record) -> str:
    rows = count_of(int(record.sizes.sum()), "row")
    return f"{count_of(len(record.sizes), 'segment')} of {rows}"


def _heading(record: Record, segment: int) -> str:
    size, share = int(record.sizes[segment]), record.shares[segment]
    weighted = not np.allclose(record.shares * record.sizes.sum(), record.sizes)
    basis = " by weight" if weighted else ""
    return f"Segment {segment}: {count_of(size, 'row')} ({show_share(share)}{basis})"


def _rules(rules: pd.DataFrame, segment: int) -> list[tuple[str, str]]:
    return [
        (
            f"{'Or' if position else 'Rule'}: {line.rule}",
            f"covers {show_share(line.coverage)} of the segment; "
            f"held-out precision {show_share(line.precision)}",
        )
        for position, line in enumerate(rules[rules["segment"] == segment].itertuples())
    ]


def _choices(choices: pd.DataFrame) -> list[str]:
    """Return a line for each choice, or for each action if there are many."""
    lines = []
    for action, made in choices.groupby("action", sort=False):
        if len(made) <= _MOST_NAMES * (3 if action == Action.SET_ASIDE else 1):
            lines += [f"{x.column}: {action} ({x.detail})" for x in made.itertuples()]
        else:
            names = ", ".join(made["column"].head(_MOST_NAMES))
            lines.append(
                f"{names} and {len(made) - _MOST_NAMES:,} more: {action} (see choices)"
            )
    return lines


def _wrap(text: str, indent: int = 0) -> str:
    return textwrap.fill(
        one_line(text),
        _WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def as_text(record: Record, rules: pd.DataFrame) -> str:
    traits = [find_traits(record.profile, s, 5) for s in record.sizes.index]
    headings = [_heading(record, segment) for segment in record.sizes.index]
    widths = [len(x.trait) + 2 for found in traits for x in found]
    width = min(max(widths + [len(heading) for heading in headings]), 56)

    def row(*cells: str) -> str:
        return (
            f"{one_line(cells[0]):<{width}} {cells[1]:>11} {cells[2]:>11} {cells[3]:>8}"
        )

    lines = [_title(record), *map(_wrap, write_overview(record))]
    for segment, (heading, found) in enumerate(zip(headings, traits, strict=True)):
        lines += ["", row(heading, "segment", "overall", "v-test")]
        lines += [
            row(f"  {x.trait}", x.in_segment, x.overall, f"{x.v_test:+.1f}")
            for x in found
        ]
        for rule, quality in _rules(rules, segment):
            lines += [_wrap(rule, 2), _wrap(quality, 4)]
    if choices := _choices(record.choices):
        lines += ["", "What was done to the data", *(_wrap(x, 2) for x in choices)]
    return "\n".join(lines)


def as_html(record: Record, rules: pd.DataFrame) -> str:
    def cell(tag: str, lines: list[str]) -> str:
        style = "text-align: left; vertical-align: top"
        return f'<{tag} style="{style}">{"<br>".join(map(escape, lines))}</{tag}>'

    header = ["Segment", "Traits, against the whole", "Rules"]
    rows = ["".join(cell("th", [name]) for name in header)]
    for segment in record.sizes.index:
        traits = [
            f"{x.trait}: {x.in_segment} against {x.overall}"
            for x in find_traits(record.profile, segment, 5)
        ]
        cells = [
            _heading(record, segment).split(": "),
            traits,
            [f"{rule} ({quality})" for rule, quality in _rules(rules, segment)],
        ]
        rows.append("".join(cell("td", lines) for lines in cells))
    choices = "".join(f"<li>{escape(line)}</li>" for line in _choices(record.choices))
    return (
        # The classes stop a notebook from reading dollar signs as mathematics.
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{_title(record)}</b>'
        f"<p>{escape(' '.join(write_overview(record)))}</p>"
        f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
        + (f"<p>What was done to the data:</p><ul>{choices}</ul>" if choices else "")
        + "</div>"
    )
