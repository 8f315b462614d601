"""Resolves ``Jet.Constituents``, Delphes' references into its track and tower collections."""

from collections.abc import Container, Mapping

import awkward as ak
import numpy as np

from .detector import PARTICLE_FLOW, TOWERS
from .errors import InputError
from .jagged import Vector, as_lists, counts, flat, offsets, offsets_from
from .kernels import kernel
from .records import Columns

_TRACKS, _CANDIDATES = "EFlowTrack", "ParticleFlowCandidate"
_TRACK_LEAVES = ("fUniqueID", "PT", "Eta", "Phi", "Charge")
_TOWER_LEAVES = ("fUniqueID", "ET", "Eta", "Phi")
_IMPACT_LEAVES = ("D0", "DZ", "ErrorD0", "ErrorDZ")
# PID and Mass are the true ones, so they are never read.
_LEAVES = {
    _TRACKS: _TRACK_LEAVES,
    "EFlowPhoton": _TOWER_LEAVES,
    "EFlowNeutralHadron": _TOWER_LEAVES,
    "Tower": (*_TOWER_LEAVES, "Eem", "Ehad"),
    _CANDIDATES: (*_TRACK_LEAVES, "Eem", "Ehad"),
}
_SOURCES = {source: [f"{source}.{leaf}" for leaf in leaves] for source, leaves in _LEAVES.items()}
_IMPACTS = {each: [f"{each}.{leaf}" for leaf in _IMPACT_LEAVES] for each in (_TRACKS, _CANDIDATES)}
BRANCHES = [name for names in (*_SOURCES.values(), *_IMPACTS.values()) for name in names]

# Some Delphes 3.4 files keep a process number in the top byte.
_OBJECT_NUMBER = 0xFFFFFF


def source_branches(present: Container[str]) -> list[str]:
    """Return the branches that the references may point into, or raise if there are none."""
    if not (sources := _saved(present)):
        raise InputError(_unresolved_message(present))
    return [name for source in sources for name in _SOURCES[source]]


def impact_branches(present: Container[str]) -> list[str]:
    """Return the branches with the tracks' impact parameters."""
    sources = [source for source in _saved(present) if source in _IMPACTS] or [_TRACKS]
    return [name for source in sources for name in _IMPACTS[source]]


def kind(branches: Mapping[str, ak.Array]) -> str:
    """Return whether most constituents are towers or not, or nothing if that cannot be told."""
    if "Jet.Constituents" not in branches or not _saved(branches):
        return ""
    if "Tower" not in _saved(branches):
        return PARTICLE_FLOW
    references, starts, _ = _references(branches)
    if not len(references):
        return ""
    towers = branches["Tower.fUniqueID"]
    tower_keys = _with_event(flat(towers, np.int64) & _OBJECT_NUMBER, offsets(towers))
    is_tower = np.isin(_with_event(references, starts), tower_keys)
    return TOWERS if 2 * is_tower.sum() > len(references) else PARTICLE_FLOW


def _with_event(numbers: Vector, starts: Vector) -> Vector:
    """Make the objects' numbers unique among all events; opening a file then needs no kernel."""
    events = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return np.asarray(events * (_OBJECT_NUMBER + 1) + numbers)


def read(branches: Mapping[str, ak.Array], *, impact: bool) -> Columns:
    """Return the constituents of each event, jet after jet, and the size of each jet."""
    references, starts, sizes = _references(branches)
    floats = ["pt", "eta", "phi", "em_fraction"]
    floats += ["d0", "dz", "d0_error", "dz_error"] if impact else []
    fields = {name: np.zeros(len(references), np.float32) for name in floats}
    fields["charge"] = np.zeros(len(references), np.int8)
    unresolved = np.ones(len(references), bool)
    for source in _saved(branches):
        if unresolved.any():
            found, rows = _find(references, starts, branches[f"{source}.fUniqueID"])
            # A muon of a tower jet stands among the tracks and among the towers.
            found, rows = found[unresolved[found]], rows[unresolved[found]]
            for name, values in _fields(branches, source, rows, impact=impact).items():
                fields[name][found] = values
            unresolved[found] = False
    if unresolved.any():
        raise InputError(_unresolved_message(branches))

    columns = {f"constituents_{name}": as_lists(fields[name], starts) for name in fields}
    jet_starts = offsets(branches["Jet.Constituents"])
    return columns | {"jets_size": as_lists(sizes.astype(np.int32), jet_starts)}


def _saved(present: Container[str]) -> list[str]:
    return [each for each, names in _SOURCES.items() if all(name in present for name in names)]


def _references(branches: Mapping[str, ak.Array]) -> tuple[Vector, Vector, Vector]:
    """Return all references, where each event's start, and how many each jet has."""
    by_jet = ak.flatten(branches["Jet.Constituents"]["refs"])
    sizes = counts(by_jet)
    starts = offsets_from(sizes)[offsets(branches["Jet.Constituents"])]
    return flat(by_jet, np.int64) & _OBJECT_NUMBER, starts, sizes


def _find(references: Vector, starts: Vector, numbers: ak.Array) -> tuple[Vector, Vector]:
    return _join(references, starts, flat(numbers, np.int64) & _OBJECT_NUMBER, offsets(numbers))


def _fields(
    branches: Mapping[str, ak.Array], source: str, rows: Vector, *, impact: bool
) -> dict[str, Vector]:
    def leaf(name: str) -> Vector:
        return np.asarray(flat(branches[f"{source}.{name}"])[rows])

    has_tracks = source in _IMPACTS
    charge = leaf("Charge") if has_tracks else np.zeros(len(rows), np.int8)
    fields = {"eta": leaf("Eta"), "phi": leaf("Phi"), "charge": charge}
    fields["pt"] = leaf("PT" if has_tracks else "ET")
    for axis in ("D0", "DZ") if impact and has_tracks else ():
        # An impact parameter without an error was not smeared: it is truth.
        error = np.where(charge != 0, leaf(f"Error{axis}"), 0)
        fields[axis.lower()] = np.where(error > 0, leaf(axis), 0)
        fields[f"{axis.lower()}_error"] = error
    if "Eem" in _LEAVES[source]:
        energy = leaf("Eem") + leaf("Ehad")
        fields["em_fraction"] = leaf("Eem") * (charge == 0) / np.where(energy > 0, energy, 1)
    elif source == "EFlowPhoton":
        fields["em_fraction"] = np.ones(len(rows))
    return fields


@kernel()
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


def _unresolved_message(present: Container[str]) -> str:
    missing = []
    for source, names in _SOURCES.items():
        absent = [name for name in names if name not in present]
        missing += absent if absent != names else [source] * (source != _CANDIDATES)
    return (
        "The jets' constituents are objects that the file does not hold (missing branches: "
        f"{', '.join(missing) or 'none of the usual ones'}). Add the jet finder's InputArray to "
        "the TreeWriter of the Delphes card, as in 'add Branch EFlowMerger/eflow "
        f"{_CANDIDATES} {_CANDIDATES}', or before Delphes 3.5 its three sources, as in "
        "'add Branch HCal/eflowTracks EFlowTrack Track'. If they are saved under other names, "
        "give those under [files.delphes] in the config."
    )
