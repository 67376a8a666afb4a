"""Put a segmentation into words, for a terminal and for a notebook."""

from collections import Counter
from html import escape

import numpy as np
import pandas as pd

from agglo._base.wording import count_of, show_share
from agglo.segmentation.model.description import Description
from agglo.segmentation.model.layout import align, wrap
from agglo.segmentation.model.record import VERDICTS, Record
from agglo.segmentation.prepare.actions import Action
from agglo.tables.columns import KINDS

_TRAITS = 5
# Hennig advises against trusting a cluster with a lower mean Jaccard index.
_LEAST_STABLE = 0.6
# How many supplementary variables or levels are shown beside the segments' sizes.
_MOST_LEADING = 3
_MOST_NAMES = 8
# A number of segments that is usual in market research.
_USUAL_K = 5


def write_findings(description: Description) -> list[str]:
    """Return the sentences that a reader needs before the segments."""
    verdict, reason, *_ = description.details.assessment
    record, found = description.record, []
    if verdict:
        found = [f"Verdict: {VERDICTS[verdict]}", f"Why this k: {reason}"]
    if verdict == "none":
        found.append(
            "What this means: the segments divide the rows as age bands divide people. "
            "They can still be useful, but the data does not decide their number."
        )
    elif verdict and (record.edits or not record.k_was_chosen):
        found.append(
            "What this means: the verdict is about the table, whatever k is. "
            "Some of these segments may be parts of one natural group."
        )
    return found + list(record.edits)


def _findings_for_analyst(description: Description) -> list[str]:
    """Add how to get more segments. The report leaves that out: it is for a client."""
    record, findings = description.record, write_findings(description)
    if record.k_was_chosen and not record.edits and description.k < _USUAL_K - 1:
        findings.append(
            f"For more segments, pass k={_USUAL_K} or a range such as "
            f"k=({_USUAL_K - 1}, {_USUAL_K + 1}). On the command line, pass "
            f"-k {_USUAL_K}."
        )
    return findings


def write_remarks(description: Description) -> list[str]:
    """Return the sentences that follow the table of segments."""
    _, _, stability, niches = description.details.assessment
    remarks = []
    if stability.notna().any():
        remarks.append(
            "Stability, from 0 to 1, is how well other samples of the rows give the "
            "same segment."
        )
    if unstable := np.flatnonzero(stability.round(2) < _LEAST_STABLE).tolist():
        which = f"segment{'s' * (len(unstable) > 1)} {', '.join(map(str, unstable))}"
        remarks[0] += f" Do not rely on {which} (under {_LEAST_STABLE})."
    for niche in niches.head(_MOST_NAMES).to_dict("records"):
        size = f"{count_of(niche['size'], 'row')} ({show_share(niche['share'])})"
        rule = f" Rule: {niche['rule']}" if niche["rule"] else ""
        remarks.append(
            f"Niche: a separate group of {size}, mostly in segment "
            f"{niche['segment']}.{rule}"
        )
    if len(niches) > _MOST_NAMES:
        remarks.append(f"There are {len(niches)} niches in all (see niches).")
    return remarks


def write_overview(record: Record) -> list[str]:
    """Return a sentence for each step that was taken."""
    factors, k = record.factors, np.count_nonzero(record.classifier.steps == 0)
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


def at_a_glance(description: Description) -> list[list[str]]:
    """Return a table of the segments, with headings and perhaps a total."""
    record, stability = description.record, description.details.assessment.stability
    lines = description.highlights(_MOST_LEADING, _MOST_LEADING)
    leading = [line for line in lines if line.leads]
    share = "Weight" if description.is_weighted else "Share"
    columns = [
        ["Segment", *map(str, range(description.k)), "All"],
        ["Name", *description.names, ""],
        ["Rows", *map("{:,}".format, [*record.sizes, record.sizes.sum()])],
        [share, *map(show_share, [*record.shares, 1])],
    ]
    if stability.notna().any():
        columns.append(["Stability", *map("{:.2f}".format, stability), ""])
    columns += [[line.label, *line.figures, line.overall] for line in leading]
    rows = list(map(list, zip(*columns, strict=True)))
    return rows if leading else rows[:-1]


def _heading(description: Description, segment: int) -> str:
    record = description.record
    size, share = int(record.sizes[segment]), record.shares[segment]
    basis = " by weight" if description.is_weighted else ""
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
    """Return a line for each kind of choice, or for each action if there are many."""
    lines = []
    for action, made in choices.groupby("action", sort=False):
        alike = made.groupby("detail", sort=False)["column"]
        groups = [(detail, names.tolist()) for detail, names in alike]
        if len(groups) > _MOST_NAMES * (3 if action == Action.SET_ASIDE else 1):
            groups = [("see choices", made["column"].unique().tolist())]
        for detail, names in groups:
            listed, rest = ", ".join(names[:_MOST_NAMES]), len(names) - _MOST_NAMES
            listed += f" and {rest:,} more" * (rest > 0)
            lines.append(f"{listed}: {action} ({detail})")
    return lines


def as_text(description: Description, rules: pd.DataFrame) -> str:
    record = description.record
    lines = [description.title, *map(wrap, _findings_for_analyst(description)), ""]
    # The names are long, so they go at the end of the line.
    glance = [[first, *rest, name] for first, name, *rest in at_a_glance(description)]
    lines += align(glance, "<" + ">" * (len(glance[0]) - 2) + "<")
    lines += map(wrap, write_remarks(description))
    tables = [
        [
            [_heading(description, segment), "segment", "overall", "v-test"],
            *(
                [f"  {x.trait}", x.in_segment, x.overall, f"{x.v_test:+.1f}"]
                for x in description.traits(segment, _TRAITS)
            ),
        ]
        for segment in range(description.k)
    ]
    aligned = iter(align([row for table in tables for row in table], "<>>>"))
    for segment, table in enumerate(tables):
        lines += ["", *(next(aligned) for _ in table)]
        for rule, quality in _rules(rules, segment):
            lines += [wrap(rule, 2), wrap(quality, 4)]
    lines += ["", "What was done to the data"]
    lines += [wrap(x, 2) for x in write_overview(record) + _choices(record.choices)]
    return "\n".join(lines)


def as_html(description: Description, rules: pd.DataFrame) -> str:
    def row(tag: str, cells: list[list[str]]) -> str:
        start = f'<{tag} style="text-align: left; vertical-align: top">'
        return "".join(f"{start}{'<br>'.join(map(escape, x))}</{tag}>" for x in cells)

    record, (header, *glance) = description.record, at_a_glance(description)
    header += ["Traits, against the whole", "Rules"]
    rows = [row("th", [[name] for name in header])]
    for segment, first in enumerate(glance):
        traits = [
            f"{x.trait}: {x.in_segment} against {x.overall}"
            for x in description.traits(segment, _TRAITS)
        ]
        tests = [f"{rule} ({quality})" for rule, quality in _rules(rules, segment)]
        rows.append(row("td", [*([cell] for cell in first), traits, tests]))
    findings, remarks = (
        "".join(f"<p>{escape(x)}</p>" for x in write(description))
        for write in (_findings_for_analyst, write_remarks)
    )
    steps = write_overview(record) + _choices(record.choices)
    return (
        # The classes stop a notebook from reading dollar signs as mathematics.
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{description.title}</b>'
        f"{findings}<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
        f"{remarks}<p>What was done to the data:</p>"
        f"<ul>{''.join(f'<li>{escape(step)}</li>' for step in steps)}</ul></div>"
    )
