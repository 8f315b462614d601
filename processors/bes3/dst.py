"""Reads BESIII's DST files, through pybes3, into the common columns."""

from collections.abc import Collection, Container, Mapping

import awkward as ak
import numpy as np

from ..errors import InputError
from ..identity import hash_events
from ..jagged import Vector, as_lists, counts, flat, offsets, offsets_from
from ..layout import STOCK, Layout
from ..records import CORRELATED_FIELDS, HELIX_FIELDS, Columns
from .groups import least, pick

FORMAT = "BESIII DST"
TREE = "Event"
SECTION = REMEDY = ""
LINKS = "m_evtRecTrackCol"
_KALMAN, _DEDX, _TOF = "m_mdcKalTrackCol", "m_mdcDedxCol", "m_tofTrackCol"
_EXTRAPOLATED, _SHOWERS, _TRUTH = "m_extTrackCol", "m_emcTrackCol", "m_mcParticleCol"
_BRANCHES = {
    "event": ["m_runId", "m_eventId", _SHOWERS],
    "beam": ["m_runId"],
    "tracks": [LINKS, _KALMAN, _DEDX, _TOF, _EXTRAPOLATED],
    "showers": [_SHOWERS],
    "decays": [_TRUTH],
}
_SHOWER_MEMBERS = {
    **{name: f"m_{name}" for name in ("x", "y", "z", "energy", "e3x3", "e5x5", "time")},
    "e_seed": "m_eSeed",
    "hits": "m_numHits",
    "second_moment": "m_secondMoment",
    "lateral_moment": "m_latMoment",
    "a20_moment": "m_a20Moment",
    "a42_moment": "m_a42Moment",
}
_HYPOTHESES = {"e": ("m_chiE", 0), "pi": ("m_chiPi", 2), "k": ("m_chiK", 3)}
"""The member with the dE/dx deviation, and the place among the expected flight times."""
_TOF_CLUSTER = 0x8
_LARGEST_CHI = 90.0
"""A DST marks a failed measurement by 99 or more."""
_LONGEST_FLIGHT = 100.0


def branches_for(part: str, _present: Container[str], _layout: Layout) -> list[str] | None:
    """Return the branches that this part reads, or ``None`` if the format never has it."""
    return _BRANCHES.get(part)


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], _layout: Layout = STOCK
) -> Columns:
    """Return the columns of these parts."""
    import pybes3  # noqa: F401, PLC0415 - It teaches uproot the collections, and loads slowly.

    readers = {
        "event": _event,
        "beam": _beam,
        "tracks": _tracks,
        "showers": _showers,
        "decays": _decays,
    }
    return {name: column for part in parts for name, column in readers[part](branches).items()}


def _event(branches: Mapping[str, ak.Array]) -> Columns:
    """Hash the showers too, since the jobs of a simulated run repeat its event numbers."""
    run, event = (ak.to_numpy(branches[name]).astype(np.int64) for name in ("m_runId", "m_eventId"))
    identity = hash_events((run << 32) + event, branches[_SHOWERS]["m_energy"])
    return {"identity": ak.Array(identity), "weight": ak.Array(np.ones(len(run)))}


def _beam(branches: Mapping[str, ak.Array]) -> Columns:
    """Leave the beam's energy and position, which a DST lacks, to the settings."""
    run = ak.values_astype(branches["m_runId"], np.int32)
    unknown = ak.Array(np.full(len(run), np.nan, np.float32))
    return {"beam_run": run} | {f"beam_{name}": unknown for name in ("energy", "x", "y", "z")}


def _showers(branches: Mapping[str, ak.Array]) -> Columns:
    showers = branches[_SHOWERS]
    fields = {name: flat(showers[each]) for name, each in _SHOWER_MEMBERS.items()}
    # A shower of very few crystals has no moments.
    fields |= {name: np.nan_to_num(fields[name]) for name in fields if name.endswith("_moment")}
    return _columns("showers", fields, offsets(showers))


def _decays(branches: Mapping[str, ak.Array]) -> Columns:
    particles = branches[_TRUTH]
    pdg, index, mother = (
        flat(particles[name], np.int64) for name in ("m_particleID", "m_trackIndex", "m_mother")
    )
    first = np.repeat(offsets(particles)[:-1], counts(particles))
    # A mother is named by its index, which need not be its position.
    key, wanted = (first << 20) + index, (first << 20) + mother
    order = np.argsort(key)
    row = np.searchsorted(key[order], wanted).clip(max=len(key) - 1)
    position = np.where((mother >= 0) & (key[order][row] == wanted), row - first, -1)
    from .decays import classify  # noqa: PLC0415 - It loads numba.

    plus, minus = classify(pdg[order], position[order], offsets(particles))
    return {"decays_plus": ak.Array(plus), "decays_minus": ak.Array(minus)}


