"""The time of a whole process that only imports agglo, beside SciPy."""

import subprocess
import sys
from functools import partial

from benchmarks.harness import Bench


def _python(code: str) -> int:
    return subprocess.run([sys.executable, "-c", code], check=False).returncode


def _both_ran(peer: str, ours: int, theirs: int) -> None:
    assert ours == theirs == 0


def run(bench: Bench) -> None:
    names = "linkage, dendrogram, fcluster"
    scipy = {"SciPy": partial(_python, f"from scipy.cluster.hierarchy import {names}")}
    for code in ("import agglo", f"from agglo import {names}"):
        bench.compare(
            f"`{code}`, whole process", partial(_python, code), scipy, _both_ran
        )
