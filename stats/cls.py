"""Asymptotic CLs limits on a pyhf workspace."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyhf
from scipy.optimize import brentq

from .errors import StatsError
from .jackknife import Vector

_DOUBLINGS = 60


@dataclass(frozen=True)
class UpperLimit:
    """The observed limit, and the expected ones from -2 to +2 sigma."""

    observed: float
    expected: tuple[float, ...]


@dataclass(frozen=True)
class Scan:
    """CLs at each point: observed, and in five rows expected from -2 to +2 sigma."""

    observed: Vector
    expected: Vector


def upper_limit(workspace: Mapping[str, Any], *, level: float = 0.95) -> UpperLimit:
    """Return the values of the POI at which CLs falls to ``1 - level``."""
    cls = _cls_function(workspace)
    limits = [
        _crossing(lambda poi, row=row: float(cls(poi)[row]) - (1 - level)) for row in range(6)
    ]
    return UpperLimit(limits[0], tuple(limits[1:]))


def cls_scan(workspace: Mapping[str, Any], points: Iterable[float]) -> Scan:
    """Return CLs at these values of the POI."""
    cls = _cls_function(workspace)
    values = np.array([cls(point) if point else np.ones(6) for point in points]).T
    return Scan(values[0], values[1:])


def _cls_function(spec: Mapping[str, Any]) -> Callable[[float], Vector]:
    workspace = pyhf.Workspace(dict(spec))
    model = workspace.model()
    data = workspace.data(model)

    @functools.cache
    def cls(poi: float) -> Vector:
        bounds = model.config.suggested_bounds()
        bounds[model.config.poi_index] = (0, max(10, 2 * poi))
        observed, expected = pyhf.infer.hypotest(
            poi, data, model, par_bounds=bounds, return_expected_set=True
        )
        return np.array([observed, *expected], float)

    return cls


def _crossing(excess: Callable[..., float]) -> float:
    low = 1.0
    for _ in range(_DOUBLINGS):
        if excess(low) <= 0:
            low /= 2
        elif excess(2 * low) > 0:
            low *= 2
        else:
            return float(brentq(excess, low, 2 * low, rtol=1e-4))
    raise StatsError("CLs never crosses the confidence level: the signal has no effect.")
