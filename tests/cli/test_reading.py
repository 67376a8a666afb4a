"""The reader alone: single spellings, then seeded random and damaged files."""

import csv
import datetime
import io
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from agglo.tables.io import Settings, read_table, read_values
from agglo.tables.parsing.text import null_unless
from support.spreadsheets import HEADER, as_csv, as_xlsx, customers


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path, settings = tmp_path / "table", Settings(**options)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(str(path), settings)
        return table, read_values(table, table.names, settings).frame

    return read


def one_column(cells, sep="\t"):
    return as_csv([["n", "x"], *enumerate(cells, 10)], sep)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "0.125"], [1.234, 0.125]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$-5", "-$6", "($7.50)", "8-", "+9"], [-5, -6, -7.5, -8, 9]),
        (["12.50", "9.-", "CHF 1'600.\u2013"], [12.5, 9, 1600]),
        (["1.600,- €", "9,--", "-3,-"] * 1000, [1600, 9, -3] * 1000),
        (["USD 5", "6 usd", "7"], [5, 6, 7]),
        (["0.7%", "0", "-12 %"], [0.007, 0, -0.12]),
        (["\uff11\uff12", ".5", "5.", "1e3"], [12, 0.5, 5, 1000]),
        (["1", "NULL", "?", "nan", " "], [1, *[np.nan] * 4]),
    ],
)
def test_numbers_are_read_in_any_format(read, cells, numbers):
    np.testing.assert_array_equal(read(one_column(cells))[1]["x"], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "45678"],
        ["12345678901234567", "12345678901234568"],
        ["-12345678901234567", "-12345678901234568"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "10.0.0.2"],
        ["1-5", "6-10"],
        ["50-", "55-"],
        ["1,2,3", "4,5,6"],
        ["12:30", "08:15"],
        ["10²", "10³"],
        ["May", "June"],
        ["2010-11", "2011-12", "2012-13"],
    ],
)
def test_what_only_looks_like_a_number_or_a_date_stays_text(read, cells):
    assert read(one_column(cells))[1]["x"].tolist() == cells


@pytest.mark.parametrize("sep", ["\t", ","])
@pytest.mark.parametrize("cells", [["1.250", "950"], ["1.250 €", "2.300 €"]])
def test_a_point_that_may_separate_thousands_is_not_guessed(read, cells, sep):
    with pytest.raises(ValueError, match="--decimal comma"):
        read(one_column(cells, sep))
    assert read(one_column(cells, sep), decimal=",")[1]["x"].iloc[0] == 1250


@pytest.mark.parametrize("cells", [["2010-11", "2024-03"], ["11/2010", "03/2024"]])
def test_a_month_in_figures_is_a_date(read, cells):
    firsts = [datetime.datetime(2010, 11, 1), datetime.datetime(2024, 3, 1)]
    assert read(one_column(cells))[1]["x"].tolist() == firsts


def test_na_is_one_of_two_codes_even_if_numbers_use_it_for_a_missing_value(read):
    frame = read("spend,region\n1,NA\nNA,EU\n3,NA\n4,EU\n")[1]
    assert frame["region"].tolist() == ["NA", "EU", "NA", "EU"]


def test_one_column_settles_the_decimal_mark_and_date_order_of_another(read):
    frame = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n5;1;;\n")[1]

    assert frame["a"].tolist() == [1234, 5]
    assert frame["c"].iloc[0] == datetime.datetime(2024, 2, 1)


def test_a_number_stored_in_a_workbook_ignores_the_decimal_mark_of_text(read):
    content = as_xlsx(data=[["a", "b"], [1.234, "x"], ["2,5", "y"], ["1.500", "z"]])
    assert read(content)[1]["a"].tolist() == [1.234, 2.5, 1500]


@pytest.mark.parametrize(
    ("late", "number"), [("1,234", 1234), ("$7", 7), (" 8 ", 8), ("n.a.", np.nan)]
)
def test_a_spelling_far_down_a_long_column_is_read(read, late, number):
    frame = read(one_column([*["2.5"] * 5000, late, "3"]))[1]
    np.testing.assert_array_equal(frame["x"].iloc[-3:], [2.5, number, 3])


@pytest.mark.parametrize(
    "spell",
    [
        "${:,.2f}".format,
        lambda x: f"({-x:,.3f})" if x < 0 else f"{x:,.3f} ",
        lambda x: f"{x:,.1f}\xa0€".translate(str.maketrans(",.", ".,")),
        lambda x: f"{x * 100:.0f}%",
    ],
)
def test_a_long_column_of_formatted_numbers_is_read_exactly(read, spell):
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=4000) * 10 ** rng.uniform(-1, 8, 4000)).round(1)
    frame = read(one_column([*map(spell, numbers), "#DIV/0!", ""]))[1]
    np.testing.assert_array_equal(frame["x"], [*numbers, np.nan, np.nan])


