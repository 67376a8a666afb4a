"""Tables of counts, flags and vectors give the tree of their plain numbers."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.cluster import hierarchy
from scipy.stats import zscore

from support.spreadsheets import reopen

r = np.random.default_rng(0)
GENES = [f"g{i}" for i in range(12)]
SAMPLES = ["ctrl1", "ctrl2", "trt1", "trt2"]
COUNTS = pd.DataFrame(r.integers(0, 900, (12, 4)), GENES, SAMPLES).rename_axis("gene")
BY_GENE = hierarchy.linkage(COUNTS, "average", "correlation")
BY_SAMPLE = hierarchy.linkage(COUNTS.T, "average", "correlation")
IDS = r.choice(90_000, 12, replace=False) + 1
CORRELATION = "--metric", "correlation"


def run(shell, content, *options):
    """Return the tree, and the summary on one line."""
    outcome = shell.run("tree", shell.save(content), "--linkage", "-", *options)
    Z = np.loadtxt(io.StringIO(outcome.out), delimiter=",")
    return Z, " ".join(outcome.err.split())


@pytest.mark.parametrize(
    "heading", ["ENTREZID", "gene", "Sample", "GeneID", "probe_id", "OTU", "taxid", ""]
)
@pytest.mark.parametrize("options", [CORRELATION, ()])
def test_an_identifier_names_the_leaves(shell, heading, options):
    content = COUNTS.set_axis(IDS).rename_axis(heading).to_csv()
    Z, summary = run(shell, content, *options)
    np.testing.assert_allclose(
        Z, BY_GENE if options else hierarchy.ward(zscore(COUNTS))
    )
    assert f"({IDS[0]}" in summary


def test_an_identifier_may_repeat_and_stand_anywhere(shell):
    table = COUNTS.copy()
    table.insert(2, "ENTREZID", [*IDS[:-1], IDS[0]])
    np.testing.assert_allclose(run(shell, table.to_csv(), *CORRELATION)[0], BY_GENE)


def test_an_unknown_heading_over_distinct_whole_numbers_is_ambiguous(shell):
    content = COUNTS.set_axis(IDS).rename_axis("Kennung").to_csv()
    assert "--names Kennung" in shell.refusal("tree", shell.save(content), *CORRELATION)
    Z, _ = run(shell, content, *CORRELATION, "--names", "Kennung")
    np.testing.assert_allclose(Z, BY_GENE)
    Z, summary = run(shell, content)
    np.testing.assert_allclose(Z, hierarchy.ward(zscore(np.c_[IDS, COUNTS])))
    assert "--names Kennung" in summary


def test_a_first_column_of_counts_is_clustered(shell):
    Z, summary = run(shell, COUNTS.to_csv(index=False), *CORRELATION)
    np.testing.assert_allclose(Z, BY_GENE)
    assert "identifier" not in summary


@pytest.mark.parametrize("index", [GENES, IDS])
def test_samples_in_columns_are_transposed(shell, index):
    content = COUNTS.set_axis(index).rename_axis("gene").to_csv()
    outputs = "--labels", "out.csv", "--heatmap", "map.png", "-k", 2
    Z, _ = run(shell, content, "--transpose", *CORRELATION, *outputs)
    np.testing.assert_allclose(Z, BY_SAMPLE)
    labels = map(str, hierarchy.cut_tree(BY_SAMPLE, 2).ravel())
    assert reopen(Path("out.csv"))[1:] == [
        *map(list, zip(SAMPLES, labels, strict=True))
    ]
    Z, _ = run(shell, content, "--transpose", "--ignore", "trt1")
    np.testing.assert_allclose(Z, hierarchy.ward(zscore(COUNTS.T.drop("trt1"))))


def test_one_leaf_is_too_few(shell):
    assert "two rows" in shell.refusal("tree", shell.save(COUNTS[:1].to_csv()))
    file = shell.save(COUNTS[["trt1"]].to_csv())
    assert "two columns" in shell.refusal("tree", file, "--transpose")


def test_a_missing_value_in_a_transposed_table_is_located_in_the_file(shell):
    table = COUNTS.astype(float)
    table.loc["g5", "ctrl2"] = np.nan
    message = shell.refusal("tree", shell.save(table.to_csv()), "--transpose")
    assert "'ctrl2' has a missing value in row 7" in message
    Z, summary = run(shell, table.to_csv(), "--transpose", "--gaps=skip")
    np.testing.assert_allclose(Z, hierarchy.ward(zscore(COUNTS.T.drop("ctrl2"))))
    assert "No cluster for 'ctrl2'" in summary


@pytest.mark.parametrize(
    ("numbers", "table"),
    [
        ([1, 2, 3, 4], COUNTS),
        ([101, 205, 17, 4090], COUNTS),
        ([101, 205, 17, 4090], COUNTS.rename_axis(None)),
        ([101, 205, 17, 4090], (COUNTS / 997).rename_axis("Merkmal")),
    ],
)
def test_numbered_samples_are_a_header(shell, numbers, table):
    content = table.set_axis(numbers, axis=1).to_csv()
    Z, summary = run(shell, content, "--transpose", *CORRELATION)
    np.testing.assert_allclose(Z, BY_SAMPLE)
    assert f"({numbers[0]}" in summary


BODY = COUNTS.to_csv(header=False)
LEVELS = pd.MultiIndex.from_product([["ctrl", "trt"], [1, 2]], names=["group", "rep"])


@pytest.mark.parametrize(
    ("content", "first", "last"),
    [
        (",ctrl,ctrl,trt,trt\ngene,a,b,a,b\n" + BODY, "ctrl a", "trt b"),
        ("gene,ctrl,,trt,\n,a,b,a,b\n" + BODY, "ctrl a", "trt b"),
        ("Counts\n\ngene,p,q,r,s\n,old,old,new,new\n" + BODY, "p old", "s new"),
        ("group,ctrl,ctrl,trt,trt\nsample,p,q,r,s\n" + BODY, "ctrl p", "trt s"),
        ("gene,ctrl,ctrl,trt,trt\n,1,2,1,2\n" + BODY, "ctrl 1", "trt 2"),
        (COUNTS.set_axis(LEVELS, axis=1).to_csv(), "ctrl 1", "trt 2"),
    ],
    ids=["groups", "merged", "title", "named", "numbered", "pandas"],
)
def test_two_header_rows_are_joined(shell, content, first, last):
    np.testing.assert_allclose(run(shell, content, *CORRELATION)[0], BY_GENE)
    Z, _ = run(shell, content, "--transpose", *CORRELATION, "--labels", "out.csv")
    np.testing.assert_allclose(Z, BY_SAMPLE)
    names = [row[0] for row in reopen(Path("out.csv"))]
    assert [names[1], names[-1]] == [first, last]


@pytest.mark.parametrize(
    ("metric", "value"),
    [("correlation", 7), ("cosine", 0), ("braycurtis", 0), ("js", 0)],
)
def test_constant_rows_are_counted_and_can_be_left_out(shell, metric, value):
    flat = pd.DataFrame(value, [f"flat{i}" for i in range(3000)], SAMPLES)
    content = pd.concat([COUNTS[:5], flat, COUNTS[5:]]).to_csv()
    message = shell.refusal("tree", shell.save(content), "--metric", metric)
    assert "--skip-constant to leave out the 3,000 rows" in message
    options = "--metric", metric, "--skip-constant", "--labels", "out.csv"
    Z, _ = run(shell, content, *options)
    np.testing.assert_allclose(Z, hierarchy.linkage(COUNTS, "average", metric))
    assert pd.read_csv("out.csv")["cluster"].isna().sum() == 3000


FLAGS = pd.DataFrame(r.random((12, 7)) < 0.5, GENES, [*"abcdefg"]).assign(h=False)


@pytest.mark.parametrize(
    "content",
    [
        FLAGS.to_csv(),
        FLAGS.to_csv().upper(),
        FLAGS.map(lambda flag: "yes" if flag else "no").to_csv(),
        FLAGS.to_csv(sep=" ", index_label=False).upper(),
        FLAGS.astype({"a": int}).to_csv(),
        FLAGS.to_parquet(),
    ],
    ids=["pandas", "Excel", "words", "R", "mixed", "Parquet"],
)
@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
def test_true_and_false_are_one_and_zero(shell, content, metric):
    Z, _ = run(shell, content, "--metric", metric)
    np.testing.assert_allclose(Z, hierarchy.linkage(FLAGS, "average", metric))


def test_flags_alone_are_numbers_under_any_metric(shell):
    Z, _ = run(shell, FLAGS.to_csv(), "--metric", "cosine")
    np.testing.assert_allclose(Z, hierarchy.linkage(FLAGS, "average", "cosine"))


VECTORS = np.float32(r.normal(size=(12, 5)))


def with_vectors(vectors, kind=None, **others):
    pq.write_table(
        pa.table({**others, "e": pa.array(vectors, kind)}), file := io.BytesIO()
    )
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        with_vectors(list(VECTORS), name=GENES),
        with_vectors(list(VECTORS), pa.list_(pa.float32(), 5)),
        with_vectors(VECTORS.tolist(), pa.large_list(pa.float64()), id=IDS),
        with_vectors(list(VECTORS[:, 1:]), x=VECTORS[:, 0]),
        pd.DataFrame({"name": GENES, "e": VECTORS.tolist()}).to_csv(index=False),
    ],
    ids=["list", "fixed", "large", "beside", "text"],
)
def test_a_column_of_vectors_is_split_into_columns(shell, content):
    Z, _ = run(shell, content, "--metric", "cosine", "--labels", "out.csv")
    np.testing.assert_allclose(Z, hierarchy.linkage(VECTORS, "average", "cosine"), 1e-5)
    assert reopen(Path("out.csv"))[0][-2:] == ["e", "cluster"]


@pytest.mark.parametrize(
    ("odd", "words"), [([1.0], "1 numbers in row 3"), (None, "missing value in row 3")]
)
def test_an_odd_vector_is_named(shell, odd, words):
    content = with_vectors([[1.0, 2.0], [3.0, 1.0], odd, [0.0, 5.0]])
    assert words in shell.refusal("tree", shell.save(content))


def test_a_first_column_that_would_dominate_the_counts_is_asked_about(shell):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(50, (20, 3)), columns=["oak", "ash", "elm"])
    counts.index = pd.Index(rng.choice(56_000, 20, replace=False), name="FIPS")
    command = "tree", shell.save(counts.to_csv()), "--metric", "correlation"

    assert "--names FIPS" in shell.refusal(*command)
    assert shell.run(*command, "--names", "FIPS").says("on 3 columns")


@pytest.mark.parametrize("top", ["TRUE,FALSE", "True,False,False"])
def test_a_first_row_of_flags_is_not_taken_for_a_header(shell, top):
    file = shell.save("\n".join([top, top.upper(), ",".join(top.split(",")[::-1])]))
    command = "tree", file, "--metric", "jaccard"

    assert "--header 0" in shell.refusal(*command)
    assert shell.run(*command, "--header", 0).says("3 rows")
