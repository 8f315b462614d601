"""The deviance of a Poisson count, continued so that a fit may step to any mean."""

import numpy as np
from numpy.typing import ArrayLike

from .jackknife import Vector

FLOOR = 1e-3
"""Below this share of both a bin's data and its background, its term goes on as a parabola."""
_ROUNDING = 1e-3
"""In a bin without data, a yield below zero counts as zero; this width rounds the corner."""
_LEAST_CURVATURE = 1e-6
_WHOLE = 1e-6
"""Counts this close to a whole number are one: published workspaces write 0 as 1e-8."""


def is_fractional(counts: ArrayLike) -> Vector:
    """Return which of the counts are not whole numbers."""
    values = np.asarray(counts, float)
    return np.asarray(np.abs(values - np.round(values)) > _WHOLE)


def poisson_terms(counts: Vector, mean: Vector, nominal: Vector) -> tuple[Vector, Vector, Vector]:
    """Return ``2 (mean - n + n ln(n / mean))`` and two derivatives, finite for every mean."""
    seen = counts > 0
    n = np.where(seen, counts, 1)
    safe = np.maximum(mean, FLOOR * np.minimum(n, np.where(nominal > 0, nominal, np.inf)))
    below, slope, curvature = mean - safe, 2 * (1 - n / safe), 2 * n / safe**2
    excess = (safe - n) / n
    # log1p keeps the digits of a bin with millions of events.
    logarithm = np.where(excess > -0.5, np.log1p(np.maximum(excess, -0.5)), np.log(safe / n))
    value = 2 * n * (excess - logarithm) + below * (slope + below * curvature / 2)
    if seen.all():
        return value, slope + below * curvature, curvature

    corner = np.clip(mean, -_ROUNDING, 0)
    in_corner = (mean < 0) & (mean >= -_ROUNDING)
    return (
        np.where(seen, value, 2 * (np.maximum(mean, 0) + corner) + corner**2 / _ROUNDING),
        np.where(seen, slope + below * curvature, 2 * (1 + corner / _ROUNDING)),
        np.where(
            seen,
            curvature,
            np.where(in_corner, 2 / _ROUNDING, _LEAST_CURVATURE / np.maximum(mean, 1)),
        ),
    )
