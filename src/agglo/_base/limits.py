"""How many cores and how much memory this process may use."""

import math
import os
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
# Asking the system takes longer than a job that needs less than this.
_TRIVIAL_BYTES = 64 * 2**20


def _cgroup_numbers(*names: str) -> list[int]:
    """Read a container's limits; empty if there is no container or no limit."""
    try:
        text = " ".join((_CGROUP / name).read_text() for name in names)
        return [number for number in map(int, text.split()) if number >= 0]
    except (OSError, ValueError):
        return []


@cache
def _core_quota() -> float:
    quota = _cgroup_numbers("cpu.max") or _cgroup_numbers(
        "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"
    )
    return math.ceil(quota[0] / quota[1]) if len(quota) == 2 else math.inf


def allowed_cores() -> int:
    """Count the cores left by affinity, a container's quota and OMP_NUM_THREADS.

    joblib and Dask set that variable in their workers, to share out the cores.
    """
    affinity = getattr(os, "sched_getaffinity", None)
    cores = min(len(affinity(0)) if affinity else os.cpu_count() or 1, _core_quota())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(cores, int(asked)) if asked.isdecimal() and int(asked) else cores)


def available_memory() -> int:
    """Count the bytes that can still be allocated without swapping or being killed."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        room += [limit - used.rss for limit in _cgroup_numbers(name)]
    if hasattr(psutil, "RLIMIT_AS"):
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        room += [limit - used.vms] if limit != psutil.RLIM_INFINITY else []
    return max(min(room), 0)


def has_room(need: float) -> bool:
    """Say whether `need` more bytes can be had."""
    return need <= _TRIVIAL_BYTES or need <= available_memory()


def require_memory(need: float, job: str, alternative: str) -> None:
    """Raise MemoryError, before any work, if `job` cannot get `need` bytes."""
    if not has_room(need):
        raise MemoryError(
            f"{job} needs {need / 2**30:,.2f} GiB, but only "
            f"{available_memory() / 2**30:,.2f} GiB is available. {alternative}"
        )
