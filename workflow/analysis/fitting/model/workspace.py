"""Writes channels and a signal as a pyhf workspace."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .....stats.counting import modifier, normsys, signal_statistics
from .....stats.jackknife import Vector, ratio
from .....stats.variations import shape_modifier, varied_modifiers
from .....stats.workspaces import Spec
from ....wording import root_key
from .components import Channel, Component
from .signal import Signal

POI = "mu"
EMPTY_BINS = "empty bins"
"""The sample that stands in where the simulation has no background."""
_EMPTY_COUNT = 0.01
"""The simulated events that an empty bin is taken to hold, since a factor cannot lift none."""
_LARGEST_FACTOR = 5
"""A variation that changes a sample's sum by more is additive, since its powers would explode."""


def workspace(
    channels: Sequence[Channel],
    signal: Signal,
    data: Mapping[str, Vector],
    held: Collection[str] = (),
) -> Spec:
    """Return the workspace with these ``data`` by region. The parameters ``held`` are fixed."""
    on_signal = [modifier(POI, "normfactor"), *signal_statistics(signal.error)]
    specs = [channel_spec(channel) for channel in channels]
    for spec in specs:
        if (part := signal.components.get(spec["name"])) and not part.is_empty:
            spec["samples"].append(_sample(signal.name, part, on_signal))
    bounds = {name: upper for channel in channels for name, upper in _bounds(channel).items()}
    parameters = [
        {"name": name, "bounds": limits} | ({"fixed": True} if name in held else {})
        for name, limits in bounds.items()
    ]
    return {
        "version": "1.0.0",
        "channels": specs,
        "observations": [{"name": c.region, "data": data[c.region].tolist()} for c in channels],
        "measurements": [{"name": "search", "config": {"poi": POI, "parameters": parameters}}],
    }


def with_poi_range(spec: Spec, start: float, upper: float) -> Spec:
    """Return the workspace with a start and bounds of the POI, on which pyhf's own fits rely."""
    [measurement] = spec["measurements"]
    poi = {"name": POI, "inits": [start], "bounds": [[0, upper]]}
    config = {"poi": POI, "parameters": [poi, *measurement["config"]["parameters"]]}
    return spec | {"measurements": [measurement | {"config": config}]}


def channel_spec(channel: Channel) -> Spec:
    """Return a region's backgrounds. The simulated ones share a parameter in each bin."""
    parts = _parts(channel)
    is_filled = sum(part.events for part in parts.values() if part.variance.any()) > 0
    samples = []
    for name, part in parts.items():
        errors = (np.sqrt(part.variance) * is_filled).tolist()
        statistics = modifier(_statistics_name(channel), "staterror", errors)
        samples.append(_sample(name, part, [statistics] if part.variance.any() else []))
    return {"name": channel.region, "samples": samples}


def _parts(channel: Channel) -> dict[str, Component]:
    parts = dict(channel.backgrounds)
    if channel.unsimulated is not None:
        parts[EMPTY_BINS] = Component(_EMPTY_COUNT * channel.unsimulated, channel.unsimulated**2)
    return {name: part for name, part in parts.items() if not part.is_empty}


def _statistics_name(channel: Channel) -> str:
    return f"simulation_{root_key(channel.region)}"  # pyhf splits this name at a slash.


def _bounds(channel: Channel) -> dict[str, list[list[float]]]:
    parts = _parts(channel).values()
    bounds = {f.name: [[0, upper] for upper in f.upper] for part in parts for f in part.factors}
    if simulated := [(part.events, part.variance) for part in parts if part.variance.any()]:
        events, variance = np.sum(simulated, axis=0)
        uppers = 10 * np.maximum(ratio(np.sqrt(variance), events), 1)
        if uppers.max() > 10:  # pyhf's own bound would lie within ten standard deviations.
            bounds[_statistics_name(channel)] = [[1e-10, upper] for upper in uppers.tolist()]
    return bounds


def _sample(name: str, part: Component, first: Sequence[dict[str, Any]]) -> Spec:
    modifiers = [*first, *(modifier(factor.name, factor.kind) for factor in part.factors)]
    for parameter, size in part.scales.items():
        modifiers += normsys(parameter, size)
    total = part.events.sum()
    for source, sides in part.shifts.items():
        if all(0 < total / _LARGEST_FACTOR < s.sum() < total * _LARGEST_FACTOR for s in sides):
            modifiers += varied_modifiers(part.events, {source: sides})
        elif np.any(np.array(sides) != part.events):
            modifiers.append(shape_modifier(source, *sides))
    return {"name": name, "data": part.events.tolist(), "modifiers": modifiers}