class _Linked:
    """The members of a collection at the rows that links name; 0 where a link is -1."""

    def __init__(self, collection: ak.Array, event: Vector, link: Vector) -> None:
        if np.any(link >= counts(collection)[event]):
            raise InputError("A track points beyond the end of a collection.")
        self._collection = collection
        self.exists = link >= 0
        self._rows = np.where(self.exists, offsets(collection)[event] + link, -1)

    def __getitem__(self, member: str) -> Vector:
        return pick(ak.to_numpy(ak.flatten(self._collection[member])), self._rows)


def _tracks(branches: Mapping[str, ak.Array]) -> Columns:
    """Follow each charged particle's links, since the collections differ in their order."""
    links = branches[LINKS]
    event = np.repeat(np.arange(len(links)), counts(links))
    links = ak.flatten(links)
    kalman = _Linked(branches[_KALMAN], event, ak.to_numpy(links["m_mdcKalTrackId"]))
    fields = _helices(kalman)
    fitted = np.isfinite(list(fields.values())).all(axis=0) & (fields["kappa"] != 0)

    def linked(collection: str, link: str) -> _Linked:
        return _Linked(branches[collection], event, ak.to_numpy(links[link]))

    fields |= _energy_loss(linked(_DEDX, "m_mdcDedxId"))
    fields |= _flight_time(branches[_TOF], event, links["m_tofTrackIds"])
    fields |= _impact(linked(_EXTRAPOLATED, "m_extTrackId"))
    fields["shower"] = ak.to_numpy(links["m_emcShowerId"])
    starts = offsets_from(np.bincount(event[fitted], minlength=len(branches[LINKS])))
    return _columns("tracks", {name: each[fitted] for name, each in fields.items()}, starts)


def _helices(kalman: _Linked) -> dict[str, Vector]:
    helix, covariance = kalman["m_zhelix"], kalman["m_zerror"]
    errors = np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2)))
    fields = dict(zip(HELIX_FIELDS, helix.T, strict=True))
    fields |= {f"{name}_error": errors[:, place] for place, name in enumerate(HELIX_FIELDS)}
    for first, second in CORRELATED_FIELDS:
        i, j = HELIX_FIELDS.index(first), HELIX_FIELDS.index(second)
        scale = np.maximum(errors[:, i] * errors[:, j], 1e-30)
        fields[f"{first}_{second}_corr"] = covariance[:, i, j] / scale
    for kind in ("e", "k"):
        kappa = kalman[f"m_zhelix_{kind}"][:, 2]
        fields[f"kappa_{kind}"] = np.where(kappa * helix[:, 2] > 0, kappa, helix[:, 2])
    return fields


def _energy_loss(dedx: _Linked) -> dict[str, Vector]:
    chi = {kind: dedx[member] for kind, (member, _) in _HYPOTHESES.items()}
    return _deviations("dedx", chi, dedx.exists)


def _flight_time(collection: ak.Array, event: Vector, links: ak.Array) -> dict[str, Vector]:
    """Take the track's cluster, which combines its counters."""
    track, link = np.repeat(np.arange(len(event)), counts(links)), flat(links, np.int64)
    hits = _Linked(collection, event[track], link)
    usable = (hits["m_status"] & _TOF_CLUSTER > 0) & (hits["m_sigma"][:, 0] > 0)
    usable &= (hits["m_tof"] > 0) & (hits["m_tof"] < _LONGEST_FLIGHT)
    link = link[usable]
    cluster = _Linked(collection, event, pick(link, least(link, track[usable], len(event)), -1))
    late = cluster["m_tof"][:, None] - cluster["m_texp"] - cluster["m_toffset"][:, :5]
    late /= np.where(cluster.exists, cluster["m_sigma"][:, 0], 1)[:, None]
    chi = {kind: late[:, place] for kind, (_, place) in _HYPOTHESES.items()}
    fields = _deviations("tof", chi, cluster.exists)
    return fields | {
        f"tof_{name}": np.nan_to_num(cluster[f"m_{name}"]) * fields["has_tof"]
        for name in ("ph", "beta")
    }


def _deviations(detector: str, chi: dict[str, Vector], exists: Vector) -> dict[str, Vector]:
    size = np.abs(list(chi.values()))
    valid = exists & np.isfinite(size).all(axis=0) & (size < _LARGEST_CHI).any(axis=0)
    fields = {f"{detector}_chi_{kind}": np.where(valid, each, 0) for kind, each in chi.items()}
    return fields | {f"has_{detector}": valid}


def _impact(extrapolated: _Linked) -> dict[str, Vector]:
    arrives = extrapolated["myEmcVolumeNumber"] >= 0
    return {f"emc_{axis}": extrapolated[f"myEmcPosition{axis.upper()}"] * arrives for axis in "xyz"}


def _columns(collection: str, fields: Mapping[str, Vector], starts: Vector) -> Columns:
    return {
        f"{collection}_{name}": as_lists(
            values.astype(np.float32 if values.dtype.kind == "f" else np.int16), starts
        )
        for name, values in fields.items()
    }
