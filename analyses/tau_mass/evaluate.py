"""Stage 5: each estimator's response and resolution, on resonances and on the continuum."""

from collections import Counter
from typing import Any

import numpy as np

from ...processors.errors import InputError
from ...processors.jagged import Vector
from ...processors.met_resolution import MetResolution
from ...stats import response
from ...stats.jackknife import GROUPS, jackknife, ratio, tally
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.events import shard_count
from ...workflow.progress import track
from ...workflow.stages import Run
from .candidates import Candidates, continuum, measured_part
from .estimate import met_resolution, read_estimated
from .estimators import KAPPAS, SVFIT_READINGS, estimator_names, svfit_masses
from .roles import pole_index, pole_name, poles
from .settings import Settings
from .tagging import Tagging

PROFILE_EDGES = np.geomspace(300, 10_000, 9)
"""The bins in generated mass of the continuum's figures. The outer ones are open."""
SHAPE_STEP = 10
SHAPE_EDGES = response.RATIO_EDGES[::SHAPE_STEP]


def run(stage: Run[Settings]) -> None:
    """Save the figures by estimator and pole, SVfit's by kappa, and the intervals' coverage."""
    settings = stage.settings
    tagging, resolution = Tagging.of(stage), met_resolution(stage)
    sums: Counter[Any] = Counter()
    with track("comparing", shard_count(stage)) as advance:
        for shard in read_estimated(stage):
            signal = shard.where(shard.of_process(settings.processes.signal) & shard.nominal)
            sums.update(_resonance_sums(stage, signal, tagging, resolution))
            sums.update(
                _continuum_sums(settings, continuum(shard, settings, measured_part(settings)))
            )
            advance(1)
    totals: dict[Any, Any] = dict(sums)
    names = [pole_name(pole) for pole in poles(settings, stage.datasets)]
    for name, events in zip(names, totals["events"], strict=True):
        if events < MIN_EFFECTIVE_EVENTS:
            raise InputError(
                f"Only {events:.0f} events of the resonance at {name} GeV pass the cuts. "
                "Loosen them, or give more events."
            )
    stage.save(_figures(totals, names, estimator_names(settings.legs)))


def _resonance_sums(
    stage: Run[Settings], signal: Candidates, tagging: Tagging, resolution: MetResolution | None
) -> dict[Any, Any]:
    true, group = signal.generated_mass, signal.events.group[signal.event]
    if not np.all(true > 0):
        raise InputError("A signal event has no Z, W, Z' or W' among its generated particles.")
    weight = tagging.xsec(signal)
    masses = poles(stage.settings, stage.datasets)
    pole = (pole_index(masses, stage.datasets)[signal.column("dataset")], len(masses))
    estimates: dict[Any, Vector] = {
        name: signal.table[name] for name in estimator_names(stage.settings.legs)
    }
    sums: dict[Any, Any] = {
        "events": tally(signal.real, pole),
        "covered": _covered(signal, weight, pole),
    }
    if resolution:
        sums["failed"] = _share_sums(signal.table["svfit_failed"], weight, group, pole)
        for kappa in KAPPAS:
            fitted = svfit_masses(resolution, signal.table, signal.column("jet_sums"), kappa)
            estimates |= {(kappa, reading): fitted[reading] for reading in SVFIT_READINGS}
    return sums | {
        ("resonance", name): response.tally_ratios(mass / true, weight, group, pole)
        for name, mass in estimates.items()
    }


def _continuum_sums(settings: Settings, test: Candidates) -> dict[Any, Any]:
    true, weight = test.generated_mass, test.events.unit_weight[test.event]
    place = (np.digitize(true, PROFILE_EDGES[1:-1]), len(PROFILE_EDGES) - 1)
    group = test.events.group[test.event]
    return {
        "continuum_events": tally(np.ones(len(test)), place),
        "continuum_covered": _covered(test, weight, place),
        **{
            ("continuum", name): response.tally_ratios(
                test.table[name] / true, weight, group, place
            )
            for name in estimator_names(settings.legs)
        },
    }


def _covered(candidates: Candidates, weight: Vector, axis: tuple[Vector, int]) -> Vector:
    true = candidates.generated_mass
    inside = (candidates.table["low"] <= true) & (true <= candidates.table["high"])
    return _share_sums(inside, weight, candidates.events.group[candidates.event], axis)


def _share_sums(chosen: Vector, weight: Vector, group: Vector, axis: tuple[Vector, int]) -> Vector:
    return tally(weight, (group, GROUPS), axis, (chosen, 2))


def _share(by_group: Vector) -> list[float]:
    """Return the share of the chosen events with its error."""
    found = jackknife(lambda sums: ratio(sums["n"][1], sums["n"].sum()), {"n": by_group})
    return [float(each) for each in found]


def _figures(sums: dict[Any, Any], names: list[str], estimators: tuple[str, ...]) -> dict[str, Any]:
    def by_pole(key: Any, figure: Any = response.figures) -> dict[str, Any]:
        return {name: figure(sums[key][:, index]) for index, name in enumerate(names)}

    def by_mass(key: Any, figure: Any) -> list[Any]:
        enough = sums["continuum_events"] >= MIN_EFFECTIVE_EVENTS
        return [figure(sums[key][:, index]) if ok else None for index, ok in enumerate(enough)]

    found = {
        "estimators": {name: by_pole(("resonance", name)) for name in estimators},
        "shapes": {name: by_pole(("resonance", name), _shape) for name in estimators},
        "continuum": {name: by_mass(("continuum", name), response.figures) for name in estimators},
        "coverage": {
            "continuum": _share(sums["continuum_covered"].sum(axis=1)),
            "by_mass": by_mass("continuum_covered", _share),
            "resonances": by_pole("covered", _share),
        },
    }
    if "failed" in sums:
        found["svfit"] = {
            "failed": by_pole("failed", _share),
            "scan": [
                {
                    "kappa": kappa,
                    "reading": reading,
                    "figures": by_pole(("resonance", (kappa, reading))),
                }
                for reading in SVFIT_READINGS
                for kappa in KAPPAS
            ],
        }
    return found


def _shape(by_group: Vector) -> list[float]:
    fine = response.histogram(by_group).sum(axis=0)
    coarse = np.add.reduceat(fine, np.arange(len(SHAPE_EDGES) - 1) * SHAPE_STEP)
    return list((coarse / fine.sum()).tolist())
