"""The team of threads that every kernel shares its work through."""

import threading
import time

import psutil
import pytest

from agglo._core.runtime.threads import Team


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


@pytest.mark.parametrize("size", [1, 2, 7, 64])
def test_each_block_is_done_once_whether_helpers_spin_or_sleep(size):
    with Team(size) as team:
        for turn in range(60):
            seen = []
            team.each(seen.append, count := turn * 7 % 40)
            assert sorted(seen) == list(range(count))
            time.sleep(0.003 * (turn % 10 == 0))
    team.each(seen.append, 3)
    assert seen[-3:] == [0, 1, 2]


def test_long_blocks_get_every_thread_also_after_a_sleep():
    barrier = threading.Barrier(12, timeout=60)
    with Team(12) as team:
        for _ in range(3):
            arrivals = []
            team.each(lambda _, seen=arrivals: seen.append(barrier.wait()), 12)
            assert sorted(arrivals) == list(range(12))
            time.sleep(0.01)


def test_no_more_threads_start_than_there_are_blocks():
    before = thread_ids()
    with Team(128) as team:
        for _ in range(5):
            team.each(lambda _: time.sleep(0.002), 3)
        assert 1 <= len(thread_ids() - before) <= 2


def test_a_job_of_few_blocks_leaves_the_other_helpers_out():
    barrier, used = threading.Barrier(8, timeout=60), set()
    with Team(8) as team:
        team.each(lambda _: barrier.wait(), 8)
        for _ in range(30):
            team.each(lambda _: (used.add(threading.get_ident()), time.sleep(1e-4)), 2)
    assert len(used) <= 2


@pytest.mark.parametrize(
    ("later", "raised"), [(KeyError, ValueError), (KeyboardInterrupt,) * 2]
)
def test_the_error_of_the_lowest_index_is_raised_but_ctrl_c_comes_first(later, raised):
    has_failed = threading.Event()

    def fail(index):
        if index == 1:
            has_failed.set()
            raise later
        has_failed.wait(60)
        time.sleep(0.01)
        raise ValueError

    with Team(2) as team, pytest.raises(raised):
        team.each(fail, 50)
