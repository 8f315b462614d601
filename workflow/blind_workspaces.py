"""Workspaces whose data were not observed, and which therefore give no observed limit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..stats.likelihood import Likelihood
from ..stats.poisson import is_fractional

MARK = "_rarefind_blind"
"""Ends the names of the measurements: pyhf's schema has no other place for it."""
_TWO_DECIMALS = 0.005
_RADIATIVE = ("umiss", "branching_fraction")
"""The measurement and POI of d-radiative, whose pseudo-data have weights and its data none."""


def marked(workspace: Mapping[str, Any], *, blind: bool) -> dict[str, Any]:
    """Return the workspace with measurements that say whether it is blind."""
    measurements = [
        measurement | {"name": measurement["name"].removesuffix(MARK) + MARK * blind}
        for measurement in workspace["measurements"]
    ]
    return {**workspace, "measurements": measurements}


def measurement_names(workspace: Mapping[str, Any]) -> list[str]:
    """Return them from a workspace that may yet prove invalid."""
    try:
        return [str(measurement["name"]) for measurement in workspace["measurements"]]
    except (LookupError, TypeError):
        return []


def is_marked(workspace: Mapping[str, Any]) -> bool:
    """Whether a blind run has written it."""
    return any(name.endswith(MARK) for name in measurement_names(workspace))


def holds_asimov_data(likelihood: Likelihood) -> bool:
    """Whether some data with signal are no counts, and a channel's equal its background."""
    data = likelihood.observed[: likelihood.bins]
    fractional = is_fractional(data)
    uncounted = [
        bins for bins in likelihood.config.channel_slices.values() if fractional[bins].any()
    ]
    if not any(likelihood.signal[bins].any() for bins in uncounted):
        return False
    if (*measurement_names(likelihood.workspace), likelihood.config.poi_name) == _RADIATIVE:
        return True
    return any(
        np.allclose(data[bins], likelihood.background[bins], rtol=1e-4, atol=_TWO_DECIMALS)
        for bins in uncounted
    )
