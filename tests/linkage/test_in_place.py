"""Large wide tables are read as they are stored, and give the trees of their values."""

import tracemalloc

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from agglo import audit, linkage, medoids
from agglo._base import distances, row_view
from agglo._base.points import Points
from agglo._core.distance import from_rows
from agglo._core.runtime.threads import Team
from support.platforms import needs_x86_scipy
from support.tables import assert_is_bottom, assert_same_tree, awkward

JOBS = [
    ("ward", "euclidean"),
    ("average", "euclidean"),
    ("complete", "cosine"),
    ("average", "correlation"),
    ("weighted", "sqeuclidean"),
]


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(row_view, "_LEAST_SIZE", 0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("method", "metric"), JOBS)
@needs_x86_scipy
def test_views_give_scipys_tree(at_any_size, method, metric, dtype):
    X = awkward("normal", 520, 263 if dtype is np.float16 else 67).astype(dtype)
    X[::9], X[5, :3] = X[1], [6e-8, -3e-6, 60_000]
    expected = hierarchy.linkage(X.astype(float), method, metric)
    for route in ["lists", "matrix", "tree"][: 2 if dtype is np.float16 else 3]:
        assert_same_tree(linkage(X, method, metric, algorithm=route), expected)
    X = X[np.arange(len(X)) % 9 > 0].repeat(2, axis=1)
    X = np.vstack([X, X[:90] + X[90:180] / 8])
    whole = hierarchy.linkage(X.astype(float), method, metric)
    Z = linkage(X, method, metric, max_height=whole[150, 2])
    assert_is_bottom(Z, whole, whole[150, 2])


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_approximate_linkage_reads_views_too(at_any_size, metric):
    X = awkward("blobs", 600, 40).astype(np.float16)
    Z = linkage(X, "average", metric, algorithm="approximate")
    expected = hierarchy.linkage(X.astype(float), "average", metric)
    assert Z[:, 2].sum() == pytest.approx(expected[:, 2].sum(), 1e-2)


def test_every_float16_is_read_exactly(at_any_size):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values)].reshape(-1, 64)
    expected = linkage(X.astype(float), algorithm="lists")
    np.testing.assert_array_equal(linkage(X, algorithm="lists"), expected)


def test_faults_in_float16_are_named(at_any_size):
    X = awkward("normal", 4000, 40).astype(np.float16)
    X[3900] = 2
    with pytest.raises(ValueError, match="undefined for row 3900"):
        linkage(X, "average", "correlation")
    X[3800, 7] = np.inf
    with pytest.raises(ValueError, match="infinity at row 3800, column 7"):
        linkage(X)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_a_mapped_file_is_not_copied(tmp_path, metric, dtype):
    X = np.random.default_rng(0).normal(size=(2100, 1024)).astype(dtype)
    X[7] = X[3]
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    Z = linkage(mapped, "single", metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # 16-bit products take 2 bytes a value, and room for centroids is reserved.
    assert peak < 7.5 * X.size
    np.testing.assert_allclose(Z, linkage(X.astype(float), "single", metric), 1e-12)


@pytest.mark.parametrize(
    ("n", "metric", "dtype"),
    [
        (769, "cosine", np.float16),
        (1030, "correlation", np.float32),
        (1024, "euclidean", np.float32),
    ],
)
def test_the_matrix_of_very_wide_rows_is_made_by_blocks(
    at_any_size, monkeypatch, n, metric, dtype
):
    X = np.random.default_rng(0).normal(size=(n, 520)).astype(dtype)
    expected = linkage(X.astype(float), "average", metric, algorithm="matrix")
    monkeypatch.setattr(distances, "_BLOCK_VALUES", 0)
    packed, pack = [], distances.pack
    monkeypatch.setattr(
        distances, "pack", lambda p, t: packed.append(len(p.rows)) or pack(p, t)
    )
    Z = linkage(X, "average", metric, algorithm="matrix")
    np.testing.assert_array_equal(Z, expected)
    assert max(packed) == 512


@pytest.mark.parametrize(("n", "d"), [(769, 70), (1025, 400), (1279, 333)])
@needs_x86_scipy
def test_stored_distances_overwrite_only_the_rows_that_are_done(n, d):
    X = np.random.default_rng(0).normal(size=(n, d))
    with Team(3) as team:
        stored = distances.open_points(Points(X, "cityblock", 0), team, True).values
    assert stored.base.size == from_rows.room_needed(n, d) < stored.size + X.size / 2
    np.testing.assert_array_equal(stored, pdist(X, "cityblock"))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_audit_and_medoids_read_views_too(at_any_size, metric):
    X = awkward("blobs", 300, 40).astype(np.float16)
    Z = hierarchy.linkage(X.astype(float), "average", metric)
    np.testing.assert_allclose(audit(Z, X, "average", metric).heights, Z[:, 2], 1e-9)
    labels = np.arange(300) % 7
    expected = medoids(X.astype(float), labels, metric)
    np.testing.assert_array_equal(medoids(X, labels, metric), expected)


@pytest.mark.parametrize("method", ["complete", "average"])
def test_products_lose_no_digits_of_close_or_far_off_rows(method):
    X = awkward("normal", 600, 70)
    close = X.copy()
    close[:12] = X[0] + 1e-7 * X[:12]
    for rows in close, X + 1e6, X.astype(np.float32):
        expected = hierarchy.linkage(rows.astype(float), method)
        assert_same_tree(linkage(rows, method, algorithm="lists"), expected)


@pytest.mark.parametrize(("method", "metric"), JOBS[::3])
def test_lists_that_are_renewed_together_give_the_matrix_routes_tree(method, metric):
    X = np.random.default_rng(0).normal(size=(2200, 640)).astype(np.float32)
    expected = linkage(X, method, metric, algorithm="matrix")
    assert_same_tree(linkage(X, method, metric, algorithm="lists"), expected)


@pytest.mark.parametrize(
    "metric", ["cosine", "cityblock", "seuclidean", "jensenshannon"]
)
def test_float16_that_is_converted_gives_the_tree_of_its_values(metric):
    X = np.asfortranarray(np.random.default_rng(0).random((90, 7)), np.float16)
    expected = hierarchy.linkage(X.astype(float), "average", metric)
    assert_same_tree(linkage(X, "average", metric), expected)
