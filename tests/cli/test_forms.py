"""However a table is saved, `agglo segment` finds the same segments in it."""

import csv
import io
import json
import unicodedata
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agglo
from support.spreadsheets import HEADER, as_csv, as_xlsx, customers, reopen, respelt

pytestmark = pytest.mark.usefixtures("no_pictures")

ROWS = customers()
CLEAN = as_csv([HEADER, *ROWS])
SWAP_MARKS = str.maketrans(",.", ".,")


def frame():
    table = pd.DataFrame(ROWS, columns=HEADER)
    return table.assign(joined=pd.to_datetime(table["joined"]))


@cache
def expected():
    """The library's result on the values themselves, with no file in between."""
    return agglo.segment(frame(), 3)


def spelt(sep=",", **spellers):
    return as_csv([HEADER, *respelt(ROWS, **spellers)], sep)


def amounts(spell, sep=","):
    return spelt(sep, spend=spell, balance=spell, share=spell)


def dated(layout):
    return spelt(joined=lambda day: day.strftime(layout))


def in_turn(*spellers):
    turns = cycle(spellers)
    return lambda cell: next(turns)(cell)


def with_missing(*words):
    turns = cycle(words)
    rows = [[next(turns) if cell is None else cell for cell in row] for row in ROWS]
    return as_csv([HEADER, *rows])


def totals():
    return ["Total", *[None] * 4, sum(row[5] for row in ROWS), None, None, None]


def parquet():
    frame().to_parquet(content := io.BytesIO())
    return content.getvalue()


