"""An ambiguous or broken file gets one line: the cause, the place and what to do."""

import gzip
import io
import lzma
import shlex
import zipfile
from pathlib import Path

import pytest

from support.spreadsheets import as_xlsx, reopen

pytestmark = pytest.mark.usefixtures("no_pictures")


def table(*cells, sep=","):
    rows = (f"{i * i}{sep}{cell}\n" for i, cell in enumerate(cells))
    return f"x{sep}y\n{''.join(rows)}"


# The file, the words that say what and where, and the option that settles it.
AMBIGUOUS = {
    "day or month": (
        table("01/01/2024", "03/04/2024", "05/06/2024"),
        ["'y'", "'03/04/2024'", "row 3"],
        "--dates mdy",
    ),
    "both orders": (
        table("13/01/2024", "01/14/2024", "05/06/2024"),
        ["'13/01/2024'", "row 2", "day first"],
        "--ignore y",
    ),
    "word among numbers": (
        table(1, 2, "about 3", 4),
        ["'y'", "'about 3'", "row 4"],
        "--missing 'about 3'",
    ),
    "level among numbers": (table(1, 2, 1, "3+", 2, 1), ["row 5"], "--type y=category"),
    "words among numbers": (table(1, "x", 5, "z", 2), ["one of 2"], "--type y=number"),
    "row of units": ("x,y\nkg,cm\n1,2\n3,5\n4,9\n", ["'kg'"], "--skip-rows 2"),
    "impossible date": (
        table("2024-01-05", "2024-02-30", "2024-03-01"),
        ["'2024-02-30'", "row 3", "not a date"],
        "--type y=date",
    ),
    "infinity": (table(1, "inf", 3), ["row 3", "infinite"], "--missing inf"),
    "decimals or thousands": (
        table("1.234", "5.678", "900", sep=";"),
        ["'1.234'", "row 2"],
        "--decimal comma",
    ),
    "two currencies": (table("$5", "€7", "$9"), ["'$5'", "'€7'"], "--type y=number"),
    "some percentages": (table("5%", "7", "9%"), ["row 2", "row 3"], "--type y=number"),
    "repeated name": ("x,y,x\n1,2,3\n4,5,7\n8,1,2\n", ["1 and 3"], "--number-repeats"),
    "short row": ("x,y\n\n1,2\n3\n4,5\n8,1\n", ["Row 4", "1 field"], "--ragged fill"),
    "long row": ("x,y\n1,2\n3,4,5\n4,5\n8,1\n", ["Row 3", "3 fields"], "--ragged skip"),
    "spaces": ("x y\n1 2\n3 5\n9 1\n", ["evenly"], "--sep ' '"),
    "R's spaces": ('"x" "y"\n"a" 1 2\n"b" 3 5\n"c" 9 1\n', ["evenly"], "--sep ' '"),
    "no header": ("5.1,3.5\n4.9,3.0\n4.7,3.2\n", ["Row 1"], "--header 0"),
    "two separators": ("a, kg;b, m\n1,5;2,5\n3,5;4,5\n7,5;1,5\n", ["';'"], "--sep ';'"),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_the_message_names_the_place_and_an_option_that_works(shell, case):
    content, words, option = AMBIGUOUS[case]
    command = "segment", shell.save(content), "-k", 2, "--out", "out"

    message = shell.refusal(*command)
    assert [word for word in [*words, option] if word not in message] == []
    assert not Path("out").exists()
    shell.run(*command, *shlex.split(option))


def test_filling_ragged_rows_loses_no_cell(shell):
    file = shell.save("x,y\n1,2\n3,4,extra\n5\n8,1\n9,9\n")
    shell.run("segment", file, "--ragged", "fill", "--out", "out")

    rows = [row[:-1] for row in reopen(Path("out/labels.csv"))[1:]]
    assert rows[:3] == [["1", "2", ""], ["3", "4", "extra"], ["5", "", ""]]


BROKEN = {
    "empty": (b"", "is empty"),
    "only separators": (b",,\n,,\n", "is empty"),
    "only a header": (b"x,y\n", "no data rows"),
    "open quote": (b'x,y\n1,a\n2,"b\n3,c\n4,d\n', "Line 3 opens a quote"),
    "xz": (lzma.compress(b"x,y\n1,2\n" * 99), "unpack it"),
    "cut gzip": (gzip.compress(b"x,y\n1,2\n" * 99, mtime=0)[:-12], "is damaged"),
    "cut workbook": (as_xlsx(data=[[1, 2]])[:900], "as a workbook"),
    "cut parquet": (b"PAR1\x15\x00\x15", "Parquet file is damaged"),
    "too wide": (b"1," * 60_000 + b"\n", "50,000 columns"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_file_is_refused(shell, case):
    content, words = BROKEN[case]
    assert words in shell.refusal("segment", shell.save(content))


def test_a_workbook_that_unpacks_too_large_is_refused_unread(shell):
    content = io.BytesIO(as_xlsx(data=[["x"], [1]]))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("xl/large.xml", "")
        archive.getinfo("xl/large.xml").file_size = 3 * 2**30

    assert "limit is 2 GiB" in shell.refusal("segment", shell.save(content.getvalue()))


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(shell):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save("table.xlsx")

    assert "limit" in shell.refusal("segment", "table.xlsx")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--ignore z", "needs the column 'z'"),
        ("--ignore x,Y", "no column"),
        ("--type y=colour", "COLUMN=number"),
        ("--encoding klingon", "not a text encoding"),
        ("--encoding ascii", "Line 3 is not ascii"),
        ("--sheet 1", "for workbooks"),
        ("--header 99", "row 99"),
        ("--weights x", "row 2"),
        ("-k 0", "-k"),
        ("-k 9", "k must be"),
        ("--bogus", "--bogus"),
    ],
)
def test_a_wrong_option_is_refused(shell, options, words):
    file = shell.save(table("a", "é", "a", "é"))
    assert words in shell.refusal("segment", file, *options.split())


def test_a_missing_file_or_sheet_is_named(shell):
    assert "gone.csv: " in shell.refusal("segment", "gone.csv")
    file = shell.save(as_xlsx(first=[[1]], second=[[2]]))
    assert "'first', 'second'" in shell.refusal("segment", file, "--sheet", "third")
