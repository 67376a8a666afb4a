"""Damaged files through the command line: a valid result, or a clear error."""

import gzip
import io
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo.segmentation import report
from support.commands import attempt
from support.fuzzing import pick, replaced, seeded
from support.mutations import mutated

pytestmark = pytest.mark.usefixtures("in_empty_folder")
NAMES = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu"]
OUTCOMES = ["read", "refused"]
IN_HEADERS = ["<c8", "|O", "<U1", "<f16", "<m8", "1)", "3.0)", "3, 1)", "[", "1", "()"]
IN_HEADERS += ["(0, 3)", "(-1, 3)", "(9**99, 3)", f"({2**62}, 4)", f"({2**70}, 1)"]


def tree_of(content, *options):
    """Return the file's tree, which must be valid, or None if it is refused."""
    Path("input").write_bytes(content)
    if attempt("tree", "input", "--linkage", "Z.npy", *options) is None:
        return None
    Z = np.load("Z.npy")
    assert hierarchy.is_valid_linkage(np.abs(Z)) and not np.isnan(Z).any()
    return Z


def outcome(Z):
    return [OUTCOMES[Z is None]]


def distance_file(y, rng):
    """Return condensed distances in one of the forms that the manual lists."""
    cells = squareform(y).astype(str).tolist()
    names, n = NAMES[: len(cells)], len(cells)
    form = pick(rng, ["square", "square", "triangle", "phylip", "pairs"])
    separator = pick(rng, [",", ",", ";", "\t", " "])
    if form == "pairs":
        pairs = pick(rng, [combinations(range(n), 2), product(range(n), repeat=2)])
        rows = [["first", "second", "distance"]]
        rows += [[names[i], names[j], cells[i][j]] for i, j in pairs]
    elif form == "phylip":
        is_square, separator = rng.integers(2), " "
        rows = [[f"   {n}"]]
        rows += [
            [f"{names[i]:10}", *cells[i][: n if is_square else i]] for i in range(n)
        ]
    else:
        if form == "triangle":
            blank = pick(rng, ["NA", "-", "0"] + [""] * (separator != " "))
            cells = [
                row[: i + 1] + [blank] * (n - i - 1) for i, row in enumerate(cells)
            ]
        top, side = pick(rng, [(1, 1), (1, 1), (1, 0), (0, 1), (0, 0)])
        rows = [[""] * (side and separator != " ") + names] * top
        rows += [[name] * side + row for name, row in zip(names, cells, strict=True)]
    return "".join(separator.join(row) + "\n" for row in rows).encode()


def saved_otherwise(content, rng):
    """Change a text file in ways that must not change its result."""
    content = pick(rng, [content, content[:-1], content + b"\n\n"])
    content = content.replace(b"\n", pick(rng, [b"\n", b"\r\n", b"\r"]))
    content = content.decode().encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if rng.integers(4) == 0 else content


@seeded(0.5)
def test_distances_in_every_form_give_scipys_tree(rng):
    y = pdist(rng.random((rng.integers(4, 8), 3))).round(4)
    Z = tree_of(saved_otherwise(distance_file(y, rng), rng))
    np.testing.assert_allclose(Z, hierarchy.linkage(y, "average"))


@pytest.mark.parametrize("blank", ["NA", "-"])
def test_the_marks_in_a_bare_triangle_are_not_taken_for_names(blank):
    y = pdist(np.random.default_rng(0).random((7, 3))).round(4)
    cells = np.where(np.tri(7), squareform(y).astype(str), blank)
    Z = tree_of("\n".join(map(",".join, cells)).encode())
    np.testing.assert_allclose(Z, hierarchy.linkage(y, "average"))


@seeded(1, reaches=OUTCOMES)
def test_damaged_distances(rng):
    y = pdist(rng.random((rng.integers(2, 8), 3))).round(2)
    options = ["--metric=precomputed", "--similarities", "--symmetrize", "--transpose"]
    options += ["--labels=out.csv", "--medoids=m.csv", "--newick=out.txt", "-k2"]
    chosen = [option for option in options if rng.integers(5) == 0]
    return outcome(tree_of(mutated(distance_file(y, rng), rng), *chosen))