def test_parquet_numbers_ignore_the_decimal_mark_of_its_text(read):
    columns = {
        "single": np.array([0.1, np.nan], np.float32),
        "exact": [Decimal("1.234"), None],
        "text": ["2,5", "1.500"],
    }
    frame = read(pd.DataFrame(columns).to_parquet())[1]
    np.testing.assert_array_equal(
        frame, [[np.float32(0.1), 1.234, 2.5], [np.nan, np.nan, 1500]]
    )


def test_a_number_can_stand_for_a_missing_value(read):
    content = one_column(["1", "-999", "-999.0", "Lost"])
    frame = read(content, missing=["-999", "lost"])[1]
    np.testing.assert_array_equal(frame["x"], [1, np.nan, np.nan, np.nan])


def test_a_slice_with_an_empty_cell_gives_valid_text():
    text = pa.array(["heading", "12", "", "345"])[1:]
    found = null_unless(pa.array([True, False, True]), text)
    found.validate(full=True)
    assert found.to_pylist() == ["12", None, "345"]


def test_a_column_of_dates_may_mix_spellings(read):
    cells = ["2024-01-31", "31 Jan 2024", "Jan. 31st, 2024", "45322", "20240131"]
    assert set(read(one_column(cells))[1]["x"]) == {pd.Timestamp("2024-01-31")}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rows_keep_their_numbers_in_a_file_parsed_in_parts(read, monkeypatch, end):
    # With small blocks, a small file is read like a large one: mapped, and on threads.
    monkeypatch.setattr("agglo.tables.io.delimited._BYTES_PER_COLUMN", 1)
    for module in ("sources", "delimited"):
        monkeypatch.setattr(f"agglo.tables.io.{module}._BLOCK_BYTES", 4096)
    rows = [[f"é{i}", i, i % 7] for i in range(3000)]
    rows[1500], rows[1700] = [], ["two\nlines", 1]
    lines = [["Title"], ["a", "b", "c"], *rows, ["Source: us"]]
    content = as_csv(lines, end=end, quoting=csv.QUOTE_NONNUMERIC)

    table, frame = read(content.encode("utf-8-sig"), ragged="fill")

    assert frame["b"].tolist() == [row[1] for row in rows if row]
    assert table.notes[-1].startswith("Kept row 1703")


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"], [2, 3]),
        (",a,b\n0,1,2\n1,3,4\n", ["Unnamed 1", "a", "b"], [2, 3]),
        ("Made:,today\n\na,b\n1,2\n3,4\n5,6\n", ["a", "b"], [4, 5, 6]),
        ("Who,,What,\na,b,c,d\nx,y,1,2\nz,w,3,4\n", ["a", "b", "c", "d"], [3, 4]),
        ("a,b\n\nx,y\nz,w\n", ["a", "b"], [3, 4]),
        ("Title\n\na\n1\n2\n3\n", ["a"], [4, 5, 6]),
        ("firm,b\nBP,5\nEni,7\nOMV,2\nTotal,9\n", ["firm", "b"], [2, 3, 4, 5]),
        ("firm,b\nBP,5\nEni,7\nOMV,2\nTotal,14\n", ["firm", "b"], [2, 3, 4]),
        ("a,b\nx,1\ny,2\nIsle of Man and more,\n", ["a", "b"], [2, 3, 4]),
        ("a,b\nx,1\ny,2\nz,3\n\nMade by us\nin May\n", ["a", "b"], [2, 3, 4]),
        ('a,b\n"two\nlines",1\n\nx,2\n', ["a", "b"], [2, 4]),
    ],
)
def test_the_header_and_the_data_rows_are_found(read, content, names, rows):
    table = read(content)[0]
    assert (table.names, table.rows.tolist()) == (names, rows)


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_come_back_cell_for_cell(read, seed):
    rng = random.Random(seed)
    letters = ["a", "B", "é", "ж", "語", " ", ",", ";", "\t", '"', "'", "\n", "=", "1"]

    def word():
        return "w" + "".join(rng.choices(letters, k=rng.randrange(6)))

    header = [f"name {i}" for i in range(rng.randint(3, 6))]
    rows = [
        [word(), repr(rng.gauss(0, 10 ** rng.randint(-3, 6))), *map(str, more)]
        for more in (
            [rng.choice([word(), ""]) for _ in header[2:]]
            for _ in range(rng.randint(5, 30))
        )
    ]
    lines = [["A title"]] * rng.randrange(2) + [header]
    for row in rows:
        lines += [[]] * (rng.random() < 0.1) + [row + [""] * (rng.random() < 0.1)]
    text = as_csv(lines, rng.choice(",;\t"), rng.choice(["\n", "\r\n"]))

    table, frame = read(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))

    columns = [column.to_pylist() for column in table.cells.values()]
    assert list(map(list, zip(*columns, strict=True))) == rows
    assert [lines[number - 1][: len(header)] for number in table.rows] == rows
    assert frame["name 1"].tolist() == [float(row[1]) for row in rows]


