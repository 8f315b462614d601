"""The profile likelihood of one data set. Its fits are shared by all that is asked of it."""

from functools import cached_property

import numpy as np

from .errors import StatsError
from .jackknife import Vector
from .likelihood import Likelihood
from .minimise import fit
from .poisson import FLOOR

_NEAR = 0.3
"""A fit starts from an earlier one whose POI differs by at most this fraction."""


class Profile:
    """The deviance as a function of the POI, minimised over the nuisance parameters."""

    def __init__(self, likelihood: Likelihood, data: Vector | None = None) -> None:
        self.likelihood = likelihood
        self.data = likelihood.observed if data is None else data
        null = fit(likelihood, self.data, likelihood.start, hold=likelihood.poi)
        self.null, self.null_deviance = null.parameters[0], float(null.deviance[0])
        """The fit without signal."""
        null.checked("The fit without signal")
        self.best, self.least_deviance = self.null, self.null_deviance
        self._improve(np.stack([self.null, likelihood.at_poi(likelihood.start, likelihood.scale)]))
        self._refuse_impossible()
        self._known = self.best[None]

    @property
    def best_poi(self) -> float:
        """The most likely POI that is not negative."""
        return float(self.best[self.likelihood.poi])

    @cached_property
    def asimov(self) -> "Profile":
        """The profile of the background-only Asimov data, with nuisances fitted to this data."""
        return Profile(self.likelihood, self.likelihood.asimov(self.null))

    def conditional(self, values: Vector, *, explore: bool = True) -> tuple[Vector, Vector]:
        """Return the best parameters and the deviance at each value of the POI."""
        likelihood = self.likelihood
        distance = np.abs(self._known[:, likelihood.poi] - values[:, None])
        nearest = np.where(distance.min(axis=1) <= _NEAR * values, distance.argmin(axis=1), 0)
        start = likelihood.at_poi(self._known[nearest], values)
        fits = fit(likelihood, self.data, start, hold=likelihood.poi, explore=explore)
        fits.checked("A fit at fixed POI")
        self._known = np.concatenate([self._known, fits.parameters])
        if fits.deviance.min() < self.least_deviance - 1e-6:  # The free fit was a local minimum.
            self._improve(fits.parameters[[fits.deviance.argmin()]])
        return fits.parameters, fits.deviance

    def q_tilde(self, values: Vector, *, explore: bool = True) -> Vector:
        """Return the test statistic for upper limits (Cowan et al., arXiv:1007.1727, Eq. 16)."""
        statistic = np.zeros(len(values))
        if (above := values > self.best_poi).any():
            statistic[above] = (
                self.conditional(values[above], explore=explore)[1] - self.least_deviance
            )
        return np.maximum(statistic, 0)

    def q_zero(self) -> float:
        """Return the test statistic for discovery; infinite if only signal can explain a bin."""
        bins = self.likelihood.bins
        if np.any((self.data[:bins] > 0) & (self.likelihood.yields(self.null[None])[0] < 1e-12)):
            return np.inf
        return max(self.null_deviance - self.least_deviance, 0) if self.best_poi > 0 else 0.0

    def _improve(self, starts: Vector) -> None:
        fits = fit(self.likelihood, self.data, starts)
        deviance = np.where(fits.converged, fits.deviance, np.inf)
        row = int(deviance.argmin())
        if not fits.converged[row]:
            fits.checked("The free fit")
        if deviance[row] < self.least_deviance:
            self.best, self.least_deviance = fits.parameters[row], float(deviance[row])

    def _refuse_impossible(self) -> None:
        likelihood = self.likelihood
        counts, yields = self.data[: likelihood.bins], likelihood.yields(self.best[None])[0]
        nothing = (likelihood.background < 1e-9) & (yields < FLOOR * counts) & (counts > 0)
        for index in np.flatnonzero(nothing).tolist():
            raise StatsError(
                f"{likelihood.bin_name(index)} holds {counts[index]:g} events, but the model "
                f"expects none there, so it cannot have produced these data. "
                "Merge the bin with a neighbour, or add the missing background."
            )
