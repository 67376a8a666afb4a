"""A Dask DataFrame is fitted on a sample, and labelled lazily."""

import numpy as np
import pytest

from agglo import segment
from support.segments import customers, same_partition

dd = pytest.importorskip("dask.dataframe")
TABLE, GROUP = customers(3000)
TABLE = TABLE.reset_index(drop=True)


def test_the_fit_is_that_of_a_stated_sample_from_all_partitions():
    result = segment(dd.from_pandas(TABLE, 20), 3, sample=600)
    drawn = result.labels.index

    assert drawn.is_unique and len(drawn) == 600
    assert np.bincount(drawn // 1000).min() > 160
    assert result.labels.equals(segment(TABLE.loc[drawn], 3).labels)
    assert "600 of 3,000" in result.summary()
    assert segment(dd.from_pandas(TABLE, 20), 3, sample=600).labels.equals(
        result.labels
    )


def test_labels_are_lazy_and_equal_those_in_memory():
    result, reads = segment(TABLE[:600], 3), []
    lazy = dd.from_pandas(TABLE, 4)
    lazy = lazy.map_partitions(lambda part: reads.append(1) or part, meta=lazy)
    labels, with_empty = result.predict(lazy), lazy.query("index >= 1000")

    assert not reads
    assert labels.compute().equals(result.predict(TABLE))
    assert same_partition(labels.compute(), GROUP)
    assert result.distances(with_empty).compute().equals(result.distances(TABLE[1000:]))
    with pytest.raises(ValueError, match="lack the column 'age'"):
        result.predict(lazy.drop(columns="age"))
