"""CLs, limits and the discovery p-value from the statistics of toys.

A tail that is rare under one hypothesis is common under the other. So the toys of both measure it,
each weighted by the one's share of the two likelihoods (multiple importance sampling).
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from . import asymptotic
from .errors import StatsError
from .jackknife import Vector, ratio
from .profile import Profile
from .results import BANDS, Discovery, Scan, UpperLimit
from .sizes import MAX_TOYS
from .toys import Ensemble, Toys, is_costly, statistics

_TIE = 1e-6
"""Statistics this close are equal but for the fits' tolerance; a tie counts as extreme."""
_GRID_RATIO, _COARSE_RATIO = 1.15, 1.35
_EXTENSIONS = 12
_MORE_TOYS = (1, 4, 16)
_LEAST_TAIL = 10
"""The observed limit is given only if this many toys lie in the tail that sets it."""
_RESAMPLES = 40


@dataclass(frozen=True)
class _Point:
    """The test of one value of the POI. Arrays have a row of toys without signal, and one with."""

    value: float
    observed: float
    statistic: Vector
    """NaN where a fit failed, which counts in the way that raises CLs."""
    signal_share: Vector

    @property
    def failed_fits(self) -> int:
        return int(np.isnan(self.statistic).sum())

    def resampled(self, toys: Vector) -> "_Point":
        return _Point(
            self.value, self.observed, self.statistic[:, toys], self.signal_share[:, toys]
        )

    def tail(self, threshold: float) -> tuple[Vector, Vector]:
        """Return each toy's part in CLs+b, and each background toy's in CLb."""
        least = threshold - _TIE
        return self.signal_share * ~(self.statistic < least), self.statistic[0] >= least

    def cls(self) -> Vector:
        """Return the five expected values and then the observed; NaN where CLb is 0."""
        background = np.nan_to_num(self.statistic[0], nan=-np.inf)
        quantiles = np.quantile(background, ndtr(-np.array(BANDS)), method="inverted_cdf")
        with_signal, without = np.array(
            [[part.sum() for part in self.tail(least)] for least in (*quantiles, self.observed)]
        ).T
        return np.where(without > 0, np.minimum(ratio(with_signal, without), 1), np.nan)

    def observed_error(self) -> float:
        with_signal, without = self.tail(self.observed)
        if not without.any():
            return np.nan
        variance = np.var(with_signal[0] - self.cls()[-1] * without) + np.var(with_signal[1])
        return float(np.sqrt(variance * len(without)) / without.sum())

    def toys_in_tail(self) -> float:
        """Return how many toys of equal weight would measure the observed CLs+b as well."""
        weights = self.tail(self.observed)[0]
        return float(ratio(weights.sum() ** 2, np.sum(weights**2)))


def scan(profile: Profile, values: Vector, toys: Toys) -> Scan:
    """Return CLs at these positive values of the POI; NaN where no background toy is as extreme."""
    return _scan(_test(profile, values, toys, first_stream=1))


def upper_limit(profile: Profile, level: float, toys: Toys) -> UpperLimit:
    """Return the crossings; the toys are multiplied if too few reach as far as the data."""
    guess = asymptotic.upper_limit(profile, level, explore=False)
    most = max(toys.count, MAX_TOYS)
    for count in sorted({min(toys.count * factor, most) for factor in _MORE_TOYS}):
        if limit := _search(profile, guess, dataclasses.replace(toys, count=count)):
            return limit
    raise StatsError(
        f"{count:,} toys are too few for this confidence level and these data: under "
        f"{_LEAST_TAIL} lie in the tail that sets the limit. Ask for more toys, and check the "
        "background if the data fall far below it."
    )


def discovery(profile: Profile, toys: Toys) -> Discovery:
    """Return the probability without signal of at least the observed q0."""
    if (observed := profile.q_zero()) <= _TIE:
        return Discovery(1.0, 0.0, 0.0)
    ensembles = [
        Ensemble(parameters, np.zeros(1), stream, profile.null, profile.best[None])
        for stream, parameters in enumerate((profile.null, profile.best))
    ]
    q_zero, log_ratio = np.concatenate(statistics(profile.likelihood, ensembles, toys), axis=1)
    weights = expit(-log_ratio) * ~(q_zero < observed - _TIE)
    p_value, failed = min(float(weights.sum() / toys.count), 1), int(np.isnan(q_zero).sum())
    if p_value == 0:
        bound = 1 - 0.05 ** (1 / toys.count)
        return Discovery(bound, max(float(-ndtri(bound)), 0), is_bound=True)
    error = float(np.sqrt(weights.var(axis=1).sum() / toys.count))
    return Discovery(p_value, max(float(-ndtri(p_value)), 0), error, failed_fits=failed)


