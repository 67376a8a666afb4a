"""Run seeded cases. AGGLO_FUZZ_CASES sets their number."""

import os
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

from support.tables import KINDS, awkward

_DEFAULT_CASES = 1500
CASES = int(os.environ.get("AGGLO_FUZZ_CASES", str(_DEFAULT_CASES)))
FIRST_SEED = int(os.environ.get("AGGLO_FUZZ_SEED", "0"))
# A run goes on after a failure, since the next may have another cause.
_MOST_FAILURES = 5


def seeded(percent, reaches=()):
    """Turn a function of a random generator into a test of so many of the cases.

    The percentages add up to 100 over the tests that compare a result with another
    library or the definition. The tests of damaged input come on top. A case may return
    the routes that it took. A run of at least the default length must take all those
    in `reaches`.
    """

    def decorate(case):
        def test():
            failures, seen = [], Counter()
            count = max(round(CASES * percent / 100), 1)
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                try:
                    seen.update(case(np.random.default_rng(seed)) or ())
                except (Exception, pytest.fail.Exception) as error:
                    error.add_note(f"AGGLO_FUZZ_SEED={seed} AGGLO_FUZZ_CASES=1")
                    failures.append(error)
                    if len(failures) == _MOST_FAILURES:
                        break
            if failures:
                raise BaseExceptionGroup(f"of {count} cases", failures)
            assert CASES < _DEFAULT_CASES or set(reaches) <= set(seen), seen

        test.pytestmark = getattr(case, "pytestmark", [])
        return test

    return decorate


@contextmanager
def replaced(module, **values):
    """Replace names in a module for a while. `mock.patch` is much slower."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in values.items():
            patch.setattr(module, name, value)
        yield


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def some_count(rng, least=2, most=300):
    """Return a number of rows, which is mostly small, so that cases are cheap."""
    top = rng.choice([6, 25, 60, most], p=[0.15, 0.55, 0.27, 0.03])
    return int(rng.integers(least, least + min(top, most)))


def some_table(rng, n, widths=(1, 2, 3, 5, 16, 35), kinds=KINDS):
    return awkward(pick(rng, kinds), n, pick(rng, widths), rng.integers(2**32))


def some_weights(rng, n):
    """Return row weights in a third of the cases."""
    return pick(rng, [None] * 4 + [rng.integers(1, 4, n) * 1.0, rng.lognormal(0, 2, n)])
