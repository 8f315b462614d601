"""Figures of merit for choosing cuts."""

import numpy as np
from numpy.typing import ArrayLike

from .errors import StatsError
from .jackknife import Vector


def punzi(efficiency: ArrayLike, background: ArrayLike, *, sigmas: float = 3.0) -> Vector:
    """Return ``efficiency / (sigmas / 2 + sqrt(background))`` (Punzi, arXiv:physics/0308063).

    It needs no signal cross-section and stays finite without background. It knows no systematic
    uncertainty, so it suits small backgrounds.

    >>> punzi([0.5, 0.3], [16, 0]).round(3).tolist()
    [0.091, 0.2]
    """
    if np.any(np.less(background, 0)):
        raise StatsError("A background is negative, so that cut rests on too few events.")
    return np.asarray(np.divide(efficiency, sigmas / 2 + np.sqrt(background)))
