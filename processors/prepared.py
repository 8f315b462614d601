"""A search's processor with triggers, a luminosity mask, scale factors and variations around it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import awkward as ak
import numpy as np

from .base import RecordProcessor
from .counted import places_of
from .errors import InputError
from .event_settings import LUMINOSITY_BLOCK, EnergyScale, WeightVariation, split_item
from .jagged import Vector, counts
from .layout import Layout
from .records import branch_part
from .scale_factors import Evaluator

if TYPE_CHECKING:
    from .files import EventFile

_ABSOLUTE_WEIGHTS = "Weight.Weight"
"""Delphes stores whole weights there, where NanoAOD stores ratios."""


@dataclass(frozen=True)
class Prepared(RecordProcessor):
    """Gives the rows of ``selection`` a ``correction`` and a column of ``factors`` for each side.

    The correction is 0 for an event that fails the triggers, flags or mask, and else the product
    of the scale factors. ``weight`` stays the generator's, which normalises the sample.
    """

    selection: RecordProcessor
    files: Layout = field(default_factory=Layout)
    triggers: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    mask: Callable[[Vector, Vector], Vector] | None = None
    """Takes runs and luminosity blocks, as coffea's ``LumiMask`` does."""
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
        branches = [*self.triggers, *self.flags, *(LUMINOSITY_BLOCK if self.mask else ())]
        branches += [name for each in weights for name in each.branches]
        branches += [name for each in self.scale_factors for name in each.settings.branches]
        objects = [part for each in self.scale_factors for part in each.parts]
        return tuple(dict.fromkeys([*self.selection.parts, *objects, *map(branch_part, branches)]))

    def check(self, file: "EventFile", process: str | None = None) -> None:
        """Refuse what the selection does."""
        self.selection.check(file, process)

    def rows(self, records: ak.Array) -> ak.Array:
        """Return the selection's rows, with only those new fields that the settings call for."""
        if self.shift:
            records = shifted(records, self.shift[0].objects, self.shift[1] * self.shift[0].size)
        rows = self.selection.rows(records)
        if not np.array_equal(places := places_of(rows, records), np.arange(len(records))):
            records = records[places]
        accepted = self._accepted(records)
        factors = [each(records) for each in self.scale_factors]
        if self.triggers or self.flags or self.mask or factors:
            rows = ak.with_field(rows, np.prod([accepted, *factors], axis=0), "correction")

        def column(source: Evaluator | WeightVariation | None, side: str) -> Vector:
            if not isinstance(source, Evaluator):
                return _weight_ratio(records, source, side) if source else np.ones(len(records))
            pairs = zip(self.scale_factors, factors, strict=True)
            others = [factor for each, factor in pairs if each is not source]
            return np.asarray(np.prod([accepted, source(records, side), *others], axis=0))

        if self.sides:
            columns = np.stack([column(*each) for each in self.sides], axis=1, dtype=np.float32)
            rows = ak.with_field(rows, columns, "factors")
        return rows

    def _accepted(self, records: ak.Array) -> Vector:
        bits = {name: _number(records, name) != 0 for name in (*self.triggers, *self.flags)}
        passed = [np.ones(len(records), bool), *(bits[name] for name in self.flags)]
        if self.triggers:
            passed.append(np.any([bits[name] for name in self.triggers], axis=0))
        if self.mask:
            blocks = (_number(records, name).astype(np.uint32) for name in LUMINOSITY_BLOCK)
            passed.append(self.mask(*blocks))
        return np.asarray(np.all(passed, axis=0), np.float64)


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


def _weight_ratio(records: ak.Array, variation: WeightVariation, side: str) -> Vector:
    item = getattr(variation, side)
    nominal = np.ones(len(records))
    if variation.nominal:
        nominal = _number(records, variation.nominal)
    elif split_item(item)[0] == _ABSOLUTE_WEIGHTS:
        nominal = ak.to_numpy(records["weight"])
    ratio = np.divide(_number(records, item), nominal, np.ones(len(records)), where=nominal != 0)
    if not np.isfinite(ratio).all():
        raise InputError(f"{item} is NaN or infinite for some events.")
    return np.asarray(ratio)


def _number(records: ak.Array, item: str) -> Vector:
    """Return each event's value of a branch, or of one place in its list."""
    name, place = split_item(item)
    branch = records["branches", name]
    if (branch.ndim > 1) != (place is not None):
        hint = f"Give a place in it, as in {name}[0]." if place is None else f"Write {name}."
        raise InputError(f"{name} is {'a' if place is None else 'no'} list. {hint}")
    if place is not None and (sizes := counts(branch)).min(initial=place + 1) <= place:
        raise InputError(
            f"{name} has only {sizes.min()} values in some events, so there is no {item}. "
            "'processes' limits a variation to the samples that have it."
        )
    return np.asarray(ak.to_numpy(branch if place is None else branch[:, place]))
