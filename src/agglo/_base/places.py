"""Places on a sphere, for the haversine metric."""

import math
from typing import Any

import numpy as np

from agglo._base.checks import describe_place

# A longitude may run from -π to π, or from 0 to 2π. Rounding to float32, or to four
# decimals, may leave an angle a little outside.
LIMITS = np.array([math.pi / 2, 2 * math.pi]) + 1e-4


def has_longitude_first(columns: Any) -> bool:
    """Say whether the names of two columns show them to be in the wrong order."""
    first, second = (str(name).lower() for name in columns)
    return "lat" in second and "lat" not in first and ("lon" in first or "lng" in first)


def unit_vectors(rows: np.ndarray, name: str, columns: Any = None) -> np.ndarray:
    """Check latitudes and longitudes in radians, and return their points in space."""
    # Unlike NumPy's sine and cosine, these give the same bits on every CPU.
    from scipy.special import cosdg, sindg

    if rows.shape[1] != 2:
        raise ValueError(
            "The haversine metric needs two columns, latitude and then longitude, but "
            f"{name} has {rows.shape[1]}."
        )
    if columns is not None and has_longitude_first(columns):
        raise ValueError(
            "The haversine metric needs latitude and then longitude, but the columns "
            f"of {name} are {columns[0]!r} and {columns[1]!r}. Swap them."
        )
    if (is_outside := np.abs(rows) > LIMITS).any():
        place = divmod(int(is_outside.argmax()), 2)
        limits = ("latitude is from -π/2 to π/2", "longitude is from -2π to 2π")
        raise ValueError(
            f"{name} has {rows[place]:g} at {describe_place(place, columns)}, but the "
            f"haversine metric takes radians, in which a {limits[place[1]]}. If these "
            "are degrees, convert them with numpy.radians. Latitude comes first."
        )
    latitude, longitude = np.degrees(rows.T, dtype=np.float64)
    radius = cosdg(latitude)
    return np.column_stack(
        [radius * cosdg(longitude), radius * sindg(longitude), sindg(latitude)]
    )
