"""The segments do not depend on the CPU or on the number of threads."""

import hashlib
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
from numpy._core._multiarray_umath import __cpu_dispatch__

import agglo._core

KERNEL = "agglo._core.table.dense_algebra"
BUILT = [x for x in agglo._core.USABLE_LEVELS if find_spec(f"{KERNEL}_{x}")]
OLD_CPU = {
    "AGGLO_CPU": BUILT[0],
    "OPENBLAS_CORETYPE": "Prescott",
    "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
    "OMP_NUM_THREADS": "1",
}


def tied_tables():
    rng = np.random.default_rng(0)
    # A balanced design has equal eigenvalues.
    design = pd.DataFrame(np.indices((4, 4, 4, 3)).reshape(4, -1).T[:, :3])
    yield design.astype("category")
    yield design.astype("category").assign(y=rng.normal(size=192) + 4 * design[0])
    yield pd.DataFrame(rng.integers(1, 6, (300, 4)))
    # These get a logarithm.
    yield pd.DataFrame(rng.geometric(0.2, (300, 3)) ** 2)
    # The first is decomposed by LAPACK, and the second by the Lanczos method.
    yield pd.DataFrame(rng.integers(30, size=(450, 5))).astype("category")
    yield pd.DataFrame(rng.integers(1, 6, (410, 420)))


def fingerprints():
    found = []
    for table in tied_tables():
        result = agglo.segment(table)
        arrays = result.coordinates, result.labels, result.evidence
        content = b"".join(array.to_numpy().tobytes() for array in arrays)
        found.append(hashlib.sha256(content).hexdigest())
    return found


def test_tied_tables_give_the_same_bits_on_an_old_cpu():
    command = [sys.executable, __file__]
    printed = subprocess.check_output(command, env=os.environ | OLD_CPU, text=True)
    assert printed.split() == fingerprints()


if __name__ == "__main__":
    print(*fingerprints())
