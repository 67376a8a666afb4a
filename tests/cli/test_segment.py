"""What `agglo segment` and `agglo predict` write, and what they never touch."""

import codecs
import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import agglo
from support.spreadsheets import HEADER, PENGUINS, as_csv, customers, reopen, respelt

pytestmark = pytest.mark.usefixtures("no_pictures")

ROWS = customers()
CLEAN = as_csv([HEADER, *ROWS])
LABELS = Path("out/labels.csv")


def last_column(rows):
    return [int(row[-1]) for row in rows[1:]]


def predicted(shell, content, *options, model="out"):
    outcome = shell.run("predict", model, shell.save(content, "new.csv"), *options)
    return [int(line[-1]) for line in outcome.out.splitlines()[1:]]


def test_the_command_gives_the_librarys_segments(shell):
    outcome = shell.run("segment", PENGUINS)

    result = agglo.segment(pd.read_csv(PENGUINS))
    rows = reopen(Path("penguins-segments/labels.csv"))
    assert last_column(rows) == result.labels.tolist()
    assert [row[:-1] for row in rows] == reopen(PENGUINS)
    assert outcome.out.startswith(result.summary())
    assert outcome.err == ""


def test_options_choose_ignore_describe_and_retype_columns(shell):
    options = [
        "--ignore",
        "ZIP,joined",
        "--describe",
        "city",
        "--type",
        "visits=category",
    ]
    outcome = shell.run(
        "segment", shell.save(CLEAN), "-o", "out", "--progress", *options
    )

    model = agglo.load("out/model.agglo")
    assert set(model.columns) == {"plan", "spend", "share", "balance", "visits"}
    assert model.columns["visits"] == "category"
    assert "city" in set(model.profile["variable"])
    assert reopen(LABELS)[0] == [*HEADER, "segment"]
    assert outcome.err.startswith("Reading")

    shell.run("segment", "table.csv", "-o", "two", "--columns", "spend,share")
    assert list(agglo.load("two/model.agglo").columns) == ["spend", "share"]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(shell):
    notes = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "-5", "-$5.00", "-", "a=b"]
    rows = [[note, -1.5 * i] for i, note in enumerate(notes)]
    shell.run("segment", shell.save(as_csv([["=A1", "x"], *rows])), "-o", "out")

    assert LABELS.read_bytes().startswith(codecs.BOM_UTF8)
    header, *written = reopen(LABELS)
    assert header == ["'=A1", "x", "segment"]
    assert [row[0] for row in written] == [f"'{x}" for x in notes[:5]] + notes[5:]
    assert [row[1] for row in written] == [str(row[1]) for row in rows]


def test_a_column_named_segment_is_kept(shell):
    shell.run("segment", shell.save(CLEAN.replace("plan", "Segment")), "-o", "out")

    header, first, *_ = reopen(LABELS)
    assert (header[3], header[-1], first[3]) == ("Segment", "segment_2", ROWS[0][3])


def test_results_are_replaced_only_with_force(shell):
    Path("out").mkdir()
    shell.save("mine", "out/report.html")
    command = "segment", shell.save(CLEAN), "-o", "out"

    assert "--force" in shell.refusal(*command)
    assert os.listdir("out") == ["report.html"]
    shell.run(*command, "--force")
    assert sorted(os.listdir("out")) == ["labels.csv", "model.agglo", "report.html"]


def test_an_input_is_never_overwritten(shell):
    shell.run("segment", shell.save(CLEAN), "-o", "out")
    os.link("table.csv", "alias.csv")

    for command in (
        ["segment", LABELS, "-o", "out"],
        ["predict", "out", "table.csv", "-o", "alias.csv"],
        ["predict", "out", "table.csv", "-o", "out/model.agglo"],
    ):
        assert "never overwritten" in shell.refusal(*command, "--force")


@pytest.mark.parametrize(
    "error", [OSError("Disk full"), KeyboardInterrupt(), KeyError()]
)
def test_a_failure_leaves_all_earlier_results_as_they_were(shell, monkeypatch, error):
    shell.run("segment", shell.save(CLEAN), "-k", 2, "-o", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def fail(draw):
        raise error

    monkeypatch.setattr("agglo.segmentation.report._picture", fail)
    shell.refusal("segment", "table.csv", "-k", 3, "-o", "out", "--force")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    shell.refusal("segment", "table.csv", "-o", "new/folder")
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "reading", [[], {"missing": 5}, {"decimal": "x"}, {"gaps": {"city": 1}}, {"x": 1}]
)
def test_a_damaged_record_of_the_reading_is_refused(shell, reading):
    shell.run("segment", shell.save(CLEAN), "-k", 2, "-o", "out")
    path = Path("out/model.agglo")
    path.write_text(
        json.dumps(json.loads(path.read_text("utf-8")) | {"reading": reading})
    )
    assert "is damaged" in shell.refusal("predict", "out", "table.csv")


