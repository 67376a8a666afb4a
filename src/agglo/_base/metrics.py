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
# On Boolean rows, these metrics follow from counts of bits. For the three that only
# BIT_METRICS has, `linkage` needs coordinates, so only `pdist` uses bits.
MATRIX_BIT_METRICS = (
    *BOOLEAN_METRICS,
    "hamming",
    "cityblock",
    "canberra",
    "braycurtis",
)
BIT_METRICS = (*MATRIX_BIT_METRICS, "euclidean", "sqeuclidean", "cosine")
# These take missing="pairwise". In the order of _core/distance/from_incomplete.pyx.
PAIRWISE_METRICS = (
    *("correlation", "spearman", "cosine"),
    *("euclidean", "sqeuclidean", "cityblock"),
)
# The names that SciPy lacks.
_OWN_NAMES = (
    *("manhattan", "l1", "l2", "pearson", "tanimoto"),
    *("spearman", "haversine", "nan_euclidean"),
)
# Only some versions of SciPy have these, or have them with "test_" in front of a name.
_OTHER_VERSIONS = ("kulsinski", "kulczynski1", "sokalmichener", "test_")


class _Facts(NamedTuple):
    """What is known of a metric."""

    aliases: str = ""
    # If the rows are scaled by s, the distance is scaled by s ** power. None if there
    # is no such rule.
    power: int | None = None
    options: tuple[str, ...] = ("w",)


_METRICS = {
    "braycurtis": _Facts("", 0),
    "canberra": _Facts("", 0),
    "chebyshev": _Facts("chebychev cheby cheb ch", 1),
    "cityblock": _Facts("cblock cb c manhattan l1", 1),
    "correlation": _Facts("co pearson", 0, ("w", "centered")),
    "cosine": _Facts("cos", 0),
    "dice": _Facts(),
    "euclidean": _Facts("euclid eu e l2", 1),
    "hamming": _Facts("matching hamm ha h"),
    "haversine": _Facts(options=()),
    "jaccard": _Facts("jacc ja j tanimoto"),
    "jensenshannon": _Facts("js", 0, ()),
    "mahalanobis": _Facts("mahal mah", 0, ("VI",)),
    "minkowski": _Facts("mi m pnorm", 1, ("p", "w")),
    "nan_euclidean": _Facts("", 1, ()),
    "rogerstanimoto": _Facts(),
    "russellrao": _Facts(),
    "seuclidean": _Facts("se s", 0, ("V",)),
    "sokalsneath": _Facts(),
    "spearman": _Facts(options=()),
    "sqeuclidean": _Facts("sqe sqeuclid", 2),
    "yule": _Facts(),
}
_NAMES = {
    alias: name
    for name, facts in _METRICS.items()
    for alias in (name, *facts.aliases.split())
}


def metric_name(metric: Metric) -> str:
    """Return the main name of a metric, or the name of a function."""
    if isinstance(metric, str):
        return _NAMES.get(metric) or _NAMES.get(name := metric.lower(), name)
    if not callable(metric):
        raise ValueError(f"metric must be a name or a function, not {metric!r}.")
    return getattr(metric, "__name__", "a function")


def scipy_knows(metric: Any) -> bool:
    """Say whether a metric is a name that both agglo and SciPy take."""
    name = metric.lower() if isinstance(metric, str) else None
    return name in _NAMES and name not in _OWN_NAMES


def scaling_power(kind: str) -> int | None:
    """Return the power of s by which a distance grows when the rows grow by s."""
    return _METRICS[kind].power if kind in _METRICS else None


def check_options(kind: str, options: dict[str, Any]) -> None:
    """Refuse an unknown name, and options that the metric does not take."""
    if kind not in _METRICS:
        if kind.startswith(_OTHER_VERSIONS):
            return
        raise ValueError(_describe_unknown(kind))
    if not options:
        return
    taken = _METRICS[kind].options + ("missing",) * (kind in PAIRWISE_METRICS)
    if unknown := sorted(options.keys() - set(taken)):
        raise TypeError(
            f"Got the unexpected arguments {unknown}, which metric {kind!r} does not "
            f"take. It takes {' and '.join(taken) or 'no options'}."
        )


def _describe_unknown(name: str) -> str:
    from difflib import get_close_matches

    if name == "gower":
        return "Unknown metric 'gower'. Pass the distances from agglo.gower(table)."
    names = sorted({*_METRICS, *_OWN_NAMES, "precomputed"} - {name})
    longer = [each for each in names if name and each.startswith(name)]
    if nearest := longer or get_close_matches(name, names, 1):
        return f"Unknown metric {name!r}. Did you mean {nearest[0]!r}?"
    return f"Unknown metric {name!r}. The metrics are {', '.join(_METRICS)}."


def read_missing(kind: str, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Check the option `missing`, and keep it only if it is "pairwise".

    "nan_euclidean" becomes "euclidean" with that option.
    """
    others = {name: value for name, value in options.items() if name != "missing"}
    missing = options.get("missing")
    if kind == "nan_euclidean":
        kind, missing = "euclidean", "pairwise" if missing is None else missing
    if missing is None:
        return kind, others
    if not (isinstance(missing, str) and missing == "pairwise"):
        raise ValueError(f'missing must be "pairwise" or None, not {missing!r}.')
    check_options(kind, others)
    if kind not in PAIRWISE_METRICS:
        raise ValueError(
            f'missing="pairwise" works with the metrics {", ".join(PAIRWISE_METRICS)}, '
            f"but not with {kind!r}. agglo.gower also takes missing values."
        )
    if given := sorted(name for name, value in others.items() if value is not None):
        raise ValueError(f'missing="pairwise" cannot be used with the options {given}.')
    return kind, {"missing": missing}


def advice_on_missing(kind: str, option: str = 'missing="pairwise"') -> str:
    """Return a sentence that offers the option, if the metric takes it."""
    if kind not in PAIRWISE_METRICS:
        return ""
    return f" Or pass {option}, to compare two rows on the columns that both have."


def minkowski_order(options: dict[str, Any]) -> float:
    """Return the option `p`."""
    if not isinstance(p := options.get("p", 2), Real) or not float(p) > 0:
        raise ValueError(f"p must be a positive number, not {p!r}.")
    return float(p)
