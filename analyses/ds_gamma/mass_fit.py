"""The limit from the jet-photon mass in score categories, and its tests with other backgrounds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import chi2

from ...stats.errors import StatsError
from ...stats.jackknife import Vector
from ...stats.likelihood import Likelihood
from ...stats.profile import Profile
from ...stats.transfer import TransferModel
from ...stats.variations import Side, paired
from .categories import Regions
from .counting import POI, UNIT

VARIATIONS: dict[str, dict[str, float]] = {
    "as simulated": {},
    "twice the dijets": {"dijets": 2},
    "half the dijets": {"dijets": 0.5},
    "masses 1% higher": {"shift": 0.01},
    "masses 1% lower": {"shift": -0.01},
    "twice the tag rate's trend with pT": {"trend": 2},
    "no trend with pT": {"trend": 0},
}
"""The categories' backgrounds whose largest fitted signal is the spurious signal."""
DEGREES = range(1, 7)
_LEAST_EXPECTED_P_VALUE = 0.05
_LEAST_IN_BIN = 5


@dataclass(frozen=True)
class MassFit:
    """The fit of some regions. Signal strengths are in units of ``UNIT``."""

    regions: Regions
    degree: int
    varied: Mapping[Side, Regions] = field(default_factory=dict)
    """The same regions under the systematic variations. The continuum needs none: it is free."""

    @cached_property
    def model(self) -> TransferModel:
        """All that the likelihood takes from simulation."""
        regions = self.regions
        uncertainties = regions.yields.limit.signal_uncertainty, regions.peaking_errors
        plain = TransferModel(regions.signal * UNIT, regions.peaking, self.degree, *uncertainties)
        return replace(
            plain.with_spurious_signal(list(self._backgrounds.values())),
            signal_error=regions.signal_error,
            signal_shifts=paired({side: each.signal * UNIT for side, each in self.varied.items()}),
            peaking_shifts=paired({side: each.peaking for side, each in self.varied.items()}),
        )

    @cached_property
    def background(self) -> Vector:
        """The expected data without a signal."""
        return np.asarray(self.regions.continuum() + self.regions.peaking)

    @property
    def statistical(self) -> float:
        """The error of the signal strength without the spurious signal."""
        return replace(self.model, spurious=()).estimate(self.background).error

    @cached_property
    def error(self) -> float:
        """The whole error of the signal strength, to which the limit is proportional."""
        return self.model.estimate(self.background).error

    @cached_property
    def describes_simulation(self) -> bool:
        """Whether data like the simulated background would fit well, as a rule."""
        likelihood = Likelihood(self.workspace(self.background))
        freedom = len(likelihood.observed) - len(likelihood.start)
        # Fluctuations add one to the deviance for each degree of freedom.
        p_value = chi2.sf(Profile(likelihood).least_deviance + freedom, freedom)
        return bool(p_value > _LEAST_EXPECTED_P_VALUE)

    def workspace(self, data: Vector) -> dict[str, Any]:
        """Return the workspace for these events."""
        return self.model.workspace(data, poi=POI)

    def fakes(self) -> dict[str, float]:
        """Return the signal that the whole fit finds in each variation, over its error."""
        estimates = {name: self.model.estimate(data) for name, data in self._backgrounds.items()}
        return {name: each.value / self.error for name, each in estimates.items()}

    def closure(self) -> dict[str, float]:
        """Return the bias, over the error, on pseudo-data with a signal and another background."""
        injected = 5 * self.error  # So large that the bound at zero plays no part.
        found = {}
        for name, shape in self._other_shapes().items():
            continuum = self.regions.continuum()
            sizes = continuum[1:].sum(axis=1, keepdims=True)
            continuum[1:] = sizes * shape / shape.sum()
            data = continuum + self.regions.peaking + injected * self.model.signal
            fitted = Profile(Likelihood(self.workspace(data))).best_poi
            found[name] = (fitted - injected) / self.error
        return found

    @cached_property
    def _backgrounds(self) -> dict[str, Vector]:
        return {
            name: self.regions.continuum(**varied) + self.regions.peaking
            for name, varied in VARIATIONS.items()
        }

    def _other_shapes(self) -> dict[str, Vector]:
        """Return shapes that are no polynomial times the control region's, nor a variation."""
        regions = self.regions
        mass = (regions.edges[1:] + regions.edges[:-1]) / 2 / regions.yields.limit.mass
        control, untagged = regions.continuum()[0], regions.untagged
        return {
            "the events before any tag": regions.smoothed(untagged.sum(axis=(0, 1))),
            "photon + jet alone, before any tag": regions.smoothed(untagged[1].sum(axis=0)),
            "the control region times 1 / mass": control / mass,
            "the control region times a turn-on of 20%": control * (1 + np.tanh(4 * mass - 3) / 10),
        }


def adequate_fit(regions: Regions) -> MassFit:
    """Return the fit of the lowest degree that describes the simulation, or else of the highest."""
    events = regions.continuum()
    if events[0].min() < _LEAST_IN_BIN or events.mean(axis=1).min() < _LEAST_IN_BIN:
        raise StatsError(
            f"A free background needs {_LEAST_IN_BIN} events in each bin of the control region, "
            "and as many on average in each category. At this luminosity, count instead."
        )
    fits = [
        MassFit(regions, each) for each in DEGREES if each >= regions.yields.settings.fit.degree
    ]
    return next((fit for fit in fits if fit.describes_simulation), fits[-1])
