"""The fit without signal to the regions whose data may be seen, and what follows from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ....processors.expressions.formula import PlacedError
from ....stats.background_fit import (
    UNFITTED,
    FittedParameters,
    Predicted,
    expected_errors,
    fit_background,
    linearised,
)
from ....stats.jackknife import Vector
from ....stats.likelihood import Likelihood
from ....stats.look_elsewhere import signal_correlations
from .model.channels import norm_name
from .model.components import Channel, Component
from .model.signal import Signal
from .model.workspace import EMPTY_BINS, channel_spec, workspace
from .results import Estimate, RegionYields

_LOOSE = 0.5
"""A free normalisation with a larger expected error is hardly measured."""
_UNCONSTRAINED = 100


@dataclass(frozen=True)
class BackgroundFit:
    """The parameters that the collision data of some ``regions`` give."""

    parameters: FittedParameters = UNFITTED
    regions: Sequence[str] = ()
    held: Sequence[str] = ()
    """The free backgrounds that these regions do not measure, and that so stay as simulated."""
    p_value: float = 1.0
    """A rough one, of the fit against the saturated model."""

    def data(self, channels: Sequence[Channel]) -> dict[str, Vector]:
        """Return the data of the regions that were fitted, and Asimov data for the others."""
        return {
            channel.region: channel.data
            if channel.region in self.regions and channel.data is not None
            else np.maximum(self.parameters.predict(channel_spec(channel))[1].events, 0)
            for channel in channels
        }

    def normalisations(self, free: Sequence[str]) -> dict[str, Estimate]:
        """Return those of the free backgrounds that were fitted."""
        measured = [name for name in free if self.regions and name not in self.held]
        values = {name: self.parameters.of(norm_name(name)) for name in measured}
        return {name: Estimate(value=value, error=error) for name, (value, error) in values.items()}

    def yields(self, channel: Channel, signal: Vector, *, is_fitted: bool) -> RegionYields:
        """Return a region with these parameters applied."""
        spec, nothing = channel_spec(channel), np.zeros(len(channel.binning))
        empty = Predicted(nothing, nothing, 0)
        samples, total = self.parameters.predict(spec) if spec["samples"] else ({}, empty)
        parts = {name: samples.get(name, empty) for name in channel.backgrounds}
        if EMPTY_BINS in samples:
            parts[EMPTY_BINS] = samples[EMPTY_BINS]
        return RegionYields(
            region=channel.region,
            variable=channel.variable,
            edges=channel.binning.edges.tolist(),
            is_fitted=is_fitted,
            backgrounds={name: part.events.tolist() for name, part in parts.items()},
            error=total.errors.tolist(),
            data=None if channel.data is None else channel.data.tolist(),
            signal=signal.tolist(),
            before={name: part.events.sum() for name, part in channel.backgrounds.items()},
            after={name: _summed(part) for name, part in parts.items()},
            total=_summed(total),
        )


def fit_regions(
    channels: Sequence[Channel], regions: Collection[str], free: Sequence[str]
) -> BackgroundFit:
    """Fit the collision data of these regions.

    If other regions are left out, a free background that these hardly measure is held: its wild
    value would otherwise become the others' Asimov data.
    """
    data = {c.region: c.data for c in channels if c.region in regions and c.data is not None}
    seen = [channel for channel in channels if channel.region in data]
    if not seen:
        return BackgroundFit()
    held: list[str] = []
    while True:
        likelihood = _without_signal(seen, data, held)
        errors = _free_errors(likelihood, [name for name in free if name not in held])
        if len(seen) == len(channels) or max(errors.values(), default=0) <= _LOOSE:
            fitted = fit_background(likelihood)
            return BackgroundFit(fitted, list(data), held, _p_value(likelihood, fitted))
        held.append(max(errors, key=errors.__getitem__))


def check_free(channels: Sequence[Channel], free: Sequence[str]) -> list[str]:
    """Raise if nothing constrains a free background, and return notes on those hardly measured."""
    if not free:
        return []
    errors = _free_errors(_without_signal(channels, {c.region: c.events for c in channels}), free)
    if unknown := [repr(name) for name, error in errors.items() if error > _UNCONSTRAINED]:
        raise PlacedError(
            f"The fitted bins cannot measure {' and '.join(unknown)}: a free background needs "
            "events there, and a shape or a region that tells it from the other free ones. Fit a "
            "control region for it, or give it an uncertainty in place of freeing it.",
            ("fit", "free"),
        )
    return [
        f"The fit hardly measures the free background {name!r}: it expects an error of {error:.0%}."
        for name, error in errors.items()
        if error > _LOOSE
    ]


def correlations_of(
    signals: Sequence[Signal], channels: Sequence[Channel], data: Mapping[str, Vector]
) -> Vector:
    """Return the correlations that the signals' significances have without any signal."""
    likelihood = _without_signal(channels, data)
    regions = likelihood.config.channels
    shapes = [np.concatenate([s.components[region].events for region in regions]) for s in signals]
    background = linearised(likelihood, fit_background(likelihood).values)
    return signal_correlations(np.array(shapes), *background)


def _without_signal(
    channels: Sequence[Channel], data: Mapping[str, Vector], held: Sequence[str] = ()
) -> Likelihood:
    """Add some signal, since a likelihood needs one although these fits hold it at 0."""
    any_signal = {channels[0].region: Component.exact(np.ones(len(channels[0].binning)))}
    spec = workspace(channels, Signal("", any_signal), data, [norm_name(name) for name in held])
    return Likelihood(spec)


def _p_value(likelihood: Likelihood, fitted: FittedParameters) -> float:
    """Take a degree of freedom for each bin in use, which errs towards a good fit."""
    [deviance], _ = likelihood.deviance(fitted.values[None], likelihood.observed[None])
    return float(chdtrc(np.count_nonzero(likelihood.background), max(deviance, 0)))


def _free_errors(likelihood: Likelihood, free: Sequence[str]) -> dict[str, float]:
    errors = expected_errors(likelihood) if free else {}
    return {name: errors.get(norm_name(name), np.inf) for name in free}


def _summed(part: Predicted) -> Estimate:
    return Estimate(value=part.events.sum(), error=part.sum_error)
