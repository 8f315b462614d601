"""One point of a bump hunt, as a worker computes it: the function, the checks and the limit."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....stats import asymptotic
from ....stats.bump.checks import goodness, sensitive_direction
from ....stats.bump.choice import Chooser, Function
from ....stats.bump.curves import Curve, Family, tangent
from ....stats.bump.fits import Spectrum
from ....stats.bump.likelihood import CurveLikelihood, linearised, with_spurious_signal
from ....stats.errors import StatsError
from ....stats.goodness import LEAST_P_VALUE
from ....stats.jackknife import Vector
from ....stats.profile import Profile
from ....stats.workspaces import Spec
from ..declaration import Fit
from ..declaration.bump import Bump
from ..fitting.files import published
from ..fitting.model.components import Channel
from ..fitting.model.signal import Signal
from ..fitting.model.workspace import workspace
from ..fitting.point import PointTask, set_limit
from ..fitting.results import MEDIAN, PointLimit
from .results import FittedFunction, FittedSpectrum

_LEAST_EVENTS = 5
_NOTABLE_DEVIATION = 0.03


@dataclass(frozen=True)
class Hypothesis:
    """A signal point, and the spectrum in which it is sought."""

    point: PointLimit
    signal: Signal
    channel: Channel
    """The bins, with the peaking backgrounds."""
    spectrum: Spectrum
    """What the function is fitted to."""
    is_observed: bool
    """Whether that is all collision data. Otherwise the fitted function stands in for them."""
    simulated: Spectrum | None = None
    """The simulation's smooth backgrounds."""


@dataclass(frozen=True)
class Outcome:
    """All that one point gives."""

    point: PointLimit
    function: FittedFunction
    spectrum: FittedSpectrum
    workspace: Spec
    direction: Vector
    """By bin, the weights of the pulls that make up its significance."""


def examine(fit: Fit, seed: int, hypothesis: Hypothesis) -> Outcome | str:
    """Return the outcome of a point, or why there is none."""
    try:
        return _examine(fit, seed, hypothesis)
    except StatsError as error:
        return str(error)


def _examine(fit: Fit, seed: int, hypothesis: Hypothesis) -> Outcome:
    assert fit.bump is not None
    if hypothesis.spectrum.counts.sum() < _LEAST_EVENTS:
        raise StatsError(f"The fitted bins hold fewer than {_LEAST_EVENTS} events.")
    chooser, chosen = _choose(fit.bump, hypothesis)
    spurious = _spurious_signal(fit.bump, chooser, chosen, hypothesis.simulated)
    data, background = hypothesis.spectrum.counts, chosen.fit
    if not hypothesis.is_observed:
        background = chooser.fit(chosen.family, chosen.order, None)
        data = np.maximum(background.events + hypothesis.channel.events, 0)
    curve = background.curve.centred(background.parameters)
    spec = with_spurious_signal(_workspace(hypothesis, data), spurious * chooser.peak)
    likelihood = CurveLikelihood(spec, curve)
    profile = Profile(likelihood)

    exact = partial(CurveLikelihood, curve=curve)
    point = set_limit(
        fit, seed, PointTask(hypothesis.point, spec, hypothesis.is_observed, None, exact)
    )
    if point.unavailable:
        raise StatsError(point.unavailable)
    function = FittedFunction(
        function=chosen.family,
        order=chosen.order,
        range=tuple(hypothesis.spectrum.edges[[0, -1]]),
        signal_events=profile.best_poi * likelihood.signal_per_poi,
        spurious_signal=spurious,
        workspace_deviation=_workspace_deviation(profile, spec, curve, point, fit.level),
    )
    if hypothesis.is_observed:
        function.goodness_of_fit = goodness(profile, chosen.order + 2 + len(fit.free))
    spectrum = _fitted_spectrum(hypothesis, profile, point)
    point = _qualified(fit, point, function, is_observed=hypothesis.is_observed)
    return Outcome(
        point,
        function,
        spectrum,
        published(linearised(spec, curve), point, observed=point.observed is not None),
        sensitive_direction(likelihood, profile.best),
    )


def is_bad_fit(function: FittedFunction) -> bool:
    """Whether the data contradict the function, with or without the signal."""
    return function.goodness_of_fit is not None and function.goodness_of_fit < LEAST_P_VALUE


