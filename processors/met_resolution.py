"""A covariance for the missing transverse momentum, which Delphes does not give.

Each jet, with ``u`` along it and ``n`` across it, adds its errors to a constant one:
``V = noise^2 + sum (stochastic^2 pT + constant^2 pT^2) u u' + angular^2 pT^2 n n'``.
"""

import math
from dataclasses import astuple, dataclass
from typing import Self

import awkward as ak
import numpy as np

from .jagged import Vector, counts, flat

_TAIL = 5
"""The degrees of freedom of the fit's Student distribution, which keeps outliers from ruling it."""
_MEDIAN_CHI2 = 2 * math.log(2)


def jet_sums(jets: ak.Array) -> Vector:
    """Return by event the sums of ``pT u u'`` and ``pT^2 u u'``, each as (xx, xy, yy)."""
    pt, phi = flat(jets["pt"], np.float64), flat(jets["phi"], np.float64)
    event = np.repeat(np.arange(len(jets)), counts(jets))
    x, y = np.cos(phi), np.sin(phi)
    terms = [size * product for size in (pt, pt**2) for product in (x * x, x * y, y * y)]
    return np.column_stack([np.bincount(event, each, len(jets)) for each in terms]).astype(float)


@dataclass(frozen=True)
class MetResolution:
    """The four terms, in GeV, sqrt(GeV), as a fraction, and in radians."""

    noise: float = 10.0
    stochastic: float = 1.0
    constant: float = 0.04
    angular: float = 0.01

    def covariance(self, sums: Vector) -> Vector:
        """Return the rows xx, xy and yy for the :func:`jet_sums` of some events."""
        linear, square = sums[:, :3].T, sums[:, 3:].T
        across = square[::-1] * [[1], [-1], [1]]
        return np.asarray(
            self.noise**2 * np.array([[1], [0], [1]])
            + self.stochastic**2 * linear
            + self.constant**2 * square
            + self.angular**2 * across
        )

    def pull(self, sums: Vector, error: Vector, phi: Vector) -> Vector:
        """Return the error, given as columns x and y, along ``phi`` and over its prediction."""
        xx, xy, yy = self.covariance(sums)
        x, y = np.cos(phi), np.sin(phi)
        variance = xx * x**2 + 2 * xy * x * y + yy * y**2
        return np.asarray((error[:, 0] * x + error[:, 1] * y) / np.sqrt(variance))

    @classmethod
    def fit(cls, sums: Vector, error: Vector) -> Self:
        """Fit the terms to measured minus true MET, and scale them to a Gaussian's median chi^2."""

        def chi2_and_determinant(terms: Vector) -> tuple[Vector, Vector]:
            (xx, xy, yy), (x, y) = cls(*terms).covariance(sums), error.T
            determinant = xx * yy - xy**2
            return (yy * x**2 - 2 * xy * x * y + xx * y**2) / determinant, determinant

        def deviance(logarithms: Vector) -> float:
            chi2, determinant = chi2_and_determinant(np.exp(logarithms))
            return float(np.mean(np.log(determinant) + (_TAIL + 2) * np.log1p(chi2 / _TAIL)))

        start = np.log(astuple(cls()))
        from scipy.optimize import minimize  # noqa: PLC0415 - It takes half a second.

        terms = np.exp(minimize(deviance, start, bounds=[(at - 7, at + 4) for at in start]).x)
        scale = np.sqrt(np.median(chi2_and_determinant(terms)[0]) / _MEDIAN_CHI2)
        return cls(*(terms * scale).tolist())
