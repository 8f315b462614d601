"""The factors of a weight variation, from the file's own branches."""

import awkward as ak
import numpy as np

from .errors import InputError
from .event_settings import WeightVariation, split_item
from .jagged import Vector, counts, flat, offsets
from .kinematics import take
from .records import RAW

_ABSOLUTE_WEIGHTS = "Weight.Weight"
"""Delphes stores whole weights there, where NanoAOD stores ratios."""
_SCALE_WEIGHTS = "LHEScaleWeight"
_SCALES, _CENTRAL_SCALE = 9, 4
"""Three renormalisation by three factorisation scales. Some samples leave out the central one."""


def weight_ratio(
    records: ak.Array, variation: WeightVariation, side: str, accepted: Vector
) -> tuple[Vector, Vector]:
    """Return each event's factor, and the length of the list that it is taken from, or 0.

    An event that is not ``accepted`` may lack its weights, and then has a factor of 1.
    """
    item = getattr(variation, side)
    varied, lengths = _values(records, item, variation, accepted)
    nominal = np.ones(len(records))
    if variation.nominal:
        nominal = _values(records, variation.nominal, variation, accepted)[0]
    elif split_item(item)[0] == _ABSOLUTE_WEIGHTS:
        nominal = ak.to_numpy(records["weight"])
    elif split_item(item)[0] == _SCALE_WEIGHTS and _counts_nine(variation):
        # Some samples' scale weights have a wrong common factor, which the central one shows.
        has_nine = lengths == _SCALES
        central = _values(
            records, f"{_SCALE_WEIGHTS}[{_CENTRAL_SCALE}]", variation, accepted & has_nine
        )
        nominal = np.where(has_nine, central[0], 1)
    known = np.isfinite(varied) & np.isfinite(nominal)
    ratio = np.divide(varied, nominal, np.ones(len(records)), where=known & (nominal != 0))
    return ratio, lengths * accepted


def _values(
    records: ak.Array, item: str, variation: WeightVariation, accepted: Vector
) -> tuple[Vector, Vector]:
    """Return each event's value of a branch or of one place in its list, and that list's length."""
    name, place = split_item(item)
    branch = records[RAW, name]
    if (branch.ndim > 1) != (place is not None):
        hint = f"Give a place in it, as in {name}[0]." if place is None else f"Write {name}."
        raise InputError(f"{name} is {'a' if place is None else 'no'} list. {hint}")
    if place is None:
        values, lengths = ak.to_numpy(branch), np.zeros(len(branch), np.int64)
    else:
        lengths = counts(branch)
        is_short = (lengths == _SCALES - 1) & (name == _SCALE_WEIGHTS and _counts_nine(variation))
        lengths = lengths + is_short
        if (least := lengths[accepted].min(initial=place + 1)) <= place:
            raise InputError(
                f"{name} has only {least} values in some events, so there is no {item}. "
                "'processes' limits a variation to the samples that have it."
            )
        rows = offsets(branch)[:-1] + place - (is_short & (place > _CENTRAL_SCALE))
        values = take(flat(branch, np.float64), np.where(place < lengths, rows, -1), default=np.nan)
        values[is_short & (place == _CENTRAL_SCALE)] = 1
    if not np.isfinite(values[accepted]).all():
        raise InputError(f"{item} is NaN or infinite for some events.")
    return values, lengths


def _counts_nine(variation: WeightVariation) -> bool:
    """Opposite scales stand at places that add up to 8 in a list of nine, and to 7 in eight."""
    places = [split_item(item)[1] for item in (variation.up, variation.down) if item]
    return len(places) < 2 or sum(place or 0 for place in places) != _SCALES - 2
