"""A signal point in the fitted regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .....stats.binned import rough_limit
from .....stats.errors import StatsError
from .....stats.jackknife import ratio
from .components import Channel, Component
from .templates import Templates

_NOTABLE_NEGATIVE = 0.01


@dataclass(frozen=True)
class Signal:
    """A point's events by region, at the theory's cross-section."""

    name: str
    components: Mapping[str, Component]
    error: float = 0
    """The relative statistical error of its simulation, where that matters to the limit."""
    outside: float = 0
    """The share of its events in these regions that lies outside the bins."""
    notes: Sequence[str] = ()


def build_signal(templates: Templates, name: str, channels: Sequence[Channel]) -> Signal:
    """Return a point in the bins of these channels."""
    signed = {
        c.region: templates.component(name, c.region, c.variable, c.binning) for c in channels
    }
    components = {region: _without_negative_bins(part) for region, part in signed.items()}
    if not any(part.events.any() for part in components.values()):
        raise StatsError("No simulated signal event lies in the fitted bins.")
    events = np.concatenate([part.events for part in signed.values()])
    notes = []
    if (negative := -events[events < 0].sum() / events[events > 0].sum()) > _NOTABLE_NEGATIVE:
        notes.append(
            f"The signal's negative bins, {negative:.0%} of its positive ones, count as empty, and "
            "the others are scaled to keep each region's sum."
        )
    whole = sum(templates.nominal(name, c.region, c.variable).sum() for c in channels)
    outside = round(float(np.clip(ratio(whole - events.sum(), whole), 0, 1)), 9)
    return Signal(name, components, _simulation_error(components, channels), outside, notes)


def _without_negative_bins(part: Component) -> Component:
    """Empty them, since a large signal would make the whole expectation negative there."""
    if part.events.min() >= 0:
        return part
    kept = part.events >= 0
    factor = kept * ratio(max(part.events.sum(), 0), part.events[kept].sum())
    return replace(part.times(factor), variance=part.variance * kept)


def _simulation_error(components: Mapping[str, Component], channels: Sequence[Channel]) -> float:
    """Weigh each bin as the likelihood ratio does near the limit.

    One parameter of this size changes the limit as one for each bin would, to first order.
    """
    events = np.concatenate([components[channel.region].events for channel in channels])
    variance = np.concatenate([components[channel.region].variance for channel in channels])
    background = np.maximum(np.concatenate([channel.events for channel in channels]), 1e-3)
    shape = events / events.sum()
    weights = np.log1p(rough_limit(shape, background, 0 * background) * shape / background)
    return float(np.sqrt(np.sum(weights**2 * variance)) / np.sum(weights * events))
