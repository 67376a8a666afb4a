"""Fit the frequencies of clusters at several sample sizes, to correct their bias.

Let r be the size of a sample, divided by the size of the data. Shimodaira (Systematic
Biology 51, 2002) shows that a cluster's frequency is about Φ(-v √r - c / √r). Here v is
the distance to the edge of the region where the cluster exists, and c is its curvature.
"""

from typing import NamedTuple

import numpy as np

# As in pvclust, a frequency within this of 0 or 1 is too inexact to be fitted.
_EXTREME = 0.001
# The fit has two parameters, and needs one scale more than that.
FEWEST_SCALES = 3


class Fit(NamedTuple):
    """For each cluster: Φ(-v - c), Φ(c - v), and the standard error of Φ(c - v)."""

    bp: np.ndarray
    au: np.ndarray
    au_error: np.ndarray


def fit_scales(counts: np.ndarray, replicates: np.ndarray, scales: np.ndarray) -> Fit:
    """Fit v and c by weighted least squares. `counts` is by cluster and scale.

    A cluster that is almost always found gets 1, and one almost never found gets 0.
    """
    from scipy.special import exp2, ndtr, ndtri

    def density(z: np.ndarray) -> np.ndarray:
        # The rounding of NumPy's exp depends on the CPU.
        return exp2(-z * z / np.log(4)) / np.sqrt(2 * np.pi)

    shares = counts / replicates
    is_used = (shares > _EXTREME) & (shares < 1 - _EXTREME)
    is_fitted = is_used.sum(axis=1) >= FEWEST_SCALES
    p = np.where(is_used, shares, 0.5)[is_fitted]
    z = -ndtri(p)
    weights = is_used[is_fitted] * replicates * density(z) ** 2 / (p * (1 - p))

    # The normal equations are [[vv, vc], [vc, cc]] @ (v, c) = (zv, zc).
    root = np.sqrt(scales)
    vv, vc, cc, zv, zc = (
        (weights * term).sum(axis=1)
        for term in (scales, 1, 1 / scales, z * root, z / root)
    )
    determinant = vv * cc - vc * vc
    v, c = (cc * zv - vc * zc) / determinant, (vv * zc - vc * zv) / determinant

    certain = (shares.mean(axis=1) >= 0.5).astype(float)
    fit = Fit(certain, certain.copy(), np.zeros(len(counts)))
    fit.bp[is_fitted], fit.au[is_fitted] = ndtr(-v - c), ndtr(c - v)
    fit.au_error[is_fitted] = density(c - v) * np.sqrt((vv + 2 * vc + cc) / determinant)
    return fit
