"""Distances give the same tree in any layout. An ambiguous file gets a message."""

import bz2
import gzip
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from support.spreadsheets import as_xlsx, reopen


def frame_of(pairs, names):
    return pd.DataFrame(squareform(pairs), names, names)


ANIMALS = ["ant", "bee", "cat", "dog"]
S = frame_of([0.1, 0.8, 0.9, 0.7, 0.8, 0.2], ANIMALS)
POINTS = np.random.default_rng(0).random((23, 3))
MATRICES = {
    "animals": S,
    "three": S.iloc[:3, :3],
    "whole": frame_of([1, 4, 9, 3, 8, 5], ANIMALS),
    "many": frame_of(pdist(POINTS).round(4), [f"s{i * 7 % 23}" for i in range(23)]),
}


def lower(d, diagonal=False):
    return d.where(np.tri(len(d), k=diagonal - 1, dtype=bool))


def upper(d, diagonal=False):
    return lower(d, diagonal).T


def ragged(d, sep=",", header=False, names=True):
    rows = [[name] * names + [*map(str, row.dropna())] for name, row in d.iterrows()]
    return "\n".join(map(sep.join, [["", *d.columns]] * header + rows)) + "\n"


def phylip(d, width=10, wrap=99, sep=" "):
    lines = [f"    {len(d)}"]
    for name, row in d.iterrows():
        cells = [f"{value:.6f}" for value in row.dropna()]
        runs = [sep.join(cells[i : i + wrap]) for i in range(0, len(cells), wrap)]
        lines.append(name.ljust(width) + "\n ".join(runs))
    return "\n".join(lines) + "\n"


def pairs(d, heading="distance"):
    rows = d.stack().dropna().rename_axis(["first", "second"]).rename(heading)
    return rows.reset_index()


def write_table(d, **options):
    """Write as R does, with quoted names and no heading above the row names."""
    return d.to_csv(sep=" ", quoting=2, index_label=False, **options).replace('""', "")


def parquet(table, **options):
    return table.to_parquet(**options)


def noisy(d):
    return d + 2.2e-16 * np.eye(len(d))


