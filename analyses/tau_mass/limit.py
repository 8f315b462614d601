"""Stage 6: a binned fit for each estimator and pole, and the masses that it excludes."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...processors.tasks import as_finished
from ...stats.binned import binned_workspace
from ...stats.errors import StatsError
from ...stats.limits import upper_limit, with_scan
from ...stats.results import UpperLimit
from ...stats.toys import Toys
from ...stats.variations import relative_changes
from ...workflow.histogram_files import write_varied
from ...workflow.limit_files import HEPDATA, write_hepdata, write_workspace
from ...workflow.limit_results import describe
from ...workflow.progress import track
from ...workflow.stages import Run
from .agreement import check_data, disagreement
from .estimators import FEATURED, fit_variables
from .filling import mass_edges
from .gain import compare, simulation_error
from .roles import pole_name
from .settings import Limit, Settings
from .spectra import CUTS, FB_PER_PB, Spectra

_POI = "xsec_fb"
_Workspace = dict[str, Any]


def run(stage: Run[Settings]) -> None:
    """Save the spectra, the yields and the limits in pb, and write the workspaces."""
    settings, spectra = stage.settings, Spectra.of(stage)
    fits: dict[str, Any] = {
        name: {"limits": {}, **{cuts: spectra.describe(name, cuts) for cuts in CUTS}}
        for name in fit_variables(settings.legs)
    }
    starts: dict[str, list[int]] = {}
    for name, fit in fits.items():
        try:
            bins = spectra.fit_starts(name)
            fit.update(_describe_bins(spectra, name, bins))
            starts[name] = bins
        except StatsError as error:
            fit["unavailable"] = str(error)
    checks = check_data(spectra, starts) if settings.unblind else {}
    # Data that the model does not describe would spoil the expected limits too, through the fit.
    withheld = disagreement(checks)
    observed = settings.unblind and not withheld
    workspaces = {
        (name, pole): workspace
        for name, bins in starts.items()
        for pole, workspace in _workspaces(spectra, name, bins, observed=observed).items()
    }

    task = partial(_set_limit, settings.limit, settings.seed)
    limits = as_finished(stage.pool.executor, task, workspaces.items(), stage.pool.in_flight)
    with track("setting limits", len(workspaces)) as advance:
        for ((name, pole), workspace), limit in limits:
            published = _publish(stage, (name, pole), workspace, limit, observed=observed)
            error_share = simulation_error(spectra, starts, pole, name)
            fits[name]["limits"][pole] = published | {"relative_error": error_share}
            advance(1)
    for fit in fits.values():
        fit["limits"] = dict(sorted(fit["limits"].items(), key=lambda item: float(item[0])))
        fit["reach"] = _reaches(spectra, fit["limits"])
    stage.save(
        {
            "estimators": fits,
            "gain": compare(spectra, starts, {name: fit["limits"] for name, fit in fits.items()}),
            "edges": mass_edges(settings.limit)[0].tolist(),
            "yields": spectra.yields(),
            "variations": _variations(stage, spectra, starts.get(FEATURED, [0])[0]),
            "goodness_of_fit": {name: goodness.p_value for name, goodness in checks.items()},
            "no_observed_limit": withheld,
        }
    )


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
        sample: relative_changes(
            {side: np.asarray(bins.events)[first + start :] for side, bins in by_side.items()}
        )
        for sample, by_side in varied[FEATURED].items()
    }


def _describe_bins(spectra: Spectra, estimator: str, starts: list[int]) -> dict[str, Any]:
    """Return what the report says of a fit's bins, or raise if they hold no signal of any pole."""
    if not spectra.signals(estimator, starts):
        raise StatsError("No signal event lies in the fit's range.")
    unseen = spectra.unseen[estimator]
    errors = np.sqrt(spectra.unseen_variance(estimator, starts))
    return {
        "edges": unseen.edges[starts].tolist(),
        "coarse": spectra.is_coarse(estimator, starts),
        "fake_share": spectra.fake_share(estimator, starts),
        "unseen": {
            name: row.tolist() for name, row in zip(unseen.names, errors, strict=True) if row.any()
        },
    }


def _workspaces(
    spectra: Spectra, estimator: str, starts: list[int], *, observed: bool
) -> dict[str, _Workspace]:
    backgrounds = spectra.fitted_backgrounds(estimator, starts)
    data = np.add.reduceat(spectra.observed(estimator), starts) if observed else None
    return {
        pole: binned_workspace(signal, backgrounds, data, _POI)
        for pole, signal in spectra.signals(estimator, starts).items()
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
    stage: Run[Settings],
    fit: tuple[str, str],
    workspace: _Workspace,
    limit: UpperLimit,
    *,
    observed: bool,
) -> dict[str, Any]:
    (estimator, pole), unit = fit, 1 / FB_PER_PB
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
    places = [spectra.names.index(pole) for pole in limits]
    poles, theory = [spectra.poles[place] for place in places], spectra.xsecs[places].tolist()
    return {
        kind: mass_reach(poles, curve, theory)
        if curve and all(value and math.isfinite(value) for value in curve)
        else None
        for kind, curve in curves.items()
    }
