import math

import awkward as ak
import numpy as np
import pytest
import vector

from rarefind.processors.photon_jet import PhotonJet, pair_mass
from rarefind.processors.truth import Origin
from rarefind.simulation.decay_angle import cos_theta


def particle(pdg, momentum):
    return {
        "pdg": pdg,
        **{key: float(getattr(momentum, key)) for key in ("pt", "eta", "phi", "mass")},
    }


def at(pt, eta, phi, mass=0.0):
    return vector.obj(pt=pt, eta=eta, phi=phi, mass=mass)


def jet(pt, eta, phi, mass=3.0):
    track = {"pt": pt, "eta": eta, "phi": phi, "charge": 1, "em_fraction": 0.0}
    return {"pt": pt, "eta": eta, "phi": phi, "mass": mass, "btag": 0, "constituents": [track]}


def direction(pt, eta, phi):
    return {"pt": pt, "eta": eta, "phi": phi}


@pytest.fixture(scope="module")
def row():
    meson, photon = at(40.0, 0.5, 3.1, 1.97), at(38.0, -0.3, 0.05)
    particles = [
        particle(431, at(60.0, 1.0, 1.5, 1.97)),  # Harder, but not from the W.
        particle(-24, meson + photon),
        particle(-431, meson),
        particle(21, at(30.0, 1.0, 1.5)),
        particle(-2, at(30.0, -0.3, 0.05)),
    ]
    event = {
        "identity": 1,
        "weight": 1.0,
        "jets": [
            jet(70.0, 1.0, 1.5),
            jet(50.0, 2.2, -3.09),
            jet(44.0, 0.52, -3.12),
            jet(24.0, 0.0, -3.09),
        ],
        "photons": [direction(38.0, -0.3, 0.05), direction(29.0, 0.0, 1.5 - math.pi)],
        "truth": {
            "particles": particles,
            "genjets": [direction(66.0, 1.0, 1.45), direction(41.0, -0.3, 0.05)],
            "flavors": [{"pdg": code} for code in (21, 1, 4, 2)],
        },
    }
    return PhotonJet().rows(ak.Array([event]))[0]


def test_jets_are_cut_and_keep_their_place_in_the_file(row):
    assert row.jets["index"].tolist() == [0, 2]


def test_only_the_meson_from_the_boson_labels_a_jet(row):
    assert row.jets.truth.meson.tolist() == [0, 431]
    assert row.truth.boson == -24


def test_a_flavor_needs_a_generator_jet(row):
    assert row.jets.truth.flavor.tolist() == [21, 0]
    assert row.jets.truth.origin.tolist() == [Origin.GLUON, Origin.RADIATION]
    assert row.truth.quark_gluon


def test_the_pair_is_the_most_opposite_and_has_the_four_vectors_mass(row):
    assert row.pair.jet.tolist() == [1]
    expected = (at(44.0, 0.52, -3.12, 3.0) + at(38.0, -0.3, 0.05)).mass
    assert pair_mass(row.pair, 38.0) == pytest.approx([expected])


def test_a_generator_jet_as_photon_recoils_against_another_jet_than_its_own(row):
    fakers = row.truth.fakers
    assert fakers.jet.tolist() == [1, 1]
    assert fakers.photon_pt.tolist() == [0, 38]
    assert fakers.origin.tolist() == [Origin.GLUON, Origin.QUARK]


@pytest.mark.parametrize("cosine", [-0.8, 0.1, 0.6])
def test_the_decay_angle_survives_transverse_and_longitudinal_boosts(cosine):
    momentum, sine = (91.0**2 - 9.46**2) / (2 * 91.0), math.sqrt(1 - cosine**2)
    meson = vector.obj(px=momentum * sine, py=0.0, pz=momentum * cosine, mass=9.46)
    boson = vector.obj(px=0.0, py=0.0, pz=0.0, mass=91.0)
    moved = [each.boostX(beta=0.3).boostZ(beta=-0.7) for each in (boson, meson)]
    particles = ak.Array([[particle(23, moved[0]), particle(553, moved[1])]])
    np.testing.assert_allclose(cos_theta(particles), [cosine], rtol=1e-9)
