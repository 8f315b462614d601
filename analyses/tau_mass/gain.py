"""The symmetric model's limits against the best classical ones, with the simulation's error."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...stats.binned import rough_limit
from ...stats.jackknife import Sums, jackknife
from .estimators import CLASSICAL, FEATURED, MEDIAN
from .roles import pole_name
from .spectra import Spectra

Starts = Mapping[str, list[int]]


def compare(spectra: Spectra, starts: Starts, limits: Mapping[str, Any]) -> dict[str, Any]:
    """Return by pole the best classical variable, and both symmetric limits over its limit."""
    gains: dict[str, Any] = {}
    for pole in map(pole_name, spectra.poles):
        median = {name: each[pole]["expected"][2] for name, each in limits.items() if pole in each}
        classical = [name for name in CLASSICAL[spectra.settings.legs] if median.get(name)]
        best = min(classical, key=median.__getitem__, default=None)
        gains[pole] = {"classical": best}
        for name in (FEATURED, MEDIAN):
            gains[pole][name] = None
            if best and median.get(name):
                ratio = median[name] / median[best]
                error = simulation_error(spectra, starts, pole, name, over=best)
                gains[pole][name] = [ratio, ratio * error]
    return gains


def simulation_error(
    spectra: Spectra, starts: Starts, pole: str, estimator: str, *, over: str | None = None
) -> float:
    """Return the relative spread of an expected limit, or of a ratio of two, between samples.

    It comes from a jackknife over the simulated events, with the bins held fixed.
    """
    powers = {estimator: 1} | ({over: -1} if over else {})
    variances = {
        name: sum(part.variance for part in spectra.fitted_backgrounds(name, starts[name]).values())
        for name in powers
    }
    signal, backgrounds = spectra.names.index(pole), np.s_[len(spectra.poles) :]

    def logarithm(sums: Sums) -> float:
        rough = {
            name: rough_limit(each[signal], each[backgrounds].sum(0), np.asarray(variances[name]))
            for name, each in sums.items()
        }
        return float(sum(power * np.log(rough[name]) for name, power in powers.items()))

    by_group = {name: spectra.by_group(name, starts[name]) for name in powers}
    return float(jackknife(logarithm, by_group)[1])
