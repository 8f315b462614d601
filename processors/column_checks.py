"""Refuses the columns of any format that hold a NaN, or momenta in another unit than GeV."""

import awkward as ak
import numpy as np

from .errors import InputError
from .jagged import Vector, flat, offsets, offsets_from
from .records import LHC_PARTS, PARTS, RAW, Columns, column_names

_ALWAYS_FINITE = frozenset(["weight", *column_names(set(PARTS) - set(LHC_PARTS))])
"""Every weight normalises its sample, and no BESIII event is rejected."""
_MOMENTA = tuple(name for name in column_names(LHC_PARTS) if name.endswith("_pt"))
_JET_MOMENTA = ("jets_pt", "taus_pt", "alljets_pt")
_HIGHEST_PT = 14_000.0
"""Twice what the LHC can give, and what an object of 14 GeV has in MeV."""
_LOWEST_JET_PT = 5.0
"""Below the threshold of any jet, and above nearly every pT in TeV."""
_ENOUGH_EVENTS = 10


def check_finite(columns: Columns, *, lenient: bool) -> None:
    """Raise for a NaN or an infinity; if ``lenient``, only where every event's value is used."""
    for name, column in columns.items():
        # A DST leaves the beams to the settings.
        if name.startswith("beam_") or (lenient and name not in _ALWAYS_FINITE):
            continue
        values = _values(column)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError(
                f"{name.removeprefix(f'{RAW}_')} holds a NaN or an infinity. Mend or remove the "
                "events that have one."
            )


def check_units(columns: Columns) -> None:
    """Raise if most events have a pT that is possible only in MeV, or only in TeV."""
    for name in (name for name in _MOMENTA if name in columns):
        column, pt = columns[name], _values(columns[name])
        pt = np.where(np.isfinite(pt), pt, 0)
        if pt.max(initial=0) > _HIGHEST_PT and _is_usual(column, pt, pt > _HIGHEST_PT):
            raise InputError(
                f"{name} is above {_HIGHEST_PT:,.0f} in most events, so it seems to be in MeV. "
                'Momenta must be in GeV: convert them, or for an ntuple set energy_unit = "MeV" '
                "under [files.ntuple]."
            )
        if name in _JET_MOMENTA and _is_usual(column, pt, pt >= _LOWEST_JET_PT, negate=True):
            raise InputError(
                f"{name} is below {_LOWEST_JET_PT:g} in most events, so it seems to be in TeV, or "
                "to have been divided by 1000 once too often. Momenta must be in GeV: convert "
                'them, or for an ntuple in GeV remove energy_unit = "MeV" from [files.ntuple].'
            )


def _is_usual(column: ak.Array, pt: Vector, marked: Vector, *, negate: bool = False) -> bool:
    """Return whether most events with such objects have a marked one, or with ``negate`` none.

    Events count and not objects, and a few are no proof, so that broken events refuse no file.
    """
    starts = offsets(column) if column.ndim > 1 else np.arange(len(column) + 1)
    filled, matching = (
        np.count_nonzero(np.diff(offsets_from(mask)[starts])) for mask in (pt > 0, marked)
    )
    matching = filled - matching if negate else matching
    return bool(matching > max(filled / 2, 1, min(len(column) / 2, _ENOUGH_EVENTS)))


def _values(column: ak.Array) -> Vector:
    return flat(column) if column.ndim > 1 else np.asarray(ak.to_numpy(column))
