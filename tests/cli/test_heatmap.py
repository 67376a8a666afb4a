"""`agglo tree --heatmap` matches its annotations by name."""

from pathlib import Path

import pandas as pd
import pytest

from agglo import plot

GENES = "gene,01,02,s3,s4\nA,1,2,9,8\nB,2,1,8,7\nC,9,7,1,3\n"
SAMPLES = "sex;id;age\nF;s4;61,5\nM;other;1\nM;01;NA\nF;02;30\n"


@pytest.fixture
def asked(monkeypatch):
    """Record the options with which the heatmap is drawn."""
    options, heatmap = {}, plot.heatmap

    def record(X, **given):
        options.update(given)
        return heatmap(X, **given)

    monkeypatch.setattr(plot, "heatmap", record)
    return options


def command(shell, *annotations):
    words = ["tree", shell.save(GENES), "--header", 1, "--heatmap", "map.svg"]
    for i, content in enumerate(annotations):
        words += ["--annotations", shell.save(content, f"notes{i}.csv")]
    return words


def test_each_file_is_matched_with_the_rows_or_the_columns(shell, asked):
    words = command(shell, SAMPLES, "name,role\nC,$x$\nA,_y\nB,_y\n")
    outcome = shell.run(*words, "--z-scores", "rows", "--size", "3.5x4")
    columns = {title: list(map(str, v)) for title, v in asked["column_groups"].items()}
    assert columns == {
        "sex": ["M", "F", "nan", "F"],
        "age": ["nan", "30.0", "nan", "61.5"],
    }
    assert list(asked["row_groups"]["role"]) == ["_y", "_y", "$x$"]
    assert asked["scale"] == "rows"
    assert outcome.says("No annotation for 1 column: 's3'")
    picture = Path("map.svg").read_text(encoding="utf-8")
    assert 'width="252pt"' in picture and ">$x$</text>" in picture


def test_annotations_follow_a_transposed_table(shell, asked):
    shell.run(*command(shell, SAMPLES), "--transpose")
    assert list(asked["row_groups"]) == ["sex", "age"] and "column_groups" not in asked


def test_the_ordered_levels_of_a_parquet_file_keep_their_order(shell, asked):
    dose = pd.Categorical(["high", "low", "high"], ["low", "high"], ordered=True)
    pd.DataFrame({"name": list("CAB"), "dose": dose}).to_parquet("notes.parquet")
    shell.run(*command(shell), "--annotations", "notes.parquet")
    strip = asked["row_groups"]["dose"]
    assert list(strip) == ["low", "high", "high"] and strip.min() == "low"


def test_columns_that_cannot_be_compared_keep_their_order(shell, asked):
    table = shell.save("name,a,b,c\nA,1.5,,2.5\nB,2.5,,4\nC,,7.5,1\nD,,3,9\n")
    shell.run("tree", table, "--gaps", "pairwise", "--heatmap", "map.svg")
    assert asked["column_linkage"] is False and Path("map.svg").exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,sex\nx,F\ny,M\n", "no column holds the names of the rows, such as 'A'"),
        ("id,sex\ns3,F\ns3,M\n", "'s3' has several rows"),
        ("id\ns3\ns4\n", "no column other than 'id'"),
    ],
)
def test_a_file_that_does_not_match_is_named(shell, content, words):
    assert words in (error := shell.refusal(*command(shell, content)))
    assert "notes0.csv" in error and not Path("map.svg").exists()


def test_the_options_are_checked(shell):
    table = shell.save(GENES)
    assert "needs --heatmap" in shell.refusal("tree", table, "--annotations", table)
    assert "inches" in shell.refusal(*command(shell), "--size", "800x600")
