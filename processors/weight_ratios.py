"""The factors of a weight variation, from the file's own branches."""

from collections.abc import Sequence
from typing import NamedTuple

import awkward as ak
import numpy as np

from .errors import InputError
from .event_settings import SCALE_WEIGHTS, WeightVariation, split_item
from .jagged import Vector, flat, offsets
from .records import RAW

ABSOLUTE_WEIGHTS = "Weight.Weight"
"""Delphes stores whole weights there, where NanoAOD stores ratios."""
CENTRAL = -1
"""The place that stands for the central one of nine scale weights, and for 1 in another list.

Some samples' scale weights have a wrong common factor, which the central one shows.
"""
_SCALES, _CENTRAL_SCALE = 9, 4
"""Three renormalisation by three factorisation scales. Some samples leave out the central one."""
_CACHED_WEIGHTS = 100_000
"""So many stay in the processor's cache while their columns are taken out."""


class WeightList(NamedTuple):
    """A branch with a list of weights in each event."""

    name: str
    values: Vector
    offsets: Vector
    as_nine: bool = False
    """Whether places count nine scale weights, even where the file has eight."""

    @property
    def lengths(self) -> Vector:
        """Each event's number of weights, with a central one that is supplied."""
        stored = np.diff(self.offsets)
        return stored + (stored == _SCALES - 1) if self.as_nine else stored

    def at(self, places: Sequence[int], needed: Vector | bool) -> Vector:  # noqa: FBT001
        """Return the weights with the shape (places, events).

        An event that is not ``needed`` may lack some, and has NaN for them.
        """
        stored = np.diff(self.offsets)
        least = int(self.lengths.min(initial=max(places) + 1, where=needed))
        if least <= max(places):
            raise InputError(
                f"{self.name} has only {least} values in some events, so there is no "
                f"{self.name}[{max(places)}]. 'processes' limits a variation to the samples that "
                "have it."
            )
        if len(stored) and (stored == stored[0]).all():
            table = self.values[: self.offsets[-1]].reshape(len(stored), stored[0])
            return self._columns(table, places)
        weights = np.empty((len(places), len(stored)))
        for length in np.unique(stored):
            starts = self.offsets[:-1][stored == length]
            table = self.values[starts[:, None] + np.arange(length)]
            weights[:, stored == length] = self._columns(table, places)
        return weights

    def _columns(self, table: Vector, places: Sequence[int]) -> Vector:
        """Return these places of lists with one length, which are the table's rows."""
        events, length = table.shape
        is_short = self.as_nine and length == _SCALES - 1
        weights, columns = np.empty((len(places), events)), {}
        for row, place in enumerate(places):
            column = _CENTRAL_SCALE if place == CENTRAL else place
            if (place == CENTRAL and length != _SCALES) or (is_short and place == _CENTRAL_SCALE):
                weights[row] = 1
            elif (column := column - (is_short and place > _CENTRAL_SCALE)) < length:
                columns[row] = column
            else:
                weights[row] = np.nan
        block = _CACHED_WEIGHTS // max(length, 1) + 1
        for start in range(0, events, block):
            for row, column in columns.items():
                weights[row, start : start + block] = table[start : start + block, column]
        return weights


def counts_nine(places: Sequence[int | None]) -> bool:
    """Return whether the places of a variation's sides are those among nine scale weights.

    Opposite scales stand at places that add up to 8 in a list of nine, and to 7 in eight.
    """
    return len(places) != 2 or sum(place or 0 for place in places) != _SCALES - 2


def check_shape(name: str, place: int | None, *, is_list: bool) -> None:
    """Raise for a list without a place in it, or a place in what is no list."""
    if is_list != (place is not None):
        hint = f"Give a place in it, as in {name}[0]." if place is None else f"Write {name}."
        raise InputError(f"{name} is {'a' if place is None else 'no'} list. {hint}")


def check_finite(item: str, weights: Vector) -> None:
    """Raise for weights that are not numbers."""
    if not np.isfinite(weights).all():
        raise InputError(f"{item} is NaN or infinite for some events.")


def ratio(varied: Vector, nominal: Vector) -> Vector:
    """Return the factors, with 1 where a weight is unknown or the nominal one is 0."""
    known = np.isfinite(varied) & np.isfinite(nominal) & (nominal != 0)
    return np.asarray(np.divide(varied, nominal, np.ones(varied.shape), where=known))


def weight_ratio(
    records: ak.Array, variation: WeightVariation, side: str, accepted: Vector
) -> tuple[Vector, Vector]:
    """Return each event's factor, and the length of the list that it is taken from, or 0.

    An event that is not ``accepted`` may lack its weights, and then has a factor of 1.
    """
    as_nine = counts_nine([split_item(item)[1] for item in (variation.up, variation.down) if item])

    def read(name: str, place: int | None) -> tuple[Vector, Vector]:
        branch = records[RAW, name]
        check_shape(name, place, is_list=branch.ndim > 1)
        if place is None:
            values, lengths = ak.to_numpy(branch), np.zeros(len(branch), np.int64)
        else:
            is_nine = as_nine and name == SCALE_WEIGHTS
            weights = WeightList(name, flat(branch), offsets(branch), is_nine)
            [values], lengths = weights.at([place], accepted), weights.lengths
        check_finite(item_name(name, place), values[accepted])
        return values, lengths

    name, place = split_item(getattr(variation, side))
    varied, lengths = read(name, place)
    nominal = np.ones(len(records))
    if variation.nominal:
        nominal = read(*split_item(variation.nominal))[0]
    elif name == ABSOLUTE_WEIGHTS:
        nominal = ak.to_numpy(records["weight"])
    elif name == SCALE_WEIGHTS and as_nine:
        nominal = read(name, CENTRAL)[0]
    return ratio(varied, nominal), lengths * accepted


def item_name(branch: str, place: int | None) -> str:
    """Return a branch, or a place in its list, as a config spells it."""
    return branch if place is None else f"{branch}[{_CENTRAL_SCALE if place == CENTRAL else place}]"
