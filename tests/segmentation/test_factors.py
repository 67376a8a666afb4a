import numpy as np
import pandas as pd
import pytest

from agglo import segment
from support import reference
from support.segments import customers, reference_table, same_partition


def fit_case(name, k):
    case = reference("factor")["cases"][name]
    table, expected = reference_table(case["input"]), np.array(case["row_coordinates"])
    result = segment(
        table[: len(expected)],
        k,
        columns=case["columns"],
        n_components=expected.shape[1],
        scale=name != "pca_unscaled",
        weights="weight" if name == "pca_weighted" else None,
        outliers=None,
        min_share=0,
        consolidate=False,
    )
    return case, table, result


@pytest.mark.parametrize(
    "name",
    ["pca_2_axes", "pca_unscaled", "pca_weighted"]
    + [kind + rows for kind in ("pca", "mca", "famd") for rows in ("", "_new_rows")],
)
def test_axes_are_those_of_factominer(name):
    case, table, result = fit_case(name, 3)
    expected = np.array(case["row_coordinates"] + case.get("new_row_coordinates", []))
    found = result.transform(table).to_numpy()
    if name.startswith("mca"):
        expected *= np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found, expected, atol=1e-8)
    np.testing.assert_array_equal(result.coordinates, found[: result.n_rows])
    listed = len(case["eigenvalues"])
    np.testing.assert_allclose(result.eigenvalues[:listed], case["eigenvalues"])
    percent = 100 * result.eigenvalues / result.eigenvalues.sum()
    np.testing.assert_allclose(percent[:listed], case["percent"])
    assert name.startswith(result.reduction.lower())


@pytest.mark.parametrize("name", ["pca", "pca_2_axes", "pca_k6", "mca", "famd"])
def test_the_cut_is_that_of_hcpc(name):
    case = reference("hcpc")["cases"][name]
    result = fit_case(case["factor_case"], case["k"])[2]
    assert same_partition(result.labels, case["labels_before"])
    np.testing.assert_allclose(result.evidence["within"], case["within"][1:8])
    assert result.explained == pytest.approx(case["between_before"] / case["within"][0])


def test_a_table_wider_than_it_is_long_has_the_axes_of_its_svd():
    values = np.random.default_rng(0).normal(size=(12, 300))
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
    result = segment(values, 2, n_components=None, outliers=None)
    np.testing.assert_allclose(result.eigenvalues, singular[:11] ** 2 / 12)
    np.testing.assert_allclose(
        result.coordinates.abs(), abs(left * singular)[:, :11], atol=1e-9
    )


@pytest.mark.parametrize("numbers", [0, 2])
def test_categories_of_many_levels_have_the_eigenvalues_of_the_definition(numbers):
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 3, 900)
    weights /= weights.sum()
    table, lines = pd.DataFrame(rng.normal(size=(900, numbers))), []
    for _, values in table.items():
        centred = values - weights @ values
        lines.append(centred / (weights @ centred**2) ** 0.5)
    for levels in (40, 3, 25):
        codes = rng.integers(-1, levels, size=900)
        table[f"of {levels}"] = pd.Categorical.from_codes(codes, range(levels))
        for level in range(levels):
            share = weights[codes == level].sum() / weights[codes >= 0].sum()
            lines.append((codes >= 0) * ((codes == level) - share) / share**0.5)
    expected = np.linalg.eigvalsh(lines * weights @ np.transpose(lines))[:2:-1]
    found = segment(table, 2, outliers=None, weights=weights).eigenvalues
    np.testing.assert_allclose(found, expected / (1 if numbers else 3))


def test_a_weight_counts_a_row_that_many_times():
    table = customers(120)[0][["age", "income", "plan", "member"]]
    weights = np.random.default_rng(0).integers(1, 5, len(table))
    options = {"n_components": 4, "outliers": None}
    weighted = segment(table, 5, weights=weights, **options)
    repeated = segment(table.iloc[np.arange(120).repeat(weights)], 5, **options)
    np.testing.assert_allclose(weighted.eigenvalues, repeated.eigenvalues, atol=1e-12)
    assert same_partition(weighted.labels.repeat(weights), repeated.labels)
    np.testing.assert_allclose(weighted.shares, repeated.shares)


def test_a_category_that_goes_with_nothing_does_not_drown_the_groups():
    rng, group = np.random.default_rng(0), np.arange(900) % 3
    centres = np.array([[0, 0, 0], [7, 7, 0], [14, 14, 7]])
    table = pd.DataFrame(centres[group] + rng.normal(size=(900, 3)))
    table["shop"] = rng.choice(list("abcdefghijkl"), 900)
    assert same_partition(segment(table).labels, group)
    assert not same_partition(segment(table, 3, n_components=None).labels, group)


def test_unrelated_columns_are_cut_where_a_number_has_groups_and_else_by_level():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["age", "spend"])
    table["region"] = rng.choice(list("nsew"), 500)
    assert same_partition(segment(table, 4).labels, table["region"])
    table.loc[:9, "spend"] += 30
    assert same_partition(segment(table, 2, min_share=0).labels, np.arange(500) < 10)
