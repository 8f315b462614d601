"""Stage 6: a binned fit for each estimator and pole, and the masses that it excludes."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...processors.tasks import as_finished
from ...stats.binned import binned_workspace, populated_bins
from ...stats.errors import StatsError
from ...stats.limits import upper_limit, with_scan
from ...stats.results import UpperLimit
from ...stats.toys import Toys
from ...stats.variations import relative_changes
from ...workflow.limit_files import HEPDATA, write_hepdata, write_workspace
from ...workflow.limit_results import describe
from ...workflow.progress import track
from ...workflow.stages import Run
from ...workflow.varied_histograms import write_varied
from .estimators import FEATURED, fit_variables
from .gain import compare, simulation_error
from .roles import pole_name
from .settings import Limit, Settings
from .spectra import CUTS, FB_PER_PB, Spectra, mass_edges

_POI = "xsec_fb"
_Workspace = dict[str, Any]


def run(stage: Run[Settings]) -> None:
    """Save the spectra, the yields and the limits in pb, and write the workspaces."""
    settings, spectra = stage.settings, Spectra.of(stage)
    names = fit_variables(settings.legs)
    found: dict[str, Any] = {
        name: {"limits": {}, **{cuts: spectra.describe(name, cuts) for cuts in CUTS}}
        for name in names
    }
    workspaces: dict[tuple[str, str], _Workspace] = {}
    starts: dict[str, list[int]] = {}
    edges, first = mass_edges(settings.limit)
    for name in names:
        try:
            starts[name] = populated_bins(list(spectra.backgrounds(name).values()))
            found[name]["edges"] = edges[first:][starts[name]].tolist()
            found[name]["coarse"] = spectra.is_coarse(name, starts[name])
            found[name]["fake_share"] = spectra.fake_share(name, starts[name])
            workspaces |= _workspaces(spectra, name, starts[name])
        except StatsError as error:
            found[name]["unavailable"] = str(error)

    task = partial(_set_limit, settings.limit, settings.seed)
    limits = as_finished(stage.pool.executor, task, workspaces.items(), stage.pool.in_flight)
    with track("setting limits", len(workspaces)) as advance:
        for ((name, pole), workspace), limit in limits:
            found[name]["limits"][pole] = _publish(stage, name, pole, workspace, limit)
            advance(1)
    for name, each in found.items():
        for pole, own in each["limits"].items():
            own["relative_error"] = simulation_error(spectra, starts, pole, name)
        each["limits"] = dict(sorted(each["limits"].items(), key=lambda item: float(item[0])))
        each["reach"] = _reaches(spectra, each["limits"])
    gain = compare(spectra, starts, {name: each["limits"] for name, each in found.items()})
    variations = _variations(stage, spectra, starts.get(FEATURED, [0])[0])
    saved = {"estimators": found, "gain": gain, "edges": edges.tolist(), "yields": spectra.yields()}
    stage.save(saved | {"variations": variations})


def mass_reach(
    poles: Sequence[float], limits: Sequence[float], theory: Sequence[float]
) -> dict[str, Any]:
    """Return the mass at which the limit first exceeds the theory, or a bound on that mass.

    >>> mass_reach([3000, 4000], [1.0, 1.0], [10.0, 0.1])
    {'mass': 3500.0, 'relation': '='}
    """
    points = list(zip(poles, np.log(np.divide(limits, theory)).tolist(), strict=True))
    if points[0][1] > 0:
        return {"mass": poles[0], "relation": "<"}
    for (low, excluded), (high, allowed) in pairwise(points):
        if allowed > 0:
            crossing = low + (high - low) * excluded / (excluded - allowed)
            return {"mass": round(crossing, 1), "relation": "="}
    return {"mass": poles[-1], "relation": ">"}


def _variations(stage: Run[Settings], spectra: Spectra, start: int) -> dict[str, Any]:
    """Write the varied spectra, and return the changes of the featured fit's events by sample."""
    edges, first = mass_edges(stage.settings.limit)
    varied = {
        name: {
            **{
                pole_name(pole): spectra.varied_signal(name, i)
                for i, pole in enumerate(spectra.poles)
            },
            "background": spectra.varied_background(name),
        }
        for name in fit_variables(stage.settings.legs)
    }
    by_path = {f"{name}/{sample}": own for name in varied for sample, own in varied[name].items()}
    write_varied(stage.public, edges, by_path)
    return {
        sample: relative_changes({side: each[first + start :] for side, each in by_side.items()})
        for sample, by_side in varied[FEATURED].items()
    }


def _workspaces(
    spectra: Spectra, estimator: str, starts: list[int]
) -> dict[tuple[str, str], _Workspace]:
    merged = {name: each.merged(starts) for name, each in spectra.backgrounds(estimator).items()}
    observed = spectra.observed(estimator)
    data = None if observed is None else np.add.reduceat(observed, starts)
    return {
        (estimator, pole_name(pole)): binned_workspace(
            spectra.signal(estimator, index).merged(starts), merged, data, _POI
        )
        for index, pole in enumerate(spectra.poles)
    }


def _set_limit(limit: Limit, seed: int, item: tuple[tuple[str, str], _Workspace]) -> UpperLimit:
    (estimator, pole), workspace = item
    try:
        toys = Toys(limit.toys, seed, bands=estimator == FEATURED)
        found = upper_limit(workspace, method=limit.method, toys=toys)
        return with_scan(found, workspace) if estimator == FEATURED else found
    except StatsError as error:
        raise StatsError(f"The fit of {estimator} at {pole} GeV: {error}") from None


def _publish(
    stage: Run[Settings], estimator: str, pole: str, workspace: _Workspace, limit: UpperLimit
) -> dict[str, Any]:
    observed, unit = stage.settings.unblind, 1 / FB_PER_PB
    write_workspace(stage.public / workspace_name(estimator, pole), workspace, observed=observed)
    if estimator == FEATURED:
        quantity = f"cross-section x branching fraction at {pole} GeV [pb]"
        folder = stage.public / HEPDATA / pole
        write_hepdata(folder, limit, workspace, quantity=quantity, unit=unit, observed=observed)
    return describe(limit, unit=unit, observed=observed)


def workspace_name(estimator: str, pole: str) -> str:
    """Return the place of a workspace in the run folder."""
    return f"workspaces/{estimator}-{pole}.json"


def _reaches(spectra: Spectra, limits: Mapping[str, Any]) -> dict[str, Any]:
    curves = {
        "expected": [each["expected"][2] for each in limits.values()],
        "observed": [each["observed"] for each in limits.values()],
    }
    theory = spectra.xsecs[: len(spectra.poles)].tolist()
    return {
        kind: mass_reach(spectra.poles, curve, theory)
        if curve and all(value and math.isfinite(value) for value in curve)
        else None
        for kind, curve in curves.items()
    }
