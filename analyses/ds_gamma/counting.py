"""From yields to the limit on the branching fraction."""

from typing import Any

import numpy as np

from ...stats.counting import counting_workspace
from ...stats.errors import StatsError
from ...stats.jackknife import Vector
from ...stats.limits import upper_limit
from ...stats.merit import punzi
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...stats.toys import Toys
from . import paper
from .settings import Limit
from .yields import Yields

UNIT = 1e-4
"""The branching fraction at which the workspace's POI is one."""
POI = "branching_fraction_1e4"


def sensitivity(yields: Yields, simulation: float = 0) -> Vector:
    """Return Punzi's figure for the variance ``B + (u B)^2``; the limit goes as its inverse.

    ``u`` joins the assumed uncertainty and the relative error of the ``simulation``.
    """
    background = np.maximum(yields.background(), 0)
    uncertainty = np.hypot(yields.limit.background_uncertainty, simulation)
    return punzi(yields.signal, background + (uncertainty * background) ** 2)


def choose_cut(tuning: Yields) -> int:
    """Return the most sensitive of the cuts that rest on enough tagged background jets."""
    supported = tuning.effective_tags >= MIN_EFFECTIVE_EVENTS
    if not supported.any():
        raise StatsError(
            f"No score cut leaves {MIN_EFFECTIVE_EVENTS} effective background jets among the "
            "validation events. Simulate more events."
        )
    return int(np.argmax(np.where(supported, sensitivity(tuning), -np.inf)))


def cut_at(tuning: Yields, share: float) -> int:
    """Return the cut that tags this share of the signal jets."""
    tagged = tuning.sums["signal_tags_gc"]
    return int(np.argmin(np.abs(tagged - share * tagged[0])))


def paper_like_cut(tuning: Yields) -> int:
    """Return the cut that tags the paper's share of Ds jets; its own 0.75 is another network's."""
    return cut_at(tuning, paper.TAG_EFFICIENCY)


def workspace(
    limit: Limit, signal: float, background: float, *, signal_error: float = 0, **measured: Any
) -> dict[str, Any]:
    """Return the workspace for ``signal`` events at a branching fraction of one."""
    return counting_workspace(
        signal * UNIT,
        background,
        signal_uncertainty=limit.signal_uncertainty,
        background_uncertainty=limit.background_uncertainty,
        signal_error=signal_error * UNIT,
        poi=POI,
        **measured,
    )


def expected_limit(
    limit: Limit, toys: Toys, signal: float, background: float, **measured: Any
) -> float:
    """Return the median expected 95% CLs limit on the branching fraction."""
    model = workspace(limit, signal, background, **measured)
    return upper_limit(model, method=limit.method, toys=toys).expected[2] * UNIT