def some_frame(rng):
    n = rng.integers(3, 8)
    columns = {
        "name": NAMES[:n],
        "x": rng.normal(size=n).round(2),
        "y": rng.integers(9, size=n),
    }
    others = {
        "kind": rng.choice(["red", "blue"], n),
        "flag": rng.random(n) < 0.5,
        "day": pd.Timestamp("2024-01-20")
        + pd.to_timedelta(rng.integers(99, size=n), "D"),
        "vector": rng.random((n, 2)).round(2).tolist(),
    }
    return pd.DataFrame(
        columns | {k: v for k, v in others.items() if rng.integers(3) == 0}
    )


@seeded(1, reaches=OUTCOMES)
def test_damaged_tables(rng):
    frame, file = some_frame(rng), io.BytesIO()
    if (form := rng.integers(12)) == 0:
        frame.to_parquet(file)
    elif form == 1:
        frame.to_csv(file, index=False, compression={"method": "gzip", "mtime": 0})
    else:
        frame.to_csv(file, index=False, sep=pick(rng, ",,;\t"))
    metrics = ["gower", "correlation", "cosine", "jaccard", "haversine", "mahalanobis"]
    options = [
        f"--metric={pick(rng, metrics)}",
        f"--gaps={pick(rng, ['skip', 'mean', 'pairwise'])}",
    ]
    options += ["--transpose", "--skip-constant", "--ragged=fill", "--scale=range"]
    options += [
        f"--labels=out.{pick(rng, ['csv', 'parquet', 'xlsx'])}",
        "--medoids=m.csv",
    ]
    options += ["--max-height=1", "--min-size=2"]
    chosen = [option for option in options if rng.integers(5) == 0]
    return outcome(tree_of(mutated(file.getvalue(), rng), *chosen))


@seeded(2, reaches=OUTCOMES)
def test_damaged_npy_files(rng):
    X = rng.normal(0, 9, (rng.integers(2, 6), 3)).astype(
        pick(rng, ["f2", "f4", ">f8", "i2", "?"])
    )
    np.save(file := io.BytesIO(), np.asfortranarray(X) if rng.integers(2) else X)
    content = file.getvalue()
    if rng.integers(2):
        old = pick(rng, [X.dtype.str, str(X.shape), "3)", "'shape'", "'descr'"])
        new = pick(rng, IN_HEADERS)
        header = content[10:128].replace(old.encode(), new.encode()).rstrip()
        content = content[:10] + header.ljust(117) + b"\n" + content[128:]
    else:
        content = mutated(content, rng) if rng.integers(4) else content
    Z = tree_of(content, "--method=single", "--metric=euclidean", "--labels=out.csv")
    if Z is not None and content.startswith(b"\x93NUMPY"):
        rows = np.load("input").astype(float)
        if np.abs(rows).max() < 1e150:
            np.testing.assert_allclose(Z, hierarchy.linkage(pdist(rows)), atol=1e-150)
    return outcome(Z)


@seeded(0.2)
def test_damaged_annotations(rng):
    table = b"name,s1,s2,s3\n" + b"".join(
        f"{name},{i},{i * i % 5},{i % 3}\n".encode() for i, name in enumerate(NAMES)
    )
    notes = some_frame(rng).drop(columns="vector", errors="ignore").to_csv(index=False)
    Path("notes").write_bytes(mutated(notes.encode(), rng))
    return outcome(tree_of(table, "--heatmap=map.svg", "--annotations=notes"))


@seeded(0.2)
def test_damaged_tables_are_segmented_and_predicted(rng):
    frame = pd.concat([some_frame(rng).drop(columns="name")] * 4)
    content = frame.assign(z=rng.normal(size=len(frame))).to_csv(index=False).encode()
    Path("input").write_bytes(mutated(content, rng))
    with replaced(report, _picture=lambda draw: "data:,"):  # pictures are slow
        if attempt("segment", "input", "--out=result") is None:
            return
    Path("new").write_bytes(mutated(content, rng))
    if attempt("predict", "result", "new", "--out=new.csv") is not None:
        assert b"segment" in Path("new.csv").read_bytes()
