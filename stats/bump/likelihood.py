"""A workspace of one channel plus a smooth function: exactly, or as pyhf can hold it."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..counting import modifier
from ..jackknife import Vector
from ..likelihood import Likelihood
from ..rates import Rates, Slopes
from ..workspaces import Spec
from .curves import Curve, tangent

FUNCTION, SPURIOUS = "background function", "spurious_signal"
_FAR = 1000
"""pyhf would stop a pull at 5, and so overstate the significance of a large peak."""


def parameter_names(curve: Curve) -> list[str]:
    """Return the names that a curve's parameters have in a workspace."""
    return [f"function_{index}" for index in range(len(curve.start))]


def with_spurious_signal(workspace: Spec, events: Vector) -> Spec:
    """Return the workspace with a sample that is 0 ± ``events``."""
    if not events.any():
        return workspace
    sides = {"hi_data": events.tolist(), "lo_data": (-events).tolist()}
    sample = _sample(SPURIOUS, 0 * events, [modifier(SPURIOUS, "histosys", sides)])
    return _extended(workspace, [sample], [{"name": SPURIOUS, "bounds": [[-_FAR, _FAR]]}])


def linearised(workspace: Spec, curve: Curve) -> Spec:
    """Return a plain pyhf workspace, with a free factor on each derivative of the curve."""
    line = tangent(curve)
    samples = [
        _sample(f"{FUNCTION}, term {index}", events, [modifier(name, "normfactor")])
        for index, (name, events) in enumerate(zip(parameter_names(line), line.basis, strict=True))
    ]
    constant = [_sample(FUNCTION, line.offset, [])] if line.offset.any() else []
    return _extended(workspace, [*constant, *samples], _parameters(line))


class CurveLikelihood(Likelihood):
    """The likelihood of a workspace and a curve, which all tests and limits take like any other."""

    def __init__(self, workspace: Spec, curve: Curve) -> None:
        self._given, self.curve = workspace, curve
        factors = [modifier(name, "normfactor") for name in parameter_names(curve)]
        # An empty sample gives the curve's parameters their places among pyhf's.
        holder = _sample(FUNCTION, np.zeros(curve.basis.shape[1]), factors)
        super().__init__(_extended(workspace, [holder], _parameters(curve)))
        self.curve_places = _places(self.config, curve)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._given, self.curve)

    def _make_rates(self) -> Rates:
        return _CurveRates(self.workspace, self.curve)


class _CurveRates(Rates):
    def __init__(self, spec: Spec, curve: Curve) -> None:
        super().__init__(spec)
        self._curve, self._places = curve, _places(self.config, curve)
        self._modifiers = [self._shared.tolist().index(place) for place in self._places]
        self._sample = self.config.samples.index(FUNCTION)

    def expected(self, parameters: Vector) -> Vector:
        smooth = self._curve.events(parameters[:, self._places])
        return np.asarray(super().expected(parameters) + smooth)

    def chain(
        self, parameters: Vector, slope: Vector, curvature: Vector, *, exact: bool
    ) -> tuple[Vector, Vector]:
        gradient, hessian = super().chain(parameters, slope, curvature, exact=exact)
        if exact:
            bend = self._curve.bend(parameters[:, self._places], slope)
            hessian[:, self._places[:, None], self._places] += bend
        return gradient, hessian

    def _slopes(self, model: Any, parameters: Vector, count: int) -> Slopes:
        slopes = super()._slopes(model, parameters, count)
        of_curve = self._curve.slopes(parameters[:count, self._places])
        slopes.first[:, self._modifiers, self._sample] = of_curve
        slopes.relative[:, self._modifiers] = 0
        return slopes


def _places(config: Any, curve: Curve) -> Vector:
    return np.array([config.par_slice(name).start for name in parameter_names(curve)])


def _sample(name: str, events: Vector, modifiers: list[dict[str, Any]]) -> Spec:
    return {"name": name, "data": events.tolist(), "modifiers": modifiers}


def _parameters(curve: Curve) -> list[Spec]:
    return [
        {"name": name, "inits": [start], "bounds": [list(curve.bounds)]}
        for name, start in zip(parameter_names(curve), curve.start.tolist(), strict=True)
    ]


def _extended(workspace: Mapping[str, Any], samples: list[Spec], parameters: list[Spec]) -> Spec:
    extended = copy.deepcopy(dict(workspace))
    [channel], [measurement] = extended["channels"], extended["measurements"]
    channel["samples"] += samples
    measurement["config"]["parameters"] += parameters
    return extended