def originals():
    rows = customers(12)
    pd.DataFrame(rows, columns=HEADER).to_parquet(parquet := io.BytesIO())
    text = as_csv([HEADER, *rows]).encode()
    return [text, text, text, as_xlsx(data=[HEADER, *rows]), parquet.getvalue()]


def test_a_damaged_file_is_read_or_refused_with_a_message(read):
    rng, sources = random.Random(0), originals()
    scraps = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b"%", b"e9", b""]
    refused = 0
    for _ in range(120):
        content = bytearray(rng.choice(sources))
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 1, 1, 40])] = rng.choice(scraps)
        try:
            table, frame = read(bytes(content), ragged=rng.choice([None, "fill"]))
        except ValueError as error:
            # A subclass would be a library's own error, in its own words.
            assert type(error) is ValueError, error
            refused += 1
        else:
            assert frame.shape == (len(table.rows), len(table.header))
    assert 0 < refused < 120


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "Zürich,Genève,São Paulo"),
        ("cp1250", "Poznań,Gdańsk,Toruń"),
        ("cp932", "東京,大阪"),
        ("cp949", "서울,부산"),
        ("gbk", "北京,上海"),
        ("cp1251", "да,нет"),
    ],
)
def test_a_few_words_among_figures_show_the_code_page(read, encoding, words):
    names = [*words.split(","), "Oslo"] * 4
    text = "".join(f"{name},{row * 7.25}\r\n" for row, name in enumerate(names))
    assert read(f"name,spend\r\n{text}".encode(encoding))[1]["name"].tolist() == names


def test_a_wide_table_is_read_as_its_columns_are_alone(read):
    rng = random.Random(0)
    columns = [[f"{rng.gauss(0, 9):.2f}" for _ in range(30)] for _ in range(160)]
    columns[3][7], columns[60][4], columns[70] = "", "NA", ["$5", "$7"] * 15
    columns[120], columns[155] = ["17", "007"] * 15, ["2024-01-31", "2024-02-01"] * 15
    names = [f"c{i}" for i in range(160)]
    wide = read(as_csv([names, *zip(*columns, strict=True)]))[1]
    for i in (0, 3, 60, 70, 120, 155, 159):
        pair = [["other", names[i]], *zip(columns[1], columns[i], strict=True)]
        pd.testing.assert_series_equal(wide[names[i]], read(as_csv(pair))[1][names[i]])


@pytest.mark.parametrize(
    ("spell", "sep"),
    [
        ("{:.3f}".format, ","),
        (lambda x: f"{x:.2f}".replace(".", ","), ";"),
        (lambda x: "NA" if x < 3 else f"{x:.0f}", "\t"),
    ],
)
def test_a_wide_table_is_read_in_any_spelling(read, spell, sep):
    cells = np.vectorize(spell)(np.random.default_rng(0).uniform(2, 14, (20, 300)))
    rows = [[f"c{i}" for i in range(300)], *cells.tolist()]
    numbers = [float(x.replace(",", ".").replace("NA", "nan")) for x in cells.flat]
    np.testing.assert_array_equal(
        read(as_csv(rows, sep))[1].to_numpy().ravel(), numbers
    )


def test_a_workbooks_error_cells_are_missing_values(read):
    rows = [["a", "b"], [1, 2.5], [2, "#DIV/0!"], [3, 2.5]]
    assert read(as_xlsx(data=rows))[1]["b"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("width", [2, 70])
def test_one_columns_point_does_not_decide_for_its_neighbours(read, width):
    columns = [["1.2", "2.5"], *[["1.234", "12.500"]] * width, ["0,5", "1,25"]]
    names = [f"c{i}" for i in range(len(columns))]
    content = as_csv([names, *zip(*columns, strict=True)], ";")
    assert read(content, decimal=",")[1]["c1"].tolist() == [1234, 12500]
    with pytest.raises(ValueError, match="--decimal"):
        read(content)
