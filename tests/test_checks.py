import numpy as np
import pandas as pd
import pytest

from agglo._base.checks import as_rows, as_weights, check_finite


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (3, 2), (9, 4)])
def test_the_first_bad_value_is_named(dtype, bad, place):
    X = np.ones((10, 5), dtype)
    X[-1, -1] = X[place] = bad
    with pytest.raises(ValueError, match=f"row {place[0]}, column {place[1]}"):
        as_rows(X)


def test_text_is_named_by_its_column():
    with pytest.raises(ValueError, match=r"'x' at row 1, column 1 \('b'\)"):
        as_rows(pd.DataFrame({"a": [1, 2], "b": [3, "x"]}))


def test_the_largest_magnitude_is_found():
    X = np.random.default_rng(0).normal(size=(37, 3))
    assert check_finite(X, "X") == np.abs(X).max()


def test_float32_rows_are_not_copied():
    X = np.ones((3, 2), np.float32)
    assert as_rows(X) is X


def test_a_weight_of_zero_is_named():
    with pytest.raises(ValueError, match="row 1 has 0"):
        as_weights([1, 0, 2], 3)
