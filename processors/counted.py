"""Accounts for every event of a chunk, whichever of them a search's processor keeps."""

import awkward as ak
import numpy as np

from .errors import InputError
from .jagged import Vector


def places_of(rows: ak.Array, records: ak.Array) -> Vector:
    """Return the event of ``records`` that each of a processor's rows stands for."""
    if missing := [name for name in ("identity", "weight") if name not in rows.fields]:
        raise InputError(f"The processor's rows lack the events' {' and '.join(missing)}.")
    kept, identity = ak.to_numpy(rows["identity"]), ak.to_numpy(records["identity"])
    if np.array_equal(kept, identity):
        return np.arange(len(identity))
    places = np.flatnonzero(np.isin(identity, kept))
    places = places[np.argsort(identity[places], kind="stable")]
    if not np.array_equal(identity[places], np.sort(kept)):
        raise InputError(
            "The processor's rows cannot be matched to the events. It must return at most one row "
            "for each, with its identity unchanged, and cannot cut among events of one identity."
        )
    return places[np.argsort(np.argsort(kept, kind="stable"))]
