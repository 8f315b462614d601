"""Extended unbinned maximum-likelihood fits in one variable, on iminuit."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from iminuit import Minuit
from numpy.typing import ArrayLike

from .bayes import Profiled
from .errors import StatsError
from .jackknife import Vector
from .mixture import WALL, Component, Mixture
from .shapes import Free, Range, Values

_NEAR_MINIMUM = 0.01
"""In the deviance: a tenth of a standard deviation."""
_MANY_EVENTS = 1000
_LARGE_DEVIANCE = 1e4
"""Minuit's steps grow with the deviance and spoil the errors, so a larger one is moved here."""


@dataclass(frozen=True)
class FitResult:
    """The yields and free parameters, with their errors and covariance in the same order."""

    values: dict[str, float]
    errors: dict[str, float]
    covariance: Vector
    deviance: float
    at_limit: tuple[str, ...]
    """The parameters at a bound, whose errors are NaN: scan their profile instead."""


class UnbinnedFit:
    """A sum of components, fitted to the events within ``span``.

    With weights the errors are those of the sandwich formula (Langenbruch, arXiv:1911.01303).
    Entries that are the fine bins of a histogram give their sums of squared weights as
    ``variances``.
    """

    def __init__(
        self,
        components: Sequence[Component],
        events: ArrayLike,
        span: Range,
        *,
        weights: ArrayLike | None = None,
        variances: ArrayLike | None = None,
    ) -> None:
        self._mixture = Mixture(components, events, span, weights, variances)
        self._free, self._names = self._mixture.free, self._mixture.names
        self._yields = self._names[: len(components)]

    def fit(self) -> FitResult:
        """Return the best fit, or raise if it did not converge."""
        minuit = self._minimise({})
        for name in self._yields:
            # HESSE moves a bounded yield by half an event at most, which is lost in rounding.
            if minuit.values[name] > _MANY_EVENTS:
                minuit.limits[name] = None
        minuit.hesse()
        # With the true Hessian, MIGRAD's minimum can prove a little further off than it believed.
        settled = minuit.valid or minuit.fmin.edm < _NEAR_MINIMUM
        if not (settled and minuit.accurate and self._is_determined(minuit)):
            raise StatsError(
                "The fit has no accurate covariance: the data do not fix every parameter."
            )
        covariance = np.array(minuit.covariance)
        if self._mixture.is_weighted:
            covariance = covariance @ self._score_variance(minuit) @ covariance
        at_limit = tuple(
            each.name
            for each in self._free
            if min(minuit.values[each.name] - each.lower, each.upper - minuit.values[each.name])
            < minuit.errors[each.name] / 2
        )
        errors = np.where(np.isin(self._names, at_limit), np.nan, np.sqrt(np.diag(covariance)))
        return FitResult(
            values=minuit.values.to_dict(),
            errors=dict(zip(self._names, errors.tolist(), strict=True)),
            covariance=covariance,
            deviance=self._deviance(minuit),
            at_limit=at_limit,
        )

    def best_values(self) -> dict[str, float]:
        """Return the parameters at the minimum, for a shape whose errors do not matter."""
        return dict(self._minimise({}).values.to_dict())

    def profile(self, signal: str) -> Profiled:
        """Return the profile likelihood of a component's yield, for :func:`.bayes.bayesian_limit`.

        With weights the deviance is scaled so that its curvature gives the sandwich error.
        """
        if signal not in self._yields:
            raise StatsError(f"No component is named {signal!r}.")
        best = self._minimise({})
        factor = (
            self._weight_factor(signal, best.values.to_dict()) if self._mixture.is_weighted else 1.0
        )
        known = [best.values.to_dict()]

        def deviance_at(value: float) -> float:
            nearest = min(known, key=lambda each: abs(each[signal] - value))
            minuit = self._minimise({signal: value}, nearest)
            known.append(minuit.values.to_dict())
            return factor * self._deviance(minuit)

        scale = float(np.sqrt(np.sum(self._mixture.variance) + 1))
        nuisances = [each.name for each in self._free if each.constraint]
        return Profiled(lambda values: np.array([deviance_at(x) for x in values]), scale, nuisances)

    def densities(self, x: ArrayLike, values: Values) -> dict[str, Vector]:
        """Return each component's events per unit of x, for drawing a fit."""
        return self._mixture.densities(x, values)

    def _minimise(self, fixed: Mapping[str, float], start: Values | None = None) -> Minuit:
        """Run MIGRAD, and once more from the first guesses if a warm start fails."""
        first = {each.name: each.start for each in self._free}
        # The parameters of a component without events change nothing, which MIGRAD cannot bear.
        active = {
            p
            for c in self._mixture.components
            if fixed.get(c.name) != 0
            for p in c.shape.parameters
        }
        shaping = self._free[len(self._yields) :]
        idle = {each.name for each in shaping if each not in active and not each.constraint}
        for attempt in [start, first] if start else [first]:
            minuit = self._migrad({**attempt, **fixed}, {*fixed, *idle})
            if _LARGE_DEVIANCE < abs(minuit.fval or 0) < WALL:
                offset = (minuit.fval or 0) + _LARGE_DEVIANCE
                minuit = self._migrad(minuit.values.to_dict(), {*fixed, *idle}, offset)
            # Only the minimum's height matters here; `fit` also demands a covariance.
            settled = minuit.valid or not minuit.nfit or minuit.fmin.edm < 1e-4
            if settled and (minuit.fval or 0) < WALL:
                self._mixture.check_positive(minuit.values.to_dict(), check_data=not fixed)
                return minuit
        held = "".join(f" at {name} = {value:g}" for name, value in fixed.items())
        raise StatsError(
            f"The fit{held} did not converge. Check the shapes and their start values."
        )

    def _migrad(self, start: Values, held: Container[str], offset: float = 0) -> Minuit:
        minuit = Minuit(
            lambda point: self._mixture.deviance(point) - offset,
            [start[name] for name in self._names],
            name=self._names,
        )
        minuit.errordef, minuit.tol = 1, 0.01
        for each in self._free:
            minuit.limits[each.name] = (each.lower, each.upper)
            minuit.errors[each.name] = self._first_step(each)
            minuit.fixed[each.name] = each.name in held
        return minuit.migrad()

    def _deviance(self, minuit: Minuit) -> float:
        return self._mixture.deviance(np.array(minuit.values))

    def _first_step(self, parameter: Free) -> float:
        if parameter.name in self._yields:
            return float(np.sqrt(parameter.start))
        room = parameter.upper - parameter.lower
        return parameter.constraint or (
            room / 20 if np.isfinite(room) else abs(parameter.start) / 10 or 0.1
        )

    def _score_variance(self, minuit: Minuit) -> Vector:
        scores = self._mixture.scores(minuit.values.to_dict(), minuit.errors.to_dict())
        return self._mixture.information(scores, self._mixture.variance)

    def _weight_factor(self, signal: str, values: Values) -> float:
        """Return the plain variance of a yield over its sandwich variance; valid at a bound too."""
        mixture, index = self._mixture, self._names.index(signal)
        scores = mixture.scores(values, {each.name: self._first_step(each) for each in self._free})
        plain = np.linalg.pinv(mixture.information(scores, mixture.weight))
        sandwich = plain @ mixture.information(scores, mixture.variance) @ plain
        return float(plain[index, index] / sandwich[index, index])

    def _is_determined(self, minuit: Minuit) -> bool:
        """Look for a flat direction, which rounding can hide from HESSE."""
        information = self._score_variance(minuit)
        scale = np.sqrt(np.diag(information))
        return bool(
            scale.all() and np.linalg.eigvalsh(information / np.outer(scale, scale))[0] > 1e-9
        )
