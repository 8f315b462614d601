"""The test statistics of seeded pseudo-experiments, fitted in blocks on an executor.

As at the LHC, the nuisance parameters are those that fit the observed data under each hypothesis,
and the auxiliary data fluctuate.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from .errors import StatsError
from .jackknife import Vector
from .likelihood import Likelihood
from .minimise import Fits, fit

_BLOCK = 2500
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

    The statistic is q-tilde, or q0 at a value of 0.
    """

    parameters: Vector
    values: Vector
    stream: int


def statistics(likelihood: Likelihood, ensembles: Sequence[Ensemble], toys: Toys) -> list[Vector]:
    """Return for each ensemble an array by value and toy, with NaN where a fit failed."""
    sizes = np.diff([*range(0, toys.count, _BLOCK), toys.count]).tolist()
    tasks = [
        (likelihood, ensemble, size, (toys.seed, ensemble.stream, block))
        for ensemble in ensembles
        for block, size in enumerate(sizes)
    ]
    blocks = []
    for block in (toys.executor.map if toys.executor else map)(_test_block, tasks):
        blocks.append(block)
        if toys.advance:
            toys.advance(block.size)
    joined = [
        np.hstack(blocks[first : first + len(sizes)]) for first in range(0, len(blocks), len(sizes))
    ]
    if (worst := max(np.isnan(each).mean(axis=1).max() for each in joined)) > _FAILURES_ALLOWED:
        raise StatsError(
            f"The fits of {worst:.1%} of the toys did not converge: there is no result."
        )
    return joined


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
    return toy_statistics(likelihood, data, ensemble.parameters, ensemble.values)


def _fit_twice(likelihood: Likelihood, data: Vector, start: Vector, hold: int | None) -> Fits:
    """Fit, and give the failures a second try from the workspace's own start."""
    fits = fit(likelihood, data, start, hold=hold)
    if len(failed := np.flatnonzero(~fits.converged)):
        fresh = np.tile(likelihood.start, (len(failed), 1))
        fresh[:, likelihood.poi] = fits.parameters[failed, likelihood.poi]
        again = fit(likelihood, data[failed], fresh, hold=hold)
        for name in vars(fits):
            getattr(fits, name)[failed] = getattr(again, name)
    return fits
