import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform

from agglo import gower
from support import reference, reference_file


@pytest.mark.parametrize(
    "name", ["missing", "missing_tree", "weighted", "undefined", "all_types"]
)
def test_distances_are_those_of_daisy(name):
    case = reference("gower")["cases"][name]
    table = pd.read_csv(reference_file(case["input"]))[list(case["types"])]
    found = gower(table, types=case["types"], weights=case["weights"])
    np.testing.assert_allclose(found, np.array(case["distances"], float), atol=1e-14)


def test_distances_follow_the_definition_across_tiles_and_threads():
    rng, n = np.random.default_rng(0), 1100
    size, colour = rng.normal(size=n), rng.integers(4, size=n)
    grade, trait = rng.integers(3, size=n), rng.random(n) < 0.3
    size[rng.random(n) < 0.1] = np.nan
    table = pd.DataFrame(
        {
            "size": size,
            "colour": np.array(list("rgbk"))[colour],
            "grade": pd.Categorical.from_codes(grade, ["low", "mid", "high"], True),
            "trait": trait,
        }
    )
    i, j = np.triu_indices(n, 1)
    size_part = np.abs(size[i] - size[j]) / (np.nanmax(size) - np.nanmin(size))
    total = 2 * np.nan_to_num(size_part) + np.abs(grade[i] - grade[j]) / 2
    total = total + (colour[i] != colour[j]) + (trait[i] != trait[j])
    expected = total / (2 * ~np.isnan(size_part) + 2 + (trait[i] | trait[j]))

    options = {"weights": {"size": 2}, "types": {"trait": "asymmetric"}}
    found = gower(table, n_jobs=3, **options)
    np.testing.assert_allclose(found, expected, atol=1e-14)
    np.testing.assert_array_equal(found, gower(table, n_jobs=1, **options))


def test_digits_kept_as_text_are_levels_unless_typed_otherwise():
    table = {"grade": ["1", "2", "5"]}
    assert gower(table).tolist() == [1, 1, 1]
    assert gower(table, types={"grade": "numeric"}).tolist() == [0.25, 1, 0.75]


def test_dates_constants_empty_columns_and_huge_values():
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-05"]),
            "huge": [-1.7e308, 0, 1.7e308],
            "constant": 7,
            "empty": np.nan,
        }
    )
    np.testing.assert_allclose(gower(table), [1 / 3, 2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "each of the 2 columns"),
        ({"weights": [1, -1]}, "'plan' has -1"),
        ({"weights": [0, 0]}, "all 0"),
        ({"weights": {"agee": 1}}, "'agee'"),
        ({"types": {"age": "ratio"}}, "must be one of"),
        ({"types": {"age": "asymmetric"}}, "only 0 and 1"),
        ({"types": {"plan": "ordinal"}}, "has no order"),
        ({"types": {"plan": "numeric"}}, "'plan' has 'a' in row 0"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gower({"age": [20, 30, 40], "plan": list("aab")}, **options)


def test_infinity_is_located_and_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="'x' has infinity, first in row 2"):
        gower({"x": [np.nan, 1, np.inf]})
    with pytest.raises(MemoryError, match="2,000,000 rows"):
        gower({"x": np.zeros(2_000_000)})


def test_logical_columns_give_daisys_distances_when_they_are_asymmetric():
    # R: daisy(data.frame(a = c(1, 2, 4), f = c(FALSE, FALSE, TRUE)), "gower")
    table = {"a": [1, 2, 4], "f": [False, False, True]}
    found = gower(table, types={"f": "asymmetric"})
    assert found == pytest.approx([0.3333333, 1, 0.8333333])


@pytest.mark.parametrize("split", [1, 30, 600])
def test_two_tables_give_a_corner_of_the_distances_of_both(split):
    rng, n = np.random.default_rng(0), 700
    both = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "colour": rng.choice(["red", "blue", None], n),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), [*"cab"], True),
            "shop": pd.Categorical(rng.choice([1, 2, 90], n)),
            "trait": rng.random(n) < 0.3,
        }
    )
    options = {"weights": {"size": 2}, "types": {"trait": "asymmetric"}}
    other = both[split:].iloc[:, ::-1].astype({"grade": str, "shop": int})
    wanted = squareform(gower(both, **options))[:split, split:]
    np.testing.assert_allclose(gower(both[:split], other, **options), wanted)


def test_a_column_that_one_table_lacks_values_for_keeps_its_type():
    found = gower({"x": [None], "y": [0]}, {"x": [1, 5], "y": [1, 4]})
    assert found.tolist() == [[0.25, 1]]


def test_two_tables_must_agree():
    def grades(levels):
        return {"g": pd.Categorical(["a"], list(levels), ordered=True)}

    with pytest.raises(ValueError, match="only one of them has 'x', 'y'"):
        gower({"x": [1]}, {"y": [1]})
    with pytest.raises(ValueError, match="other is empty"):
        gower({"x": [1]}, {"x": []})
    with pytest.raises(ValueError, match="row 0 of other"):
        gower({"x": [1, 2]}, {"x": [np.inf]})
    for other in grades("ba"), {"g": ["c"]}:
        with pytest.raises(ValueError, match="'g' is ordered"):
            gower(grades("ab"), other)
