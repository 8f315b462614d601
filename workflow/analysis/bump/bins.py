"""The bins in which a peak is sought, and its share in each."""

import numpy as np
from scipy.special import ndtr

from ....stats.bump.choice import SPARE_BINS
from ....stats.errors import StatsError
from ....stats.jackknife import Vector
from ..declaration.bump import Bump
from ..fitting.model.binning import Binning

_ROUNDING = 1e-6


def fitted_bins(bump: Bump, whole: Binning, mass: float | None) -> Binning:
    """Return the bins that lie wholly within the range, and within the window around a mass."""
    low, high = bump.range or (-np.inf, np.inf)
    if bump.window and mass is not None:
        low, high = max(low, mass * (1 - bump.window)), min(high, mass * (1 + bump.window))
    edges = whole.edges
    slack = _ROUNDING * np.diff(edges).min()
    inside = np.isfinite(edges) & (edges >= low - slack) & (edges <= high + slack)
    needed = (1 if bump.order is None else bump.order) + SPARE_BINS
    if (bins := max(int(inside.sum()) - 1, 0)) < needed:
        raise StatsError(
            f"The fitted range holds {bins} bins, and the function needs {needed}. Take finer "
            "bins, or a wider range or window."
        )
    return Binning(edges[inside], whole.cuts[inside])


def peak_shares(bump: Bump, mass: float, edges: Vector) -> Vector:
    """Return the share of the whole Gaussian or Crystal Ball peak that lies in each bin."""
    assert bump.width is not None
    distances = (edges - mass) / (bump.width * mass)
    if bump.tail is None:
        return np.asarray(np.diff(ndtr(distances)))
    from scipy.stats import crystalball  # noqa: PLC0415 - It takes a second to import.

    return np.asarray(np.maximum(np.diff(crystalball.cdf(distances, *bump.tail)), 0))
