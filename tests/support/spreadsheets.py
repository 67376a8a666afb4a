"""A small customer table, and the ways to save and reopen one."""

import csv
import datetime
import io

import numpy as np

from support import ROOT

PENGUINS = ROOT / "docs" / "data" / "penguins.csv"
HEADER = ["id", "zip", "city", "plan", "joined", "spend", "share", "balance", "visits"]


def customers(n=48, seed=0):
    """Return rows of Python values in three loose groups. None is a missing value."""
    rng = np.random.default_rng(seed)
    rows = []
    for i, group in enumerate(rng.integers(3, size=n).tolist()):
        days = datetime.timedelta(int(400 * group + rng.integers(500)))
        rows.append(
            [
                f"C{i:03}",
                ["00123", "04567", "99001"][rng.integers(3)],
                ["Zürich", "Genève", "São Paulo"][(group + (rng.random() < 0.3)) % 3],
                ["Basic", "Pro"][int(rng.random() < 0.2 + 0.3 * group)],
                datetime.date(2020, 1, 1) + days,
                round(float(rng.lognormal(6.5 + group / 2, 0.5)), 2),
                int(rng.integers(100)) / 100,
                round(float(rng.normal(900 * group - 900, 700)), 2),
                None if i % 11 == 5 else int(rng.poisson(4 + 3 * group)),
            ]
        )
    return rows


def respelt(rows, **spellers):
    """Apply a function to the filled cells of each named column."""
    spell = [spellers.get(name, lambda cell: cell) for name in HEADER]
    return [
        [None if cell is None else f(cell) for f, cell in zip(spell, row, strict=True)]
        for row in rows
    ]


def as_csv(rows, sep=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def as_xlsx(**sheets):
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def reopen(path, encoding="utf-8-sig"):
    """Return the rows of a labels file, header first."""
    text = path.read_bytes().decode(encoding)
    sep = max(",;", key=text.partition("\n")[0].count)
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=sep))
