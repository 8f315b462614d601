"""What the classifiers see of a double tag: hand-made variables, and its particles."""

from enum import IntEnum

import numpy as np

from ..jagged import Vector
from ..records import HELIX_FIELDS, SHOWER_FIELDS
from .frame import PI0_MASS, PION_MASS
from .groups import least, pairs, pick, total
from .recoil import Objects, Recoils, best_pi0, is_radiation, umiss
from .selection import Reconstruction
from .vectors import dot, invariant_mass, norm, unit

_PID_FIELDS = (
    *("dedx_chi_e", "dedx_chi_pi", "dedx_chi_k"),
    *("tof_chi_pi", "tof_chi_k", "tof_ph", "tof_beta"),
)
_CALORIMETER_FIELDS = SHOWER_FIELDS[3:]
PARTICLE_FEATURES = (
    *("theta", "phi", "p", "charge"),
    *HELIX_FIELDS,
    *_PID_FIELDS,
    *_CALORIMETER_FIELDS,
)
"""The 26 features of a track or an isolated shower; those that it lacks are 0."""
MOMENTUM_FIELDS = ("px", "py", "pz", "e")
NO_PARTNER = 1.0
"""GeV: the distance from the pi0's mass for a photon that has no partner."""


class Role(IntEnum):
    """What the reconstruction made of a particle."""

    SPARE = 0
    TAG = 1
    POSITRON = 2
    PHOTON = 3


def kinematics(recoils: Recoils, objects: Objects, cuts: Reconstruction) -> dict[str, Vector]:
    """Return Umiss, and U'miss, which has the best pi0 in the photon's place, or is NaN."""
    pi0 = best_pi0(recoils, objects, cuts)
    with_photon = recoils.missing + objects.showers.momentum[recoils.photon]
    return {
        "umiss": umiss(recoils.missing),
        "umiss_pi0": umiss(with_photon - pick(objects.pi0s.momentum, pi0, np.nan)),
        "pi0_chi2": pick(objects.pi0s.chi2, pi0, -1),
    }


def variables(recoils: Recoils, objects: Objects, cuts: Reconstruction) -> dict[str, Vector]:
    """Return the hand-made variables of the positron, the photon and the other showers."""
    showers, photon = objects.showers, recoils.photon
    own = {name: showers.table[name][photon] for name in _CALORIMETER_FIELDS}
    momentum = showers.momentum[photon]
    return {
        "positron_energy": recoils.positron[:, 3],
        "positron_e_over_p": objects.tracks.e_over_p(showers.table)[recoils.track],
        "positron_chi2": objects.tracks.chi2("e")[recoils.track],
        "cos_positron_photon": dot(unit(recoils.positron), unit(momentum)),
        "missing_cos_theta": abs(unit(recoils.missing)[:, 2]),
        "photon_energy": momentum[:, 3],
        "photon_cos_theta": abs(showers.direction[photon, 2]),
        "photon_track_angle": showers.track_angle[photon],
        "photon_seed_share": own["e_seed"] / np.maximum(own["e3x3"], 1e-9),
        "photon_3x3_share": own["e3x3"] / np.maximum(own["e5x5"], 1e-9),
        **{f"photon_{name}": own[name] for name in _CALORIMETER_FIELDS[4:]},
        **_extras("photon", showers.is_photon, recoils, objects, cuts),
        **_extras("shower", showers.is_isolated & showers.in_time, recoils, objects, cuts),
    }


def _extras(
    kind: str, wanted: Vector, recoils: Recoils, objects: Objects, cuts: Reconstruction
) -> dict[str, Vector]:
    """Describe the wanted showers that belong to neither the tag nor the signal."""
    owner, shower = objects.unused_showers(recoils.tags, wanted)
    extra = shower != recoils.photon[owner]
    extra &= ~is_radiation(objects, recoils.track[owner], shower, cuts)
    owner, count, momenta = owner[extra], len(recoils.track), objects.showers.momentum
    momentum = momenta[shower[extra]]
    offset = invariant_mass(momentum + momenta[recoils.photon[owner]]) - PI0_MASS
    partner = least(abs(offset), owner, count)
    return {
        f"extra_{kind}s": total(np.ones(len(owner)), owner, count),
        f"extra_{kind}_energy": total(momentum[:, 3], owner, count),
        f"hardest_extra_{kind}": pick(momentum[:, 3], least(-momentum[:, 3], owner, count)),
        f"pi0_offset_{kind}": pick(offset, partner, NO_PARTNER),
        f"pi0_partner_{kind}": pick(momentum[:, 3], partner),
    }


def particles(recoils: Recoils, objects: Objects) -> tuple[Vector, dict[str, Vector]]:
    """Return the double tag and the fields of each of its event's tracks and isolated showers."""
    tracks, showers, event = objects.tracks, objects.showers, recoils.tags.event
    track_owner, track = pairs(event, tracks.table.event)
    isolated = np.flatnonzero(showers.is_isolated)
    shower_owner, shower = pairs(event, showers.table.event[isolated])
    shower, first = isolated[shower], len(tracks.charge)

    moving = objects.frame.at_rest(tracks.momentum()[track], PION_MASS)
    charged = {"p": norm(moving), "charge": tracks.charge[track]}
    charged |= dict(zip(HELIX_FIELDS, tracks.helix[track].T, strict=True))
    charged |= {name: tracks.table[name][track] for name in _PID_FIELDS}
    fields = {name: np.append(values, np.zeros(len(shower))) for name, values in charged.items()}
    deposit = np.append(tracks.shower[track], shower)
    fields |= {name: pick(showers.table[name], deposit) for name in _CALORIMETER_FIELDS}
    momentum = np.concatenate([moving, showers.momentum[shower]])
    fields |= dict(zip(MOMENTUM_FIELDS, momentum.T, strict=True))
    fields |= angles(momentum)

    owner, item = np.append(track_owner, shower_owner), np.append(track, first + shower)
    in_tag = (recoils.tags.used[owner] == item[:, None]).any(axis=1)
    fields["role"] = np.select(
        [in_tag, item == recoils.track[owner], item == first + recoils.photon[owner]],
        [Role.TAG, Role.POSITRON, Role.PHOTON],
    )
    order = np.argsort(owner, kind="stable")
    return owner[order], {name: values[order] for name, values in fields.items()}


def angles(momentum: Vector) -> dict[str, Vector]:
    """Return the polar angle ``theta`` and the azimuth ``phi``."""
    x, y, z = momentum.T[:3]
    return {"theta": np.arctan2(np.hypot(x, y), z), "phi": np.arctan2(y, x)}
