"""How many cores and how much memory this process may use."""

import math
import os
from functools import cache

# Asking the system takes longer than a job that needs less than this.
_TRIVIAL_BYTES = 64 * 2**20


@cache
def _core_quota() -> float:
    """Return the tightest CPU limit of the process's cgroup and those above it."""
    import proclimits

    quota = proclimits.get_cpu_limit()
    return math.inf if quota is None else math.ceil(quota)


def allowed_cores() -> int:
    """Count the cores allowed by affinity, a cgroup's quota and OMP_NUM_THREADS.

    joblib and Dask set that variable in their workers, to divide the cores among them.
    """
    affinity = getattr(os, "sched_getaffinity", None)
    cores = min(len(affinity(0)) if affinity else os.cpu_count() or 1, _core_quota())
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(cores, int(asked)) if asked.isdecimal() and int(asked) else cores)


def available_memory() -> int:
    """Count the bytes that can still be allocated without swapping or being killed."""
    import proclimits
    import psutil

    room = [psutil.virtual_memory().available]
    # The smallest amount that is still free in any enclosing cgroup.
    if (budget := proclimits.get_memory_budget()) is not None:
        room.append(budget.available)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(min(room), 0)


def has_room(need: float) -> bool:
    """Say whether `need` more bytes are available."""
    return need <= _TRIVIAL_BYTES or need <= available_memory()


def require_memory(need: float, job: str, alternative: str) -> None:
    """Raise MemoryError, before any work, if `job` cannot get `need` bytes."""
    if not has_room(need):
        raise MemoryError(
            f"{job} needs {need / 2**30:,.2f} GiB, but only "
            f"{available_memory() / 2**30:,.2f} GiB is available. {alternative}"
        )
