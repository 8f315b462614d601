"""Bayesian upper limits from a profile likelihood with a flat prior, as BESIII sets them."""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from .errors import ImproperError, StatsError
from .jackknife import Vector
from .likelihood import Likelihood, as_likelihood
from .limits import check_level
from .posterior import Curve, Smeared, Smearing
from .profile import Profile
from .results import BANDS
from .toys import blocks_of, toy_statistics
from .workspaces import signal_uncertainties

_BAND_TOYS = 2000
_NEIGHBOURS = np.arange(-3, 4)


@dataclass(frozen=True)
class Profiled:
    """-2 ln L at fixed signals, a guess of its width, and the names of its nuisance parameters."""

    deviance: Callable[[Vector], Vector]
    scale: float = 1.0
    nuisances: Collection[str] = ()
    scales_signal: Collection[str] = ()
    """Those of the nuisances that act on the signal's yield."""


@dataclass(frozen=True)
class Uncertainties:
    """Relative uncertainties of the signal's efficiency, by name, that the likelihood lacks.

    They add in quadrature. The name ``""`` stands for all such uncertainties together.
    ``efficiency`` is the nominal one, if the smearing should stop where it would exceed 1.
    """

    relative: Mapping[str, float] = field(default_factory=dict)
    smearing: Smearing = "gaussian"
    efficiency: float | None = None

    def __post_init__(self) -> None:
        if self.smearing not in {"gaussian", "lognormal"}:
            raise StatsError(
                f"The smearing is {self.smearing!r}; it must be gaussian or lognormal."
            )
        for size in (*self.relative.values(), self.efficiency or 0):
            if not 0 <= size < 1:
                raise StatsError(f"{size:g} is not a fraction; write 10.9% as 0.109.")

    def check(self, profiled: Profiled) -> None:
        """Raise if the likelihood already has one of them."""
        for name in self.relative:
            if name.lower() in map(str.lower, profiled.nuisances):
                raise StatsError(
                    f"The likelihood has {name!r} already; smearing would count it twice."
                )
            if not name and profiled.scales_signal:
                raise StatsError(
                    "The likelihood has uncertainties on the signal already "
                    f"({', '.join(profiled.scales_signal)}). Smear only by others, each under its "
                    "name, as in efficiency=0.05."
                )

    def applied(self, curve: Curve) -> Curve | Smeared:
        """Return the smeared curve, or the curve itself if there is nothing to smear by."""
        width = math.hypot(*self.relative.values())
        largest = 1 / self.efficiency if self.efficiency else np.inf
        return Smeared(curve, width, self.smearing, largest) if width else curve


@dataclass(frozen=True)
class BayesianLimit:
    """The limit, that before smearing, and which of the fits gave them."""

    observed: float
    unsmeared: float
    level: float
    chosen: int
    by_fit: tuple[float, ...]
    """The limit of each fit before smearing."""
    curve: Curve
    final_curve: Curve | Smeared
    expected: tuple[float, ...] | None = None


def bayesian_limit(
    fits: Sequence[Profiled], *, level: float = 0.95, uncertainties: Uncertainties | None = None
) -> BayesianLimit:
    """Keep the fit with the weakest limit, smear its likelihood, and integrate it from zero.

    >>> gaussian = Profiled(lambda events: ((events - 12.2) / 8.6) ** 2)
    >>> limit = bayesian_limit([gaussian], level=0.9, uncertainties=Uncertainties({"": 0.109}))
    >>> round(limit.unsmeared, 2), round(limit.observed, 2)
    (23.62, 24.46)
    """
    check_level(level)
    if not fits:
        raise StatsError("A Bayesian limit needs at least one fit.")
    uncertainties = uncertainties or Uncertainties()
    for each in fits:
        uncertainties.check(each)
    curves = [Curve.scan(each.deviance, each.scale) for each in fits]
    by_fit = tuple(curve.quantile(level) for curve in curves)
    chosen = int(np.argmax(by_fit))
    final = uncertainties.applied(curves[chosen])
    return BayesianLimit(
        final.quantile(level), by_fit[chosen], level, chosen, by_fit, curves[chosen], final
    )


def workspace_limit(
    *models: Likelihood | Mapping[str, Any],
    level: float = 0.95,
    uncertainties: Uncertainties | None = None,
    seed: int = 0,
) -> BayesianLimit:
    """Return the limit of a workspace and its alternatives, with the chosen one's expected limits.

    Background-only toys are ranked by q-tilde beyond the median limit; each expected limit is
    the median of seven toys at its quantile. For one bin that is the exact quantile.
    """
    profiles = [Profile(as_likelihood(model)) for model in models]
    if len(pois := {each.likelihood.config.poi_name for each in profiles}) > 1:
        raise StatsError(f"Alternative fits must share their POI, but have {sorted(pois)}.")

    def limit_of(*chosen: Profile) -> BayesianLimit:
        return bayesian_limit(
            [_profiled(each) for each in chosen], level=level, uncertainties=uncertainties
        )

    result = limit_of(*profiles)
    profile = profiles[result.chosen]
    likelihood = profile.likelihood
    data = likelihood.draw(profile.null, _BAND_TOYS, np.random.default_rng(seed))
    far = np.array([1.5 * limit_of(profile.asimov).unsmeared])
    [statistic] = np.hstack(
        [
            toy_statistics(likelihood, data[block], profile.null, far)
            for block in blocks_of(likelihood, _BAND_TOYS)
        ]
    )
    if np.isnan(statistic).any():
        raise StatsError("A toy's fit did not converge, so there are no expected limits.")
    ranked = np.argsort(-statistic)
    places = (ndtr(BANDS) * _BAND_TOYS).astype(int)[:, None] + _NEIGHBOURS

    def toy_limit(toy: Vector) -> float:
        try:
            return limit_of(Profile(likelihood, toy)).observed
        except ImproperError:
            return np.inf

    limits = [[toy_limit(toy) for toy in data[ranked[row]]] for row in places]
    return dataclasses.replace(result, expected=tuple(np.sort(np.median(limits, axis=1)).tolist()))


def _profiled(profile: Profile) -> Profiled:
    likelihood = profile.likelihood
    return Profiled(
        lambda values: profile.conditional(values)[1],
        likelihood.scale,
        likelihood.config.parameters,
        signal_uncertainties(likelihood.workspace),
    )
