"""Takes the yields of a search to the limits of all its points, and to the fit that is shown."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....processors.tasks import as_finished, write_atomically
from ....stats.errors import StatsError
from ....stats.goodness import LEAST_P_VALUE
from ...progress import track
from ...stages import Run
from ..declaration import Declaration, Fit
from ..learning import variable_at
from ..processes import Roles
from ..yields import Yields
from .background import BackgroundFit, correlations_of
from .checks import check_yields
from .files import published, write_files
from .hypotheses import Hypotheses
from .model.templates import Templates
from .point import PointTask, is_quick, rank, set_limit
from .results import FitResult, PointLimit
from .scan import exclusions, global_significance

_FEW_POINTS = 5
"""So few asymptotic limits take less time than workers need to start."""


def fit_search(stage: Run[Any], declaration: Declaration, yields: Yields) -> FitResult:
    """Return all results of the fit, and write the workspaces and the HEPData tables."""
    fit = declaration.fit
    assert fit is not None
    check_yields(fit, yields)
    templates = Templates(yields, fit, Roles.of(declaration, stage.datasets).signal_processes)
    result = FitResult(limits=signal_points(templates), level=fit.level)
    groups, tasks = _prepare(declaration, templates, result.limits)
    result.limits |= _set_limits(stage, fit, declaration.seed, tasks)
    workspaces = {
        name: published(task.workspace, result.limits[name], observed=task.observed)
        for name, task in tasks.items()
    }
    write_files(stage.public, result, workspaces)

    result.excluded = exclusions(result.limits)
    result.treated = [e for e in templates.log.values() if e.region in fit.disjoint_regions]
    _add_goodness(result, groups)
    if not declaration.trial:  # Its data are scaled up, and so are their fluctuations.
        _add_control_misfit(result, groups)
    _add_global_significance(result, groups, declaration.seed)
    if tasks:
        result.shown = shown = fit.show if fit.show in tasks else _most_telling(result, tasks)
        _add_shown_fit(result, next(group for group in groups if shown in group.points), shown)
    return result


def signal_points(templates: Templates) -> dict[str, PointLimit]:
    """Return the point of each signal dataset, as yet without a limit."""
    return {
        name: PointLimit(
            process=templates.signal_processes[name],
            mass=point.mass,
            parameters=dict(point.parameters),
            xsec=point.xsec,
        )
        for name, point in templates.yields.signals.items()
    }


def _prepare(
    declaration: Declaration, templates: Templates, points: Mapping[str, PointLimit]
) -> tuple[list[Hypotheses], dict[str, PointTask]]:
    """Return a task for each point that has a workspace; the others get the reason."""
    regions, by_variables = templates.fit.variables, dict[tuple[str, ...], list[str]]()
    for name in points:
        variables = tuple(variable_at(declaration, fitted, name) for fitted in regions.values())
        by_variables.setdefault(variables, []).append(name)
    groups, tasks = [], dict[str, PointTask]()
    for variables, names in by_variables.items():
        try:
            by_region = dict(zip(regions, variables, strict=True))
            group = Hypotheses(declaration, templates, by_region, names)
            tasks |= {name: _task(group, name, points[name]) for name in group.signals}
            groups.append(group)
            reasons = group.workspace_errors
        except StatsError as error:
            reasons = dict.fromkeys(names, str(error))
        for name, reason in reasons.items():
            points[name].unavailable = reason
    return groups, tasks


def _task(group: Hypotheses, name: str, point: PointLimit) -> PointTask:
    signal = group.signals[name]
    known = {"signal_outside": signal.outside, "notes": list(signal.notes)}
    return PointTask(
        point.model_copy(update=known),
        group.workspace(name),
        group.is_observed,
        group.untreated_workspace(name),
    )


def _set_limits(
    stage: Run[Any], fit: Fit, seed: int, tasks: Mapping[str, PointTask]
) -> dict[str, PointLimit]:
    """Keep each limit on arrival, so that an interrupted run need not repeat it."""
    paths = {name: stage.scratch / f"limit-{index}.json" for index, name in enumerate(tasks)}
    waiting = [(paths[name], task) for name, task in tasks.items() if not paths[name].exists()]
    is_small = len(waiting) <= _FEW_POINTS and all(is_quick(fit, task) for _, task in waiting)
    pool = stage.pool.for_job(is_small=is_small)
    with track("setting limits", len(waiting)) as advance:
        if len(waiting) == 1:  # Its toys, if it needs any, get all workers.
            [(path, task)] = waiting
            write_atomically(path, set_limit(fit, seed, task, pool.executor).model_dump_json())
        else:
            work = partial(_stored_limit, fit, seed)
            for (path, _), text in as_finished(pool.executor, work, waiting, pool.in_flight):
                write_atomically(path, text)
                advance(1)
    return {name: PointLimit.model_validate_json(path.read_bytes()) for name, path in paths.items()}


def _stored_limit(fit: Fit, seed: int, item: tuple[Path, PointTask]) -> str:
    return set_limit(fit, seed, item[1]).model_dump_json()


def _add_goodness(result: FitResult, groups: Sequence[Hypotheses]) -> None:
    tested = [(group, group.goodness) for group in groups if group.goodness]
    result.goodness_of_fit = min((goodness.p_value for _, goodness in tested), default=None)
    for group, goodness in tested:
        if goodness.reason and group.is_observed:
            result.warnings = [goodness.reason]
        elif goodness.reason:
            result.no_observed_limit = (
                f"{goodness.reason} Check the luminosity, the cross-sections, the uncertainties "
                "and that no data or background is missing. An excess may be a signal that is not "
                "among the points. require_good_fit = false gives the limits all the same."
            )
            for name in group.signals:
                result.limits[name].notes.append("The model does not describe the data.")


def _add_control_misfit(result: FitResult, groups: Sequence[Hypotheses]) -> None:
    """Warn if the blind regions' Asimov data come from a fit that the control regions refute."""
    fits = [group.background_fit for group in groups if group.signals and not group.goodness]
    if bad := [fit for fit in fits if fit.p_value < LEAST_P_VALUE]:
        result.warnings.append(
            f"The background does not describe the data in {', '.join(bad[0].regions)} "
            f"(p < {LEAST_P_VALUE:g}), so the expected limits, which rest on that fit, are only a "
            "guide. Check the luminosity, the cross-sections, the uncertainties and that no data "
            "or background is missing."
        )


