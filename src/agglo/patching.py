"""Replace SciPy's `linkage` and `pdist`, for libraries that call these functions.

Results must not change. So agglo handles a call only if its result will equal SciPy's
bit for bit. Other calls go to SciPy unchanged, and get SciPy's results, warnings and
errors. fastcluster rounds and breaks ties in its own way, so only its `pdist` is
replaced.
"""

import functools
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from importlib import import_module
from typing import Any

import numpy as np

from agglo._base.checks import as_floats
from agglo._base.metrics import metric_name, scipy_knows
from agglo._base.observations import Observations, count_observations
from agglo._base.points import SAFE
from agglo._base.scipy_metrics import ORIGINALS
from agglo._core.distance import scan
from agglo._core.runtime.threads import Team
from agglo.builders.agglomerative import build_tree
from agglo.builders.methods import METHODS
from agglo.tables.frames import Library, library_of
from agglo.tables.pairwise import pdist

_SCIPY_METHODS = (
    *("single", "complete", "average", "weighted"),
    *("ward", "centroid", "median"),
)
# These metrics give no negative distance, so the distances need no check beforehand.
_ROW_METRICS = (
    *("euclidean", "sqeuclidean", "cityblock", "chebyshev"),
    *("cosine", "correlation", "hamming", "jaccard"),
)
# agglo does not scale values between this magnitude and its inverse. It scales other
# values, and so avoids an overflow or underflow that SciPy's result would have.
_MODERATE = 2.0 ** (SAFE // 2)

_lock = threading.Lock()
# One token for each call of `patch` that has not been undone.
_holders: set[object] = set()
_replacements: dict[str, Callable[..., Any]] = {}


class _Declined(ValueError):
    """agglo's result for this call might differ from SciPy's."""


def patch() -> AbstractContextManager[Any]:
    """Make SciPy's `linkage` and `pdist` run agglo's code, with the same results.

    Libraries that call these functions, such as seaborn and scanpy, need no changes.
    The patch applies to the whole process, from this call until `unpatch`.

    Returns
    -------
    context manager
        Leaving the ``with`` block undoes this call. SciPy's functions come back when
        all calls of `patch`, in all threads, have been undone.

    Notes
    -----
    The results equal SciPy's bit for bit. For that, `linkage` uses the matrix
    algorithm, which takes O(n²) time. SciPy still computes the optimal leaf ordering.
    It also handles each call that agglo would refuse, or would answer differently.

    A function that was imported by name before the patch is still SciPy's.
    fastcluster still builds its own trees, but on distances from agglo's `pdist`.

    Examples
    --------
    >>> from scipy.cluster import hierarchy
    >>> with patch():
    ...     hierarchy.linkage([[0], [1], [5]], "average")[:, 2]
    array([1. , 4.5])
    """
    import_module("scipy.cluster.hierarchy")  # an import locks too, so it comes first
    with _lock:
        for target in () if _holders else _TARGETS:
            home, _, name = target.rpartition(".")
            ORIGINALS[target] = original = getattr(sys.modules[home], name)
            _replacements[target] = _replace(target, original)
            _rebind(target, original, _replacements[target])
        _holders.add(token := object())
    scope = ExitStack()
    scope.callback(_release, {token})
    return scope


def unpatch() -> None:
    """Restore SciPy's own functions. This undoes all earlier calls of `patch`.

    Examples
    --------
    >>> _ = patch()
    >>> unpatch()
    """
    _release(_holders)


def _release(tokens: set[object]) -> None:
    with _lock:
        _holders.difference_update(tokens)
        while _replacements and not _holders:
            target, replacement = _replacements.popitem()
            _rebind(target, replacement, ORIGINALS[target])
            del ORIGINALS[target]


def _rebind(target: str, old: Any, new: Any) -> None:
    """Replace a function, unless other code has replaced it in the meantime."""
    own, _, name = target.rpartition(".")
    # From SciPy 1.18, `ward` and its like call `linkage` in the private module that
    # defines them all. fastcluster imports `pdist` by name.
    for home in (own, getattr(old, "__module__", own), "fastcluster"):
        if getattr(module := sys.modules.get(home), name, None) is old:
            setattr(module, name, new)


def _replace(target: str, original: Callable[..., Any]) -> Callable[..., Any]:
    ours = _TARGETS[target]

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        if ORIGINALS.get(target) is original:  # a caller may keep it after `unpatch`
            with suppress(ValueError, TypeError, MemoryError):
                return ours(*args, **kwargs)
        return original(*args, **kwargs)

    return replacement


def _as_numbers(values: Any) -> np.ndarray:
    """Return the array that SciPy would make, if it has an ordinary type."""
    is_plain = type(values) in (np.ndarray, np.memmap, list, tuple)
    if not (is_plain or library_of(values) is Library.PANDAS):
        raise _Declined
    array = np.asarray(values)
    if not np.can_cast(array.dtype, np.float64) or array.dtype == np.float16:
        raise _Declined
    return array


def _pdist(
    X: Any, metric: Any = "euclidean", *, out: Any = None, **options: Any
) -> np.ndarray:
    if not scipy_knows(metric) or options.keys() & {"n_jobs", "progress", "missing"}:
        raise _Declined
    for value in options.values():
        if np.asarray(value).dtype == np.longdouble:  # SciPy would return this type
            raise _Declined
    return pdist(_as_numbers(X), metric, out=out, progress=False, **options)


def _linkage(
    y: Any,
    method: Any = "single",
    metric: Any = "euclidean",
    optimal_ordering: Any = False,
) -> np.ndarray:
    if method not in _SCIPY_METHODS:
        raise _Declined
    record, values = METHODS[method], as_floats(_as_numbers(y), "y")
    if values.ndim == 2:
        if not scipy_knows(metric) or (record.euclidean and metric != "euclidean"):
            raise _Declined
        # Let SciPy warn about a square matrix of distances. It still calls our `pdist`.
        if len(values) == values.shape[1] and np.allclose(values.diagonal(), 0):
            raise _Declined
        kind = metric_name(metric)
        if optimal_ordering or kind not in _ROW_METRICS or not _is_moderate(values):
            values = pdist(values.astype(np.float64, copy=False), kind, progress=False)
    if values.ndim == 2:
        given = Observations(values, len(values), kind, {})
    elif values.ndim == 1 and _is_moderate(values, least=0):
        given = Observations(values, count_observations(values), "precomputed", {})
    else:
        raise _Declined
    Z = build_tree(given, record, algorithm="matrix", progress=False)
    if optimal_ordering:
        from scipy.cluster.hierarchy import optimal_leaf_ordering

        return optimal_leaf_ordering(Z, values)
    return Z


def _is_moderate(values: np.ndarray, least: float = -_MODERATE) -> bool:
    """Say whether agglo uses the values as they are, without scaling or clamping."""
    lowest, highest, tiniest, bad = scan.survey(values.reshape(-1), Team())
    is_within = least <= lowest and highest <= _MODERATE and tiniest >= 1 / _MODERATE
    return bad < 0 and is_within


_TARGETS: dict[str, Callable[..., np.ndarray]] = {
    "scipy.cluster.hierarchy.linkage": _linkage,
    "scipy.spatial.distance.pdist": _pdist,
}
