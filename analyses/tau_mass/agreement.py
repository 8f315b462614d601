"""Whether the simulation describes the unblinded data, without which no observed limit is given."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ...stats.binned import Template, binned_workspace
from ...stats.goodness import Goodness, goodness_of_fit
from .estimators import FEATURED
from .filling import mass_edges
from .labels import FITS
from .spectra import Spectra

SIDEBAND = "sideband"
_SIDEBAND_START = 0.5
"""As a share of ``limit.min_mass``."""


def check_data(spectra: Spectra, starts: Mapping[str, list[int]]) -> dict[str, Goodness]:
    """Return the goodness of each fit, the featured one first, and of the data just below it."""
    names = sorted(starts, key=lambda name: name != FEATURED)
    checks = {name: _fit_goodness(spectra, name, starts[name]) for name in names}
    if FEATURED in starts and (sideband := _sideband_goodness(spectra, starts[FEATURED][0])):
        checks[SIDEBAND] = sideband
    return checks


def disagreement(checks: Mapping[str, Goodness]) -> str | None:
    """Return why there is no observed limit. The fits share their events, so one is enough."""
    name = next((name for name, goodness in checks.items() if not goodness.acceptable), None)
    if name is None:
        return None
    place = f"The fit in '{FITS[name]}'" if name in FITS else "The signal region just below the fit"
    return (
        f"{place} fails. {checks[name].reason} Check limit.luminosity, the cross-sections and "
        "that no data or background is missing. An excess may be a signal at another mass."
    )


def _fit_goodness(spectra: Spectra, estimator: str, starts: list[int]) -> Goodness:
    """Allow for a signal at any pole, or midway between two."""
    signals = list(spectra.signals(estimator, starts).values())
    shapes = [signal.events / signal.events.sum() for signal in signals]
    signals += [Template(low + high, np.zeros(len(low))) for low, high in pairwise(shapes)]
    backgrounds = spectra.fitted_backgrounds(estimator, starts)
    data = np.add.reduceat(spectra.observed(estimator), starts)
    return goodness_of_fit(*(binned_workspace(s, backgrounds, data, "size") for s in signals))


def _sideband_goodness(spectra: Spectra, start: int) -> Goodness | None:
    """Look for a deficit where there are more events than in the fit, and no signal can hide one.

    A deficit makes a limit too strong. An excess passes as the free signal, since the softest
    backgrounds need not be simulated.
    """
    limit = spectra.settings.limit
    edges, first = mass_edges(limit)
    bins = slice(int(np.searchsorted(edges, _SIDEBAND_START * limit.min_mass)), first + start)
    if bins.start >= bins.stop:
        return None
    parts = {name: part.merged([0]) for name, part in spectra.backgrounds(FEATURED, bins).items()}
    if not sum(part.events[0] for part in parts.values()) > 0:
        return None
    data = spectra.observed(FEATURED, bins).sum(keepdims=True)
    excess = Template(np.ones(1), np.zeros(1))
    return goodness_of_fit(binned_workspace(excess, parts, data, "size"))
