"""agglo keeps to the process's limits, and leaves the process as it found it."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import agglo
from agglo._base import limits, work
from agglo.cli import main
from support import ROOT

MIB = 2**20
ROWS = np.random.default_rng(0).normal(size=(1500, 30))


def test_calls_that_overlap_give_the_same_result():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(agglo.segment, [ROWS] * 8))
    assert all(each.coordinates.equals(results[0].coordinates) for each in results)


class Log:
    """The smallest object that a program may use as `sys.stderr`."""

    text = ""

    def write(self, text):
        self.text += text

    def flush(self):
        pass


@pytest.mark.parametrize("progress", [None, True])
@pytest.mark.parametrize("call", [agglo.kmeans, agglo.mixed, agglo.elbow])
def test_a_long_call_needs_only_write_and_flush(monkeypatch, call, progress):
    monkeypatch.setattr(sys, "stderr", log := Log())
    monkeypatch.setattr(work, "_QUIET_SECONDS", 0)
    rows = np.random.default_rng(0).normal(size=(100_000, 20))
    call(rows, [8] if call is agglo.elbow else 8, progress=progress)
    assert bool(log.text) == bool(progress)


def test_the_command_needs_only_write_and_flush_and_changes_no_setting(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(sys, "stderr", Log())
    table, out = str(ROOT / "docs/data/penguins.csv"), str(tmp_path / "out")
    monkeypatch.setattr(sys, "argv", ["agglo", "segment", table, "-o", out])
    interval = sys.getswitchinterval()
    assert main() == 0
    assert gc.isenabled() and sys.getswitchinterval() == interval


@pytest.mark.parametrize("consolidate", [True, False])
def test_mixed_respects_n_jobs_and_progress(monkeypatch, consolidate):
    teams, team = [], work.Team

    def record(size=1, bar=None):
        teams.append((size, bar))
        return team(size, bar)

    monkeypatch.setattr(work, "Team", record)
    options = {"n_jobs": 1, "progress": False, "consolidate": consolidate}
    agglo.mixed(ROWS, 3, n_centers=1200, **options).recut(4)
    assert len(teams) >= 4 and set(teams) == {(1, None)}


CGROUP_FILES = {
    1: {
        "job/memory.limit_in_bytes": 900 * MIB,
        "job/memory.usage_in_bytes": 800 * MIB,
        "job/memory.stat": f"total_inactive_file {50 * MIB}",
        "job/cpu.cfs_quota_us": 50_000,
        "job/cpu.cfs_period_us": 100_000,
        "job/step/memory.limit_in_bytes": 2**63 - 4096,
        "job/step/memory.usage_in_bytes": 10 * MIB,
        "job/step/memory.stat": "total_inactive_file 0",
        "job/step/cpu.cfs_quota_us": -1,
        "job/step/cpu.cfs_period_us": 100_000,
    },
    2: {
        "cgroup.controllers": "cpu memory",
        "job/memory.max": 900 * MIB,
        "job/memory.current": 800 * MIB,
        "job/memory.stat": f"inactive_file {50 * MIB}",
        "job/cpu.max": "50000 100000",
        "job/step/memory.max": "max",
        "job/step/memory.current": 10 * MIB,
        "job/step/memory.stat": "inactive_file 0",
        "job/step/cpu.max": "max 100000",
    },
}


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize("version", CGROUP_FILES)
def test_limits_on_a_cgroup_above_ours_are_seen(monkeypatch, tmp_path, version):
    import proclimits
    from proclimits import _cgroup

    (tmp_path / "job/step").mkdir(parents=True)
    mount, member = {
        1: ("cgroup cgroup rw,cpu,memory", "4:cpu,memory"),
        2: ("cgroup2 cgroup2 rw", "0:"),
    }[version]
    files = CGROUP_FILES[version] | {
        "mountinfo": f"40 36 0:36 / {tmp_path} rw - {mount}",
        "cgroup": f"{member}:/job/step",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n", encoding="utf-8")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_CGROUP", tmp_path / "cgroup")
    monkeypatch.setattr(_cgroup, "_PROC_SELF_MOUNTINFO", tmp_path / "mountinfo")
    monkeypatch.setattr(limits, "_core_quota", limits._core_quota.__wrapped__)
    proclimits.clear_cache()
    try:
        assert limits.allowed_cores() == 1
        # Other processes hold most of the job's memory, except its file cache.
        assert limits.available_memory() == 150 * MIB
        with pytest.raises(MemoryError, match=r"only 0\.15 GiB"):
            agglo.divisive(np.arange(6000.0)[:, None])
    finally:
        proclimits.clear_cache()
