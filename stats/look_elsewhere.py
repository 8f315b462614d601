"""The global significance of the largest excess among several signal hypotheses.

Without signal, the hypotheses' signed local significances are Gaussian, with correlations that
follow from their shapes (Ananiev and Read, arXiv:2206.12328). Toys of that Gaussian need no fits.
"""

import numpy as np
from scipy.special import ndtri

from .jackknife import Vector, ratio
from .results import Discovery

_TOYS, _BLOCK = 20_000, 1000
_LEAST_EVENTS = 1.0
"""An emptier bin weighs as much as this one, since a single event there is an excess already."""


def signal_correlations(
    signals: Vector, background: Vector, slopes: Vector, widths: Vector
) -> Vector:
    """Return the correlations of the fitted signal strengths, with the background profiled.

    ``signals`` has a row of events by bin for each hypothesis. ``slopes`` has one for each of the
    background's parameters: the derivative of its events. ``widths`` are their uncertainties
    before the fit, and infinite for a free one.
    """
    error = np.sqrt(np.maximum(background, _LEAST_EVENTS))
    # A constraint is a further measurement, which no signal changes.
    nuisances = np.hstack([slopes / error, np.diag(1 / widths)]).T
    nuisances = ratio(nuisances, np.linalg.norm(nuisances, axis=0))
    shapes = np.hstack([signals / error, np.zeros((len(signals), len(widths)))]).T
    if len(widths):
        shapes = shapes - nuisances @ np.linalg.lstsq(nuisances, shapes)[0]
    shapes = ratio(shapes, np.linalg.norm(shapes, axis=0))
    correlations: Vector = shapes.T @ shapes
    np.fill_diagonal(correlations, 1)
    return correlations


def global_discovery(local_p_value: float, correlations: Vector, *, seed: int = 0) -> Discovery:
    """Return the probability without signal that some hypothesis has so small a local p-value.

    Each toy is drawn with one hypothesis beyond the threshold, and counts as one over the number
    that are (Owen et al., arXiv:1710.06965). So the relative error does not grow with the excess.

    >>> round(global_discovery(0.02, np.eye(10)).p_value, 2), round(1 - 0.98**10, 2)
    (0.18, 0.18)
    """
    if local_p_value >= 0.5:
        return Discovery(1.0, 0.0, 0.0)
    if local_p_value <= 0:
        return Discovery(0.0, np.inf, 0.0)
    values, axes = np.linalg.eigh(correlations)
    root = axes * np.sqrt(np.maximum(values, 0))
    rng, count, threshold = np.random.default_rng(seed), len(values), -ndtri(local_p_value)
    rows, shares = np.arange(_BLOCK), []
    for _ in range(_TOYS // _BLOCK):
        toys = rng.standard_normal((_BLOCK, count)) @ root.T
        chosen = rng.integers(count, size=_BLOCK)
        excess = -ndtri(local_p_value * (1 - rng.random(_BLOCK)))
        toys += correlations[chosen] * (excess - toys[rows, chosen])[:, None]
        shares.append(1 / np.maximum(np.sum(toys >= threshold, axis=1), 1))
    union = count * local_p_value
    p_value = min(union * float(np.mean(shares)), 1.0)
    error = union * float(np.std(shares)) / _TOYS**0.5
    return Discovery(p_value, max(float(-ndtri(p_value)), 0), error)
