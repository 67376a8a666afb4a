"""`agglo segment` and `agglo predict`."""

import sys
from argparse import Namespace
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from agglo._base.wording import count_of
from agglo._base.work import serial_blas
from agglo.cli.inputs import choose_columns, settings_of, types_of
from agglo.cli.labels import write_labels
from agglo.cli.models import dump_model, load_model
from agglo.cli.outputs import (
    announce,
    check_targets,
    open_target,
    print_ending,
    summary_stream,
)
from agglo.segmentation import segment
from agglo.segmentation.threads import in_background
from agglo.tables.columns import list_names
from agglo.tables.io import Table, read_table, read_values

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
    expected = dict.fromkeys(weights, "number")
    values = read_values(table, names, settings, types_of(args, table), expected)
    notes = [*table.notes, *_unused(table, names), *values.notes]
    for name in weights:
        if not (valid := values.frame[name].to_numpy() > 0).all():
            place = table.place(name, int(valid.argmin()))
            raise ValueError(f"{place}, but a weight must be above zero.")

    announce(args, f"Segmenting {count_of(len(table.rows), 'row')}")
    loading = _load_report()
    active = [name for name in names if name not in described + weights]
    result = segment(
        values.frame,
        args.k,
        columns=active if args.columns else None,
        supplementary=described,
        weights=weights[0] if weights else None,
        random_state=args.seed,
    )

    announce(args, "Writing")
    labels = result.labels.to_numpy()
    # No file takes its place until all three are complete.
    # They close before the pool does, so that after an error the writer stops at once.
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        rows, model, report = (stack.enter_context(open_target(t)) for t in targets)
        writing = pool.submit(
            write_labels, rows, table, values, "segment", labels, True
        )
        page = loading.result().render_report(
            result, source.name if source else None, notes
        )
        report.write(page.encode())
        model.write(dump_model(result, values.habits))
        notes += writing.result()
    print(result.summary())
    print_ending(notes, targets, sys.stdout)


def _load_report() -> Future:
    """Import scikit-learn and matplotlib while the kernels are at work."""
    # Two threads must not load one library at once, so what `segment` needs goes first.
    with serial_blas:
        import_module("scipy.special")
    return in_background(import_module, "agglo.segmentation.report")


def _unused(table: Table, names: list[str]) -> list[str]:
    unused = sorted(set(table.names) - set(names), key=table.names.index)
    return [f"Not used, as asked: {list_names(unused)}."] if unused else []


def run_predict(args: Namespace) -> None:
    path = str(Path(args.model, _MODEL)) if Path(args.model).is_dir() else args.model
    check_targets([args.out], [path, args.file], args.force)
    model, habits = load_model(path)

    announce(args, "Reading")
    settings = settings_of(args)
    table = read_table(args.file, settings)
    table = table.renamed(
        {table.find(name, "The model"): name for name in model.columns}
    )
    types = {*habits.lenient, *types_of(args, table)}
    # Durations come only from Python, and the library reads their text.
    kinds = {n: k.replace("duration", "category") for n, k in model.columns.items()}
    levels = {v.name: getattr(v, "levels", ()) for v in model.factors.variables}
    forced = {name: kind for name, kind in kinds.items() if name in types}
    values = read_values(table, list(kinds), settings, forced, kinds, levels, habits)
    notes = [*table.notes, *values.notes]
    if empty := values.frame.columns[values.frame.isna().all()].tolist():
        notes.append(f"No row has a value for {list_names(empty)}.")
    for name, known in levels.items():
        notes += _unseen(name, values.frame[name], known) if known else []

    announce(args, f"Labelling {count_of(len(table.rows), 'row')}")
    labels = model.predict(values.frame).to_numpy()
    with open_target(args.out) as file:
        marked = args.out != "-"
        notes += write_labels(file, table, values, "segment", labels, marked)
    stream = summary_stream([args.out])
    if marked:
        for number, size in enumerate(np.bincount(labels, minlength=model.k)):
            print(f"Segment {number}: {count_of(size, 'row')}")
    print_ending(notes, [args.out], stream)


def _unseen(name: str, column: pd.Series, known: tuple[str, ...]) -> list[str]:
    new = column.cat.categories.difference(known).tolist()
    if not new:
        return []
    rows = count_of(int(column.isin(new).sum()), "row")
    return [f"{name}: the model has no level {list_names(new, 5)} ({rows})."]
