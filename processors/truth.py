"""Labels from the truth record. They pick and group jets; none is a model's input."""

from enum import IntEnum

import awkward as ak
import numpy as np

from .jagged import Vector, as_lists, flat, offsets
from .kinematics import four_momenta, minkowski, nearest, take
from .records import BOSON_IDS, MESON_IDS, PARTON_IDS

MESON_MATCH = 0.2
JET_MATCH = 0.4
GLUON = 21
_MASSLESS = 4.0
"""The largest squared mass, in GeV^2, that still counts as a photon's."""


class Origin(IntEnum):
    """The parton of the hard process that a jet points at, if any."""

    QUARK = 0
    GLUON = 1
    RADIATION = 2


def radiative_decays(particles: ak.Array) -> ak.Array:
    """Return each event's decay boson -> meson + photon, as a list of one pair or none.

    The meson is the one that leaves a massless remainder of the boson. That needs no mother
    links, which filtered truth records lose, and passes over mesons from the rest of the event.
    """
    pairs = ak.cartesian(
        {"boson": of_kind(particles, BOSON_IDS), "meson": of_kind(particles, MESON_IDS)}
    )
    remainder = flat_momenta(pairs["boson"]) - flat_momenta(pairs["meson"])
    imbalance = as_lists(np.abs(minkowski(remainder, remainder)), offsets(pairs))
    order = ak.argsort(imbalance)
    return pairs[order][imbalance[order] < _MASSLESS][:, :1]


def flat_momenta(particles: ak.Array) -> Vector:
    """Return the four-momenta of the particles of all events."""
    return four_momenta(*(flat(particles[name]) for name in ("pt", "eta", "phi", "mass")))


def of_kind(particles: ak.Array, codes: tuple[int, ...]) -> ak.Array:
    """Return the particles, or antiparticles, with these PDG codes."""
    wanted = np.isin(np.abs(flat(particles["pdg"])), codes)
    return particles[as_lists(wanted, offsets(particles))]


def origin(jets: ak.Array, particles: ak.Array) -> Vector:
    """Return the :class:`Origin` of the jets of all events."""
    partons = of_kind(particles, PARTON_IDS)
    kind = np.where(flat(partons["pdg"]) == GLUON, Origin.GLUON, Origin.QUARK).astype(np.int8)
    return take(kind, nearest(jets, partons, JET_MATCH), default=Origin.RADIATION)


def is_quark_gluon_scattering(particles: ak.Array) -> ak.Array:
    """Return whether exactly one quark and one gluon leave each event's hard process."""
    pdg = of_kind(particles, PARTON_IDS)["pdg"]
    return (ak.num(pdg) == 2) & (ak.sum(pdg == GLUON, axis=1) == 1)


def jet_labels(jets: ak.Array, flavor: ak.Array, truth: ak.Array) -> ak.Array:
    """Return a record for each jet, matched as by the authors of the W -> Ds gamma paper.

    ``meson`` is the PDG code of a radiative decay's meson for the nearest jet within 0.2 of it.
    ``flavor`` is Delphes' for the nearest jet within 0.4 of a generator jet. Both are else 0.
    """
    meson = radiative_decays(truth["particles"])["meson"]
    meson_code = np.zeros(len(flat(flavor)) + 1, np.int32)  # The spare slot takes the -1 rows.
    meson_code[nearest(meson, jets, MESON_MATCH)] = np.abs(flat(meson["pdg"]))
    matched = np.zeros(len(meson_code), bool)
    matched[nearest(truth["genjets"], jets, JET_MATCH)] = True
    labels = {
        "meson": meson_code[:-1],
        "flavor": flat(flavor) * matched[:-1],
        "origin": origin(jets, truth["particles"]),
    }
    return as_lists(ak.zip(labels), offsets(jets))
