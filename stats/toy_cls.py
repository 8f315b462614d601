"""CLs, limits and the discovery p-value from the statistics of toys."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from . import asymptotic
from .errors import StatsError
from .jackknife import Vector, ratio
from .profile import Profile
from .results import BANDS, Discovery, Scan, UpperLimit
from .toys import Ensemble, Toys, statistics

_TIE = 1e-6
"""Statistics this close are equal but for the fits' tolerance; a tie counts as extreme."""
_GRID_RATIO = 1.15
_EXTENSIONS = 12
_MORE_TOYS = (1, 4, 16)
_LEAST_TAIL = 10
"""A crossing is given only if this many signal toys are expected beyond it."""
_RESAMPLES = 40


@dataclass(frozen=True)
class _Tested:
    """The statistic of the data, and of both kinds of toys, by value of the POI."""

    values: Vector
    observed: Vector
    signal: Vector
    background: Vector

    @property
    def failed_fits(self) -> int:
        return int(np.isinf(self.signal).sum() + np.isinf(self.background).sum())

    def joined(self, other: "_Tested") -> "_Tested":
        order = np.argsort(np.concatenate([self.values, other.values]))
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Tested(*(np.concatenate(pair)[order] for pair in pairs))

    def resampled(self, rng: np.random.Generator) -> "_Tested":
        count = self.signal.shape[1]
        signal, background = (
            each[:, rng.integers(0, count, count)] for each in (self.signal, self.background)
        )
        return _Tested(self.values, self.observed, signal, background)

    def tails(self) -> tuple[Vector, Vector]:
        """Return CLs+b and CLb by curve, the five expected and then the observed, and by value."""
        quantiles = np.quantile(
            self.background, ndtr(-np.array(BANDS)), axis=1, method="inverted_cdf"
        )
        thresholds = np.vstack([quantiles, self.observed])[..., None] - _TIE
        return (self.signal >= thresholds).mean(axis=2), (self.background >= thresholds).mean(
            axis=2
        )

    def cls(self) -> Vector:
        signal, background = self.tails()
        return np.where(background > 0, ratio(signal, background), np.nan)

    def scan(self) -> Scan:
        signal, background = (each[-1] for each in self.tails())
        cls, count = self.cls(), self.signal.shape[1]
        # An empty tail has the error of one toy.
        variance = np.maximum(signal * (1 - signal), (signal == 0) / count) + cls[
            -1
        ] ** 2 * background * (1 - background)
        error = np.where(background > 0, ratio(np.sqrt(variance / count), background), np.nan)
        return Scan(self.values, cls[-1], cls[:-1], error, self.failed_fits)


def scan(profile: Profile, values: Vector, toys: Toys) -> Scan:
    """Return CLs at these positive values of the POI; NaN where no background toy is as extreme."""
    return _test(profile, values, toys, first_stream=1).scan()


def upper_limit(profile: Profile, level: float, toys: Toys) -> UpperLimit:
    """Return the crossings; the toys are multiplied if too few reach as far as the data."""
    guess = asymptotic.upper_limit(profile, level)
    for factor in _MORE_TOYS:
        more = dataclasses.replace(toys, count=toys.count * factor)
        if limit := _search(profile, guess, more):
            return limit
    raise StatsError(
        f"{more.count:,} toys are too few for this confidence level and these data: under "
        f"{_LEAST_TAIL} are expected in the tail that sets the limit. Ask for more toys."
    )


def _search(profile: Profile, guess: UpperLimit, toys: Toys) -> UpperLimit | None:
    """Test a grid around the asymptotic limits, and widen it until it holds every crossing."""
    level, guesses = guess.level, np.array([*guess.expected, guess.observed])
    bounded = np.isfinite(guesses)
    sought = bounded & [*(toys.bands or band == 0 for band in BANDS), True]
    # No limit lies below that of an experiment that has seen nothing, whatever the formulae say.
    guesses = np.maximum(guesses[sought], -np.log1p(-level) / profile.likelihood.signal_per_poi)
    steps = np.round(np.log(guesses) / np.log(_GRID_RATIO)).astype(int)
    wanted = {step + shift for step in steps.tolist() for shift in (-1, 0, 1)}
    done: set[int] = set()
    tested = None
    for _ in range(_EXTENSIONS):
        more = _test(profile, _GRID_RATIO ** np.array(sorted(wanted), float), toys, 1 + len(done))
        tested, done = tested.joined(more) if tested else more, done | wanted
        supported = sought & (
            tested.tails()[1].min(axis=1) * toys.count * (1 - level) >= _LEAST_TAIL
        )
        if not supported[-1]:
            return None
        wanted = _missing_steps(tested.cls()[supported], sorted(done), 1 - level)
        if not wanted:
            return _limit(
                tested, level, np.select([supported, bounded], [1, np.nan], np.inf), toys.seed
            )
    raise StatsError("The toys' CLs does not cross the confidence level near the asymptotic limit.")


