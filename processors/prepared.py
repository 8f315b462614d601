"""A search's processor with triggers, a luminosity mask, scale factors and variations around it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import awkward as ak
import numpy as np

from .acceptance import AcceptanceRules, Mask, list_refused
from .base import RecordProcessor
from .counted import places_of
from .event_settings import LUMINOSITY_BLOCK, EnergyScale, WeightVariation, if_present
from .jagged import Vector
from .layout import Layout
from .nonfinite import finite_rows
from .records import RAW, WITH_NAN, branch_part
from .scale_factors import Evaluator
from .weight_ratios import weight_ratio

if TYPE_CHECKING:
    from .files import EventFile


@dataclass(frozen=True)
class Prepared(RecordProcessor):
    """Gives the rows of ``selection`` a ``correction`` and a column of ``factors`` for each side.

    The correction is 0 for an event that fails the triggers, flags or mask, and else the product
    of the scale factors. ``weight`` stays the generator's, which normalises the sample.
    ``list_lengths`` has, for each factor, the length of the list of weights that it is taken from.
    """

    selection: RecordProcessor
    files: Layout = field(default_factory=Layout)
    triggers: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    mask: Mask | None = None
    scale_factors: tuple[Evaluator, ...] = ()
    sides: tuple[tuple[Evaluator | WeightVariation | None, str], ...] = ()
    """The source and direction of each column. A scale factor's holds the whole correction, a
    weight's its ratio to the nominal one, and that of ``None`` ones."""
    shift: tuple[EnergyScale, int] | None = None
    """An energy scale, and the sign of its change."""

    @property
    def layout(self) -> Layout:
        """That of the config."""
        return self.files

    @property
    def parts(self) -> tuple[str, ...]:
        """Those of the selection, and what the corrections read."""
        weights = [each for each, _ in self.sides if isinstance(each, WeightVariation)]
        branches = [*map(if_present, self.triggers), *self.flags]
        branches += LUMINOSITY_BLOCK if self.mask else ()
        branches += [name for each in weights for name in each.branches]
        branches += [name for each in self.scale_factors for name in each.settings.branches]
        objects = [part for each in self.scale_factors for part in each.parts]
        parts = [*self.selection.parts, *objects, *map(branch_part, branches), WITH_NAN]
        return tuple(dict.fromkeys(parts))

    def check(self, file: "EventFile", process: str | None = None) -> None:
        """Refuse what the selection does."""
        self.selection.check(file, process)

    def rows(self, records: ak.Array) -> ak.Array:
        """Return the selection's rows, with only those new fields that the settings call for."""
        accepted = self._accepted(records)
        rows = finite_rows(self._selected, records, self.selection.parts, accepted)
        if not np.array_equal(places := places_of(rows, records), np.arange(len(records))):
            records, accepted = records[places], accepted[places]
        with np.errstate(invalid="ignore"):
            records = self._shifted(records)
        factors = [evaluator(records, accepted) for evaluator in self.scale_factors]
        if self.triggers or self.flags or self.mask or factors:
            correction = np.prod([accepted, *factors], axis=0, dtype=np.float64)
            rows = ak.with_field(rows, correction, "correction")
        if not self.sides:
            return rows
        columns = np.ones((len(records), len(self.sides)), np.float32)
        lengths = np.zeros(columns.shape, np.int32)
        for place, (source, side) in enumerate(self.sides):
            if isinstance(source, Evaluator):
                pairs = zip(self.scale_factors, factors, strict=True)
                others = [factor for evaluator, factor in pairs if evaluator is not source]
                varied = source(records, accepted, side)
                columns[:, place] = np.prod([accepted, varied, *others], axis=0)
            elif source:
                columns[:, place], lengths[:, place] = weight_ratio(records, source, side, accepted)
        return ak.with_field(ak.with_field(rows, columns, "factors"), lengths, "list_lengths")

    def _selected(self, records: ak.Array) -> ak.Array:
        return self.selection.rows(self._shifted(records))

    def _shifted(self, records: ak.Array) -> ak.Array:
        if not self.shift:
            return records
        return shifted(records, self.shift[0].objects, self.shift[1] * self.shift[0].size)

    def _accepted(self, records: ak.Array) -> Vector:
        present = [name for name in self.triggers if name in records[RAW].fields]
        rules = AcceptanceRules(self.mask, self.triggers, tuple(present), self.flags)
        return rules.accepted(len(records), partial(_number, records))


def shifted(records: ak.Array, objects: str, change: float) -> ak.Array:
    """Scale some objects' momenta by ``1 + change``; any MET makes up for jets and photons."""
    old = records[objects]
    if objects != "met" and "met" in records.fields:
        moved = ak.to_numpy(ak.sum(_transverse(old), axis=1))
        met = ak.to_numpy(_transverse(records["met"])) - change * moved
        records = _with_fields(records, "met", {"pt": np.abs(met), "phi": np.angle(met)})
    scaled = {name: old[name] * (1 + change) for name in ("pt", "mass") if name in old.fields}
    return _with_fields(records, objects, scaled)


def _transverse(objects: ak.Array) -> ak.Array:
    return objects["pt"] * np.exp(1j * objects["phi"])


def _with_fields(records: ak.Array, objects: str, fields: Mapping[str, ak.Array]) -> ak.Array:
    for name, values in fields.items():
        records = ak.with_field(records, values, (objects, name))
    return records


def _number(records: ak.Array, name: str) -> Vector:
    """Return each event's value of a branch that decides whether it is accepted."""
    branch = records[RAW, name]
    if branch.ndim > 1:
        raise list_refused(name)
    return np.asarray(ak.to_numpy(branch))
