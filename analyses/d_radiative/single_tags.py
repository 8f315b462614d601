"""Stage 2: the single tags' yields and efficiencies, which normalise everything else."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...processors.bes3.decays import TAG_MODES
from ...processors.bes3.efficiency import generated_tags, is_true_tag
from ...processors.errors import InputError
from ...processors.jagged import Vector, flat
from ...stats.errors import StatsError
from ...stats.jackknife import tally
from ...workflow.events import COLLISIONS, SIMULATION, Events, read_shards, shard_count
from ...workflow.stages import Run
from .mbc_fit import BINS, TagSpectrum, coarse, fit_tags
from .settings import Settings

_MODES = len(TAG_MODES)
_SHAPE_TAGS = 50_000
"""Enough true tags for a mode's shape."""
_ROUNDING = 1.001


def run(stage: Run[Settings]) -> None:
    """Fit M_BC in the inclusive simulation and, by the same method, in any collision data."""
    _require_every_event(stage)
    simulated = _Tally(stage, SIMULATION)
    fits = _fit_modes(stage, simulated, simulated.shapes)
    expected, error = (np.array([each[key] for each in fits]) for key in ("tags", "error"))
    if has_data := shard_count(stage, COLLISIONS) > 0:
        fits = _fit_modes(stage, _Tally(stage, COLLISIONS), simulated.shapes)
    found = np.array([each["tags"] for each in fits])
    scale = found.sum() / expected.sum()
    for fit, wrong in zip(fits, simulated.sums["wrong"], strict=True):
        fit["simulated_background"] = coarse(wrong * scale)
    efficiency = expected / simulated.sums["produced"]
    stage.save(
        {
            "has_data": has_data,
            "luminosity": stage.settings.normalisation.luminosity * scale,
            "yields": found.tolist(),
            "yield_errors": [each["error"] for each in fits],
            "efficiency": efficiency.tolist(),
            "efficiency_errors": (efficiency * error / expected).tolist(),
            "counted_efficiency": (simulated.sums["true"] / simulated.sums["produced"]).tolist(),
            "forced": simulated.forced(),
            "fits": fits,
        }
    )


class _Tally:
    """The M_BC spectra of simulation or of collision data, and the sums that truth allows."""

    def __init__(self, stage: Run[Settings], kind: str) -> None:
        self._stage, self._kind = stage, kind
        self._cuts = stage.settings.reconstruction.tags
        self.span = (self._cuts.min_mbc, self._mean_beam_energy())
        self.sums: dict[Any, Any] = defaultdict(float)
        self.shapes = [np.empty((2, 0))] * _MODES
        for events in self._shards():
            if kind == SIMULATION:
                self._add_simulation(events)
            else:
                self._add_spectra(events, events.column("weight"))

    def spectrum(self, mode: int, shape: Vector) -> TagSpectrum:
        """Return what the fit of one mode needs."""
        events, variance = self.sums["events"][mode], self.sums["variance"][mode]
        return TagSpectrum(self.span, self._cuts.mbc, events, variance, shape)

    def forced(self) -> dict[str, dict[str, list[float]]]:
        """Return each forced process's generated tags, and those found, by mode."""
        present = {each.process for each in self._stage.datasets if not each.is_data}
        processes = [name for name in self._stage.settings.processes.forced if name in present]
        for name in processes:
            if not (found := self.sums[name, "found"] > 0).all():
                mode = TAG_MODES[int(np.argmin(found))].name
                raise InputError(f"The simulation of {name!r} has no true tag in the mode {mode}.")
        keys = ("generated", "found")
        return {name: {key: self.sums[name, key].tolist() for key in keys} for name in processes}

    def _shards(self) -> Iterator[Events]:
        return read_shards(self._stage, lambda _: (0, 0, 1), self._kind)

    def _mean_beam_energy(self) -> float:
        """Take it from one shard, which is a random sample of the events."""
        energy = float(next(self._shards()).column("beam_energy").mean())
        if energy <= self._cuts.mbc[1]:
            raise InputError(f"The beam energy, {energy:g} GeV, lies below the M_BC signal region.")
        return energy

    def _add_simulation(self, events: Events) -> None:
        processes, rows = self._stage.settings.processes, events.rows
        weight = events.xsec * self._stage.settings.normalisation.luminosity
        weight *= events.of_process(*processes.single_tags)
        self._add_spectra(events, weight)
        owner, true = events.owners("tags"), is_true_tag(rows)
        mode, mbc = flat(rows["tags", "mode"]), flat(rows["tags", "mbc"], float)
        found = true & (mbc > self._cuts.mbc[0]) & (mbc < self._cuts.mbc[1])
        self.sums["wrong"] += self._histogram(events, weight[owner] * ~true)
        self.sums["true"] += tally(weight[owner] * found, (mode, _MODES))
        self.sums["produced"] += generated_tags(rows, weight)
        for name in processes.forced:
            weight = events.generated_weight * events.of_process(name)
            self.sums[name, "generated"] += generated_tags(rows, weight)
            self.sums[name, "found"] += tally(weight[owner] * found, (mode, _MODES))
        shaping = true & events.of_process(processes.signal, processes.pi0)[owner]
        more = np.stack([mbc, events.generated_weight[owner]])
        self.shapes = [
            np.hstack([held, more[:, shaping & (mode == each)]])[:, :_SHAPE_TAGS]
            for each, held in enumerate(self.shapes)
        ]

    def _add_spectra(self, events: Events, weight: Vector) -> None:
        weight = weight[events.owners("tags")]
        self.sums["events"] += self._histogram(events, weight)
        self.sums["variance"] += self._histogram(events, weight**2)

    def _histogram(self, events: Events, weight: Vector) -> Vector:
        mode, mbc = (flat(events.rows["tags", name], float) for name in ("mode", "mbc"))
        ranges = ((0, _MODES), self.span)
        return np.histogram2d(mode, mbc, (_MODES, BINS), ranges, weights=weight)[0]


def _fit_modes(stage: Run[Settings], sums: _Tally, shapes: list[Vector]) -> list[dict[str, Any]]:
    futures = {
        mode: stage.pool.executor.submit(_fit, mode.name, sums.spectrum(mode, shapes[mode]))
        for mode in TAG_MODES
    }
    return [future.result() for future in futures.values()]


def _fit(mode: str, spectrum: TagSpectrum) -> dict[str, Any]:
    try:
        return fit_tags(spectrum)
    except StatsError as error:
        raise StatsError(f"The M_BC fit of {mode} failed, so give more events. {error}") from None


def _require_every_event(stage: Run[Settings]) -> None:
    processes, totals = stage.settings.processes, stage.load("select")
    for dataset in stage.datasets:
        counted = dataset.process in (*processes.forced, *processes.single_tags)
        stored, events = (totals[dataset.name][key] for key in ("entries", "events"))
        if counted and not dataset.is_data and stored < events:
            raise InputError(
                f"Dataset {dataset.name!r} keeps {stored} of its {events} events. Its process "
                "gives an efficiency, which needs them all."
            )
        read = totals[dataset.name]["sum_weights"] / totals[dataset.name]["share_read"]
        if counted and (dataset.sum_weights or 0) > _ROUNDING * read:
            raise InputError(
                f"Dataset {dataset.name!r} holds only a part of its sum_genweights. Its process "
                "gives an efficiency, which needs all events."
            )
