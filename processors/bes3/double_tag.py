"""The processor that finds hadronic D tags and a photon and positron recoiling against them."""

from collections.abc import Mapping

import awkward as ak
import numpy as np

from ..base import RecordProcessor
from ..errors import InputError
from ..jagged import Vector, as_lists
from . import features
from .frame import Frame
from .groups import Table, starts_of
from .photons import Showers, find_pi0s
from .recoil import Objects, find_recoils
from .selection import Reconstruction
from .tags import Tags, find_tags
from .tracks import Tracks, find_k_shorts

MOST_IN_EVENT = {"tracks": 100, "showers": 300}
"""The search for tags takes time as the fourth power of these."""


class DoubleTag(RecordProcessor):
    """Reconstructs D -> six hadronic modes, and D -> gamma e nu or pi0 e nu against them."""

    def __init__(self, cuts: Reconstruction | None = None, *, truth: bool = True) -> None:
        self.cuts, self.truth = cuts or Reconstruction(), truth

    @property
    def parts(self) -> tuple[str, ...]:
        """The tracks and showers, the beams, and with truth the decays."""
        return ("event", "beam", "tracks", "showers", *(["decays"] if self.truth else []))

    def rows(self, records: ak.Array) -> ak.Array:
        """Return each event's ``tags``, its ``candidate`` if any, and then its ``particles``."""
        cuts, events = self.cuts, len(records)
        objects = reconstruct(records, cuts)
        spot = np.array(cuts.beam.spot)
        k_shorts = find_k_shorts(objects.tracks, objects.frame, cuts.k_short, spot)
        tags = find_tags(objects.tracks, k_shorts, objects.pi0s, objects.frame, cuts.tags)
        recoils = find_recoils(tags, objects, cuts)
        candidate = _tag_fields(recoils.tags) | features.kinematics(recoils, objects, cuts)
        candidate |= features.variables(recoils, objects, cuts)
        owner, particles = features.particles(recoils, objects)
        row = {
            "identity": records["identity"],
            "weight": records["weight"],
            "beam_energy": objects.frame.energy,
            "tags": _by_event(_tag_fields(tags), tags.event, events),
            "candidate": _by_event(candidate, recoils.tags.event, events),
            "particles": _by_event(particles, recoils.tags.event[owner], events),
        }
        if self.truth:
            row["truth"] = records["truth", "decays"]
        return ak.zip(row, depth_limit=1)


def reconstruct(records: ak.Array, cuts: Reconstruction) -> Objects:
    """Return the tracks, photons and pi0 of events in memory."""
    frame = Frame.of(records["beam"], cuts.beam)
    tables = {name: Table.of(records[name]) for name in ("tracks", "showers")}
    for name, table in tables.items():
        if (most := np.bincount(table.event).max(initial=0)) > MOST_IN_EVENT[name]:
            raise InputError(
                f"An event has {most:,} {name}, and the limit is {MOST_IN_EVENT[name]}. Remove "
                "such events, which are noise."
            )
        for field, values in table.fields.items():
            if not np.isfinite(values).all() or (field.startswith("kappa") and not values.all()):
                raise InputError(f"{name}_{field} holds a NaN, an infinity or a curvature of 0.")
    tracks = Tracks.of(tables["tracks"], tables["showers"], frame, cuts.tracks)
    showers = Showers.of(tables["showers"], tracks, frame, cuts.showers)
    return Objects(frame, tracks, showers, find_pi0s(showers, frame, cuts.showers))


def _tag_fields(tags: Tags) -> dict[str, Vector]:
    return {"mode": tags.mode, "charge": tags.charge, "delta_e": tags.delta_e, "mbc": tags.mbc}


def _by_event(fields: Mapping[str, Vector], event: Vector, events: int) -> ak.Array:
    compact = {
        name: values.astype(np.int8 if values.dtype.kind == "i" else np.float32)
        for name, values in fields.items()
    }
    return as_lists(ak.zip(compact), starts_of(event, events))
