"""Threads, forks, Ctrl-C and the progress bar."""

import io
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from agglo import linkage
from agglo._base import work
from agglo.builders import notice
from support.platforms import interrupted_after, needs_fork
from support.tables import awkward


def threaded_tree(seed):
    X = awkward("normal", 2500, 20, seed)
    return np.r_[linkage(pdist(X), "ward", n_jobs=2), linkage(X, "ward", n_jobs=2)]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_too():
    expected = threaded_tree(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(threaded_tree, [0]), expected)


def test_calls_from_many_threads_do_not_interfere():
    with ThreadPoolExecutor(6) as pool:
        trees = list(pool.map(threaded_tree, [0, 1] * 3))
    for seed in (0, 1):
        for Z in trees[seed::2]:
            np.testing.assert_array_equal(Z, threaded_tree(seed))


@pytest.mark.parametrize(
    ("n", "d", "method", "options"),
    [
        (500_000, 2, "single", {"algorithm": "matrix"}),
        (500_000, 2, "average", {"algorithm": "tree"}),
        (200_000, 30, "single", {"algorithm": "tree"}),
        (200_000, 30, "median", {"algorithm": "tree"}),
        (200_000, 30, "ward", {"algorithm": "lists"}),
        (200_000, 30, "ward", {"algorithm": "approximate"}),
        (3000, 2, "average", {"metric": lambda u, v: abs(u - v).sum()}),
    ],
)
def test_a_signal_stops_a_long_call_before_it_ends(n, d, method, options):
    X = awkward("normal", n, d)

    with interrupted_after(0.6) as caught:
        linkage(X, method, **options)
    # A kernel that ignored the signal would finish, and be absent from the traceback.
    frames = [str(entry.path) for entry in caught.traceback]
    assert "metric" in options or any(name.endswith(".pyx") for name in frames)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "progress", "shown"),
    [
        (Terminal, 0, None, True),
        (Terminal, 1e6, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 0, None, False),
        (io.StringIO, 1e6, True, True),
    ],
)
def test_the_bar_shows_only_when_wanted(
    monkeypatch, stream, quiet_seconds, progress, shown
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(work, "_QUIET_SECONDS", quiet_seconds)
    linkage(
        awkward("normal", 9000, 40), algorithm="matrix", n_jobs=1, progress=progress
    )
    assert ("linkage" in sys.stderr.getvalue()) == shown


@pytest.mark.parametrize(
    ("stream", "minutes", "options", "ending"),
    [
        (Terminal, 0, {}, 'algorithm="approximate" is far quicker.\n'),
        (Terminal, 0, {"method": "median"}, "not median.\n"),
        (Terminal, 0, {"algorithm": "lists"}, "far quicker.\n"),
        (Terminal, 0, {"algorithm": "approximate"}, None),
        (Terminal, 0, {"progress": False}, None),
        (Terminal, 10, {}, None),
        (io.StringIO, 0, {}, None),
    ],
)
def test_a_long_exact_call_names_the_approximate_one(
    monkeypatch, stream, minutes, options, ending
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(work, "_QUIET_SECONDS", 1e6)
    monkeypatch.setattr(notice, "_LONG_MINUTES", minutes)
    linkage(awkward("normal", 600, 40), **options)
    said = sys.stderr.getvalue()
    assert said.endswith(ending) if ending else said == ""