def _add_global_significance(result: FitResult, groups: Sequence[Hypotheses], seed: int) -> None:
    local = {n: p.local_significance for n, p in result.limits.items() if p.local_significance}
    if not local:
        return
    try:
        correlations = None
        if len(groups) == 1 and len(local) > 1:
            signals = [groups[0].signals[name] for name in local]
            correlations = correlations_of(signals, groups[0].channels, groups[0].data)
        result.global_significance = global_significance(local, correlations, seed)
    except StatsError as error:
        result.notes.append(f"There is no global significance. {error}")


def _most_telling(result: FitResult, names: Mapping[str, object]) -> str:
    """Return the point with an excess of over 2σ, or else the one at the edge of the exclusion."""
    excess = result.global_significance
    if excess and excess.p_value < 0.025:
        return excess.point
    strengths = {name: result.limits[name].strength(observed=False) for name in names}
    return min(names, key=lambda name: abs(math.log(strengths[name] or math.inf)))


def _add_shown_fit(result: FitResult, group: Hypotheses, shown: str) -> None:
    result.notes += group.notes
    try:
        result.ranking = rank(group.workspace(shown))
    except StatsError as error:
        result.notes.append(f"There are no pulls and no ranking. {error}")
    try:
        background = group.background_fit
    except StatsError as error:
        result.notes.append(f"The regions are shown before the fit. {error}")
        background = BackgroundFit()
    result.fitted_to = list(background.regions)
    result.normalisations = background.normalisations(group.templates.fit.free)
    result.notes += [
        f"The shown regions do not measure {name!r}, so the blind ones expect it as simulated."
        for name in background.held
    ]
    for channel in (*group.channels, *group.backgrounds.validation):
        whole = group.templates.nominal(shown, channel.region, channel.variable)
        is_fitted = channel.region in group.templates.fit.disjoint_regions
        signal = np.maximum(channel.binning.apply(whole), 0)
        result.regions.append(background.yields(channel, signal, is_fitted=is_fitted))
