"""The goodness of a bump hunt's fit, and how alike the tests of its hypotheses are."""

import numpy as np
from scipy.special import chdtrc

from ..jackknife import Vector, ratio
from ..poisson import poisson_terms
from ..profile import Profile
from .likelihood import CurveLikelihood

_LEAST_EVENTS = 10
_MOST_GROUPS = 60
"""Among more, a smooth misfit would be lost in the noise."""


def goodness(profile: Profile, parameters: int) -> float | None:
    """Return the p-value of the fit with a free signal, or None if too few events can test it.

    Bins are joined until chi-squared holds. ``parameters`` is the number of those that are free.
    """
    likelihood = profile.likelihood
    counts, [fitted] = profile.data[: likelihood.bins], likelihood.yields(profile.best[None])
    by_bin = poisson_terms(counts, fitted, likelihood.background)[0]
    constraints = max(profile.least_deviance - by_bin.sum(), 0)
    starts = groups(fitted, _MOST_GROUPS, _LEAST_EVENTS)
    if (freedom := len(starts) - parameters) < 1:
        return None
    counts, fitted = np.add.reduceat([counts, fitted], starts, axis=1)
    return float(chdtrc(freedom, poisson_terms(counts, fitted, fitted)[0].sum() + constraints))


def groups(events: Vector, most: int, least_events: float) -> list[int]:
    """Return the first bins of at most so many groups, each with at least so many events."""
    least_bins, starts, held = -(-len(events) // most), [0], 0.0
    for index, content in enumerate(events.tolist(), start=1):
        held += content
        if held >= least_events and index - starts[-1] >= least_bins:
            starts.append(index)
            held = 0.0
    return starts[:-1] or [0]


def sensitive_direction(likelihood: CurveLikelihood, parameters: Vector) -> Vector:
    """Return the unit vector along which the bins' pulls change the fitted signal.

    The product of two hypotheses' vectors is the correlation of their significances.
    """
    error = np.sqrt(np.maximum(likelihood.yields(parameters[None])[0], 1))
    [slopes] = likelihood.curve.slopes(parameters[None, likelihood.curve_places])
    absorbed, signal = (slopes / error).T, likelihood.signal / error
    left = signal - absorbed @ np.linalg.lstsq(absorbed, signal)[0]
    return np.asarray(ratio(left, np.linalg.norm(left)))
