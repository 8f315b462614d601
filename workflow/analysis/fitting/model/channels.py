"""The backgrounds of the fitted regions and of the validation regions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .....stats.errors import StatsError
from .....stats.jackknife import Vector, ratio
from ...declaration.fit import Abcd
from ...reporting.ranges import range_warning
from .binning import Binning
from .components import Channel, Component, FreeFactor
from .from_data import abcd_components, leftover, transfer_components
from .templates import Templates

_LISTED_BINS = 5


@dataclass(frozen=True)
class Backgrounds:
    """All that the signal points with the same fitted variables have in common."""

    fitted: Sequence[Channel]
    validation: Sequence[Channel]
    notes: Sequence[str]


def norm_name(process: str) -> str:
    """Return the name of a free background's parameter."""
    return f"norm_{process}"


def build_backgrounds(
    templates: Templates, variables: Mapping[str, str], validation_regions: Sequence[str] = ()
) -> Backgrounds:
    """Return the channels for these ``variables``, by fitted region."""
    fit = templates.fit
    layout = {
        region: (variable, templates.binning(region, variable))
        for region, variable in variables.items()
    }
    estimated: dict[str, tuple[str, Binning]] = {}
    for estimate in fit.from_data.values():
        variable, binning = next(layout[region] for region in estimate.targets if region in layout)
        estimated |= dict.fromkeys((*estimate.targets, *estimate.sources), (variable, binning))
        if isinstance(estimate, Abcd) and not estimate.by_bin:
            estimated |= dict.fromkeys((estimate.c, estimate.d), (variable, binning.joined()))
    layout |= estimated
    simulated = {region: _simulated(templates, region, *layout[region]) for region in layout}
    channels = _with_estimates(templates, simulated)

    fitted = [_with_unsimulated(templates, channels[region]) for region in fit.disjoint_regions]
    validation = [channels[region] for region in validation_regions if region in channels]
    # A validation region shows each variable in the bins of the first region that fits it.
    binnings = dict(layout[region] for region in reversed(list(variables)))
    validation += [
        _simulated(templates, region, variable, binnings[variable])
        for region in validation_regions
        if region not in channels
        for variable in dict.fromkeys(variables.values())
    ]
    return Backgrounds(
        with_free_factors(fitted, fitted, fit.free),
        with_free_factors(validation, fitted, fit.free),
        list(_notes(templates, simulated, fitted, validation)),
    )


def _simulated(templates: Templates, region: str, variable: str, binning: Binning) -> Channel:
    """Let weights keep their signs, but empty a bin whose whole background is not positive."""
    parts = {
        process: templates.component(process, region, variable, binning)
        for process in templates.yields.backgrounds
    }
    channel = Channel(region, variable, binning, parts, templates.data(region, variable, binning))
    kept = channel.events > 0
    return replace(channel, backgrounds={name: part.times(kept) for name, part in parts.items()})


def _with_estimates(templates: Templates, simulated: Mapping[str, Channel]) -> dict[str, Channel]:
    """Put each background from data in the place of the simulated one of its name."""
    channels = dict(simulated)
    for name, estimate in templates.fit.from_data.items():
        components = (
            abcd_components(name, estimate, simulated)
            if isinstance(estimate, Abcd)
            else transfer_components(name, estimate, simulated)
        )
        for region, component in components.items():
            backgrounds = {**channels[region].backgrounds, name: component}
            channels[region] = replace(channels[region], backgrounds=backgrounds)
    return channels


