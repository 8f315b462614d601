"""CLs and the discovery p-value by the formulae of Cowan et al., arXiv:1007.1727."""

import numpy as np
from scipy.optimize.elementwise import bracket_root, find_root
from scipy.special import log_ndtr, ndtr, ndtri

from .errors import StatsError
from .jackknife import Vector
from .profile import Profile
from .results import BANDS, Discovery, Scan, UpperLimit

_OBSERVED = len(BANDS)
_SEARCH_RANGE = np.log(1e9)
_LEAST_STATISTIC = 1e-14


def scan(profile: Profile, values: Vector) -> Scan:
    """Return CLs at these values of the POI."""
    asimov = profile.asimov.q_tilde(values)
    observed = _log_cls(asimov, _standardised(profile.q_tilde(values), asimov))
    return Scan(values, np.exp(observed), np.exp(_log_cls(asimov, -np.array(BANDS)[:, None])))


def upper_limit(profile: Profile, level: float) -> UpperLimit:
    """Return the six crossings, found side by side in ln(POI)."""

    def excess(log_poi: Vector, curve: Vector) -> Vector:
        values, observed = np.exp(log_poi), curve == _OBSERVED
        asimov = profile.asimov.q_tilde(values)
        statistic = 2.0 - curve
        if observed.any():
            statistic[observed] = _standardised(profile.q_tilde(values[observed]), asimov[observed])
        # On this scale the curves are nearly straight.
        log_cls = _log_cls(asimov, statistic)
        return np.asarray(np.log(np.maximum(-log_cls, 1e-300) / -np.log1p(-level)))

    curves, guess = np.arange(_OBSERVED + 1), np.log(_first_guess(profile, level))
    bracket = bracket_root(
        excess,
        guess - 0.1,
        guess + 0.1,
        args=(curves,),
        factor=2,
        maxiter=int(np.log2(_SEARCH_RANGE / 0.2)) + 1,
    )
    if not bracket.success.all():
        raise StatsError(
            f"CLs stays above {1 - level:.3g} however large the POI is: free parameters or "
            "uncertainties can absorb any signal, so there is no limit."
        )
    roots = find_root(
        excess, bracket.bracket, args=(curves,), tolerances={"xatol": 1e-6, "fatol": 1e-6}
    )
    if not roots.success.all():
        raise StatsError("The search for the limit did not converge.")
    *expected, observed = np.exp(roots.x).tolist()
    return UpperLimit(observed, tuple(expected), level, "asymptotic")


def discovery(profile: Profile) -> Discovery:
    """Return ``p = 1 - Phi(sqrt(q0))``."""
    significance = float(np.sqrt(profile.q_zero()))
    return Discovery(float(ndtr(-significance)), significance)


def _first_guess(profile: Profile, level: float) -> Vector:
    """Return the limits of a Gaussian likelihood whose width is that near the median limit."""
    sigmas = np.array([*BANDS, 0])
    targets = sigmas - ndtri((1 - level) * ndtr(sigmas))
    value = np.array([profile.likelihood.scale])
    for _ in range(3):
        root = np.sqrt(np.maximum(profile.asimov.q_tilde(value), _LEAST_STATISTIC))
        value = value * np.clip(targets[2] / root, 0.1, 100)
    return np.asarray(value * targets / targets[2] + profile.best_poi * (np.arange(6) == _OBSERVED))


def _standardised(observed: Vector, asimov: Vector) -> Vector:
    """Return the statistic that is a unit Gaussian without signal, as pyhf defines it."""
    root = np.sqrt(np.maximum(asimov, _LEAST_STATISTIC))
    return np.where(observed <= asimov, np.sqrt(observed) - root, (observed - asimov) / (2 * root))


def _log_cls(asimov: Vector, statistic: Vector) -> Vector:
    return np.asarray(log_ndtr(-statistic - np.sqrt(asimov)) - log_ndtr(-statistic))
