"""Calls with several steps: one bar that moves forward, Ctrl-C, and early refusals."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from matplotlib.figure import Figure

import agglo
from agglo._base import limits, work
from agglo._core.runtime.threads import Team
from agglo.partition.bootstrap.replicates import run_replicates
from support.platforms import needs_posix

X = np.random.default_rng(0).normal(size=(3000, 4))


@pytest.fixture(scope="module")
def Z():
    return agglo.linkage(X, "ward")


class Recorder:
    """Stands for a progress bar."""

    def __init__(self):
        self.shown = []

    def show(self, done, seconds):
        self.shown.append(done)

    def close(self):
        pass


def test_a_step_moves_the_bar_within_its_own_part():
    with (
        Team(1, bar := Recorder()) as whole,
        Team(1, work.Step(whole, 0.5, 0.7)) as own,
    ):
        for done in 0, 0.5, 1:
            time.sleep(0.04)  # longer than a team waits between two updates
            own.report(done)
    assert bar.shown == pytest.approx([0.5, 0.6, 0.7])


def test_the_bar_is_updated_during_a_replicate():
    def replicate(i, own):
        time.sleep(0.04)
        own.report(0.9)
        assert bar.shown == [0]

    with Team(1, bar := Recorder()) as team:
        run_replicates(replicate, 1, team)


@needs_posix
def test_ctrl_c_stops_the_last_replicate_on_another_thread():
    has_begun, finished = threading.Event(), []

    def replicate(i, own):
        if threading.current_thread() is threading.main_thread():
            assert has_begun.wait(30)
            return
        has_begun.set()
        time.sleep(0.1)  # by when the caller has no replicate left
        os.kill(os.getpid(), signal.SIGINT)
        for _ in range(1000):
            time.sleep(0.01)
            own.report(0)
        finished.append(i)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), Team(2) as team:
            run_replicates(replicate, 2, team)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert not finished


def test_choosing_k_shows_a_bar_if_asked(capsys):
    def slow_metric(u, v):
        time.sleep(0.002)
        return abs(u - v).max()

    Z = agglo.linkage(X[:12], "average")
    options = {"method": "average", "metric": slow_metric, "progress": True}
    agglo.suggest_k(Z, "auto", y=X[:12], **options)
    assert "choosing k" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("job", "call"),
    [
        ("The audit", lambda Z: agglo.audit(Z, X, "ward")),
        ("The dynamic cut", lambda Z: agglo.dynamic_cut(Z, X, "euclidean")),
        ("A heatmap", lambda Z: agglo.plot.heatmap(X, figure=Figure())),
        ("Placing 3,000 rows", lambda Z: agglo.segment(X)),
        ("close pairs", lambda Z: agglo.linkage(X > 0, metric="jaccard", max_height=0)),
    ],
)
def test_a_job_that_cannot_fit_is_refused(monkeypatch, Z, job, call):
    monkeypatch.setattr(limits, "_TRIVIAL_BYTES", 0)
    monkeypatch.setattr(limits, "available_memory", lambda: 50_000)
    with pytest.raises(MemoryError, match=f"{job}.* needs"):
        call(Z)