def discovery(profile: Profile, toys: Toys) -> Discovery:
    """Return the share of background-only toys with at least the observed q0."""
    [[q_zero]] = statistics(profile.likelihood, [Ensemble(profile.null, np.zeros(1), 0)], toys)
    failed = int(np.isnan(q_zero).sum())
    p_value = (np.sum(q_zero >= profile.q_zero() - _TIE) + failed) / toys.count
    if p_value == 0:
        bound = 1 - 0.05 ** (1 / toys.count)
        return Discovery(bound, max(float(-ndtri(bound)), 0), is_bound=True)
    error = float(np.sqrt(p_value * (1 - p_value) / toys.count))
    return Discovery(float(p_value), max(float(-ndtri(p_value)), 0), error, failed_fits=failed)


def _test(profile: Profile, values: Vector, toys: Toys, first_stream: int) -> _Tested:
    """Test at more values. All share the background toys and the free fits of those."""
    parameters = profile.conditional(values)[0]
    ensembles = [Ensemble(profile.null, values, 0)]
    ensembles += [
        Ensemble(each, values[[i]], first_stream + i) for i, each in enumerate(parameters)
    ]
    background, *signal = statistics(profile.likelihood, ensembles, toys)
    # A failed fit counts in the way that raises CLs.
    return _Tested(
        values,
        profile.q_tilde(values),
        np.nan_to_num(np.vstack(signal), nan=np.inf, posinf=np.inf),
        np.nan_to_num(background, nan=-np.inf, neginf=-np.inf),
    )


def _missing_steps(curves: Vector, steps: list[int], target: float) -> set[int]:
    """Return the grid steps still needed for each crossing to lie between two neighbours."""
    missing: set[int] = set()
    for curve in curves:
        above = np.flatnonzero(curve > target)
        last = steps[above[-1]] if len(above) else steps[0] - 2
        missing |= {last, last + 1} if last + 1 in steps or not len(above) else {last + 1, last + 2}
    return missing - set(steps)


def _crossings(values: Vector, curves: Vector, target: float) -> Vector:
    """Interpolate ln(CLs) after each curve's last point above the target."""
    limits = np.empty(len(curves))
    for index, curve in enumerate(np.log(np.maximum(np.nan_to_num(curves), target / 20) / target)):
        last = min(max(np.flatnonzero(curve > 0), default=0), len(values) - 2)
        fall = max(curve[last] - curve[last + 1], abs(curve[last]) / 2, 1e-12)
        limits[index] = values[last] + (values[last + 1] - values[last]) * curve[last] / fall
    return limits


def _limit(tested: _Tested, level: float, status: Vector, seed: int) -> UpperLimit:
    """Return the limits. ``status`` is 1 for a resolved curve, and else its NaN or infinity."""
    resolved = status == 1

    def limits(sample: _Tested) -> Vector:
        found = _crossings(sample.values, sample.cls()[resolved], 1 - level)
        return np.append(np.sort(found[:-1]), found[-1])  # Noise can swap neighbouring bands.

    rng = np.random.default_rng(seed)
    values, errors = status.copy(), np.full(len(status), np.nan)
    values[resolved] = limits(tested)
    errors[resolved] = np.std(
        [limits(tested.resampled(rng)) for _ in range(_RESAMPLES)], axis=0, ddof=1
    )
    return UpperLimit(
        observed=float(values[-1]),
        expected=tuple(values[:-1].tolist()),
        level=level,
        method="toys",
        observed_error=float(errors[-1]),
        expected_error=tuple(errors[:-1].tolist()),
        toys=tested.signal.shape[1],
        failed_fits=tested.failed_fits,
        scan=tested.scan(),
    )
