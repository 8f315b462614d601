"""The test statistics of seeded pseudo-experiments, fitted in blocks on an executor.

As at the LHC, the nuisance parameters are those that fit the observed data under each hypothesis,
and the auxiliary data fluctuate.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from .errors import StatsError
from .jackknife import Vector
from .likelihood import Likelihood
from .minimise import Fits, fit

_BLOCK, _LEAST_BLOCK, _SECONDS_PER_BLOCK = 2500, 25, 1.0
_COUNTS = (10_000, 5000, 2000, 1000, 500, 200)
_FITS_PER_TOY = 30
"""In a limit with its bands: about ten points, one fit without signal and two with it at each."""
_SECONDS_PER_LIMIT, _MOST_SECONDS = 120, 7200
_COSTLY_FIT, _SECONDS_TO_EXPLORE = 0.004, 0.02
_FAILURES_ALLOWED = 0.01


@dataclass(frozen=True)
class Toys:
    """How many toys to draw for each hypothesis. The result does not depend on the executor.

    ``advance`` is called with the number of toys that have just been tested at one POI. Without
    ``bands`` a limit tests only near the median and the data, which is about three times faster.
    """

    count: int = 10_000
    seed: int = 0
    executor: Executor | None = None
    advance: Callable[[float], None] | None = None
    bands: bool = True


@dataclass(frozen=True)
class Ensemble:
    """Toys drawn at ``parameters`` from their own random ``stream``, and tested at ``values``.

    The statistic is q-tilde, or q0 at a value of 0. Each value has a row of parameters in
    ``with_signal``, whose likelihood is compared with that of the parameters ``without_signal``.
    """

    parameters: Vector
    values: Vector
    stream: int
    without_signal: Vector
    with_signal: Vector


def default_count(likelihood: Likelihood) -> int:
    """Return as many toys as two minutes of one core pay for, from 200 to 10,000."""
    seconds = _FITS_PER_TOY * _fit_seconds(likelihood)
    seconds *= 1 + len(likelihood.folded) * _explores(likelihood)
    if seconds * _COUNTS[-1] > _MOST_SECONDS:
        raise StatsError(
            f"Toys of a model with {len(likelihood.start):,} parameters and {likelihood.bins:,} "
            f"bins would take about {seconds * _COUNTS[-1] / 3600:,.0f} hours of one core. Merge "
            f"bins or drop small uncertainties, or ask for them by number (--toys {_COUNTS[-1]})."
        )
    return next((count for count in _COUNTS if count * seconds <= _SECONDS_PER_LIMIT), _COUNTS[-1])


def is_costly(likelihood: Likelihood) -> bool:
    """Whether a fit takes so long that toys are tested at fewer values of the POI."""
    return _fit_seconds(likelihood) > _COSTLY_FIT


def statistics(likelihood: Likelihood, ensembles: Sequence[Ensemble], toys: Toys) -> list[Vector]:
    """Return for each ensemble the statistic and ln of the likelihood ratio, by value and toy.

    The statistic is NaN where a fit failed.
    """
    sizes = [len(block) for block in blocks_of(likelihood, toys.count)]
    tasks = [
        (likelihood, ensemble, size, (toys.seed, ensemble.stream, block))
        for ensemble in ensembles
        for block, size in enumerate(sizes)
    ]
    finished = (toys.executor.map if toys.executor else map)(_test_block, tasks)
    joined = []
    for _ in ensembles:
        blocks = []
        for block in itertools.islice(finished, len(sizes)):
            blocks.append(block)
            if toys.advance:
                toys.advance(block[0].size)
        joined.append(np.concatenate(blocks, axis=-1))
    worst = max(np.isnan(statistic).mean(axis=1).max() for statistic, _ in joined)
    if worst > _FAILURES_ALLOWED:
        raise StatsError(
            f"The fits of {worst:.1%} of the toys did not converge: there is no result."
        )
    return joined


def blocks_of(likelihood: Likelihood, count: int) -> list[range]:
    """Split toys into blocks that need little memory, and that several workers can share."""
    size = int(np.clip(_SECONDS_PER_BLOCK / _fit_seconds(likelihood), _LEAST_BLOCK, _BLOCK))
    return [range(first, min(first + size, count)) for first in range(0, count, size)]


def toy_statistics(likelihood: Likelihood, data: Vector, start: Vector, values: Vector) -> Vector:
    """Return the statistic of each row of data at each value of the POI."""
    # With low counts and no Gaussian constraint, most toys are copies.
    data, copy_of = np.unique(data, axis=0, return_inverse=True)
    poi = likelihood.poi
    free = _fit_twice(likelihood, data, start, None)
    point, result = free.parameters.copy(), np.zeros((len(values), len(data)))
    for statistic, value in zip(result, values, strict=True):
        best = free.parameters[:, poi]
        rows = np.flatnonzero(best < value if value > 0 else best > 0)
        if len(rows):
            fits = _fit_twice(likelihood, data[rows], likelihood.at_poi(point[rows], value), poi)
            point[rows] = fits.parameters
            difference = np.maximum(fits.deviance - free.deviance[rows], 0)
            statistic[rows] = np.where(fits.converged, difference, np.nan)
    result[:, ~free.converged] = np.nan
    return result[:, copy_of.ravel()]


def _test_block(task: tuple[Likelihood, Ensemble, int, tuple[int, ...]]) -> Vector:
    likelihood, ensemble, size, seed = task
    data = likelihood.draw(ensemble.parameters, size, np.random.default_rng(seed))
    without = likelihood.log_density(ensemble.without_signal, data)
    log_ratio = [likelihood.log_density(row, data) - without for row in ensemble.with_signal]
    return np.stack(
        [toy_statistics(likelihood, data, ensemble.parameters, ensemble.values), log_ratio]
    )


def _fit_seconds(likelihood: Likelihood) -> float:
    """Estimate a fit's time from the model's size alone, so that no result depends on a clock."""
    config, size = likelihood.config, len(likelihood.start)
    cells = len(config.modifiers) * len(config.samples) * likelihood.bins
    return 1e-6 * (2.5 * cells + size**2 / 20 + size**3 / 10_000)


def _explores(likelihood: Likelihood) -> bool:
    """Whether every toy can afford the search for other minima."""
    return len(likelihood.folded) * _fit_seconds(likelihood) < _SECONDS_TO_EXPLORE


def _fit_twice(likelihood: Likelihood, data: Vector, start: Vector, hold: int | None) -> Fits:
    """Fit, and give the failures a second try from the workspace's own start."""
    explore = _explores(likelihood)
    fits = fit(likelihood, data, start, hold=hold, explore=explore)
    if len(failed := np.flatnonzero(~fits.converged)):
        fresh = np.tile(likelihood.start, (len(failed), 1))
        fresh[:, likelihood.poi] = fits.parameters[failed, likelihood.poi]
        again = fit(likelihood, data[failed], fresh, hold=hold, explore=explore)
        for name in vars(fits):
            getattr(fits, name)[failed] = getattr(again, name)
    return fits
