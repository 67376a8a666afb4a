"""The command line: its start, its reader against pandas, and a whole run."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from agglo.cli.reading import Settings, read_table, read_values
from benchmarks.harness import Bench
from benchmarks.suites.segment import customers

_SCRIPT = """
import sys, agglo, numpy
{read}
numpy.save(sys.argv[2], agglo.segment(table).labels.to_numpy())
"""
_READERS = {
    "pandas.read_csv and segment": """
import pandas
table = pandas.read_csv(sys.argv[1])""",
    "our reader and segment": """
from agglo.cli.reading import Settings, read_table, read_values
cells = read_table(sys.argv[1], Settings())
table = read_values(cells, cells.names, Settings()).frame""",
}


def python(*words: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, words)], text=True)


def read(path: Path) -> pd.DataFrame:
    table = read_table(str(path), Settings())
    return read_values(table, table.names, Settings()).frame


def write_clean(path: Path, n: int) -> None:
    """Save the segment suite's customers, with identifiers and four decimals."""
    table = customers(n)[0]
    numbers = table.select_dtypes("float").columns
    table[numbers] = table[numbers].round(4)
    table.insert(0, "id", "C" + pd.RangeIndex(n).astype(str))
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), path, options)


def same_values(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    assert list(ours) == list(theirs)
    for column, values in ours.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(values, theirs[column], rtol=1e-12)
        elif values.dtype.kind == "M":
            assert (values.to_numpy() == pd.to_datetime(theirs[column])).all()
        else:
            assert values.nunique() == theirs[column].nunique()


def starting(bench: Bench) -> None:
    def check(name: str, ours: str, theirs: str) -> None:
        assert "examples:" in ours

    peers = {"import pandas": lambda: python("-c", "import pandas")}
    bench.compare("agglo --help", lambda: python("-m", "agglo", "--help"), peers, check)


def reading(bench: Bench, clean: Path, rows: str) -> None:
    peers = {"pandas.read_csv, clean file": lambda: pd.read_csv(clean)}
    bench.compare(f"read {rows}, clean", lambda: read(clean), peers, same_values)

    if bench.wants(work := f"read {rows}, with a title and decimal commas"):
        european = clean.read_bytes().translate(bytes.maketrans(b",.", b";,"))
        (messy := clean.with_name("messy.csv")).write_bytes(b"Kunden\n\n" + european)
        bench.compare(work, lambda: read(messy), peers, same_values)


def whole_command(bench: Bench, clean: Path, rows: str) -> None:
    out, saved = clean.with_name("out"), clean.with_name("labels.npy")

    def check(name: str, ours: str, theirs: str) -> None:
        found = pd.read_csv(out / "labels.csv", usecols=["segment"])["segment"]
        assert (found == np.load(saved)).mean() > 0.999

    peers = {
        name: lambda code=code: python("-c", _SCRIPT.format(read=code), clean, saved)
        for name, code in _READERS.items()
    }
    command = "-m", "agglo", "segment", clean, "--out", out, "--force"
    bench.compare(f"agglo segment, {rows}", lambda: python(*command), peers, check)


def run(bench: Bench) -> None:
    starting(bench)
    n = bench.size(1_000_000, 30_000)
    with tempfile.TemporaryDirectory() as folder:
        write_clean(clean := Path(folder, "clean.csv"), n)
        rows = f"{n:,} rows x 21 ({clean.stat().st_size / 1e6:,.0f} MB)"
        reading(bench, clean, rows)
        whole_command(bench, clean, rows)
