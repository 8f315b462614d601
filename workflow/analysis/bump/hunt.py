"""Takes the yields of a bump hunt to the limits and significances of all its points."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ....processors.tasks import as_finished
from ....stats.errors import StatsError
from ...progress import track
from ...stages import Run
from ..declaration import Declaration, Fit
from ..fitting.files import write_files
from ..fitting.fitter import signal_points
from ..fitting.model.templates import Templates
from ..fitting.results import FitResult, GlobalSignificance
from ..fitting.scan import exclusions, global_significance
from ..processes import Roles
from ..yields import Yields
from .hypotheses import Hunt
from .point import Hypothesis, Outcome, examine, is_bad_fit
from .results import BumpResult

_FEW_POINTS = 3


def hunt_bumps(stage: Run[Any], declaration: Declaration, yields: Yields) -> BumpResult:
    """Return all results of the hunt, and write the workspaces and the HEPData tables."""
    fit = declaration.fit
    assert fit is not None
    assert fit.bump is not None
    [(region, variable)] = fit.variables.items()
    processes = Roles.of(declaration, stage.datasets).signal_processes
    # Smoothing would flatten the shift of a narrow peak.
    templates = Templates(yields, fit, processes, is_treated=False)
    hunt = Hunt(declaration, templates, fit.bump, region, variable)
    result = FitResult(limits=hunt.peaks() or signal_points(templates), level=fit.level)
    hypotheses = {}
    for name, point in result.limits.items():
        try:
            hypotheses[name] = hunt.hypothesis(name, point)
        except StatsError as error:
            point.unavailable = str(error)
    outcomes = _examine_all(stage, fit, declaration.seed, hypotheses, result)

    write_files(stage.public, result, {name: outcomes[name].workspace for name in outcomes})
    result.excluded = exclusions(result.limits)
    result.global_significance = _global_significance(hypotheses, outcomes, declaration.seed)
    if fit.require_good_fit and (excess := result.global_significance):
        # Beside a resonance, every badly fitted point would seem to be a discovery.
        for name, outcome in outcomes.items():
            if is_bad_fit(outcome.function) and name != excess.point:
                result.limits[name].local_significance = None
    drawn = _add_shown(result, fit, outcomes)
    quantity = "cross-section times acceptance" if yields.luminosity else "events"
    return BumpResult(
        fit=result,
        quantity=quantity if fit.bump.peaks else "cross-section",
        fitted_to=hunt.fitted_to,
        functions={name: outcome.function for name, outcome in outcomes.items()},
        spectra={name: outcomes[name].spectrum for name in drawn},
    )


def _examine_all(
    stage: Run[Any], fit: Fit, seed: int, hypotheses: Mapping[str, Hypothesis], result: FitResult
) -> dict[str, Outcome]:
    """Return the outcomes in the order of the points, and enter each point into ``result``."""
    pool, outcomes = stage.pool.for_job(is_small=len(hypotheses) <= _FEW_POINTS), {}
    work = partial(examine, fit, seed)
    with track("hunting bumps", len(hypotheses)) as advance:
        for task, outcome in as_finished(pool.executor, work, hypotheses.values(), pool.in_flight):
            name = task.signal.name
            if isinstance(outcome, str):
                result.limits[name].unavailable = outcome
            else:
                result.limits[name], outcomes[name] = outcome.point, outcome
            advance(1)
    return {name: outcomes[name] for name in hypotheses if name in outcomes}


def _global_significance(
    hypotheses: Mapping[str, Hypothesis], outcomes: Mapping[str, Outcome], seed: int
) -> GlobalSignificance | None:
    tests = {name: outcome.point.local_significance for name, outcome in outcomes.items()}
    if not (local := {name: test for name, test in tests.items() if test}):
        return None
    starts = {name: hypotheses[name].channel.binning.cuts[:-1] for name in local}
    directions = np.zeros((len(local), max(places[-1] for places in starts.values()) + 1))
    for row, name in enumerate(local):
        directions[row, starts[name]] = outcomes[name].direction
    correlations = directions @ directions.T
    np.fill_diagonal(correlations, 1)
    return global_significance(local, correlations, seed)


def _add_shown(result: FitResult, fit: Fit, outcomes: Mapping[str, Outcome]) -> list[str]:
    """Return the points whose fits are drawn: the one asked for, the largest excess, the worst."""
    if not outcomes:
        return []
    names, excess = list(outcomes), result.global_significance
    wanted = fit.show, excess.point if excess else None
    drawn = [name for name in wanted if name and name in outcomes] or [names[len(names) // 2]]
    result.shown = drawn[0]
    tested = {n: p for n in names if (p := outcomes[n].function.goodness_of_fit) is not None}
    if tested:
        worst = min(tested, key=tested.__getitem__)
        result.goodness_of_fit = tested[worst]
        drawn.append(worst)
    if bad := [name for name in names if is_bad_fit(outcomes[name].function)]:
        result.warnings.append(_bad_fits(bad, len(names), withheld=fit.require_good_fit))
    return list(dict.fromkeys(drawn))


def _bad_fits(bad: list[str], points: int, *, withheld: bool) -> str:
    where = bad[0] if len(bad) == 1 else f"{len(bad)} of {points} points, {bad[0]} to {bad[-1]}"
    limits = "They get no observed limit, and their other numbers" if withheld else "Their numbers"
    return (
        f"Function and signal do not describe the data at {where}. {limits} are only a guide. "
        "Look at the fit's residuals: narrow the range or the window, try another function, or "
        "check the peak's shape. A resonance also spoils the fits of its neighbours."
    )
