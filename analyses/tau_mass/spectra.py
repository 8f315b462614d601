"""Each estimator's spectrum of signals, backgrounds and data, at the run's luminosity."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector
from ...processors.tau_candidates import Shift
from ...stats.binned import Template
from ...stats.jackknife import GROUPS, ratio, tally
from ...stats.variations import NOMINAL, Side, paired
from ...workflow.events import COLLISIONS, SIMULATION, Events, all_kinds, shard_count, varied
from ...workflow.progress import track
from ...workflow.stages import Run
from .calibrate import tag_rates
from .candidates import Candidates
from .estimate import read_estimated
from .estimators import FEATURED, fit_variables
from .region import in_region
from .roles import pole_index, pole_name, poles
from .settings import Limit, Settings

PEAK = 0.8
"""An event above this fraction of its pole counts as resonant."""
FB_PER_PB = 1000
CUTS = {"selected": slice(0, 2), "control": slice(0, 1), "region": slice(1, 2)}
"""The selected events, those outside the signal region, and those inside."""
_MOST_IN_LAST_BIN = 5
_WIDEST_BIN = 2
_RANGE = (200, 10_000)
_GENERATED_EDGES = np.arange(0, 14_001, 10)


def mass_edges(limit: Limit) -> tuple[Vector, int]:
    """Return the edges of all bins, whose outer ones are open, and the fit's first bin."""
    below, above = (math.log(end / limit.min_mass, limit.bin_ratio) for end in _RANGE)
    first = max(math.ceil(-below), 1)
    return limit.min_mass * limit.bin_ratio ** np.arange(-first, math.ceil(above) + 2), first