def _with_unsimulated(templates: Templates, channel: Channel) -> Channel:
    """Allow in an empty bin for an event like those of the nearest filled bin, or like its own.

    A bin without any signal or data needs none, and most often lies outside the region's cut.
    """
    events = channel.events
    filled = np.flatnonzero(events > 0)
    if not len(filled):
        mend = range_warning(templates.yields, channel.variable, [channel.region]) or (
            "Loosen its cut, simulate more events, or take the background from data."
        )
        raise StatsError(
            f"The fitted bins of the region {channel.region!r} hold no background. {mend}"
        )
    others = [
        templates.nominal(n, channel.region, channel.variable) for n in templates.yields.signals
    ]
    is_used = np.any([channel.binning.apply(signal) > 0 for signal in others], axis=0)
    is_lacking = (events <= 0) & (is_used if channel.data is None else is_used | (channel.data > 0))
    if not is_lacking.any():
        return channel
    variance = np.sum([part.variance for part in channel.backgrounds.values()], axis=0)
    sizes = np.sum([np.abs(part.events) for part in channel.backgrounds.values()], axis=0)
    weights = np.minimum(ratio(variance, sizes), np.sqrt(variance))
    nearest = filled[np.abs(np.arange(len(events))[:, None] - filled).argmin(axis=1)]
    unsimulated = is_lacking * np.maximum(weights[nearest], np.sqrt(variance))
    backgrounds = {
        name: replace(part, variance=part.variance * (events > 0))
        for name, part in channel.backgrounds.items()
    }
    return replace(channel, backgrounds=backgrounds, unsimulated=unsimulated)


def with_free_factors(
    channels: Sequence[Channel], fitted: Sequence[Channel], free: Sequence[str]
) -> list[Channel]:
    """Return the channels with a factor on each free process, which the ``fitted`` ones measure."""
    factors = {process: _free_factor(process, fitted) for process in free}
    return [_with_factors(channel, factors) for channel in channels]


def _free_factor(process: str, fitted: Sequence[Channel]) -> FreeFactor:
    """Bound it where the process alone would give several times all events."""
    events = sum(channel.backgrounds[process].events.sum() for channel in fitted)
    counts = sum((c.events if c.data is None else c.data).sum() for c in fitted)
    upper = max(10.0, float(ratio(5 * (counts + 10), events)))
    return FreeFactor(norm_name(process), "normfactor", (upper,))


def _with_factors(channel: Channel, factors: Mapping[str, FreeFactor]) -> Channel:
    backgrounds: dict[str, Component] = {
        name: replace(part, factors=(factors[name],)) if name in factors else part
        for name, part in channel.backgrounds.items()
    }
    return replace(channel, backgrounds=backgrounds)


def _notes(
    templates: Templates,
    simulated: Mapping[str, Channel],
    fitted: Sequence[Channel],
    validation: Sequence[Channel],
) -> Iterator[str]:
    for channel in fitted:
        if channel.unsimulated is not None and channel.unsimulated.any():
            yield (
                f"In {channel.region!r} the simulated background is zero or negative in "
                f"{_bins(channel, channel.unsimulated > 0)}. It counts as nearly zero there, with "
                'the uncertainty of one simulated event. binning = "auto" joins such bins.'
            )
    for name, estimate in templates.fit.from_data.items():
        if not estimate.nonclosure:
            yield f"The background {name!r} has no nonclosure uncertainty."
        for channel in (simulated[region] for region in estimate.sources):
            if (is_empty := leftover(name, channel) <= 0).any():
                yield (
                    f"In {channel.region!r} the other backgrounds leave no event for {name!r} in "
                    f"{_bins(channel, is_empty)}. Its estimate is unreliable there: join bins."
                )
        lacking = [channel.region for channel in (*fitted, *validation)]
        lacking = [r for r in lacking if r not in (*estimate.targets, *estimate.sources)]
        if lacking:
            how = "simulated" if name in templates.yields.backgrounds else "left out"
            yield f"The background {name!r} is {how} in {', '.join(dict.fromkeys(lacking))}."


def _bins(channel: Channel, chosen: Vector) -> str:
    starts = [f"{edge:g}" for edge in channel.binning.edges[:-1][chosen]]
    listed = ", ".join(starts[:_LISTED_BINS]) + ", …" * (len(starts) > _LISTED_BINS)
    return f"{len(starts)} of {len(chosen)} bins (from {channel.variable} = {listed})"
