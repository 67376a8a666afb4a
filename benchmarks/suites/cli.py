"""The command line: its start, its reader against pandas, and whole runs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.spatial.distance import pdist, squareform

from agglo.tables.io import Settings, read_table, read_values
from benchmarks.harness import Bench, check_equal
from benchmarks.suites.segment import agreement, customers, shaped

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
from agglo.tables.io import Settings, read_table, read_values
cells = read_table(sys.argv[1], Settings())
table = read_values(cells, cells.names, Settings()).frame""",
}
# What an analyst would write in place of each command. Each labels its rows.
_LABELLER = """
import pickle, sys, pandas
table, model = pandas.read_csv(sys.argv[1]), sys.argv[1] + ".pickle"
{}
table.assign(segment=labels).to_csv(sys.argv[2], index=False)
"""
_BY_HAND = {
    "segment": """
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram, linkage
from sklearn.tree import DecisionTreeClassifier
from benchmarks.suites.segment import group_by, kmeans_pipeline
labels = (pipeline := kmeans_pipeline(4)).fit_predict(table)
pickle.dump(pipeline, open(model, "wb"))
Z = linkage(rows := pipeline[:-1].transform(table), "ward")
group_by(table, labels)
DecisionTreeClassifier(max_depth=4).fit(pandas.get_dummies(table), labels)
axes = (figure := Figure((15, 4), 180)).subplots(1, 3)
axes[0].scatter(rows[:, 0], rows[:, 1], c=labels)
dendrogram(Z, 30, "lastp", ax=axes[1])
axes[2].bar(range(2, 9), Z[:-8:-1, 2])
figure.savefig(model + ".png")""",
    "predict": """
labels = pickle.load(open(model, "rb")).predict(table)""",
    "tree": """
from scipy.cluster.hierarchy import fcluster, linkage
rows = table.select_dtypes("number")
labels = fcluster(linkage((rows - rows.mean()) / rows.std(), "ward"), 4, "maxclust")""",
}


# What an analyst would write in place of `agglo tree`, for files of other kinds.
_CUTTER = """
import sys, fastcluster, numpy, polars
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import squareform
{}
table.with_columns(cluster=fcluster(Z, 4, "maxclust")).write_csv(sys.argv[2])
"""
_STANDARDISED = """
rows = table.select(polars.selectors.float()).to_numpy()
Z = fastcluster.linkage_vector((rows - rows.mean(0)) / rows.std(0), "ward")"""
_TREES = {
    "rows.parquet": "table = polars.read_parquet(sys.argv[1])" + _STANDARDISED,
    "genes.csv": "table = polars.read_csv(sys.argv[1])" + _STANDARDISED,
    "rows.npy": """
Z = fastcluster.linkage_vector(numpy.load(sys.argv[1]), "ward")
table = polars.DataFrame({"row": numpy.arange(len(Z) + 1) + 1})""",
    "distances.csv": """
table = polars.read_csv(sys.argv[1])
Z = fastcluster.linkage(squareform(table[:, 1:].to_numpy()), "average")""",
}


def python(*words: object) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)


def read(path: Path) -> pd.DataFrame:
    table = read_table(str(path), Settings())
    return read_values(table, table.names, Settings()).frame


def identified(n: int) -> pd.DataFrame:
    """Return the segment suite's customers, with identifiers and four decimals."""
    table = customers(n)[0]
    numbers = table.select_dtypes("float").columns
    table[numbers] = table[numbers].round(4)
    table.insert(0, "id", "C" + pd.RangeIndex(n).astype(str))
    return table


def write_csv(path: Path, table: pd.DataFrame) -> None:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), path, options)