NAMED = {
    "top": lambda d: noisy(d).to_csv(index=False),
    "top, float32": lambda d: (d + 1e-7 * np.eye(len(d))).to_csv(index=False),
    "top, reordered": lambda d: d.iloc[:, ::-1].to_csv(index=False),
    "many remarks": lambda d: d.assign(**dict.fromkeys("tuvwxyz", 5)).to_csv(),
    "side": lambda d: noisy(d).to_csv(header=False),
    "side, title": lambda d: "Distances\n\n" + d.to_csv(header=False),
    "title": lambda d: "Distances\nFrom:,the lab\n\n" + d.to_csv() + "\nSource: us\n",
    "lower": lambda d: lower(d).to_csv(),
    "lower, NA": lambda d: lower(d, True).to_csv(na_rep="NA"),
    "lower, zeros": lambda d: lower(d).fillna(0).to_csv(),
    "lower, -1": lambda d: lower(d, True).fillna(-1).to_csv(),
    "lower, top": lambda d: lower(d).to_csv(index=False),
    "lower, top, zeros": lambda d: lower(d).fillna(0).to_csv(index=False),
    "lower, side": lambda d: lower(d).to_csv(header=False),
    "lower, side, diagonal": lambda d: lower(d, True).to_csv(header=False),
    "lower, ragged": lambda d: ragged(lower(d), header=True),
    "lower, ragged, diagonal": lambda d: ragged(lower(d, True), "\t", header=True),
    "lower, ragged, side": lambda d: ragged(lower(d)),
    "lower, ragged, spaces": lambda d: ragged(lower(d, True), " "),
    "lower, no first row": lambda d: lower(d).iloc[1:].to_csv(),
    "lower, no last column": lambda d: lower(d).iloc[:, :-1].to_csv(),
    "lower, neither": lambda d: lower(d).iloc[1:, :-1].to_csv(),
    "lower, printed": lambda d: lower(d).iloc[1:, :-1].to_string(na_rep=""),
    "upper, dashes": lambda d: upper(d).to_csv(na_rep="-"),
    "upper, crosses": lambda d: upper(d).to_csv(na_rep="x"),
    "upper, zeros": lambda d: upper(d).fillna(0).to_csv(),
    "upper, top": lambda d: upper(d).to_csv(index=False),
    "upper, side": lambda d: upper(d).to_csv(header=False),
    "upper, ragged": lambda d: ragged(upper(d), header=True),
    "upper, ragged, side": lambda d: ragged(upper(d, True)),
    "upper, neither": lambda d: upper(d).iloc[:-1, 1:].to_csv(),
    "write.table": write_table,
    "write.table, commas": lambda d: write_table(d).replace(".", ","),
    "write.table, blanks": lambda d: write_table(upper(d, True)),
    "write.table, tabs": lambda d: d.to_csv(sep="\t", index_label=False),
    "spaces": lambda d: d.to_csv(sep=" ", index_label="name"),
    "savetxt": lambda d: "# " + d.to_csv(sep=" ", index=False),
    "padded": lambda d: d.to_string(),
    "gzip": lambda d: gzip.compress(d.to_csv().encode()),
    "bzip2, PHYLIP": lambda d: bz2.compress(phylip(d).encode()),
    "parquet": parquet,
    "parquet, top": lambda d: parquet(d.astype("f4"), index=False),
    "workbook, side": lambda d: as_xlsx(data=d.reset_index().to_numpy().tolist()),
    "PHYLIP": phylip,
    "PHYLIP, Windows": lambda d: phylip(d).replace("\n", "\r\n").encode("utf-16"),
    "PHYLIP, lower": lambda d: phylip(lower(d)),
    "PHYLIP, lower, diagonal": lambda d: phylip(lower(d, True), 5, sep="\t"),
    "PHYLIP, upper": lambda d: phylip(upper(d)),
    "PHYLIP, wrapped": lambda d: phylip(d, wrap=2),
    "PHYLIP, lower, wrapped": lambda d: phylip(lower(d), 30, wrap=2),
    "pairs": lambda d: pairs(d).to_csv(index=False),
    "pairs, numbered": lambda d: pairs(d, "value").to_csv(),
    "pairs, once": lambda d: pairs(upper(d)).to_csv(index=False),
    "pairs, no header": lambda d: pairs(upper(d)).to_csv(index=False, header=False),
    "pairs, spaces": lambda d: pairs(d).to_csv(index=False, header=False, sep=" "),
    "pairs, statistics": lambda d: (
        pairs(d).assign(p=0.0, shared="9/10").to_csv(index=False, header=False)
    ),
    "pairs, parquet": lambda d: parquet(pairs(d)),
}
NAMELESS = {
    "bare": lambda d: d.to_csv(index=False, header=False),
    "savetxt": lambda d: ragged(d.map("{:.18e}".format), " ", names=False),
    "bare lower": lambda d: ragged(lower(d), names=False),
    "bare lower, diagonal": lambda d: ragged(lower(d, True), names=False),
    "bare upper": lambda d: upper(d, True).to_csv(index=False, header=False),
    "from 0": lambda d: pd.DataFrame(d.to_numpy()).to_csv(),
    "from 0, top": lambda d: pd.DataFrame(d.to_numpy()).to_csv(index=False),
    "from 0, side": lambda d: pd.DataFrame(d.to_numpy()).to_csv(header=False),
    "numbers": lambda d: frame_of(squareform(d), 907 - np.arange(len(d)) ** 2).to_csv(),
    "pairs of numbers": lambda d: pairs(upper(pd.DataFrame(d.to_numpy()))).to_csv(),
}


def cophenetic(shell, content, *options):
    """Return the height at which the command's tree joins each two leaves."""
    from Bio import Phylo

    outcome = shell.run("tree", shell.save(content), "--newick", "-", *options)
    tree = Phylo.read(io.StringIO(outcome.out), "newick")
    leaves = sorted(tree.get_terminals(), key=lambda leaf: leaf.name)
    heights = [[tree.distance(a, b) / 2 for a in leaves] for b in leaves]
    names = [leaf.name for leaf in leaves]
    return pd.DataFrame(heights, names, names)


def assert_tree_of(found, d):
    expected = frame_of(hierarchy.cophenet(hierarchy.average(squareform(d))), d.index)
    assert sorted(found.index) == sorted(d.index)
    np.testing.assert_allclose(found.loc[d.index, d.index], expected, atol=1e-6)


def tree_of(shell, content, *options):
    outcome = shell.run("tree", shell.save(content), "--linkage", "-", *options)
    return np.loadtxt(io.StringIO(outcome.out), delimiter=",")


@pytest.mark.parametrize("d", MATRICES.values(), ids=MATRICES)
@pytest.mark.parametrize("form", NAMED)
def test_distances_give_their_tree_under_their_names(shell, form, d):
    outcome = shell.run("tree", shell.save(NAMED[form](d)), "--newick", "-")
    Z = hierarchy.average(squareform(d))

    def split(newick):
        lengths = [round(float(x), 5) for x in re.findall(r":([^,)]+)", newick)]
        return re.sub(r":[^,)]+", "", newick.strip()), lengths

    assert split(outcome.out) == split(agglo.to_newick(Z, d.index))


