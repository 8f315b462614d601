"""Backgrounds that the likelihood takes from the data of control regions.

Such a background is free in each bin of its source region, where it makes up what the simulated
backgrounds and the signal leave of the data. Its nominal value there only starts the fit.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .....processors.expressions.formula import PlacedError
from .....stats.errors import StatsError
from .....stats.jackknife import Vector, ratio
from ...declaration.fit import Abcd, Transfer
from .components import Channel, Component, FactorKind, FreeFactor

_LEAST_START = 0.5
"""In events, for a bin whose data do not exceed the simulation."""
_LARGEST_RATIO = 1000.0
"""Over the measured one."""
_WORST_FACTOR_ERROR = 0.5


def leftover(name: str, channel: Channel) -> Vector:
    """Return the data less the other backgrounds; without data, the simulation of this one."""
    simulated = channel.backgrounds[name].events if name in channel.backgrounds else 0
    data = channel.events if channel.data is None else channel.data
    return np.asarray(data - channel.events + simulated)


def abcd_components(name: str, abcd: Abcd, channels: Mapping[str, Channel]) -> dict[str, Component]:
    """Return the background in the four regions, where a = b × ratio and c = d × ratio."""
    b, c, d = (_measured(name, channels[region]) for region in abcd.sources)
    kind: FactorKind = "shapefactor" if abcd.by_bin else "normfactor"
    shared = FreeFactor(f"{name}_ratio", kind, (_LARGEST_RATIO,) * len(c.events))
    a = Component.exact(b.events * c.events / d.events, *b.factors, shared)
    return {
        abcd.a: _with_nonclosure(a, f"{name}_{abcd.a}", abcd.nonclosure),
        abcd.b: b,
        abcd.c: Component.exact(c.events, *d.factors, shared),
        abcd.d: d,
    }


def transfer_components(
    name: str, transfer: Transfer, channels: Mapping[str, Channel]
) -> dict[str, Component]:
    """Return the background in its source region, and in those of its targets that are given."""
    source = _measured(name, channels[transfer.source])
    components = {transfer.source: source}
    for region, factor in transfer.factors.items():
        if region not in channels:
            continue
        if factor == "simulation":
            target = _simulated(name, source, channels[transfer.source], channels[region], transfer)
        elif isinstance(factor, tuple) and len(factor) != len(source.events):
            raise PlacedError(
                f"There are {len(factor)} factors for {len(source.events)} fitted bins. Give one "
                "for each bin, or a single number.",
                ("fit", "transfer", name, "factors", region),
            )
        else:
            target = source.times(np.array(factor))
        components[region] = _with_nonclosure(target, f"{name}_{region}", transfer.nonclosure)
    return components


def _measured(name: str, channel: Channel) -> Component:
    start = np.maximum(leftover(name, channel), _LEAST_START)
    counts = channel.events if channel.data is None else channel.data
    upper = tuple((5 * (np.abs(counts) + 10) / start).tolist())
    return Component.exact(start, FreeFactor(f"{name}_{channel.region}", "shapefactor", upper))


def _simulated(
    name: str, measured: Component, source: Channel, target: Channel, transfer: Transfer
) -> Component:
    """Scale by the ratio of the simulation in two regions, which each variation changes."""
    above, below = target.backgrounds[name], source.backgrounds[name]

    def summed(events: Vector) -> Vector:
        return events if transfer.by_bin else events.sum(keepdims=True)

    def transferred(numerator: Vector, denominator: Vector) -> Vector:
        return np.asarray(measured.events * ratio(summed(numerator), summed(denominator)))

    if min(summed(below.events).min(), above.events.sum()) <= 0:
        raise StatsError(
            f"The simulation of {name!r} gives no transfer factor from {source.region!r} to "
            f"{target.region!r}: a region or a bin is empty. Join bins, or simulate more events."
        )
    shifts = {}
    for cause in {**above.shifts, **below.shifts}:
        ups, downs = zip(
            *(part.shifts.get(cause, (part.events, part.events)) for part in (above, below)),
            strict=True,
        )
        shifts[cause] = transferred(*ups), transferred(*downs)
    events = transferred(above.events, below.events)
    squared_error = sum(
        ratio(summed(part.variance), summed(part.events) ** 2) for part in (above, below)
    )
    component = replace(measured, events=events, shifts=shifts)
    if transfer.by_bin:
        return replace(component, variance=events**2 * squared_error)
    if (error := float(np.sqrt(np.sum(squared_error)))) > _WORST_FACTOR_ERROR:
        raise StatsError(
            f"The simulation of {name!r} gives the transfer factor to {target.region!r} only to "
            f"{error:.0%}. Simulate more events, or give the factor as a number."
        )
    return replace(component, scales={f"simulation_{name}_{target.region}": error})


def _with_nonclosure(component: Component, name: str, size: float) -> Component:
    return replace(component, scales={**component.scales, f"nonclosure_{name}": size})