def test_predict_reproduces_the_labels_from_another_spelling(shell):
    shell.run("segment", shell.save(CLEAN), "-k", 4, "-o", "out")
    rows = respelt(
        ROWS,
        city=lambda city: f" {city.upper().replace(' ', '  ')}",
        joined=lambda day: day.strftime("%d.%m.%Y"),
        spend=lambda amount: f"{amount} €".replace(".", ","),
    )
    content = as_csv([row[::-1] for row in [[x.title() for x in HEADER], *rows]], ";")

    assert predicted(shell, content) == last_column(reopen(LABELS))


def test_predict_reads_one_row_as_the_models_file_was_read(shell):
    rows = respelt(ROWS, joined=lambda day: day.strftime("%m/%d/%Y"))
    rows[0][5] = "unknown"
    file = shell.save(as_csv([HEADER, *rows]))
    shell.run("segment", file, "-k", 6, "-o", "out", "--missing", "unknown")

    # Alone, 99001 looks like a number, an empty cell like text, and a date is unclear.
    alone = [predicted(shell, as_csv([HEADER, row]))[0] for row in rows[:16]]
    assert alone == last_column(reopen(LABELS))[:16]


def test_predict_takes_a_model_saved_from_python(shell):
    table = pd.read_csv(PENGUINS).assign(heavy=lambda t: t["body_mass_g"] > 4000)
    (result := agglo.segment(table, 5)).save("python.agglo")

    content = table.to_csv(index=False).upper()
    assert predicted(shell, content, model="python.agglo") == result.labels.tolist()


def test_predict_names_what_does_not_fit_the_model(shell):
    percent = as_csv([HEADER, *respelt(ROWS, share="{:.0%}".format)])
    shell.run("segment", shell.save(percent), "-o", "out")

    def refusal(content):
        return shell.refusal("predict", "out", shell.save(content, "new.csv"))

    assert "needs the column 'spend'" in refusal(percent.replace("spend", "cost"))
    assert "percent signs" in refusal(percent.replace("%", ""))
    assert "not a number" in refusal(as_csv([HEADER, [*ROWS[0][:-1], "many"]]))
    assert "not an agglo model" in shell.refusal("predict", "table.csv", "table.csv")
    new = shell.save(percent.replace("Pro", "Gold"), "new.csv")
    assert shell.run("predict", "out", new, "-o", "x.csv").says("no level 'Gold'")


def test_predict_warns_of_a_new_unit_and_prints_the_drift(shell):
    shell.run("segment", shell.save(CLEAN), "-k", 3, "-o", "out")
    sound = shell.run("predict", "out", "table.csv", "-o", "same.csv")
    assert sound.says("is 0.000: stable. No column has moved.") and sound.err == ""

    cents = as_csv([HEADER, *respelt(ROWS, spend=lambda x: round(x * 100))])
    outcome = shell.run("predict", "out", shell.save(cents, "new.csv"), "-o", "x.csv")
    assert outcome.err.startswith("agglo: warning: Column 'spend' may be in another")
    assert outcome.says("Columns that moved: spend (PSI")


def test_names_and_distances_are_further_columns(shell):
    shell.run("segment", shell.save(CLEAN), "-k", 3, "-o", "out", "--rename", "1==Top")
    header, *rows = reopen(LABELS)
    assert header[-2:] == ["segment", "segment_name"]
    assert {row[-1] for row in rows if row[-2] == "1"} == {"'=Top"}
    assert "=Top" in Path("out/report.html").read_text("utf-8")

    shell.run("predict", "out", "table.csv", "--distances", "-o", "x.csv")
    assert [row[:-3] for row in reopen(Path("x.csv"))] == [header, *rows]
    found = pd.read_csv("x.csv")
    assert (found["distance"] <= found["runner_up_distance"]).all()
    assert (found["segment"] != found["runner_up"]).all()
    assert "0=Loyal" in shell.refusal("segment", "table.csv", "--rename", "Top")


def test_the_real_process_reads_a_pipe_and_writes_only_rows_to_its_output(shell):
    shell.run("segment", shell.save(CLEAN), "-o", "out")
    command = [sys.executable, "-m", "agglo", "predict", "out/model.agglo", "-"]

    done = subprocess.run(
        command, input=f"Title\n{CLEAN}".encode(), capture_output=True
    )

    assert list(csv.reader(io.StringIO(done.stdout.decode()))) == reopen(LABELS)
    assert b"Left out row 1" in done.stderr


@pytest.mark.parametrize("command", [[], ["segment"], ["predict"], ["tree"]])
def test_help_has_examples(shell, command):
    assert "examples:\n  agglo " in shell.run(*command, "--help").out


def test_help_loads_no_heavy_library():
    code = "import sys, agglo.cli; agglo.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pyarrow"} & set(loaded)
