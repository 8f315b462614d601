"""The stage ``select`` of any search: its processor on simulation, data and variations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from pydantic_core import to_json

from ..processors.base import RecordProcessor
from ..processors.errors import InputError
from ..processors.event_settings import WeightVariation
from ..processors.prepared import Prepared
from ..processors.scale_factors import Evaluator
from ..processors.tasks import write_atomically
from ..stats.variations import UP
from .corrections import read_mask, read_scale_factor
from .datasets import Dataset
from .detectors import record_detectors
from .events import COLLISIONS, SIMULATION, VARIATIONS
from .shards import Member, ShardWriter
from .stages import OUTPUT, Run, Settings
from .totals import Totals
from .trigger_checks import check_triggers
from .variation_checks import check_factors
from .variations import Variation, list_variations


def select(
    stage: Run[Any], simulation: RecordProcessor, collisions: RecordProcessor
) -> dict[str, Totals]:
    """Write the shards, and save and return each dataset's totals."""
    return _select(stage, _Plan(stage, simulation, collisions, _variations(stage)))


def select_own(
    stage: Run[Settings], processor: RecordProcessor, datasets: Sequence[Dataset], name: str
) -> Run[Settings]:
    """Select some of a study's datasets, and return the stage with them as its only ones."""
    folder = stage.scratch / name
    own = replace(stage, datasets=datasets, inputs={**stage.inputs, "select": folder})
    if not (folder / OUTPUT).exists():
        folder.mkdir(exist_ok=True)
        _select(replace(own, folder=folder), _Plan(own, processor, processor, corrected=False))
    return own


@dataclass(frozen=True)
class _Plan:
    """Which dataset goes through which processor, for each folder of shards."""

    stage: Run[Any]
    simulation: RecordProcessor
    collisions: RecordProcessor
    variations: Sequence[Variation] = ()
    corrected: bool = True

    def members(self) -> Iterator[tuple[str, list[Member]]]:
        numbered = list(enumerate(self.stage.datasets))
        # Datasets with equal variations share a processor, and so one graph of tasks.
        with_sides = cache(self._with_sides)
        nominal = [
            Member(number, each, with_sides(self._reweighted(each.process)))
            for number, each in numbered
            if not each.is_data
        ]
        yield SIMULATION, nominal
        data = self._prepared(self.collisions, is_data=True)
        yield COLLISIONS, [Member(number, each, data) for number, each in numbered if each.is_data]
        by_name = {each.name: each for each in (*self.stage.datasets, *self.stage.varied_datasets)}
        for variation in self.variations:
            processor, read_for = self._varied(variation), variation.datasets
            own = [(number, each.name) for number, each in numbered if each.name in read_for]
            members = [Member(number, by_name[read_for[name]], processor) for number, name in own]
            yield variation.kind or "", members

    @cached_property
    def _scale_factors(self) -> dict[str, Evaluator]:
        listed = self.stage.settings.events.scale_factors
        if len({each.name for each in listed}) < len(listed):
            raise InputError("Two scale factors have one name. Rename one.")
        return {each.name: read_scale_factor(each) for each in listed}

    def _prepared(self, selection: RecordProcessor, *, is_data: bool = False) -> Prepared:
        if not self.corrected:
            return Prepared(selection, self.stage.settings.files)
        events = self.stage.settings.events
        prepared = Prepared(selection, self.stage.settings.files, events.triggers, events.flags)
        if is_data:
            path = events.luminosity_mask
            mask = read_mask(path) if path else None
            return replace(prepared, files=prepared.files.unweighted(), mask=mask)
        return replace(prepared, scale_factors=tuple(self._scale_factors.values()))

    def _reweighted(self, process: str) -> tuple[WeightVariation, ...]:
        weights = self.stage.settings.variations.weights if self.variations else ()
        return tuple(weight for weight in weights if weight.acts_on(process))

    def _with_sides(self, weights: tuple[WeightVariation, ...]) -> Prepared:
        by_name = {each.name: each for each in weights}
        sides = tuple(
            (
                by_name.get(each.source)
                if each.acts_on == "weight"
                else self._scale_factors[each.source],
                each.side,
            )
            for each in self.variations
            if each.kind is None
        )
        return replace(self._prepared(self.simulation), sides=sides)

    def _varied(self, variation: Variation) -> Prepared:
        prepared = self._prepared(self.simulation)
        if variation.acts_on != "objects":
            return prepared
        scales = self.stage.settings.variations.energy_scales
        [scale] = (each for each in scales if each.name == variation.source)
        if scale.objects not in self.simulation.parts:
            raise InputError(
                f"The variation {scale.name!r} shifts {scale.objects}, which this search does not "
                "read. The tau searches shift their taus by taus.energy_scale."
            )
        return replace(prepared, shift=(scale, 1 if variation.side == UP else -1))


def _variations(stage: Run[Any]) -> list[Variation]:
    return list_variations(stage.settings, stage.datasets, stage.varied_datasets)


def _select(stage: Run[Any], plan: _Plan) -> dict[str, Totals]:
    reading, skipped = (stage.settings.trial, stage.settings.skip_bad_files), dict[str, str]()
    writers = {
        kind: ShardWriter(stage.pool, members, stage.folder / kind, *reading, skipped)
        for kind, members in plan.members()
        if members
    }
    for writer in writers.values():
        writer.open_files()
    files = {source: file for each in writers.values() for source, file in each.files.items()}
    record_detectors(stage, stage.settings.files, files.values())
    if plan.corrected:
        check_triggers(stage, files)
    totals: dict[str, Totals] = {}
    for writer in writers.values():
        for name, own in writer.write().items():
            if totals.setdefault(name, own).entries != own.entries:
                raise InputError(f"A file of {name!r} could be read at first, but no more. Rerun.")
    check_factors(stage, plan.variations)
    write_atomically(stage.folder / VARIATIONS, to_json(plan.variations))
    stage.save(totals)
    for writer in writers.values():
        writer.remove_chunks()
    return totals
