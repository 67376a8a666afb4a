"""A file gives Python's segments, keeps its types, and is written as requested."""

import datetime
import io
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import agglo
from support.spreadsheets import HEADER, as_csv, as_xlsx, customers, reopen, respelt

pytestmark = pytest.mark.usefixtures("no_pictures")

ROWS = customers(60)
FRAME = pd.DataFrame(ROWS, columns=HEADER).drop(columns="zip")
CASES = cycle([str, str, str.upper, " {}.".format])
COUNTS = np.random.default_rng(0).integers(1, 3000, len(ROWS))


def segmented(shell, file, *options):
    shell.run("segment", file, "-k", 4, "-o", "out", "--force", *options)
    labels = [int(row[-1]) for row in reopen(Path("out/labels.csv"))[1:]]
    return labels, agglo.load("out/model.agglo")


def check_same(shell, file, frame):
    (labels, model), result = segmented(shell, file), agglo.segment(frame, 4)
    assert model.columns == result.columns
    np.testing.assert_allclose(model.eigenvalues, result.eigenvalues)
    assert labels == result.labels.tolist() == model.predict(frame).tolist()
    result.save("python.agglo")
    lines = shell.run("predict", "python.agglo", file).out.splitlines()[1:]
    assert [int(line[-1]) for line in lines] == labels


@pytest.mark.parametrize(
    "spellers",
    [
        {"joined": lambda day: day.strftime("%d/%m/%Y")},
        {"spend": "${:,.2f}".format, "share": "{:.0%}".format},
        {"visits": lambda count: "?" if count == 7 else count % 4},
        {"plan": lambda plan: next(CASES)(plan)},
    ],
)
def test_a_text_file_gives_the_segments_of_pandas_reading(shell, spellers):
    file = shell.save(as_csv([HEADER, *respelt(ROWS, **spellers)]))
    check_same(shell, file, pd.read_csv(file, dtype={"zip": str}))


EXTRA_COLUMNS = {
    "nanoseconds": pd.to_timedelta(COUNTS, "min").as_unit("ns"),
    "microseconds": pd.to_timedelta(COUNTS, "min").as_unit("us"),
    "periods": pd.PeriodIndex.from_ordinals(COUNTS // 20, freq="Q"),
    "zoned": pd.to_datetime(COUNTS, unit="h", utc=True).tz_convert("Asia/Tokyo"),
    "times": [datetime.time(x % 24, x % 60) for x in COUNTS],
    "decimals": [Decimal(int(x)) / 100 for x in COUNTS],
    "single": (COUNTS / 7).astype(np.float32),
    "large": COUNTS * 10**15,
    "flags": pd.array([None, *(COUNTS[1:] > 900)], "boolean"),
    "grades as text": (COUNTS % 4).astype(str),
    "ordered": pd.Categorical.from_codes(COUNTS % 3, ["10", "9", "a"], ordered=True),
    "lists": [[x % 2] for x in COUNTS],
    "nothing": [None] * len(ROWS),
}


@pytest.mark.parametrize("column", EXTRA_COLUMNS)
def test_parquet_gives_the_segments_of_its_frame(shell, column):
    frame = FRAME.assign(extra=EXTRA_COLUMNS[column])
    check_same(shell, shell.save(frame.to_parquet()), frame)


def test_the_index_of_a_parquet_frame_is_written_but_not_clustered(shell):
    frame = FRAME.set_index("joined")
    check_same(shell, shell.save(frame.to_parquet()), frame)
    assert "joined" in reopen(Path("out/labels.csv"))[0]


def test_durations_are_predicted_alike_from_any_unit_or_file(shell):
    frame = FRAME.assign(wait=EXTRA_COLUMNS["nanoseconds"])
    labels, _ = segmented(shell, shell.save(frame.to_parquet()))
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    for row in rows:  # a spreadsheet stores what is under a day as a time of day
        wait = row[-1].to_pytimedelta()
        row[-1] = wait if wait.days else (datetime.datetime.min + wait).time()
    for content in (
        frame.assign(wait=frame["wait"].dt.as_unit("s")).to_parquet(),
        as_xlsx(data=[list(frame), *rows]),
        Path("out/labels.csv").read_bytes(),
    ):
        lines = shell.run("predict", "out", shell.save(content, "new")).out.splitlines()
        assert [int(line[-1]) for line in lines[1:]] == labels
    workbook = shell.save(as_xlsx(data=[list(frame), *rows]))
    assert segmented(shell, workbook)[0] == labels


def test_options_apply_to_typed_columns(shell):
    frame = FRAME.assign(n=np.where(COUNTS > 2500, -999, COUNTS), m=COUNTS % 3)
    options = "--missing=-999", "--type", "m=category"
    labels, _ = segmented(shell, shell.save(frame.to_parquet()), *options)
    clean = frame.replace(-999, np.nan).astype({"m": "category"})
    assert labels == agglo.segment(clean, 4).labels.tolist()


AGES = "rating,age,spend\nGood,20,5\nPoor,31,9\nGood,45,2\nPoor,60,7\nGood,24,8\n"


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("Average,39,", 1),
        ("Mean,,1", 1),
        ("Total,39,", 1),
        ("Average,36,9", 1),
        ("Average,40,2\nAverage,36.7,", 2),
        ("Average,36,6.2", 0),
        ("Average,,6.2", 0),
        ("Total,,31", 0),
        ("Total:,36,31", 0),
        ("Total,180,31\nMean,36,6.2", 0),
    ],
)
def test_a_total_needs_arithmetic_that_agrees(shell, ending, kept):
    outcome = shell.run("segment", shell.save(AGES + ending), "-k", 2, "-o", "out")
    assert len(reopen(Path("out/labels.csv"))) == 6 + kept
    assert outcome.says("Kept row" if kept else "totals")


