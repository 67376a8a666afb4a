"""The linkage methods. Other code reads a method's properties, never its name."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

from agglo._base.checks import check_choice
from agglo._core.linkage import lance_williams


class Parameter(NamedTuple):
    """A number in a method's formula: at least `low`, and less than `high`."""

    name: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Method:
    """A way to measure the distance between two clusters."""

    name: str
    # The update formula, in _core/linkage/lance_williams.pxd.
    formula: int
    # A union is never nearer to a third cluster than the nearer of its parts is
    # (Bruynooghe 1977). Merges can then be found in any order, and sorted by height.
    reducible: bool = False
    # The tree is a minimum spanning tree of the observations.
    spanning: bool = False
    # The formula squares the distances, and has a meaning only if they are Euclidean.
    euclidean: bool = False
    # The formula weighs the two parts by their sizes, so row weights matter.
    uses_sizes: bool = False
    # The distance between the same centroids grows with the root of the sizes.
    grows_with_size: bool = False
    # A weight gives the same result as copies of the row. This includes the methods
    # that copies do not affect.
    takes_weights: bool = True
    # The distance is a mean over the pairs of members.
    averages: bool = False
    # The distance is the longest one between the two clusters' members.
    takes_maximum: bool = False
    # The distance follows from the members' coordinates, without a distance matrix.
    from_coordinates: bool = True
    # The distance has a meaning where a graph says which clusters may merge.
    on_graphs: bool = False
    parameter: Parameter | None = None

    @cached_property
    def takes_similarities(self) -> bool:
        """Whether a union's distance is between its parts', and so keeps its sign."""
        return self.reducible and not self.euclidean

    @cached_property
    def picks_a_distance(self) -> bool:
        """Whether each height is one of the distances between observations."""
        return self.spanning or self.takes_maximum

    @cached_property
    def parameter_value(self) -> float:
        return 0.0 if self.parameter is None else self.parameter.value


_RECORDS = (
    Method(
        "single", lance_williams.SINGLE, reducible=True, spanning=True, on_graphs=True
    ),
    Method(
        "complete",
        lance_williams.COMPLETE,
        reducible=True,
        takes_maximum=True,
        on_graphs=True,
    ),
    Method(
        "average",
        lance_williams.AVERAGE,
        reducible=True,
        averages=True,
        uses_sizes=True,
        on_graphs=True,
    ),
    Method("weighted", lance_williams.WEIGHTED, reducible=True, averages=True),
    Method(
        "ward",
        lance_williams.WARD,
        reducible=True,
        euclidean=True,
        uses_sizes=True,
        grows_with_size=True,
        on_graphs=True,
    ),
    Method("centroid", lance_williams.CENTROID, euclidean=True, uses_sizes=True),
    Method("median", lance_williams.MEDIAN, euclidean=True),
    # Its distances depend on the order of the merges, so each must join a closest pair.
    Method(
        "flexible",
        lance_williams.FLEXIBLE,
        takes_weights=False,
        from_coordinates=False,
        parameter=Parameter("beta", -0.25, low=-1, high=1),
    ),
)
METHODS = {method.name: method for method in _RECORDS}
_NAMES = tuple(METHODS)


def find_method(name: Any, options: dict[str, Any]) -> Method:
    """Return the named method. Its parameter, if any, is taken out of `options`."""
    # The full check would slow a tiny call.
    if type(name) is not str or name not in METHODS:
        check_choice(name, "method", _NAMES)
    method = METHODS[name]
    parameter = method.parameter
    if parameter is None or parameter.name not in options:
        return method
    value = options.pop(parameter.name)
    if not (isinstance(value, Real) and parameter.low <= float(value) < parameter.high):
        raise ValueError(
            f"{parameter.name} must be at least {parameter.low} and less than "
            f"{parameter.high}, not {value!r}."
        )
    return replace(method, parameter=parameter._replace(value=float(value)))