@dataclass(frozen=True)
class Spectra:
    """Sums over the unseen candidates by [sample, fake or real, shift, out or in region, bin].

    The samples are the poles and then the backgrounds.
    """

    settings: Settings
    poles: list[float]
    xsecs: Vector
    """By sample, pb."""
    sums: dict[Any, Any]
    varied: Mapping[Side, dict[Any, Any]]
    """The sums of each variation's side, and the nominal ones."""

    @classmethod
    def of(cls, stage: Run[Settings]) -> Self:
        """Tally the shards, for a stage that comes after ``estimate``."""
        settings, masses = stage.settings, poles(stage.settings, stage.datasets)
        sample_of = _samples(stage, masses)
        count = len(masses) + len(settings.processes.backgrounds)
        rates = tag_rates(stage)
        by_side: dict[Side, Counter[Any]] = defaultdict(Counter)
        sums, kinds = by_side[NOMINAL], [kind for kind in all_kinds(stage) if kind != COLLISIONS]
        with track("weighting events", sum(shard_count(stage, kind) for kind in kinds)) as advance:
            for kind, shard in ((k, each) for k in kinds for each in read_estimated(stage, k)):
                used = shard.where(sample_of[shard.column("dataset")] >= 0)
                sample, chance = (sample_of[used.column("dataset")], count), used.chance(rates)
                nominal = [(NOMINAL, shard.events)] if kind == SIMULATION else []
                for side, events in chain(nominal, varied(stage, kind, shard.events)):
                    own = replace(used, events=events)
                    by_side[side].update(_simulation(settings, own, chance, sample))
                    by_side[side].update(
                        {"generated": _generated(events.as_produced, sample_of, masses)}
                    )
                advance(1)
        for shard in read_estimated(stage, COLLISIONS):
            for name, axes in _bins(settings, shard).items():
                sums.update({("data", name): tally(shard.column("weight"), *axes)})
        xsecs = np.array([each.xsec or 0 for each in stage.datasets])[sample_of >= 0]
        by_sample = tally(xsecs, (sample_of[sample_of >= 0], count))
        return cls(settings, masses, by_sample, dict(sums), dict(by_side))

    @property
    def names(self) -> list[str]:
        """The samples."""
        return [*map(pole_name, self.poles), *self.settings.processes.backgrounds]

    def signal(self, estimator: str, pole: int) -> Template:
        """Return the fit's bins of a resonance for a cross-section of 1 fb."""
        template = self._template(estimator, np.s_[pole : pole + 1], self._per_fb(pole))
        return replace(
            template, variations=paired(self._in_fit(self.varied_signal(estimator, pole)))
        )

    def varied_signal(self, estimator: str, pole: int) -> dict[Side, Vector]:
        """Return a resonance of 1 fb by side. A normalised variation leaves its total as it is."""
        produced = {side: sums["generated"][pole].sum() for side, sums in self.varied.items()}
        return {
            side: events * self._per_fb(pole) * ratio(produced[NOMINAL], produced[side])
            for side, events in self._varied(estimator, np.s_[pole : pole + 1]).items()
        }

    def varied_background(self, estimator: str) -> dict[Side, Vector]:
        """Return the summed background by side."""
        return self._varied(estimator, np.s_[len(self.poles) :])

    def backgrounds(self, estimator: str) -> dict[str, Template]:
        """Return the fit's bins of the background with true taus and of that with fakes."""
        samples, fakes = (
            np.s_[len(self.poles) :],
            {"fake_rate": self.settings.limit.fake_uncertainty},
        )
        return {
            "true taus": self._template(estimator, np.s_[samples, 1:]),
            "fake taus": self._template(estimator, np.s_[samples, :1], **fakes),
        }

    def fake_share(self, estimator: str, starts: list[int]) -> float:
        """Return the share of the fitted background that has a fake tau."""
        real, fake = (
            each.merged(starts).events.sum() for each in self.backgrounds(estimator).values()
        )
        return float(fake / (real + fake))

    def is_coarse(self, estimator: str, starts: list[int]) -> bool:
        """Return whether too few simulated events, and not the estimator, have set the bins."""
        last = sum(each.merged(starts).events[-1] for each in self.backgrounds(estimator).values())
        widest = self.settings.limit.bin_ratio ** np.diff(starts).max(initial=0)
        return bool(last > _MOST_IN_LAST_BIN or widest > _WIDEST_BIN)

    def by_group(self, estimator: str, starts: list[int]) -> Vector:
        """Return the fit's merged bins by [jackknife group, sample, bin]."""
        first = mass_edges(self.settings.limit)[1]
        return np.add.reduceat(self.sums["by_group", estimator][:, :, 1, first:], starts, axis=-1)

    def observed(self, estimator: str) -> Vector | None:
        """Return the fit's bins of the collision data, if they are unblinded."""
        data = self.sums.get(("data", estimator)) if self.settings.unblind else None
        return None if data is None else data[1, mass_edges(self.settings.limit)[1] :]

    def describe(self, estimator: str, cuts: str) -> dict[str, Any]:
        """Return all bins of each sample and of the data, and the background's error.

        Blinded data show only in the control region, and there below the fit's range.
        """
        regions = np.s_[..., CUTS[cuts], :]
        events, variance = (
            self.sums[key, estimator][:, :, Shift.NOMINAL][regions].sum(axis=(1, 2))
            for key in ("events", "variance")
        )
        data = None
        if ("data", estimator) in self.sums and (self.settings.unblind or cuts == "control"):
            data = self.sums["data", estimator][regions].sum(axis=0)
            if not self.settings.unblind:
                data[mass_edges(self.settings.limit)[1] :] = np.nan
        return {
            "samples": dict(zip(self.names, events.tolist(), strict=True)),
            "error": np.sqrt(variance[len(self.poles) :].sum(axis=0)).tolist(),
            "data": None if data is None else data.tolist(),
        }

    def yields(self) -> dict[str, dict[str, float]]:
        """Return by sample the events produced and selected, and the check of the weighting."""
        selected = self.sums["events", FEATURED][:, :, Shift.NOMINAL].sum(axis=-1)
        columns = {
            "xsec": self.xsecs,
            "produced": self.xsecs * self.settings.limit.luminosity,
            "true_taus": selected[:, 1].sum(axis=-1),
            "fake_taus": selected[:, 0].sum(axis=-1),
            "in_region": selected[..., 1].sum(axis=-1),
            **{key: self.sums[key] for key in ("predicted_tags", "counted_tags", "tag_variance")},
        }
        rows = {
            name: {key: float(column[index]) for key, column in columns.items()}
            for index, name in enumerate(self.names)
        }
        for pole, spectrum in zip(self.poles, self.sums["generated"], strict=True):
            resonant = spectrum[_GENERATED_EDGES[:-1] >= PEAK * pole].sum()
            rows[pole_name(pole)] |= {
                "resonant_share": resonant / spectrum.sum(),
                "least_mass": float(_GENERATED_EDGES[np.flatnonzero(spectrum)[0]]),
            }
        return rows

    def _per_fb(self, pole: int) -> float:
        return float(1 / (FB_PER_PB * self.xsecs[pole]))

    def _varied(self, estimator: str, cells: Any) -> dict[Side, Vector]:
        return {
            side: sums["events", estimator][cells].sum(axis=(0, 1))[Shift.NOMINAL, 1]
            for side, sums in self.varied.items()
        }

    def _in_fit(self, by_side: Mapping[Side, Vector]) -> dict[Side, Vector]:
        first = mass_edges(self.settings.limit)[1]
        return {side: events[first:] for side, events in by_side.items()}

    def _template(self, estimator: str, cells: Any, scale: float = 1, **scales: float) -> Template:
        limit = self.settings.limit
        events, variance = (
            self.sums[key, estimator][cells].sum(axis=(0, 1))[:, 1, mass_edges(limit)[1] :]
            for key in ("events", "variance")
        )
        nominal, up, down = scale * events
        return Template(
            nominal,
            scale**2 * variance[Shift.NOMINAL],
            {"tau_energy_scale": (up, down)} if self.settings.taus.energy_scale else {},
            {"luminosity": limit.luminosity_uncertainty, **scales},
            paired(self._in_fit(self._varied(estimator, cells))),
        )


def _samples(stage: Run[Settings], masses: list[float]) -> Vector:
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
    settings: Settings, candidates: Candidates, chance: Vector, sample: tuple[Vector, int]
) -> dict[Any, Any]:
    weight = settings.limit.luminosity * candidates.events.xsec[candidates.event] * chance
    axes = (sample, (candidates.real, 2), (candidates.table["shift"], len(Shift)))
    group = (candidates.events.group[candidates.event], GROUPS)
    counted = {
        "predicted_tags": chance,
        "counted_tags": candidates.table["tagged"],
        "tag_variance": chance * (1 - chance),
    }
    sums: dict[Any, Any] = {
        key: tally(counted[key] * candidates.nominal, sample) for key in counted
    }
    for name, place in _bins(settings, candidates).items():
        sums["events", name] = tally(weight, *axes, *place)
        sums["by_group", name] = tally(weight * candidates.nominal, group, sample, *place)
        sums["variance", name] = tally(weight**2, *axes, *place)
    return sums


def _generated(events: Events, sample_of: Vector, masses: list[float]) -> Vector:
    """Histogram each resonance's generated masses, before any cut."""
    sample = sample_of[events.dataset]
    signal = (sample >= 0) & (sample < len(masses))
    mass_bin = np.digitize(events.column("truth", "mass")[signal], _GENERATED_EDGES[1:-1])
    axes = (sample[signal], len(masses)), (mass_bin, len(_GENERATED_EDGES) - 1)
    return tally(events.produced_xsec[signal], *axes)
