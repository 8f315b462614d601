"""Each estimator's spectrum of signals, backgrounds and data, at the run's luminosity."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector
from ...processors.tau_candidates import Shift
from ...stats.binned import Template
from ...stats.jackknife import GROUPS, tally
from ...workflow.events import COLLISIONS, shard_count
from ...workflow.progress import track
from ...workflow.stages import Run
from .candidates import Candidates
from .estimate import read_estimated
from .estimators import FEATURED, fit_variables
from .region import in_region
from .roles import pole_index, pole_name, poles
from .settings import Limit, Settings

PEAK = 0.8
"""An event above this fraction of its pole counts as resonant."""
FB_PER_PB = 1000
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

    @classmethod
    def of(cls, stage: Run[Settings]) -> Self:
        """Tally the shards, for a stage that comes after ``estimate``."""
        settings, masses = stage.settings, poles(stage.settings, stage.datasets)
        sample_of = _samples(stage, masses)
        count = len(masses) + len(settings.processes.backgrounds)
        rates, sums = stage.load("calibrate")["tags"]["rates"], Counter[Any]()
        with track("weighting events", shard_count(stage)) as advance:
            for shard in read_estimated(stage):
                used = shard.where(sample_of[shard.column("dataset")] >= 0)
                sample = (sample_of[used.column("dataset")], count)
                sums.update(_simulation(settings, used, used.chance(rates), sample))
                sums.update({"generated": _generated(shard, sample_of, masses)})
                advance(1)
        for shard in read_estimated(stage, COLLISIONS) if settings.unblind else ():
            for name, axes in _bins(settings, shard).items():
                sums.update({("data", name): tally(np.ones(len(shard)), *axes)})
        xsecs = np.array([each.xsec or 0 for each in stage.datasets])[sample_of >= 0]
        return cls(settings, masses, tally(xsecs, (sample_of[sample_of >= 0], count)), dict(sums))

    @property
    def names(self) -> list[str]:
        """The samples."""
        return [*map(pole_name, self.poles), *self.settings.processes.backgrounds]

    def signal(self, estimator: str, pole: int) -> Template:
        """Return the fit's bins of a resonance for a cross-section of 1 fb."""
        return self._template(estimator, np.s_[pole : pole + 1], 1 / (FB_PER_PB * self.xsecs[pole]))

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
        data = self.sums.get(("data", estimator))
        return None if data is None else data[1, mass_edges(self.settings.limit)[1] :]

    def describe(self, estimator: str, *, in_region: bool) -> dict[str, Any]:
        """Return all bins of each sample and of the data, and the background's error."""
        regions = np.s_[..., int(in_region) :, :]
        events, variance = (
            self.sums[key, estimator][:, :, Shift.NOMINAL][regions].sum(axis=(1, 2))
            for key in ("events", "variance")
        )
        data = self.sums.get(("data", estimator))
        return {
            "samples": dict(zip(self.names, events.tolist(), strict=True)),
            "error": np.sqrt(variance[len(self.poles) :].sum(axis=0)).tolist(),
            "data": None if data is None else data[regions].sum(axis=0).tolist(),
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


def _generated(shard: Candidates, sample_of: Vector, masses: list[float]) -> Vector:
    """Histogram each resonance's generated masses, before any cut."""
    events = shard.events
    sample = sample_of[events.dataset]
    signal = (sample >= 0) & (sample < len(masses))
    mass_bin = np.digitize(events.column("truth", "mass")[signal], _GENERATED_EDGES[1:-1])
    axes = (sample[signal], len(masses)), (mass_bin, len(_GENERATED_EDGES) - 1)
    return tally(events.xsec[signal], *axes)
