"""The limit and the significance of one signal point, as a worker computes them."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ....stats import asymptotic, limits
from ....stats.bayes import workspace_limit
from ....stats.diagnostics import diagnose
from ....stats.errors import StatsError
from ....stats.likelihood import Likelihood
from ....stats.profile import Profile
from ....stats.results import UpperLimit, missing_bands
from ....stats.toys import Toys, default_count
from ....stats.workspaces import Spec
from ...limit_results import numbers
from ..declaration.fit import Fit
from .model.channels import norm_name
from .results import MEDIAN, NOTABLE_TREATMENT, Estimate, Impact, PointLimit, Ranking, Significance

_NO_EVENT = 1e-6
"""Less is what a bound leaves in an empty bin, and no excess."""
_METHODS: dict[str, limits.Choice] = {"auto": "auto", "cls": "asymptotic", "toys": "toys"}


@dataclass(frozen=True)
class PointTask:
    """A workspace, and the result into which its limit goes."""

    point: PointLimit
    workspace: Spec
    observed: bool
    """Whether the workspace holds collision data in all regions."""
    untreated: Spec | None = None
    """The same without smoothing and pruning, if they changed anything."""
    likelihood_of: Callable[[Spec], Likelihood] = Likelihood
    """A bump hunt adds its function to the workspace."""


def set_limit(fit: Fit, seed: int, task: PointTask, executor: Executor | None = None) -> PointLimit:
    """Return the point with its limit, or with the reason why it has none."""
    point = task.point
    try:
        profile = Profile(task.likelihood_of(task.workspace))
        method: limits.Choice = "auto" if fit.method == "bayes" else _METHODS[fit.method]
        toys = None
        if limits.needs_toys(profile, method):
            toys = Toys(fit.toys or default_count(profile.likelihood), seed, executor)
        limit = _upper_limit(profile, fit, seed, toys)
        notes = [note for note in limit.notes if task.observed or note != limits.NOT_COUNTS]
        notes += _bounds_reached(profile, limit, fit)
        limit = dataclasses.replace(limit, notes=tuple(map(_as_settings, notes)))
        point = point.with_limit(limit, point.xsec or 1, observed=task.observed)
    except StatsError as error:
        return point.model_copy(update={"unavailable": _as_settings(str(error))})
    try:
        if task.observed:
            test = limits.discovery(profile, method=method, toys=toys)
            point.local_significance = Significance.of(test)
        if point.xsec:
            point.expected_significance = _expected_significance(profile)
    except StatsError as error:
        point.notes.append(f"There is no significance. {error}")
    if task.untreated:
        _compare_with_untreated(point, profile, task.untreated, fit.level)
    return point


def is_quick(fit: Fit, task: PointTask) -> bool:
    """Whether the point's limit needs no toys."""
    if fit.method != "auto":
        return fit.method == "cls"
    try:
        return not limits.needs_toys(Profile(Likelihood(task.workspace)))
    except StatsError:
        return True


def rank(workspace: Spec) -> Ranking:
    """Return the pulls and the impacts of a workspace's free fit."""
    likelihood = Likelihood(workspace)
    result = diagnose(likelihood)
    fit, ranking = result.fit, result.ranking
    impacts = {
        name: Impact(
            pull=Estimate(value=ranking.bestfit[index], error=ranking.uncertainty[index]),
            prefit_up=ranking.prefit_up[index],
            prefit_down=ranking.prefit_down[index],
            postfit_up=ranking.postfit_up[index],
            postfit_down=ranking.postfit_down[index],
        )
        for index, name in enumerate(ranking.labels)
    }
    return Ranking(
        strength=Estimate(value=fit.bestfit[likelihood.poi], error=fit.uncertainty[likelihood.poi]),
        pulls={name: Estimate(value=v, error=e) for name, (v, e) in result.pulls.items()},
        impacts=impacts,
    )


def _as_settings(advice: str) -> str:
    """Spell the options of ``rarefind limit`` as ``[fit]`` has them."""
    return advice.replace("--method toys", 'method = "toys"').replace("--toys ", "toys = ")


def _upper_limit(profile: Profile, fit: Fit, seed: int, toys: Toys | None) -> UpperLimit:
    if fit.method != "bayes":
        method: limits.Choice = "toys" if toys else "asymptotic"
        return limits.upper_limit(profile, level=fit.level, method=method, toys=toys)
    bayesian = workspace_limit(profile.likelihood, level=fit.level, seed=seed)
    limit = UpperLimit(bayesian.observed, bayesian.expected or (), fit.level, "bayes")
    return dataclasses.replace(limit, notes=(*profile.likelihood.notes, *missing_bands(limit)))


def _expected_significance(profile: Profile) -> float | None:
    """Test the Asimov data of the fitted background with the theory's signal."""
    likelihood = profile.likelihood
    data = likelihood.asimov(likelihood.at_poi(profile.null, 1))
    counts = data[: likelihood.bins]
    counts[counts < _NO_EVENT] = 0
    return numbers([asymptotic.discovery(Profile(likelihood, data)).significance])[0]


def _bounds_reached(profile: Profile, limit: UpperLimit, fit: Fit) -> Iterator[str]:
    """Name the parameters that a bound stops, without signal or at the limit."""
    likelihood = profile.likelihood
    fitted = np.vstack([profile.null, profile.conditional(np.array([limit.observed]))[0]])
    names = np.array(likelihood.config.par_names)
    # A bin's factor at zero only says that the bin is empty.
    has_floor = (likelihood.lower < 0) | np.isin(names, [norm_name(name) for name in fit.free])
    stopped = (fitted >= likelihood.upper) | (has_floor & (fitted <= likelihood.lower + 1e-6))
    if len(reached := names[stopped.any(axis=0) & ~likelihood.fixed]):
        yield (
            f"The limit depends on a bound of {', '.join(reached)}, and not on the data alone. "
            "Check that the control regions constrain the backgrounds."
        )


def _compare_with_untreated(point: PointLimit, profile: Profile, other: Spec, level: float) -> None:
    try:
        treated, untreated = (
            asymptotic.upper_limit(model.asimov, level, explore=False).expected[MEDIAN]
            for model in (profile, Profile(Likelihood(other)))
        )
    except StatsError as error:
        point.notes.append(f"Without smoothing and pruning there is no limit to compare. {error}")
        return
    if math.isfinite(ratio := untreated / treated):
        point.untreated_ratio = ratio
        if ratio > NOTABLE_TREATMENT:
            point.notes.append(
                f"Without smoothing and pruning the expected limit is {ratio - 1:.0%} weaker."
            )
