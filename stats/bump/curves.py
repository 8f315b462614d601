"""Families of smooth spectra, integrated over bins, with their derivatives.

Axes are t: parameter vector, k and l: parameter, b: bin, q: point of integration in a bin.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.polynomial import legendre

from ..jackknife import Vector

Family = Literal["exponential", "power", "dijet", "bernstein"]
_NODES, _NODE_WEIGHTS = legendre.leggauss(4)
_LARGEST_EXPONENT = 200
_FAR = 1e4
"""A bound that no fit reaches, in statistical errors or in multiples of the flat spectrum."""


@dataclass(frozen=True)
class Exponential:
    """The sum over q of ``weights * exp(parameters @ basis)``."""

    basis: Vector
    weights: Vector

    @property
    def start(self) -> Vector:
        """The parameters from which a fit starts."""
        return np.zeros(len(self.basis))

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of each parameter."""
        return -_FAR, _FAR

    def events(self, parameters: Vector) -> Vector:
        """Return the events, tb."""
        return np.asarray(self._terms(parameters).sum(axis=2))

    def slopes(self, parameters: Vector) -> Vector:
        """Return their first derivatives, tkb."""
        return np.asarray(np.einsum("tbq,kbq->tkb", self._terms(parameters), self.basis))

    def bend(self, parameters: Vector, factors: Vector) -> Vector:
        """Return their second derivatives, tkl, summed over the bins with these factors."""
        terms = (self._terms(parameters) * factors[..., None]).reshape(len(parameters), 1, -1)
        flat = self.basis.reshape(len(self.basis), -1)
        return np.asarray((terms * flat) @ flat.T)

    def centred(self, parameters: Vector) -> Self:
        """Return the same family, starting here, with uncorrelated parameters of unit error."""
        [terms], [slopes] = self._terms(parameters[None]), self.slopes(parameters[None])
        information = slopes / np.maximum(terms.sum(axis=1), 1e-300) @ slopes.T
        values, axes = np.linalg.eigh(information)
        directions = axes / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
        return type(self)(np.tensordot(directions.T[::-1], self.basis, 1), terms)

    def _terms(self, parameters: Vector) -> Vector:
        exponents = parameters @ self.basis.reshape(len(self.basis), -1)
        factors = np.exp(np.minimum(exponents, _LARGEST_EXPONENT))
        return np.asarray(self.weights * factors.reshape(-1, *self.weights.shape))


@dataclass(frozen=True)
class Linear:
    """``offset + parameters @ basis``."""

    basis: Vector
    offset: Vector
    start: Vector
    bounds: tuple[float, float]

    def events(self, parameters: Vector) -> Vector:
        """Return the events, tb."""
        return np.asarray(self.offset + parameters @ self.basis)

    def slopes(self, parameters: Vector) -> Vector:
        """Return their first derivatives, tkb."""
        return np.broadcast_to(self.basis, (len(parameters), *self.basis.shape))

    def bend(self, parameters: Vector, factors: Vector) -> Vector:  # noqa: ARG002
        """Return their second derivatives, which are 0."""
        return np.zeros((len(parameters), len(self.basis), len(self.basis)))

    def centred(self, parameters: Vector) -> Self:
        """Return the same family, starting here, with each parameter in units of its own error."""
        events = np.maximum(self.offset + parameters @ self.basis, 1)
        errors = np.sum(self.basis**2 / events, axis=1) ** -0.5
        start = parameters / errors
        bounds = self.bounds[0], _FAR + 2 * float(start.max())
        return type(self)(self.basis * errors[:, None], self.offset, start, bounds)


Curve: TypeAlias = Exponential | Linear


def make_curve(
    family: Family, order: int, edges: Vector, events: float, sqrt_s: float | None = None
) -> Curve:
    """Return a family with ``order`` parameters besides its size, starting flat at ``events``.

    | family        | events per unit of x                                            |
    |---------------|-----------------------------------------------------------------|
    | `exponential` | the exponential of a polynomial in x                            |
    | `power`       | the exponential of a polynomial in ln x                         |
    | `dijet`       | from order 2, `(1 - x / sqrt_s)^p` times `power` of one order less |
    | `bernstein`   | Bernstein polynomials with coefficients that are not negative   |
    """
    widths = np.diff(edges)[:, None]
    x = edges[:-1, None] + widths * (1 + _NODES) / 2
    weights = events * widths * _NODE_WEIGHTS / 2 / (edges[-1] - edges[0])
    if family == "bernstein":
        u = (x - edges[0]) / (edges[-1] - edges[0])
        terms = [math.comb(order, k) * u**k * (1 - u) ** (order - k) for k in range(order + 1)]
        basis = np.sum(np.array(terms) * weights, axis=2)
        return Linear(basis, np.zeros(len(x)), np.ones(order + 1), (0, _FAR))
    variable = (x if family == "exponential" else np.log(x)).ravel()
    columns = legendre.legvander(2 * (variable - variable.min()) / np.ptp(variable) - 1, order)
    if family == "dijet" and order > 1:
        assert sqrt_s is not None
        columns[:, -1] = np.log1p(-x.ravel() / sqrt_s)
    orthogonal = np.linalg.qr(columns)[0].T * math.sqrt(x.size)
    return Exponential(orthogonal.reshape(order + 1, *x.shape), weights)


def tangent(curve: Curve) -> Linear:
    """Return the curve to first order about its start. A linear one stays as it is."""
    if isinstance(curve, Linear):
        return curve
    start = curve.start[None]
    return Linear(curve.slopes(start)[0], curve.events(start)[0], curve.start, curve.bounds)
