"""What each classifier sees of a double tag. Nothing here reads the truth."""

import awkward as ak
import numpy as np

from ...models.examples import Inputs
from ...models.particles import Particles
from ...processors.bes3.features import MOMENTUM_FIELDS, PARTICLE_FEATURES, Role, angles
from ...processors.bes3.vectors import norm
from ...processors.jagged import Vector, as_lists, counts, flat, offsets
from . import settings

_OF_THE_TAG = ("mode", "charge", "delta_e", "mbc")
TAG_FEATURES = (
    *(f"tag_{name}" for name in _OF_THE_TAG),
    *(f"{kind}_{name}" for kind in ("sum", "max") for name in PARTICLE_FEATURES),
)
HAND_MADE = (
    *("positron_energy", "positron_e_over_p", "positron_chi2"),
    *("cos_positron_photon", "missing_cos_theta", "pi0_chi2"),
    *("photon_energy", "photon_cos_theta", "photon_track_angle", "photon_hits", "photon_time"),
    *("photon_seed_share", "photon_3x3_share", "photon_second_moment", "photon_lateral_moment"),
    *("photon_a20_moment", "photon_a42_moment"),
    *("extra_photons", "extra_photon_energy", "hardest_extra_photon"),
    *("extra_showers", "extra_shower_energy", "hardest_extra_shower"),
    *("pi0_offset_photon", "pi0_partner_photon", "pi0_offset_shower", "pi0_partner_shower"),
)
CUTS = {
    "pi0_offset_photon": -1,
    "pi0_offset_shower": -1,
    "photon_lateral_moment": 1,
    "extra_photon_energy": 1,
    "extra_shower_energy": 1,
}
"""The cut-based selection keeps sizes below a value (1), or above one (-1)."""


def event_inputs(rows: ak.Array, choice: settings.Inputs) -> Inputs:
    """Return the particles for the transformer and the variables for XGBoost."""
    particles = _with_merged_tag(rows["particles"]) if choice.merge_tag else rows["particles"]
    features = _with_shares(_stack(particles, PARTICLE_FEATURES))
    momenta = _stack(particles, ("e", "px", "py", "pz"))
    lists = Particles.from_counts(counts(particles), features, momenta)
    return Inputs.of_particles(lists, _stack(rows["candidate"], HAND_MADE))


def tag_inputs(rows: ak.Array) -> Inputs:
    """Return a summary of the tag alone, from which no classifier should learn anything."""
    own = rows["particles"][rows["particles", "role"] == Role.TAG.value]
    features, starts = _stack(own, PARTICLE_FEATURES), offsets(own)[:-1]
    summaries = [each.reduceat(features, starts) for each in (np.add, np.maximum)]
    return Inputs.without_images(np.hstack([_stack(rows["candidate"], _OF_THE_TAG), *summaries]))


def cut_variables(rows: ak.Array) -> Vector:
    """Return the variables of the cut-based selection, with signs that make signal's small."""
    return np.asarray(np.abs(_stack(rows["candidate"], tuple(CUTS))) * list(CUTS.values()))


def _with_merged_tag(particles: ak.Array) -> ak.Array:
    """Replace the tag's tracks and photons by one particle with their momentum and charge."""
    in_tag = particles["role"] == Role.TAG.value
    names = (*MOMENTUM_FIELDS, "charge")
    sums = np.add.reduceat(_stack(particles[in_tag], names), offsets(particles[in_tag])[:-1])
    tag = dict.fromkeys(particles.fields, np.zeros(len(sums), np.float32))
    tag |= dict(zip(names, sums.T, strict=True)) | {"p": norm(sums), **angles(sums)}
    one_each = as_lists(ak.zip(tag), np.arange(len(sums) + 1))
    return ak.concatenate([particles[~in_tag], one_each], axis=1)


def _with_shares(features: Vector) -> Vector:
    """Give each block's energy as the share that it lacks of the next larger one.

    That loses nothing, and spares the network learning small differences of large numbers.
    """
    columns = [PARTICLE_FEATURES.index(name) for name in ("e_seed", "e3x3", "e5x5", "energy")]
    inner, outer = features[:, columns[:-1]], features[:, columns[1:]]
    features[:, columns[:-1]] = (outer - inner) / np.maximum(outer, 1e-9)
    return features


def _stack(lists: ak.Array, names: tuple[str, ...]) -> Vector:
    return np.column_stack([flat(lists[name], np.float32) for name in names])