CELLS = ["=1+1", "-inf", "+Infinity", "\uff1d1+1", "\uff20A1", "-EUR5", "\xa0=1"]


@pytest.mark.parametrize("options", [[], ["--type", "note=number"]])
def test_whatever_a_spreadsheet_would_run_stays_text(shell, options):
    for cells in (CELLS, ["-inf", "-nan", "-Inf"]):
        notes = [*cells, "-1e3", "-2"]
        rows = [["x", "note"], *zip(COUNTS, notes, strict=False)]
        if options or cells is CELLS:
            segmented(shell, shell.save(as_csv(rows)), *options or ["--ignore", "note"])
            written = [row[1] for row in reopen(Path("out/labels.csv"))[1:]]
            assert written == [f"'{cell}" for cell in cells] + ["-1e3", "-2"]


def test_rows_are_written_in_the_format_that_the_name_says(shell):
    notes = [*CELLS, "#N/A", "bell\x07", "_x0041_"] * 6
    rows = [[*row, note] for row, note in zip(ROWS, notes, strict=True)]
    file = shell.save(as_csv([[*HEADER, "=note"], *rows]))
    labels, _ = segmented(shell, file, "--ignore", "=note")
    expected = [[*row, label] for row, label in zip(rows, labels, strict=True)]
    for name in ("scored.XLSX", "scored.parquet", "scored.tsv"):
        shell.run("predict", "out", file, "-o", name)

    sheet = openpyxl.load_workbook(io.BytesIO(Path("scored.XLSX").read_bytes())).active
    assert {cell.data_type for cell in sheet["J"]} == {"s"}
    book = pd.read_excel(
        "scored.XLSX", engine="calamine", dtype=object, na_filter=False
    )
    book["joined"] = pd.to_datetime(book["joined"]).dt.date
    assert book.replace("", None).to_numpy().tolist() == expected
    found = pq.read_table("scored.parquet").to_pylist()
    assert [list(row.values()) for row in found] == expected
    assert pd.read_csv("scored.tsv", sep="\t")["segment"].tolist() == labels

    assert ".xlsx or" in shell.refusal("predict", "out", file, "-o", "scored.xls")
    shell.run("tree", file, "--gaps", "skip", "--labels", "tree.xlsx")
    assert pd.read_excel("tree.xlsx", engine="openpyxl")["cluster"].isna().sum() == 5


def test_a_long_column_is_written_as_numbers_only_if_every_cell_is_one(shell):
    n = 30_000
    x = np.random.default_rng(0).normal(size=n).round(3)
    counts = np.arange(n) % 7
    table = pd.DataFrame({"id": [f"C{i}" for i in range(n)], "x": x, "count": counts})
    table["rare"] = np.where(np.arange(n) == 777, "some", counts.astype(str))
    table.to_csv("long.csv", index=False)
    shell.run("tree", "long.csv", "--columns", "x", "--labels", "long.parquet")
    found = pq.read_table("long.parquet").drop_columns("cluster").to_pydict()
    assert found == table.to_dict("list")


