"""A Dask DataFrame is fitted on a sample, and labelled lazily."""

import pickle

import numpy as np
import pandas as pd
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


def test_drift_is_that_of_the_rows_in_memory_and_reads_them_once():
    result, reads = segment(TABLE[:600], 3), []
    new = TABLE.assign(age=TABLE["age"] * 12.0)
    new = new.reindex([*range(1500), 7000, 7001, *range(1500, 3000)])
    lazy = dd.from_pandas(new, 4, sort=False)
    lazy = lazy.map_partitions(lambda part: reads.append(1) or part, meta=lazy)
    # The first partition is empty.
    found = result.drift(lazy.query("index >= 800"))
    expected = result.drift(new.query("index >= 800"))

    assert len(reads) == 4
    assert found.moved == ["age"] and len(found.problems) == 2
    assert found.summary() == expected.summary()
    pd.testing.assert_frame_equal(found.columns, expected.columns)
    with pytest.raises(ValueError, match="no rows"):
        result.drift(lazy.query("index < 0"))


def test_workers_get_none_of_the_fitted_rows():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)))
    lazy = segment(table, 2).predict(dd.from_pandas(table[:2] + 1, 1))
    assert table.iloc[100, 0].tobytes() not in pickle.dumps(lazy)