def _workspace(hypothesis: Hypothesis, data: Vector) -> Spec:
    channel = hypothesis.channel
    return workspace([channel], hypothesis.signal, {channel.region: data})


def _choose(bump: Bump, hypothesis: Hypothesis) -> tuple[Chooser, Function]:
    """Choose the function; then once more, with the peaking backgrounds as the data have them."""
    events = hypothesis.signal.components[hypothesis.channel.region].events
    chooser = Chooser(hypothesis.spectrum, events / events.sum(), bump.max_order, bump.sqrt_s)
    chosen = chooser.function(bump.function, bump.order)
    if hypothesis.is_observed and hypothesis.channel.backgrounds:
        curve = chosen.fit.curve.centred(chosen.fit.parameters)
        likelihood = CurveLikelihood(_workspace(hypothesis, hypothesis.spectrum.counts), curve)
        fitted = likelihood.at_poi(Profile(likelihood).best[None], 0)
        [known] = likelihood.yields(fitted) - curve.events(fitted[:, likelihood.curve_places])
        chooser = replace(chooser, spectrum=replace(hypothesis.spectrum, known=known))
        chosen = chooser.function(bump.function, bump.order)
    return chooser, chosen


def _spurious_signal(
    bump: Bump, chooser: Chooser, chosen: Function, simulated: Spectrum | None
) -> float:
    if bump.spurious_signal == "functions":
        families: list[Family] = ["exponential", "bernstein"]
        if chooser.spectrum.edges[0] > 0:
            families += ["power", "dijet"] if bump.sqrt_s else ["power"]
        return chooser.largest_spurious_signal(chosen, families)
    if bump.spurious_signal == "simulation":
        if simulated is None or simulated.counts.sum() <= 0:
            raise StatsError("No simulated background in the fitted bins gives a spurious signal.")
        return abs(chooser.spurious_signal(chosen, simulated))
    return bump.spurious_signal


def _workspace_deviation(
    profile: Profile, spec: Spec, curve: Curve, point: PointLimit, level: float
) -> float | None:
    """Compare the asymptotic limits, observed and median, with those of the linearised curve."""
    if (line := tangent(curve)) is curve:
        return 0.0
    try:
        linear = asymptotic.upper_limit(Profile(CurveLikelihood(spec, line)), level)
        if point.method == "asymptotic":
            limits = np.array([point.observed, point.expected[MEDIAN]], float) / (point.xsec or 1)
        else:
            exact = asymptotic.upper_limit(profile, level)
            limits = np.array([exact.observed, exact.expected[MEDIAN]])
    except StatsError:
        return None
    ratios = np.array([linear.observed, linear.expected[MEDIAN]]) / limits
    return float(np.max(np.abs(ratios[np.isfinite(ratios)] - 1), initial=0))


def _fitted_spectrum(hypothesis: Hypothesis, profile: Profile, point: PointLimit) -> FittedSpectrum:
    likelihood = profile.likelihood
    total, background = likelihood.yields(
        np.stack([profile.best, likelihood.at_poi(profile.best, 0)])
    )
    limit = (point.observed or point.expected[MEDIAN] or 0) / (point.xsec or 1)
    return FittedSpectrum(
        edges=hypothesis.spectrum.edges.tolist(),
        data=hypothesis.spectrum.counts.tolist(),
        background=background.tolist(),
        signal=(total - background).tolist(),
        signal_at_limit=(limit * likelihood.signal).tolist(),
    )


def _qualified(
    fit: Fit, point: PointLimit, function: FittedFunction, *, is_observed: bool
) -> PointLimit:
    """Return the point with what a reader must know of it, less a limit that a bad fit gave."""
    point = point.model_copy(deep=True)
    if is_bad_fit(function):
        point.notes.append("The function does not describe the data.")
        if fit.require_good_fit:
            point.observed = point.toy_errors = None
    elif is_observed and function.goodness_of_fit is None:
        point.notes.append("There are too few events to test the fit.")
    if function.workspace_deviation is None or function.workspace_deviation > _NOTABLE_DEVIATION:
        point.notes.append(
            f"The workspace holds the function to first order, and its limits differ from these by "
            f"more than {_NOTABLE_DEVIATION:.0%}."
        )
    return point
