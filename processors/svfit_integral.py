"""The SVfit mass distribution (Bianchini et al., NIM A 862 (2017) 54) in the collinear limit.

Each tau is z times its visible part, so that ``m = m_vis sqrt(z1 z2)``. With the scalar product
``<A, B> = A' V^-1 B`` of the MET covariance V, and ``Q = MET + P1 + P2``:

    a = sqrt<P1, P1>   b = sqrt<P2, P2>   rho = <P1, P2> / (a b)
    c1 = <P1, Q> / a   c2 = <P2, Q> / b   u = a z1 - b z2   v = a z1 + b z2
    chi2 = <Q, Q> + (1 - rho) u^2 / 2 - (c1 - c2) u + (1 + rho) v^2 / 2 - (c1 + c2) v
    dP/dm ~ m^(1 - kappa) * integral of g1 g2 exp(-chi2 / 2) / v over u
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from .jagged import Vector

TAU_MASS = 1.77685
BIN_RATIO = 1.025
MAX_CHI2 = 400.0
"""If no neutrinos bring the MET within 20 standard deviations, the event is no tau pair."""

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(16)
_RIDGE_WIDTHS = 4.5
_NEGLIGIBLE = math.log(1e-7)
_LARGEST_Z = 1e5
_MOST_BINS = 700


class _Event(NamedTuple):
    """The numbers of the module's formulae. ``mu`` is a leg's squared mass over the tau's."""

    m_vis: float
    a: float
    b: float
    rho: float
    c1: float
    c2: float
    qq: float
    mu1: float
    mu2: float
    leptonic1: float
    leptonic2: float


@numba.njit(cache=True, error_model="numpy")
def estimates(events: Vector, kappa: float) -> Vector:
    """Return the mode, its uncertainty and the median for rows of :class:`_Event`, or NaN."""
    results = np.full((3, len(events)), np.nan)
    log_density = np.empty(_MOST_BINS)
    for row, e in enumerate(events):
        if np.isfinite(e).all():
            event = _Event(e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7], e[8], e[9], e[10])
            bins, least_chi2 = _fill(event, kappa, log_density)
            if least_chi2 < MAX_CHI2:
                for index, value in enumerate(_summarise(log_density[:bins])):
                    results[index, row] = value * event.m_vis
    return results


@numba.njit(cache=True, error_model="numpy")
def _fill(event: _Event, kappa: float, log_density: Vector) -> tuple[int, float]:
    """Fill the bins at ``m_vis 1.025^k`` until they are negligible; return their number."""
    lowest = event.m_vis / (1 + BIN_RATIO) * 2
    most = min(int(math.log(max(1e4 / lowest, 10)) / math.log(BIN_RATIO)), len(log_density))
    peak, least_chi2, chi2 = -np.inf, np.inf, np.empty((2, len(_NODES)))
    for k in range(most):
        # Only the upper half of the first bin lies above m_vis.
        log_mass = (k or 0.25) * math.log(BIN_RATIO)
        integral, offset = _integral(event, math.exp(2 * log_mass), chi2[0], chi2[1])
        if not integral > 0:  # Past the kinematic limit.
            return k, least_chi2
        log_density[k] = (
            math.log(integral if k else integral / 2) - offset / 2 + (1 - kappa) * log_mass
        )
        peak, least_chi2 = max(peak, log_density[k]), min(least_chi2, offset)
        if log_density[k] < peak + _NEGLIGIBLE:
            return k, least_chi2
    return most, least_chi2


@numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
def _integral(e: _Event, z_product: float, chi2: Vector, weight: Vector) -> tuple[float, float]:
    """Return the integral over u with the least chi2 taken out, and that chi2."""
    first = max(1.0, z_product / min(1 / e.mu2, _LARGEST_Z))
    last = min(1 / e.mu1, _LARGEST_Z, z_product)
    if last <= first:
        return 0.0, 0.0
    low, high = e.a * first - e.b * z_product / first, e.a * last - e.b * z_product / last
    # Back-to-back taus leave only a thin ridge in u, so the nodes are put there.
    opening = max(1 - e.rho, 1e-12)
    ridge, reach = (
        min(max((e.c1 - e.c2) / opening, low), high),
        _RIDGE_WIDTHS * math.sqrt(2 / opening),
    )
    low, high = max(low, ridge - reach), min(high, ridge + reach)
    for i in range(len(_NODES)):
        u = (low + high + (high - low) * _NODES[i]) / 2
        v = math.sqrt(u * u + 4 * e.a * e.b * z_product)
        chi2[i] = (
            e.qq + u * (opening * u / 2 - e.c1 + e.c2) + v * ((1 + e.rho) * v / 2 - e.c1 - e.c2)
        )
        weight[i] = _NODE_WEIGHTS[i] / v
        if e.leptonic1:
            weight[i] *= _leptonic((v + u) / (2 * e.a), e.mu1)
        if e.leptonic2:
            weight[i] *= _leptonic((v - u) / (2 * e.b), e.mu2)
    least, total = chi2.min(), 0.0
    for i in range(len(_NODES)):
        total += weight[i] * math.exp((least - chi2[i]) / 2)
    return total * (high - low) / 2, least


@numba.njit(cache=True, error_model="numpy", inline="always")
def _leptonic(z: float, mu: float) -> float:
    """Return g of a leptonic decay; that of a hadronic one is 1."""
    t = (1 - 1 / z) * (1 - mu * z)
    return t * ((1 - mu) ** 2 / 3 + t * ((1 + mu) / 6 - 2 * t / 9))


@numba.njit(cache=True, error_model="numpy")
def _summarise(log_density: Vector) -> tuple[float, float, float]:
    """Return the mode, the rms distance of the 16% and 84% quantiles from it, and the median."""
    edges = np.empty(len(log_density) + 1)
    edges[0] = 2 / (1 + BIN_RATIO)
    cumulative, peak = np.zeros(len(edges)), log_density.argmax()
    for k in range(len(log_density)):
        edges[k + 1] = edges[k] * BIN_RATIO
        cumulative[k + 1] = cumulative[k] + math.exp(log_density[k] - log_density[peak]) * edges[k]
    edges[0] = 1
    low, median, high = np.interp(np.array([0.16, 0.5, 0.84]) * cumulative[-1], cumulative, edges)
    mode = BIN_RATIO**peak
    return mode, math.sqrt(((high - mode) ** 2 + (mode - low) ** 2) / 2), median