def same_values(name: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    assert list(ours) == list(theirs)
    for column, values in ours.items():
        if values.dtype.kind in "fi":
            np.testing.assert_allclose(values, theirs[column], rtol=1e-12)
        elif values.dtype.kind == "M":
            assert (values.to_numpy() == pd.to_datetime(theirs[column])).all()
        else:
            check_equal(name, pd.factorize(values)[0], pd.factorize(theirs[column])[0])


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


def expression(n: int, form: str) -> pd.DataFrame:
    """Return samples by 5,000 genes: counts, or measurements that may be missing."""
    rng = np.random.default_rng(0)
    shape = n, 5000
    values = rng.poisson(3, shape) if form == "counts" else rng.normal(size=shape)
    table = pd.DataFrame(values.round(4)).add_prefix("gene ")
    table = table.mask(rng.random(shape) < 0.02) if form == "with NA" else table
    return pd.concat(
        [pd.Series(range(n), name="sample").map("s{}".format), table], axis=1
    )


def other_files(bench: Bench, folder: Path) -> None:
    def compare(work: str, kind: str, make: Callable[[], pd.DataFrame]) -> None:
        if not bench.wants(work := f"read {kind}, {work}"):
            return
        path = folder / f"table.{kind}"
        save = getattr(make(), f"to_{kind.replace('xlsx', 'excel')}")
        save(path, index=False, **({"na_rep": "NA"} if kind == "csv" else {}))
        theirs = getattr(pd, f"read_{kind.replace('xlsx', 'excel')}")
        options = {"engine": "calamine"} if kind == "xlsx" else {}
        peers = {f"pandas.{theirs.__name__}": partial(theirs, path, **options)}
        bench.compare(work, partial(read, path), peers, same_values)

    def usual(n: int) -> pd.DataFrame:
        return shaped("usual", n)[0].round(4)

    few, many = bench.size(200, 20), bench.size(2000, 100)
    for n, form in (
        (few, "plain"),
        (many, "plain"),
        (many, "with NA"),
        (many, "counts"),
    ):
        compare(f"{n:,} x 5,001, {form}", "csv", partial(expression, n, form))
    n = bench.size(10_000, 1000)
    compare(f"{n:,} x 15", "xlsx", partial(usual, n))
    n = bench.size(1_000_000, 10_000)
    compare(f"{n:,} x 15", "parquet", partial(usual, n))
    compare(f"{n:,} x 21, customers", "parquet", partial(identified, n))


def against_scripts(bench: Bench, folder: Path, n: int) -> None:
    work = f"commands on {n:,} rows"
    if not any(bench.wants(f"{work}: agglo {command}") for command in _BY_HAND):
        return
    source, by_hand = folder / "usual.csv", folder / "by hand.csv"
    shaped("usual", n)[0].round(4).to_csv(source, index=False)
    labels = folder / "usual" / "labels.csv"

    def check(name: str, ours: str, theirs: str) -> None:
        found = (pd.read_csv(path).iloc[:, -1] for path in (labels, by_hand))
        assert agreement(*found) > 0.95

    for command, words in {
        "segment": (source, "--out", labels.parent),
        "predict": (labels.parent, source, "--out", labels),
        "tree": (source, "-k", 4, "--labels", labels),
    }.items():
        script = _LABELLER.format(_BY_HAND[command])
        ours = partial(python, "-m", "agglo", command, *words, "--force")
        theirs = partial(python, "-c", script, source, by_hand)
        row = bench.compare(
            f"{work}: agglo {command}", ours, {"a script": theirs}, check
        )
        if command == "segment" and not row:  # `predict` needs their models
            ours(), theirs()


def save_for_tree(path: Path, n: int) -> None:
    table = shaped("usual", n)[0].round(4)
    rows = table.select_dtypes("float").to_numpy()
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".npy":
        np.save(path, rows)
    elif path.stem == "genes":
        write_csv(path, expression(n, "plain"))
    else:
        names = [f"s{i}" for i in range(n)]
        square = pd.DataFrame(squareform(pdist(rows)).round(5), names, names)
        write_csv(path, square.reset_index(names="name"))


def other_trees(bench: Bench, folder: Path) -> None:
    labels, by_hand = folder / "clusters.csv", folder / "by hand.csv"

    def check(name: str, ours: str, theirs: str) -> None:
        found = (pd.read_csv(x, usecols=["cluster"]).cluster for x in (labels, by_hand))
        assert agreement(*found) > 0.95

    for file, sizes in {
        "rows.parquet": (200, 15_000),
        "rows.npy": (200, 15_000),
        "distances.csv": (200, 3000),
        "genes.csv": (200, 1000),
    }.items():
        for n in sizes[: bench.size(2, 1)]:
            if not bench.wants(work := f"agglo tree, {file} of {n:,} rows"):
                continue
            save_for_tree(source := folder / file, n)
            words = "tree", source, "-k", 4, "--labels", labels, "--force"
            script = _CUTTER.format(_TREES[file])
            peers = {"a script": partial(python, "-c", script, source, by_hand)}
            bench.compare(work, partial(python, "-m", "agglo", *words), peers, check)


def run(bench: Bench) -> None:
    starting(bench)
    n = bench.size(1_000_000, 30_000)
    with tempfile.TemporaryDirectory() as folder:
        write_csv(clean := Path(folder, "clean.csv"), identified(n))
        rows = f"{n:,} rows x 21 ({clean.stat().st_size / 1e6:,.0f} MB)"
        reading(bench, clean, rows)
        whole_command(bench, clean, rows)
        other_files(bench, Path(folder))
        for n in (200, 15_000)[: bench.size(2, 1)]:
            against_scripts(bench, Path(folder), n)
        other_trees(bench, Path(folder))
