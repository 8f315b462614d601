"""Writes channels and a signal as a pyhf workspace."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .....stats.counting import modifier, normsys, signal_statistics
from .....stats.jackknife import Vector
from .....stats.variations import shape_modifier, varied_modifiers
from .....stats.workspaces import Spec
from ....wording import root_key
from .components import Channel, Component
from .signal import Signal

POI = "mu"
EMPTY_BINS = "empty bins"
"""The sample that stands in where the simulation has no background."""
_EMPTY_COUNT = 0.01
"""The simulated events that an empty bin is taken to hold, since pyhf cannot constrain none."""
_MOST_UNSIMULATED = 100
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
    parts = {name: part for name, part in channel.backgrounds.items() if not part.is_empty}
    simulated = sum(part.events for part in parts.values() if part.variance.any())
    samples = []
    for name, part in parts.items():
        errors = (np.sqrt(part.variance) * (simulated > 0)).tolist()
        statistics = modifier(f"simulation_{root_key(channel.region)}", "staterror", errors)
        samples.append(_sample(name, part, [statistics] if part.variance.any() else []))
    if channel.unsimulated is not None and channel.unsimulated.any():
        errors = (_EMPTY_COUNT**0.5 * channel.unsimulated).tolist()
        empty = Component.exact(_EMPTY_COUNT * channel.unsimulated)
        samples.append(_sample(EMPTY_BINS, empty, [modifier(_empty(channel), "shapesys", errors)]))
    return {"name": channel.region, "samples": samples}


def _empty(channel: Channel) -> str:
    return f"empty_{root_key(channel.region)}"


def _bounds(channel: Channel) -> dict[str, list[list[float]]]:
    bounds = {
        factor.name: [[0, upper] for upper in factor.upper]
        for part in channel.backgrounds.values()
        if not part.is_empty
        for factor in part.factors
    }
    if channel.unsimulated is not None and channel.unsimulated.any():
        bounds[_empty(channel)] = [[1e-10, _MOST_UNSIMULATED / _EMPTY_COUNT]] * len(channel.binning)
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
