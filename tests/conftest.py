import matplotlib
import pytest

matplotlib.use("Agg")


@pytest.fixture
def close_figures():
    from matplotlib import pyplot

    yield
    pyplot.close("all")