def sheet_columns(path):
    sheet = openpyxl.load_workbook(path).active
    return {name: cells for name, *cells in sheet.iter_cols(values_only=True)}


def test_cells_that_a_number_would_change_are_written_as_text(shell):
    columns = {
        "hash": ["-1234567890123456789", "-1234567890123456781", "-5"],
        "phone": ["+4915112345678", "+4915112345679", "+14155550100"],
        "diagnosis": ["008.45", "250.00", "401.9"],
        "long": ["12345678901234567.25", "1.5", "2"],
    }
    table = pd.DataFrame({"x": ["+1.5", "-0.25", "0.5"], **columns})
    command = "tree", shell.save(table.to_csv(index=False)), "--columns", "x"
    for name in ("out.parquet", "out.xlsx"):
        shell.run(*command, "--labels", name)

    for found in (pq.read_table("out.parquet").to_pydict(), sheet_columns("out.xlsx")):
        del found["cluster"]
        assert found == {"x": [1.5, -0.25, 0.5], **columns}


def test_values_that_a_sheet_cannot_hold_are_written_as_text(shell):
    keys = [UUID(int=1), UUID(int=2**127)]
    columns = {
        "x": [1.5, 7.0],
        "id": [Decimal(12345678901234567891), Decimal(5)],
        "key": pa.array([key.bytes for key in keys], pa.uuid()),
        "born": [datetime.date(1899, 12, 31), datetime.date(1950, 1, 2)],
    }
    pq.write_table(pa.table(columns), "in.parquet")
    shell.run("tree", "in.parquet", "--columns", "x", "--labels", "out.xlsx")

    found = sheet_columns("out.xlsx")
    assert found["id"] == ["12345678901234567891", 5]
    assert found["born"] == ["1899-12-31", datetime.datetime(1950, 1, 2)]
    assert found["key"] == list(map(str, keys))


def test_parquets_types_reach_a_workbook(shell):
    pq.write_table(pa.table(FRAME.assign(**EXTRA_COLUMNS)), "all.parquet")
    labels, _ = segmented(shell, "all.parquet")
    shell.run("predict", "out", "all.parquet", "-o", "all.xlsx")
    book = sheet_columns("all.xlsx")
    assert book["segment"] == labels
    assert book["nanoseconds"] == EXTRA_COLUMNS["nanoseconds"].tolist()


@pytest.mark.parametrize("above", [0, 700_000])
@pytest.mark.parametrize("letters", ["x", "x\n"])
def test_the_limit_on_a_row_holds_wherever_the_row_stands(shell, above, letters):
    def file(mebibytes):
        cell = letters * int(mebibytes * 2**20 / len(letters))
        return shell.save("a,b\n1,u\n" + "2,v\n" * above + f'3,"{cell}"\n4,w\n')

    refusal = shell.refusal("segment", file(5), "--ignore", "b")
    assert f"line {above + 3} is longer than the limit of 4 MiB" in refusal
    if not above:
        shell.run("segment", file(3.99), "--ignore", "b", "-k", 2)


@pytest.mark.parametrize(
    ("code_page", "codes"),
    [
        ("cp932", [b"\xfb\xfc", b"\xee\xe0"]),
        ("cp932", [b"\x81\xe6", b"\x87\x9a", b"\xfa\x5b"]),
        ("big5", [b"\xa2\xcc", b"\xa4\x51"]),
        ("cp950", [b"\xf9\xf9", b"\xa2\xa4"]),
    ],
)
def test_a_letter_with_several_codes_keeps_its_bytes(shell, code_page, codes):
    lines = [b"a" + codes[0] + b",x,y"]
    lines += [b"b%s,%d,%d" % (codes[i % len(codes)], i * i, i % 4) for i in range(12)]
    reading = shell.save(b"\n".join(lines)), "--encoding", code_page
    shell.run("tree", *reading, "--labels", "out.csv")
    shell.run("tree", *reading, "--labels", "out.parquet")

    written = Path("out.csv").read_bytes().splitlines()
    assert [line.rpartition(b",")[0] for line in written] == lines
    letter = codes[0].decode(code_page)
    assert set(pd.read_parquet("out.parquet")["a" + letter]) == {"b" + letter}
