"""`agglo segment` and `agglo predict`."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agglo._base.wording import count_of, list_names
from agglo._base.work import start_team
from agglo.cli.inputs import (
    choose_columns,
    order_levels,
    settings_of,
    steering_of,
    types_of,
)
from agglo.cli.labels import check_format, write_labels
from agglo.cli.models import dump_model, load_model
from agglo.cli.outputs import (
    announce,
    check_targets,
    open_target,
    print_ending,
    summary_stream,
)
from agglo.segmentation import segment
from agglo.segmentation.model.model import Model
from agglo.segmentation.model.version_1 import find_fitted_levels
from agglo.segmentation.prepare.variables import Variable
from agglo.segmentation.result import report_page
from agglo.tables.columns import read_levels
from agglo.tables.io import Table, read_table, read_values
from agglo.tables.kinds import Kind

_LABELS, _MODEL, _REPORT = "labels.csv", "model.agglo", "report.html"


def run_segment(args: Namespace) -> None:
    source = None if args.file == "-" else Path(args.file)
    folder = Path(args.out or (f"{source.stem}-segments" if source else "segments"))
    targets = [str(folder / name) for name in (_LABELS, _MODEL, _REPORT)]
    check_targets(targets, [args.file], args.force)

    announce(args, "Reading")
    settings = settings_of(args)
    table = read_table(args.file, settings)
    described = table.find_all(args.describe, "--describe")
    weights = [table.find(args.weights, "--weights")] if args.weights else []
    names = choose_columns(args, table, [*described, *weights])
    # As in `segment`, the index of a pandas frame is not clustered.
    index = (
        [] if args.columns else [n for n in table.index if n not in described + weights]
    )
    names = [name for name in names if name not in index]
    expected = dict.fromkeys(weights, Kind.NUMBER)
    values = read_values(table, names, settings, types_of(args, table), expected)
    order_levels(args, table, values.frame)
    notes = [*table.notes, *_unused(table, names, index), *values.notes]
    for name in weights:
        if not (valid := values.frame[name].to_numpy() > 0).all():
            place = table.place(name, int(valid.argmin()))
            raise ValueError(f"{place}, but a weight must be above zero.")

    announce(args, f"Segmenting {count_of(len(table.rows), 'row')}")
    active = [name for name in names if name not in described + weights]
    result = segment(
        values.frame,
        args.k,
        columns=active if args.columns else None,
        supplementary=described,
        weights=weights[0] if weights else None,
        random_state=args.seed,
        **steering_of(args, table, values.frame),
    )

    announce(args, "Writing")
    result = result.rename(dict(args.rename)) if args.rename else result
    labels = result.labels.to_numpy()
    more = _name_column(result, labels, args.names)
    # No file is replaced until all three are complete.
    with ExitStack() as stack:
        rows, model, report = (stack.enter_context(open_target(t)) for t in targets)
        written: list[str] = []

        def explain() -> None:
            try:
                page = report_page(result, source.name if source else None, notes)
                report.write(page.encode())
                model.write(dump_model(result, values.habits))
            except BaseException:
                rows.close()  # this stops the other thread at once
                raise

        def label() -> None:
            written.extend(
                write_labels(rows, table, values, "segment", labels, targets[0], more)
            )

        # Arrow writes the rows without the GIL, so the report can be drawn meanwhile.
        with start_team("segment", None, False) as team:
            team.each(lambda job: (explain, label)[job](), 2)
    notes += written
    print(result.summary())
    print_ending(notes, targets, sys.stdout)


def _unused(table: Table, names: list[str], index: list[str]) -> list[str]:
    used = {*names, *index}
    unused = [name for name in table.names if name not in used]
    reasons = ("as asked", unused), ("as the index of a pandas frame", index)
    return [f"Not used, {why}: {list_names(which)}." for why, which in reasons if which]


def run_predict(args: Namespace) -> None:
    path = str(Path(args.model, _MODEL)) if Path(args.model).is_dir() else args.model
    check_format(args.out)
    check_targets([args.out], [path, args.file], args.force)
    model, habits = load_model(path)

    announce(args, "Reading")
    settings = replace(settings_of(args), code_page=habits.code_page)
    table = read_table(args.file, settings)
    table = table.renamed(
        {table.find(name, "The model"): name for name in model.columns}
    )
    types = {*habits.lenient, *types_of(args, table)}
    kinds = {name: Kind(kind) for name, kind in model.columns.items()}
    forced = {name: kind for name, kind in kinds.items() if name in types}
    values = read_values(table, list(kinds), settings, forced, kinds, habits)
    notes = [*table.notes, *values.notes]
    for variable in model.factors.variables:
        if variable.levels:
            notes += _unseen(values.frame[variable.name], variable)

    announce(args, f"Labelling {count_of(len(table.rows), 'row')}")
    # Warnings then use the file's row numbers.
    rows = values.frame.set_axis(table.rows)
    found = model.distances(rows) if args.distances else model.predict(rows).to_frame()
    labels = found.pop("segment").to_numpy()
    more = _name_column(model, labels, args.names)
    more |= {title: column.to_numpy().round(4) for title, column in found.items()}
    with open_target(args.out) as file:
        notes += write_labels(file, table, values, "segment", labels, args.out, more)
    stream = summary_stream([args.out])
    if len(rows):
        print(model.drift(rows).summary(problems=False), file=stream)
    print_ending(notes, [args.out], stream)


def _name_column(model: Model, labels: np.ndarray, asked: bool) -> dict[str, Any]:
    """Return the rows' segment names, if --names is given or any was renamed."""
    if not asked and not model.is_named:
        return {}
    return {"segment_name": model.names.to_numpy()[labels]}


def _unseen(series: pd.Series, variable: Variable) -> list[str]:
    """Return a note on levels that the model lacks, however rare they are."""
    column = read_levels(str(series.name), series)
    counts = column.counts() * (find_fitted_levels(column.levels, variable) < 0)
    if not counts.any():
        return []
    new = list_names([column.levels[code] for code in np.flatnonzero(counts)], 5)
    rows = count_of(int(counts.sum()), "row")
    return [f"{column.name}: the model has no level {new} ({rows})."]
