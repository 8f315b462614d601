"""CLs and the discovery p-value by the formulae of Cowan et al., arXiv:1007.1727."""

import functools

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import log_ndtr, ndtr, ndtri

from .errors import StatsError
from .jackknife import Vector
from .profile import Profile
from .results import BANDS, Discovery, Scan, UpperLimit

_OBSERVED = len(BANDS)
_CURVES = np.arange(_OBSERVED + 1)
_LARGEST_POI = 1e7
"""In statistical errors. Beyond it, only pyhf's bound of 1e-10 on a factor would make a limit."""
_WIDENINGS = 8
_TOLERANCES = {"xatol": 1e-6, "fatol": 1e-6}
_LEAST_STATISTIC = 1e-14


def scan(profile: Profile, values: Vector) -> Scan:
    """Return CLs at these values of the POI."""
    asimov = profile.asimov.q_tilde(values)
    observed = _log_cls(asimov, _standardised(profile.q_tilde(values), asimov))
    return Scan(values, np.exp(observed), np.exp(_log_cls(asimov, -np.array(BANDS)[:, None])))


def upper_limit(profile: Profile, level: float, *, explore: bool = True) -> UpperLimit:
    """Return the six crossings; an expected limit that does not exist is infinite."""
    limits = _crossings(profile, level, explore=False)
    # Looking for other minima is costly, so it is done throughout only if it matters at a limit.
    if explore and len(profile.likelihood.folded):
        found = np.isfinite(limits)
        excess = _excess(profile, level, np.log(limits[found]), _CURVES[found], explore=True)
        if np.any(np.abs(excess) > 1e-4):
            limits = _crossings(profile, level, explore=True)
    *expected, observed = limits.tolist()
    if observed == np.inf:
        raise StatsError(
            f"CLs stays above {1 - level:.3g} however large the POI is: free parameters or "
            "uncertainties can absorb any signal, so there is no limit."
        )
    return UpperLimit(observed, tuple(expected), level, "asymptotic")


def discovery(profile: Profile) -> Discovery:
    """Return ``p = 1 - Phi(sqrt(q0))``."""
    significance = float(np.sqrt(profile.q_zero()))
    return Discovery(float(ndtr(-significance)), significance)


def _crossings(profile: Profile, level: float, *, explore: bool) -> Vector:
    """Bracket and find the crossings of all curves side by side, in ln(POI)."""
    excess = functools.partial(_excess, profile, level, explore=explore)
    largest = np.log(_LARGEST_POI * profile.likelihood.scale + 100 * profile.best_poi)
    guess = np.minimum(np.log(first_guess(profile, level)), largest - 1)
    low, high = guess - 0.1, guess + 0.1
    at_low, at_high = excess(low, _CURVES), excess(high, _CURVES)
    for width in 0.2 * 2.0 ** np.arange(_WIDENINGS):
        down, up = at_low > 0, (at_low <= 0) & (at_high < 0) & (high < largest)
        if not (moving := down | up).any():
            break
        point = np.where(down, low - width, np.minimum(high + width, largest))
        value = np.zeros(len(point))
        value[moving] = excess(point[moving], _CURVES[moving])
        low, high = np.select([down, up], [(point, low), (high, point)], (low, high))
        at_low, at_high = np.select(
            [down, up], [(value, at_low), (at_high, value)], (at_low, at_high)
        )

    limits, bounded = np.full(len(_CURVES), np.inf), (at_high >= 0) | (at_low > 0)
    if bounded.any():
        roots = find_root(
            excess, (low[bounded], high[bounded]), args=(_CURVES[bounded],), tolerances=_TOLERANCES
        )
        if not roots.success.all():
            raise StatsError("The search for the limit did not converge.")
        limits[bounded] = np.exp(roots.x)
    return limits


def _excess(
    profile: Profile, level: float, log_poi: Vector, curve: Vector, *, explore: bool
) -> Vector:
    """Return ``ln(ln CLs / ln(1 - level))``, which rises through zero almost in a straight line."""
    values, observed = np.exp(log_poi), curve == _OBSERVED
    asimov = profile.asimov.q_tilde(values, explore=explore)
    statistic = 2.0 - curve
    if observed.any():
        q_tilde = profile.q_tilde(values[observed], explore=explore)
        statistic[observed] = _standardised(q_tilde, asimov[observed])
    return np.asarray(np.log(np.maximum(-_log_cls(asimov, statistic), 1e-300) / -np.log1p(-level)))


def first_guess(profile: Profile, level: float) -> Vector:
    """Return the limits of a Gaussian likelihood whose width is that near the median limit."""
    sigmas = np.array([*BANDS, 0])
    targets = sigmas - ndtri((1 - level) * ndtr(sigmas))
    value = np.array([profile.likelihood.scale])
    for _ in range(3):
        root = np.sqrt(np.maximum(profile.asimov.q_tilde(value, explore=False), _LEAST_STATISTIC))
        value = value * np.clip(targets[2] / root, 0.1, 100)
    return np.asarray(value * targets / targets[2] + profile.best_poi * (_CURVES == _OBSERVED))


def _standardised(observed: Vector, asimov: Vector) -> Vector:
    """Return the statistic that is a unit Gaussian without signal, as pyhf defines it."""
    root = np.sqrt(np.maximum(asimov, _LEAST_STATISTIC))
    return np.where(observed <= asimov, np.sqrt(observed) - root, (observed - asimov) / (2 * root))


def _log_cls(asimov: Vector, statistic: Vector) -> Vector:
    return np.asarray(log_ndtr(-statistic - np.sqrt(asimov)) - log_ndtr(-statistic))
