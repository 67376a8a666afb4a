import pytest
from matplotlib import pyplot


@pytest.fixture
def close_figures():
    yield
    pyplot.close("all")