FORMS = {
    "clean": lambda: CLEAN,
    "utf-8 with a mark": lambda: CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": lambda: spelt("\t").encode("utf-16"),
    "utf-16 big-endian, unmarked": lambda: CLEAN.encode("utf-16-be"),
    "cp1252": lambda: CLEAN.encode("cp1252"),
    "crlf": lambda: CLEAN.replace("\n", "\r\n"),
    "cr": lambda: CLEAN.replace("\n", "\r"),
    "mixed line ends, none last": lambda: CLEAN.replace("\n", "\r\n", 9).rstrip(),
    "bars": lambda: spelt("|"),
    "all quoted": lambda: as_csv([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces after separators": lambda: CLEAN.replace(",", ", "),
    "spaces before quotes": lambda: CLEAN.replace(",Pro", ', "Pro"'),
    "decimal commas": lambda: amounts(lambda x: str(x).replace(".", ","), ";"),
    "thousands commas": lambda: amounts("{:,}".format),
    "thousands points": lambda: amounts(lambda x: f"{x:,}".translate(SWAP_MARKS), ";"),
    "thousands spaces": lambda: amounts(
        lambda x: f"{x:,}".replace(",", "\u202f").replace(".", ","), "\t"
    ),
    "thousands apostrophes": lambda: amounts(lambda x: f"{x:,}".replace(",", "'")),
    "exponents": lambda: amounts("{:.8E}".format),
    "dollars": lambda: amounts(lambda x: f"{'-' * (x < 0)}${abs(x):,.2f}"),
    "euros in cp1252": lambda: amounts(
        lambda x: f"{x:,.2f} €".translate(SWAP_MARKS), ";"
    ).encode("cp1252"),
    "brackets": lambda: amounts(lambda x: f"({-x})" if x < 0 else x),
    "typographic minus": lambda: amounts(lambda x: str(x).replace("-", "\u2212")),
    "percent": lambda: spelt(share="{:.0%}".format),
    "title": lambda: f"Customers, by region\n\n{CLEAN}",
    "padded title": lambda: f"Customers,,,,,,,,\nMade on:,2024-01-05,,,,,,,\n{CLEAN}",
    "sep line": lambda: f"sep=;\n{spelt(';')}",
    "empty rows": lambda: CLEAN.replace("\nC010", "\n\n  \n,,,,,,,,\nC010") + "\n\n",
    "empty columns": lambda: as_csv(["", *r[:3], "", *r[3:]] for r in [HEADER, *ROWS]),
    "trailing separators": lambda: CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": lambda: as_csv(
        [HEADER, *([*r, ""] for r in ROWS)]
    ),
    "row names without a heading": lambda: CLEAN.removeprefix("id,"),
    "header again": lambda: as_csv([HEADER, *ROWS[:20], HEADER, *ROWS[20:]]),
    "totals and a source": lambda: as_csv(
        [HEADER, *ROWS, totals(), [], ["Source: us"]]
    ),
    "header case": lambda: as_csv([[f" {name.upper()} " for name in HEADER], *ROWS]),
    "level case": lambda: spelt(
        plan=in_turn(str, str.upper, " {} ".format),
        city=in_turn(str.lower, str, lambda x: unicodedata.normalize("NFD", x)),
    ),
    "day first": lambda: dated("%d/%m/%Y"),
    "month first": lambda: dated("%m/%d/%y"),
    "dotted dates": lambda: dated("%d.%m.%Y"),
    "named months": lambda: dated("%d-%b-%Y"),
    "long dates": lambda: dated("%A, %B %d, %Y"),
    "times and zones": lambda: dated("%Y-%m-%dT02:00:00+02:00"),
    "twelve-hour clock": lambda: dated("%Y/%m/%d 12:00 AM"),
    "japanese dates": lambda: spelt(joined=lambda d: f"{d.year}年{d.month}月{d.day}日"),
    "missing numbers": lambda: with_missing("NA", "n/a", "-", "#DIV/0!"),
    "workbook": lambda: as_xlsx(data=[HEADER, *ROWS]),
    "workbook with notes and a title": lambda: as_xlsx(
        notes=[["Read me"]],
        data=[["Customers"], [], *([None, *r] for r in [HEADER, *ROWS, totals()])],
    ),
    "workbook with numbers as text": lambda: as_xlsx(
        data=[
            HEADER,
            *respelt(ROWS, spend=in_turn(float, lambda x: str(x).replace(".", ","))),
        ]
    ),
    "parquet": parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_segments_of_the_values_themselves(shell, form):
    shell.run("segment", shell.save(FORMS[form]()), "-k", 3, "--out", "out")

    rows = reopen(Path("out/labels.csv"), "latin-1")[1:]
    assert [int(row[-1]) for row in rows] == expected().labels.tolist()
    assert [row[1].strip() for row in rows] == [row[1] for row in ROWS]
    # Labels would survive a column misread by a constant factor; means would not.
    found = agglo.load("out/model.agglo").profile["in_segment"]
    np.testing.assert_allclose(
        np.sort(found), np.sort(expected().profile["in_segment"])
    )


def test_standard_input_is_read_like_a_file(shell, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16")))
    )
    shell.run("segment", "-", "-k", 3)

    labels = [int(row[-1]) for row in reopen(Path("segments/labels.csv"))[1:]]
    assert labels == expected().labels.tolist()


@pytest.mark.parametrize(
    ("encoding", "cities"),
    [
        ("cp1250", ["Poznań", "Gdańsk", "Toruń"]),
        ("cp1252", ["Bodø", "Tromsø", "Malmö"]),
        ("cp1251", ["Москва", "Казань", "Пермь"]),
        ("cp1257", ["Šiauliai", "Klaipėda", "Panevėžys"]),
        ("cp932", ["東京", "大阪", "札幌"]),
        ("cp950", ["台北", "高雄", "台南"]),
    ],
)
def test_rows_go_out_in_the_code_page_that_they_came_in(shell, encoding, cities):
    city = dict(zip(["Zürich", "Genève", "São Paulo"], cities, strict=True))
    content = spelt(city=city.get).encode(encoding)
    shell.run("segment", shell.save(content), "-k", 3, "-o", "out")
    shell.run("predict", "out", "table.csv", "-o", "again.csv")
    shell.run("tree", "table.csv", "--gaps", "mean", "--labels", "tree.csv")

    for name in ("out/labels.csv", "again.csv", "tree.csv"):
        lines = Path(name).read_bytes().splitlines()
        assert [line.rpartition(b",")[0] for line in lines] == content.splitlines()
    # One row alone might suggest another code page than the model's file did.
    one = shell.save(b"\n".join(content.splitlines()[:2]), "one.csv")
    assert not shell.run("predict", "out", one, "-o", "scored.csv").says("no level")


def test_what_is_left_out_or_reinterpreted_is_said(shell):
    content = (
        "Customers\n\n" + with_missing("n/a").replace("Pro", "PRO", 1) + "Source: us"
    )
    outcome = shell.run("segment", shell.save(content), "--out", "out")

    for note in [
        "Left out row 1: above the header",
        "Left out row 2: empty",
        "Left out row 52: below the table",
        "zip: codes such as",
        "visits: 'n/a' read as missing, in 4 cells",
        "plan: read 'PRO' as 'Pro'",
    ]:
        assert outcome.says(note)
    assert "Left out row 1" in Path("out/report.html").read_text("utf-8")


def levels_of(name):
    variables = json.loads(Path("out/model.agglo").read_bytes())["model"]["variables"]
    return next(set(v["levels"]) for v in variables if v["name"] == name)


@pytest.mark.parametrize("words", [["None", "Some", "Freq"], ["NA", "FR", "US"]])
def test_a_level_spelt_like_a_missing_value_stays_a_level(shell, words):
    turns = cycle(words)
    rows = [[*row[:3], next(turns), *row[4:8], row[8] or words[0]] for row in ROWS]
    shell.run("segment", shell.save(as_csv([HEADER, *rows])), "--out", "out")

    assert levels_of("plan") == set(words)


def test_na_is_a_missing_value_among_words_when_the_numbers_use_it_too(shell):
    content = with_missing("NA").replace("Basic", "NA", 6)
    shell.run("segment", shell.save(content), "--out", "out")

    assert levels_of("plan") == {"Basic", "Pro"}


def test_letter_case_can_be_kept(shell):
    content = spelt(plan=in_turn(*(lambda _, x=x: x for x in ("AA", "Aa", "aa"))))
    shell.run("segment", shell.save(content), "--keep-case", "--out", "out")

    assert levels_of("plan") == {"AA", "Aa", "aa"}


def test_a_workbook_number_shown_with_leading_zeros_is_a_code(shell):
    import openpyxl

    content = as_xlsx(data=[HEADER, *respelt(ROWS, zip=int)])
    book = openpyxl.load_workbook(io.BytesIO(content))
    for cell in book.active["B"]:
        cell.number_format = "00000"
    book.save("table.xlsx")
    shell.run("segment", "table.xlsx", "--out", "out")

    written = reopen(Path("out/labels.csv"))[1:]
    assert [row[1] for row in written] == [row[1] for row in ROWS]


@pytest.mark.parametrize(
    "levels",
    [
        ["AA", "Aa", "aa", "unknown"],
        ["AaBb", "AABB", "aabb", "other"],
        ["mW", "MW", "kW"],
        ["x7Kq", "X7kq", "b2cd"],
    ],
)
def test_case_is_kept_in_genotypes_and_codes(shell, levels):
    table = {"plan": levels * 20}
    file = shell.save("\n".join(["plan", *table["plan"]]))
    shell.run("segment", file, "--out", "out")

    assert levels_of("plan") == set(levels)
    assert set(agglo.segment(table).profile["level"]) == set(levels)
