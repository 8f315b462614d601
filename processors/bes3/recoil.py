"""The recoil against a tag: one positron, the radiative photon, and the missing neutrino."""

from dataclasses import dataclass

import numpy as np

from ..jagged import Vector
from .frame import D_MASS, ELECTRON_MASS, Frame
from .groups import least, pairs, pick, total
from .photons import Pi0s, Showers
from .selection import Reconstruction
from .tags import Tags
from .tracks import Tracks
from .vectors import dot, norm, unit


@dataclass(frozen=True)
class Objects:
    """All that is reconstructed in a chunk before a tag is chosen."""

    frame: Frame
    tracks: Tracks
    showers: Showers
    pi0s: Pi0s

    def unused_showers(self, tags: Tags, wanted: Vector) -> tuple[Vector, Vector]:
        """Return the tag and the shower for each wanted shower of its event that it leaves over."""
        first = len(self.tracks.charge)
        return _left_over(tags, self.showers.table.event, wanted, first)


@dataclass(frozen=True)
class Recoils:
    """Double tags. ``track`` and ``photon`` are rows, and momenta are in the rest frame."""

    tags: Tags
    track: Vector
    photon: Vector
    positron: Vector
    """With its radiation."""
    missing: Vector

    def __getitem__(self, rows: Vector) -> "Recoils":
        return Recoils(**{name: values[rows] for name, values in vars(self).items()})


def umiss(missing: Vector) -> Vector:
    """Return ``E_miss - abs(p_miss)``."""
    return np.asarray(missing[:, 3] - norm(missing))


def find_recoils(tags: Tags, objects: Objects, cuts: Reconstruction) -> Recoils:
    """Return each event's double tag if it has any: of several, that of the least abs(Delta E)."""
    frame, showers = objects.frame, objects.showers
    tags = tags[(tags.mbc > cuts.tags.mbc[0]) & (tags.mbc < cuts.tags.mbc[1])]
    track = _lone_positron(tags, objects, cuts)
    tag, shower = objects.unused_showers(tags, showers.is_photon)
    photon = pick(shower, least(-showers.table["energy"][shower], tag, len(track)), -1)
    found = (track >= 0) & (photon >= 0)
    tags, track, photon = tags[found], track[found], photon[found]

    positron = frame.at_rest(objects.tracks.momentum("kappa_e")[track], ELECTRON_MASS)
    tag, shower = objects.unused_showers(tags, showers.is_photon)
    fsr = (shower != photon[tag]) & is_radiation(objects, track[tag], shower, cuts)
    np.add.at(positron, tag[fsr], showers.momentum[shower[fsr]])
    energy = frame.energy[tags.event]
    momentum = np.sqrt(np.maximum(energy**2 - D_MASS**2, 0))
    meson = np.column_stack([-unit(tags.momentum) * momentum[:, None], energy])
    recoils = Recoils(tags, track, photon, positron, meson - positron - showers.momentum[photon])

    low, high = cuts.signal.umiss
    recoils = recoils[(umiss(recoils.missing) > low) & (umiss(recoils.missing) < high)]
    best = least(abs(recoils.tags.delta_e), recoils.tags.event, len(frame.energy))
    return recoils[best[best >= 0]]


def is_radiation(objects: Objects, track: Vector, shower: Vector, cuts: Reconstruction) -> Vector:
    """Return whether each shower is a photon within the recovery cone of its track."""
    cosine = dot(unit(objects.tracks.momentum()[track]), objects.showers.direction[shower])
    near = cosine > np.cos(np.radians(cuts.signal.fsr_angle))
    return np.asarray(near & objects.showers.is_photon[shower])


def best_pi0(recoils: Recoils, objects: Objects, cuts: Reconstruction) -> Vector:
    """Return the pi0 of least chi^2 that shares no photon with the tag or the positron, or -1."""
    pi0s, first = objects.pi0s, len(objects.tracks.charge)
    owner, pi0 = pairs(recoils.tags.event, pi0s.event)
    free = np.ones(len(pi0), bool)
    for shower in pi0s.showers[pi0].T:
        radiated = is_radiation(objects, recoils.track[owner], shower, cuts)
        free &= ~(radiated & (shower != recoils.photon[owner]))
        free &= (recoils.tags.used[owner] != first + shower[:, None]).all(axis=1)
    owner, pi0 = owner[free], pi0[free]
    return pick(pi0, least(pi0s.chi2[pi0], owner, len(recoils.track)), -1)


def _lone_positron(tags: Tags, objects: Objects, cuts: Reconstruction) -> Vector:
    """Return the only good track beside each tag if it is a positron, in the tag's sense, or -1."""
    tracks = objects.tracks
    tag, track = _left_over(tags, tracks.table.event, tracks.is_good, 0)
    alone = total(np.ones(len(tag)), tag, len(tags.event))[tag] == 1
    identified = tracks.is_electron(objects.showers.table, cuts.tracks)[track]
    kept = alone & identified & (tracks.charge[track] == -tags.charge[tag])
    positron = np.full(len(tags.event), -1)
    positron[tag[kept]] = track[kept]
    return positron


def _left_over(tags: Tags, event: Vector, wanted: Vector, first: int) -> tuple[Vector, Vector]:
    rows = np.flatnonzero(wanted)
    tag, item = pairs(tags.event, event[rows])
    free = (tags.used[tag] != first + rows[item, None]).all(axis=1)
    return tag[free], rows[item[free]]
