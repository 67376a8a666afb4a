"""The names of metrics, their options and how they scale."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

Metric = str | Callable[..., float]

BOOLEAN_METRICS = (
    "jaccard",
    "dice",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
)
# On Boolean rows these follow from counts of bits. The last three have routes that
# need coordinates, so only `pdist` takes bits for them.
MATRIX_BIT_METRICS = (
    *BOOLEAN_METRICS,
    "hamming",
    "cityblock",
    "canberra",
    "braycurtis",
)
BIT_METRICS = (*MATRIX_BIT_METRICS, "euclidean", "sqeuclidean", "cosine")


class _Facts(NamedTuple):
    """What is known of one of SciPy's metrics."""

    aliases: str = ""
    # A distance grows by s ** power when the rows grow by s. None if rows that are
    # scaled would give another distance altogether.
    power: int | None = None
    options: tuple[str, ...] = ("w",)


_METRICS = {
    "braycurtis": _Facts("", 0),
    "canberra": _Facts("", 0),
    "chebyshev": _Facts("chebychev cheby cheb ch", 1),
    "cityblock": _Facts("cblock cb c manhattan l1", 1),
    "correlation": _Facts("co", 0, ("w", "centered")),
    "cosine": _Facts("cos", 0),
    "dice": _Facts(),
    "euclidean": _Facts("euclid eu e l2", 1),
    "hamming": _Facts("matching hamm ha h"),
    "jaccard": _Facts("jacc ja j"),
    "jensenshannon": _Facts("js", 0, ()),
    "mahalanobis": _Facts("mahal mah", 0, ("VI",)),
    "minkowski": _Facts("mi m pnorm", 1, ("p", "w")),
    "rogerstanimoto": _Facts(),
    "russellrao": _Facts(),
    "seuclidean": _Facts("se s", 0, ("V",)),
    "sokalsneath": _Facts(),
    "sqeuclidean": _Facts("sqe sqeuclid", 2),
    "yule": _Facts(),
}
_NAMES = {
    alias: name
    for name, facts in _METRICS.items()
    for alias in (name, *facts.aliases.split())
}


def metric_name(metric: Metric) -> str:
    """Return SciPy's full name for a metric, or the name of a function."""
    if isinstance(metric, str):
        return _NAMES.get(metric) or _NAMES.get(name := metric.lower(), name)
    if not callable(metric):
        raise ValueError(f"metric must be a name or a function, not {metric!r}.")
    return getattr(metric, "__name__", "a function")


def scipy_knows(metric: Any) -> bool:
    """Say whether a metric is a name that both agglo and SciPy take."""
    name = metric.lower() if isinstance(metric, str) else None
    return name in _NAMES and name not in ("manhattan", "l1", "l2")


def scaling_power(kind: str) -> int | None:
    """Return the power of s by which a distance grows when the rows grow by s."""
    return _METRICS[kind].power if kind in _METRICS else None


def check_options(kind: str, options: dict[str, Any]) -> None:
    """Refuse what a named metric does not take, such as a misspelt argument."""
    if kind not in _METRICS:  # SciPy's other versions have a few more
        return
    taken = _METRICS[kind].options
    if unknown := sorted(options.keys() - set(taken)):
        raise TypeError(
            f"Got the unexpected arguments {unknown}, which metric {kind!r} does not "
            f"take. It takes {' and '.join(taken) or 'no options'}."
        )


def minkowski_order(options: dict[str, Any]) -> float:
    """Return the option `p`."""
    if not isinstance(p := options.get("p", 2), Real) or not float(p) > 0:
        raise ValueError(f"p must be a positive number, not {p!r}.")
    return float(p)