@pytest.mark.parametrize("d", MATRICES.values(), ids=MATRICES)
@pytest.mark.parametrize("form", NAMELESS)
def test_distances_need_no_names(shell, form, d):
    Z = tree_of(shell, NAMELESS[form](d))
    np.testing.assert_allclose(Z, hierarchy.average(squareform(d)))


@pytest.mark.parametrize("part", [lambda d: d, lower, upper])
@pytest.mark.parametrize(
    ("names", "width"),
    [
        (["Sample 1", "Sample 2", "Sample 3", "Sample 4"], 10),
        (["Salmonella", "E. coli K2", "Bacillus_1", "Vibrio 100"], 10),
        (["Homo sapiens sapiens", "Pan troglodytes", 'a "b", c', "Žába"], 25),
        (["7", "8", "21", "3"], 3),
    ],
)
def test_phylip_names_may_be_strict_or_relaxed(shell, names, width, part):
    d = frame_of(squareform(S), names)
    assert_tree_of(cophenetic(shell, phylip(part(d), width)), d)


@pytest.mark.parametrize("form", ["top", "side", "lower", "write.table", "PHYLIP"])
def test_a_name_may_repeat(shell, form):
    d = frame_of(squareform(S), ["ant", "bee", "ant", "dog"])
    outcome = shell.run("tree", shell.save(NAMED[form](d)), "--heatmap", "map.png")
    assert outcome.says("(ant, bee) Cluster 1: 2 rows (ant, dog)")


def test_rs_mangled_names_match_in_any_order(shell):
    d = frame_of(squareform(S), ["1st site", "a-b", "c d", "e"])
    saved = d.set_axis(["X1st.site", "a.b", "c.d", "e"], axis=1).iloc[:, [2, 0, 3, 1]]
    assert_tree_of(cophenetic(shell, saved.to_csv()), d)


def test_pairs_may_come_in_any_order_and_direction(shell):
    d = MATRICES["many"]
    listed = pairs(lower(d)).sample(frac=1, random_state=0)
    listed.iloc[::2, :2] = listed.iloc[::2, 1::-1].to_numpy()
    listed.insert(2, "sites", 900)
    assert_tree_of(cophenetic(shell, listed.to_csv(index=False)), d)


SIMILAR = ["top", "side", "lower, NA", "write.table", "PHYLIP", "pairs", "parquet"]


@pytest.mark.parametrize("top", [1, 100])
@pytest.mark.parametrize("form", SIMILAR)
def test_similarities_are_converted_when_asked(shell, form, top):
    content = NAMED[form](top * (1 - S))
    assert "--similarities" in shell.refusal("tree", shell.save(content))
    assert_tree_of(cophenetic(shell, content, "--similarities"), top * S)


@pytest.mark.parametrize(
    ("content", "d"),
    [
        ((1 - 2 * S).to_csv(index=False), 2 * S),
        ((1 - S).map("{:.0%}".format).to_csv(), S),
        (lower(1 - S, True).fillna(0).to_csv(index=False), S),
        (pairs(upper(100 - 100 * S), "identity").to_csv(index=False), 100 * S),
    ],
    ids=["correlations", "percent signs", "zeros", "pairs"],
)
def test_similarities_are_never_taken_for_distances_or_rows(shell, content, d):
    assert "--similarities" in shell.refusal("tree", shell.save(content))
    assert_tree_of(cophenetic(shell, content, "--similarities"), d)


def test_negated_similarities_need_no_option(shell):
    assert_tree_of(cophenetic(shell, (S - 1).to_csv()), S)


@pytest.mark.parametrize("form", ["top", "side", "write.table", "PHYLIP", "pairs"])
def test_two_directions_are_averaged_when_asked(shell, form):
    skew = 0.01 * (np.tri(4).T - np.tri(4))
    content = NAMED[form](S + skew)
    message = shell.refusal("tree", shell.save(content))
    assert "other direction" in message
    assert "--symmetrize" in message
    assert_tree_of(cophenetic(shell, content, "--symmetrize"), S)

    content = NAMED[form](100 * (1 - S - skew))
    assert "--similarities" in shell.refusal("tree", shell.save(content))
    assert "--symmetrize" in shell.refusal(
        "tree", shell.save(content), "--similarities"
    )
    both = "--symmetrize", "--similarities"
    assert_tree_of(cophenetic(shell, content, *both), 100 * S)


