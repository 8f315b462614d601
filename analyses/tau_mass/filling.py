"""Sums the weighted candidates of all shards into bins of mass."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...processors.jagged import Vector
from ...processors.tau_candidates import Shift
from ...stats.jackknife import GROUPS, tally
from ...stats.variations import NOMINAL, Side
from ...workflow.events import (
    COLLISIONS,
    SIMULATION,
    Events,
    all_kinds,
    read_variations,
    shard_count,
    varied,
)
from ...workflow.progress import track
from ...workflow.stages import Run
from .candidates import Candidates, read_candidates
from .estimate import read_estimated
from .estimators import fit_variables
from .region import in_region
from .roles import pole_index
from .settings import Limit, Settings
from .tag_rates import varied_tagging
from .tagging import Tagging, mean_scale_factors, scale_factor_sums
from .unseen import hardness_sums, log_mass_per_hardness, selected_sums

_RANGE = (200, 10_000)
GENERATED_EDGES = np.arange(0, 14_001, 10)


def mass_edges(limit: Limit) -> tuple[Vector, int]:
    """Return the edges of all bins, whose outer ones are open, and the fit's first bin."""
    below, above = (math.log(end / limit.min_mass, limit.bin_ratio) for end in _RANGE)
    first = max(math.ceil(-below), 1)
    return limit.min_mass * limit.bin_ratio ** np.arange(-first, math.ceil(above) + 2), first


def fill(stage: Run[Settings], masses: list[float]) -> dict[Side, dict[Any, Any]]:
    """Return the sums of each variation's side, and the nominal ones, which hold the data too."""
    settings, sample_of = stage.settings, samples_of(stage, masses)
    count = len(masses) + len(settings.processes.backgrounds)
    by_side: dict[Side, Counter[Any]] = defaultdict(Counter)
    sums, kinds = by_side[NOMINAL], [kind for kind in all_kinds(stage) if kind != COLLISIONS]
    tagging = Tagging.of(stage)
    side_tagging = _tagging_by_side(stage, tagging)
    files_tagging = {
        variation.kind: varied_tagging(stage, tagging, variation)
        for variation in read_variations(stage)
        if variation.acts_on == "files"
    }
    with track("weighting events", sum(shard_count(stage, kind) for kind in kinds)) as advance:
        for kind, shard in ((k, each) for k in kinds for each in read_estimated(stage, k)):
            used = shard.where(sample_of[shard.column("dataset")] >= 0)
            of_kind = files_tagging.get(kind, tagging)
            sample, chance = (sample_of[used.column("dataset")], count), of_kind.chance(used)
            for side, events in _sides(stage, kind, shard.events):
                xsec = side_tagging.get(side, tagging).xsec(replace(used, events=events), chance)
                weight = settings.limit.luminosity * xsec
                by_side[side].update(_simulation(settings, used, weight, sample))
                by_side[side].update(
                    {"generated": _generated(events.as_produced, sample_of, masses)}
                )
                if side == NOMINAL:
                    sums.update(_statistics(settings, tagging, used, weight, sample))
            advance(1)
    for shard in read_estimated(stage, COLLISIONS):
        for name, axes in _bins(settings, shard).items():
            powers = [tally(shard.column("weight") ** power, *axes) for power in (1, 2)]
            sums.update({("data", name): powers[0], ("data_variance", name): powers[1]})
    return {side: dict(counter) for side, counter in by_side.items()}


def _sides(stage: Run[Settings], kind: str, events: Events) -> Iterator[tuple[Side, Events]]:
    if kind == SIMULATION:
        yield NOMINAL, events
    yield from varied(stage, kind, events)


def _tagging_by_side(stage: Run[Settings], tagging: Tagging) -> dict[Side, Tagging]:
    """Vary the scale factors also for the fakes of events that fail the trigger."""
    sums: dict[Side, Any] = defaultdict(int)
    of_factors = {(v.source, v.side) for v in read_variations(stage) if v.acts_on == "correction"}
    if tagging.trigger is not None and of_factors:
        for shard in read_candidates(stage):
            for side, events in varied(stage, SIMULATION, shard.events):
                if side in of_factors:
                    sums[side] += scale_factor_sums(events)
    return {side: replace(tagging, scale_factors=mean_scale_factors(sums[side])) for side in sums}


def samples_of(stage: Run[Settings], masses: list[float]) -> Vector:
    """Return each dataset's sample, or -1."""
    processes = stage.settings.processes
    process = np.array(["" if each.is_data else each.process for each in stage.datasets])
    matches = [process == name for name in (processes.signal, *processes.backgrounds)]
    backgrounds = len(masses) + np.arange(len(processes.backgrounds))
    return np.asarray(np.select(matches, [pole_index(masses, stage.datasets), *backgrounds], -1))


def _bins(settings: Settings, candidates: Candidates) -> dict[str, list[tuple[Vector, int]]]:
    """Return the axes of region and mass for each fit."""
    table, edges = candidates.table, mass_edges(settings.limit)[0]
    region = (in_region(table, settings.region), 2)
    return {
        name: [region, (np.digitize(table[column], edges[1:-1]), len(edges) - 1)]
        for name, column in fit_variables(settings.legs).items()
    }


def _simulation(
    settings: Settings, candidates: Candidates, weight: Vector, sample: tuple[Vector, int]
) -> dict[Any, Any]:
    axes = (sample, (candidates.real, 2), (candidates.table["shift"], len(Shift)))
    sums: dict[Any, Any] = {}
    for name, place in _bins(settings, candidates).items():
        sums["events", name] = tally(weight, *axes, *place)
        sums["variance", name] = tally(weight**2, *axes, *place)
    return sums


def _statistics(
    settings: Settings,
    tagging: Tagging,
    candidates: Candidates,
    weight: Vector,
    sample: tuple[Vector, int],
) -> dict[Any, Any]:
    """Return the sums that say how well the simulation knows the nominal spectra."""
    chance, weight = tagging.chance(candidates), weight * candidates.nominal
    group = (candidates.events.group[candidates.event], GROUPS)
    counted = {
        "predicted_tags": chance,
        "counted_tags": candidates.table["tagged"],
        "tag_variance": chance * (1 - chance),
    }
    sums: dict[Any, Any] = {
        key: tally(counted[key] * candidates.nominal, sample) for key in counted
    }
    sums["hardness"] = hardness_sums(settings, tagging, candidates.events)
    inside = in_region(candidates.table, settings.region) & candidates.nominal
    rate_error, selected = weight * tagging.rate_error(candidates), candidates.where(inside)
    for name, (region, mass_bin) in _bins(settings, candidates).items():
        mass = selected.table[fit_variables(settings.legs)[name]]
        sums["by_group", name] = tally(weight, group, sample, region, mass_bin)
        sums["rate_error", name] = tally(rate_error, sample, region, mass_bin)
        sums["selected", name] = selected_sums(
            candidates, weight * inside, mass_bin, len(tagging.counted)
        )
        sums["log_mass_per_hardness", name] = log_mass_per_hardness(selected, mass, settings.legs)
    return sums


def _generated(events: Events, sample_of: Vector, masses: list[float]) -> Vector:
    """Histogram each resonance's generated masses, before any cut."""
    sample = sample_of[events.dataset]
    signal = (sample >= 0) & (sample < len(masses))
    mass_bin = np.digitize(events.column("truth", "mass")[signal], GENERATED_EDGES[1:-1])
    axes = (sample[signal], len(masses)), (mass_bin, len(GENERATED_EDGES) - 1)
    return tally(events.produced_xsec[signal], *axes)