def _search(profile: Profile, guess: UpperLimit, toys: Toys) -> UpperLimit | None:
    """Test a grid around the asymptotic limits, and widen it until it holds every crossing."""
    level, guesses = guess.level, np.array([*guess.expected, guess.observed])
    bounded = np.isfinite(guesses)
    sought = bounded & [*(toys.bands or band == 0 for band in BANDS), True]
    # No limit lies below that of an experiment that has seen nothing, whatever the formulae say.
    guesses = np.maximum(guesses[sought], -np.log1p(-level) / profile.likelihood.signal_per_poi)
    grid_ratio = _COARSE_RATIO if is_costly(profile.likelihood) else _GRID_RATIO
    # The formulae err on the low side.
    steps = np.floor(np.log(1.05 * guesses) / np.log(grid_ratio)).astype(int)
    wanted = {step + shift for step in steps.tolist() for shift in (0, 1)}
    tested: dict[int, _Point] = {}
    for _ in range(_EXTENSIONS):
        new_steps = sorted(wanted)
        more = _test(profile, grid_ratio ** np.array(new_steps, float), toys, 1 + len(tested))
        tested = dict(sorted((tested | dict(zip(new_steps, more, strict=True))).items()))
        points = list(tested.values())
        if min(point.tail(point.observed)[1].sum() for point in points) < _LEAST_TAIL:
            return None
        curves = _curves(points)
        if wanted := _missing_steps(curves[sought], list(tested), 1 - level):
            continue
        if points[np.flatnonzero(curves[-1] > 1 - level)[-1]].toys_in_tail() < _LEAST_TAIL:
            return None
        return _limit(points, level, np.select([sought, bounded], [1, np.nan], np.inf), toys.seed)
    raise StatsError("The toys' CLs does not cross the confidence level near the asymptotic limit.")


def _test(profile: Profile, values: Vector, toys: Toys, first_stream: int) -> list[_Point]:
    """Test at more values. All share the background toys and the free fits of those."""
    null, (fitted, deviance) = profile.null, profile.conditional(values)
    observed = np.maximum(deviance - profile.least_deviance, 0) * (values > profile.best_poi)
    ensembles = [Ensemble(null, values, 0, null, fitted)]
    ensembles += [
        Ensemble(parameters, values[[i]], first_stream + i, null, fitted[[i]])
        for i, parameters in enumerate(fitted)
    ]
    background, *signals = statistics(profile.likelihood, ensembles, toys)
    points = []
    for i, signal in enumerate(signals):
        statistic, log_ratio = np.concatenate([background[:, [i]], signal], axis=1)
        points.append(_Point(values[i], observed[i], statistic.copy(), expit(log_ratio)))
    return points


def _curves(points: Sequence[_Point]) -> Vector:
    return np.array([point.cls() for point in points]).T


def _scan(points: Sequence[_Point]) -> Scan:
    curves = _curves(points)
    return Scan(
        poi=np.array([point.value for point in points]),
        observed=curves[-1],
        expected=curves[:-1],
        observed_error=np.array([point.observed_error() for point in points]),
        failed_fits=sum(point.failed_fits for point in points),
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
    """Interpolate after each curve's last point above the target.

    ln(-ln CLs) is almost a straight line in ln(POI), and exactly one if no event was seen.
    """
    clipped = np.clip(np.nan_to_num(curves), target**3, target**0.01)
    limits, log_poi = np.empty(len(curves)), np.log(values)
    for index, curve in enumerate(-np.log(np.log(clipped) / np.log(target))):
        last = min(max(np.flatnonzero(curve > 0), default=0), len(values) - 2)
        fall = max(curve[last] - curve[last + 1], abs(curve[last]) / 2, 1e-12)
        limits[index] = log_poi[last] + (log_poi[last + 1] - log_poi[last]) * curve[last] / fall
    return np.asarray(np.exp(limits))


def _limit(points: Sequence[_Point], level: float, status: Vector, seed: int) -> UpperLimit:
    """Return the limits. ``status`` is 1 for a curve that was sought, else its NaN or infinity."""
    sought, whole, count = status == 1, _scan(points), points[0].statistic.shape[1]

    def limits(toys: Vector) -> Vector:
        curves = np.array([point.resampled(toys).cls() for point in points]).T
        crossings = _crossings(whole.poi, curves[sought], 1 - level)
        return np.append(np.sort(crossings[:-1]), crossings[-1])  # Noise can swap two bands.

    rng = np.random.default_rng(seed)
    values, errors = status.copy(), np.full(len(status), np.nan)
    values[sought] = limits(np.arange(count))
    errors[sought] = np.std(
        [limits(rng.choice(np.arange(count), count)) for _ in range(_RESAMPLES)], axis=0, ddof=1
    )
    return UpperLimit(
        observed=float(values[-1]),
        expected=tuple(values[:-1].tolist()),
        level=level,
        method="toys",
        observed_error=float(errors[-1]),
        expected_error=tuple(errors[:-1].tolist()),
        toys=count,
        failed_fits=whole.failed_fits,
        scan=whole,
    )