HOLED = S.mask(S == 0.7)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HOLED.to_csv(), "'bee' to 'cat'"),
        (HOLED.to_csv(index=False), "'bee' to 'cat'"),
        (pairs(HOLED).to_csv(), "'bee' and 'cat'"),
        (pairs(S).to_csv(index=False).replace("cat,bee", ",bee"), "such as ''"),
        (pairs(S).to_csv(index=False) + "bee,cat,5\n", "row 8 gives that pair"),
        ((S + 0.3 * np.eye(4)).to_csv(index=False), "to itself must be 0"),
        (phylip(S.replace(0.7, -1)), "cannot be negative"),
        (phylip(S).replace("4", "5", 1), "PHYLIP matrix of 5 names"),
        (phylip(S).replace("0.700000 ", "", 1), "after row"),
        (phylip(S) * 2, "several matrices"),
    ],
)
def test_a_fault_in_a_matrix_is_named(shell, content, words):
    assert words in shell.refusal("tree", shell.save(content))


@pytest.mark.parametrize("option", ["--transpose", "--ignore=ant", "--scale=range"])
def test_an_option_for_rows_is_not_dropped(shell, option):
    assert "is for rows" in shell.refusal("tree", shell.save(S.to_csv()), option)


@pytest.mark.parametrize("metric", ["euclidean", "braycurtis"])
def test_a_named_metric_reads_a_matrix_as_rows_with_a_note(shell, metric):
    file, options = shell.save((1 - S).to_csv()), ["--metric", metric, "--scale=none"]
    assert shell.run("tree", file, *options).says("could hold distances")
    Z = tree_of(shell, (1 - S).to_csv(), *options, "--method=average")
    np.testing.assert_allclose(Z, hierarchy.linkage(pdist(1 - S, metric), "average"))


@pytest.mark.parametrize(
    "content",
    [
        S.iloc[:, :3].to_csv(),
        pairs(upper(pd.DataFrame(S.to_numpy())))[1:].to_csv(index=False),
        pairs(S, "goals").assign(crowd=7, goals=np.arange(16) % 5).to_csv(index=False),
    ],
    ids=["some columns", "some pairs", "matches"],
)
def test_what_may_be_part_of_a_matrix_is_read_as_rows_with_a_note(shell, content):
    assert shell.run("tree", shell.save(content)).says("could hold distances")


@pytest.mark.parametrize("form", ["pairs", "lower, neither", "PHYLIP"])
def test_the_labels_have_a_row_for_each_name(shell, form):
    d = frame_of(squareform(S), ["ant", "=1+1", "cat", "dog"])
    shell.run("tree", shell.save(NAMED[form](d)), "--labels", "out.csv")
    rows = [[row[0], row[-1]] for row in reopen(Path("out.csv"))[1:]]
    assert rows == [["ant", "0"], ["'=1+1", "0"], ["cat", "1"], ["dog", "1"]]


@pytest.mark.parametrize("seed", range(25))
def test_rows_that_are_square_or_paired_by_chance_are_rows(shell, seed):
    r = np.random.default_rng(seed)
    n = r.integers(4, 8)
    shape = n, n + r.integers(-1, 3)
    tables = [
        pd.DataFrame(r.normal(size=shape)),
        pd.DataFrame(r.poisson(2, shape)).add_prefix("c").add_prefix("r", axis=0),
        pd.DataFrame(np.indices((n, n)).reshape(2, -1).T, columns=["x", "y"]).assign(
            height=r.random(n * n)
        ),
        pd.DataFrame(r.choice(ANIMALS, (40, 2))).assign(distance=r.random(40)),
    ]
    content = tables[seed % 4].to_csv(index=seed % 4 < 2, header=True)
    if seed % 4 == 3:
        content = content.replace("0,1,", "from,to,", 1)
    expected = tree_of(shell, content, "--metric", "euclidean")
    np.testing.assert_array_equal(tree_of(shell, content), expected)


def test_clustals_identity_matrix_keeps_its_names(shell):
    identity = 100 - 100 * squareform([0.1, 0.8, 0.9, 0.7, 0.8, 0.2])
    lines = ["#", "#  Percent Identity  Matrix", "#", ""]
    for i, name in enumerate(["ant", "bee", "cat", "dog"]):
        lines.append(
            f"{i + 1:6}: {name:10}" + "".join(f"{x:8.2f}" for x in identity[i])
        )
    outcome = shell.run("tree", shell.save("\n".join(lines)), "--similarities")

    assert outcome.says("(ant, bee)")
    assert outcome.says("(cat, dog)")
