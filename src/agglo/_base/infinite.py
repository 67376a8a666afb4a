"""Handle distances of +inf in the input. They mark pairs that must not be merged."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from agglo._base.checks import in_bands
from agglo._base.distances import condensed
from agglo._base.forms import Fault, NotDistances, refusal, value_at
from agglo._base.observations import Observations
from agglo._core.runtime.threads import Team

# Values are searched this many at a time, so that Ctrl-C works.
_BAND = 2**20


def is_cause(error: NotDistances, given: Observations) -> bool:
    """Say whether the error was caused by a distance of +inf."""
    if error.fault is not Fault.NOT_FINITE or not given.are_distances:
        return False
    return bool(value_at(given.values, given.n, error.pair) == np.inf)


def with_stand_in(given: Observations, bits: int) -> tuple[Observations, float, int]:
    """Return a float64 copy in which a finite value, the stand-in, replaces +inf.

    Also returns an upper bound on the other distances, and the power of two by which
    the copy was scaled. The stand-in is 2 ** bits times the bound.
    """
    flat = given.values.reshape(-1)
    bands = (flat[start : start + _BAND] for start in range(0, flat.size, _BAND))
    # Adding 0 times itself turns an infinity into NaN, which fmax ignores.
    with np.errstate(invalid="ignore"):
        largest = max(np.fmax.reduce(band + band * 0, initial=0) for band in bands)
    size = math.frexp(largest)[1] + 1
    exponent = min(1023 - size - bits, 0)
    bound = math.ldexp(1, size + exponent)

    def convert(band: np.ndarray) -> np.ndarray:
        band = np.ldexp(band, exponent) if exponent else band
        return np.minimum(band, math.ldexp(bound, bits), dtype=np.float64)

    return replace(given, values=in_bands(convert, given.values)), bound, exponent


def condensed_with_stand_in(
    given: Observations, team: Team
) -> tuple[np.ndarray, float]:
    """Like `condensed`, but replace +inf by more than the sum of any n distances.

    Also returns a bound that only the stand-in exceeds. The scale may have changed.
    """
    try:
        return condensed(given, team), math.inf
    except NotDistances as error:
        if not is_cause(error, given):
            raise
    copy, bound, _ = with_stand_in(given, given.n.bit_length())
    with quoting(given):
        return condensed(copy, team), bound


@contextmanager
def quoting(given: Observations) -> Iterator[None]:
    """Make errors about the copy with a stand-in show the original values."""
    try:
        yield
    except NotDistances as error:
        if error.fault is None:
            raise
        raise refusal(
            error.fault, given.values, given.n, error.pair, given.name
        ) from None
