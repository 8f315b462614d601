"""Resolves ``Jet.Constituents``, Delphes' references into its track and tower collections."""

from collections.abc import Mapping

import awkward as ak
import numba
import numpy as np

from .errors import InputError
from .jagged import Vector, as_lists, counts, flat, offsets, offsets_from
from .records import Columns

_TOWER_LEAVES = ("fUniqueID", "ET", "Eta", "Phi")
# Track.PID and Track.Mass are the true ones, so they are never read.
_LEAVES = {
    "EFlowTrack": ("fUniqueID", "PT", "Eta", "Phi", "Charge"),
    "EFlowPhoton": _TOWER_LEAVES,
    "EFlowNeutralHadron": _TOWER_LEAVES,
    "Tower": (*_TOWER_LEAVES, "Eem", "Ehad"),
}
BRANCHES = [f"{source}.{leaf}" for source, leaves in _LEAVES.items() for leaf in leaves]
IMPACT_BRANCHES = tuple(f"EFlowTrack.{leaf}" for leaf in ("D0", "DZ", "ErrorD0", "ErrorDZ"))

# Some Delphes 3.4 files keep a process number in the top byte.
_OBJECT_NUMBER = 0xFFFFFF


def read(branches: Mapping[str, ak.Array], *, impact: bool) -> Columns:
    """Return the constituents of each event, jet after jet, and the size of each jet."""
    jet_starts = offsets(branches["Jet.Constituents"])
    by_jet = ak.flatten(branches["Jet.Constituents"]["refs"])
    references = flat(by_jet, np.int64) & _OBJECT_NUMBER
    sizes = counts(by_jet)
    starts = offsets_from(sizes)[jet_starts]

    floats = ["pt", "eta", "phi", "em_fraction"]
    floats += ["d0", "dz", "d0_error", "dz_error"] if impact else []
    fields = {name: np.zeros(len(references), np.float32) for name in floats}
    fields["charge"] = np.zeros(len(references), np.int8)
    unresolved = np.ones(len(references), bool)
    for source, leaves in _LEAVES.items():
        if unresolved.any() and all(f"{source}.{leaf}" in branches for leaf in leaves):
            numbers = branches[f"{source}.fUniqueID"]
            masked = flat(numbers, np.int64) & _OBJECT_NUMBER
            found, rows = _join(references, starts, masked, offsets(numbers))
            # A muon of a tower jet stands among the tracks and among the towers.
            found, rows = found[unresolved[found]], rows[unresolved[found]]
            for name, values in _fields(branches, source, rows, impact=impact).items():
                fields[name][found] = values
            unresolved[found] = False
    if unresolved.any():
        raise InputError(_unresolved_message(branches))

    columns = {f"constituents_{name}": as_lists(fields[name], starts) for name in fields}
    return columns | {"jets_size": as_lists(sizes.astype(np.int32), jet_starts)}


def _fields(
    branches: Mapping[str, ak.Array], source: str, rows: Vector, *, impact: bool
) -> dict[str, Vector]:
    def leaf(name: str) -> Vector:
        return np.asarray(flat(branches[f"{source}.{name}"])[rows])

    fields = {"eta": leaf("Eta"), "phi": leaf("Phi")}
    if source == "EFlowTrack":
        fields |= {"pt": leaf("PT"), "charge": leaf("Charge")}
        for axis in ("D0", "DZ") if impact else ():
            # An impact parameter without an error was not smeared: it is truth.
            error = leaf(f"Error{axis}")
            fields[axis.lower()] = np.where(error > 0, leaf(axis), 0)
            fields[f"{axis.lower()}_error"] = error
        return fields
    fields["pt"] = leaf("ET")
    if source == "Tower":
        energy = leaf("Eem") + leaf("Ehad")
        fields["em_fraction"] = leaf("Eem") / np.where(energy > 0, energy, 1)
    elif source == "EFlowPhoton":
        fields["em_fraction"] = np.ones(len(rows))
    return fields


@numba.njit(cache=True)
def _join(
    references: Vector, reference_starts: Vector, numbers: Vector, number_starts: Vector
) -> tuple[Vector, Vector]:
    """Return the references that name an object of their own event, and those objects' rows."""
    row_of = np.full(references.max() + 1, -1, np.int64)
    found, rows = np.empty_like(references), np.empty_like(references)
    matches = 0
    for event in range(len(number_starts) - 1):
        for row in range(number_starts[event], number_starts[event + 1]):
            if numbers[row] < len(row_of):
                row_of[numbers[row]] = row
        for position in range(reference_starts[event], reference_starts[event + 1]):
            row = row_of[references[position]]
            if row >= number_starts[event]:
                found[matches], rows[matches] = position, row
                matches += 1
    return found[:matches], rows[:matches]


def _unresolved_message(branches: Mapping[str, ak.Array]) -> str:
    missing = []
    for source, leaves in _LEAVES.items():
        absent = [f"{source}.{leaf}" for leaf in leaves if f"{source}.{leaf}" not in branches]
        missing += [source] if len(absent) == len(leaves) else absent
    return (
        "Jet.Constituents refers to objects that the file does not hold (missing branches: "
        f"{', '.join(missing) or 'none of the usual ones'}). Add the inputs of the jet finder to "
        "the TreeWriter of the Delphes card, as in 'add Branch HCal/eflowTracks EFlowTrack Track'."
    )
