import math

import awkward as ak
import dask_awkward as dak
import numpy as np
import pytest
import scalar_reference

from rarefind.processors.errors import InputError
from rarefind.processors.flat_jets import MAX_CONSTITUENTS
from rarefind.processors.images import jet_images
from rarefind.processors.jet_variables import OBSERVABLES
from rarefind.processors.observables import jet_observables


def member(pt, eta, phi, charge=0, em_fraction=0.0):
    return {"pt": pt, "eta": eta, "phi": phi, "charge": charge, "em_fraction": em_fraction}


def jet(members, eta=0.0, phi=0.0):
    return {"eta": eta, "phi": phi, "btag": 1, "constituents": members}


def random_jet(rng, phi=None):
    eta, phi = rng.uniform(-2.1, 2.1), phi or rng.uniform(-math.pi, math.pi)
    members = [
        member(
            rng.exponential(4) + 0.2,
            eta + rng.normal(0, 0.15),
            scalar_reference.wrap(phi + rng.normal(0, 0.15)),
            charge,
            0.0 if charge else float(rng.choice([0, 1, 0.3])),
        )
        for charge in rng.integers(-1, 2, rng.integers(1, 25)).tolist()
    ]
    return jet(members, eta, phi)


def assert_matches_reference(jets, radius=0.4):
    array = ak.Array([jets])
    rows, images = jet_observables(array, radius)[0].tolist(), jet_images(array)[0].to_numpy()
    for each, row, image in zip(jets, rows, images, strict=True):
        assert row == pytest.approx(scalar_reference.observables(each, radius), rel=2e-6, abs=3e-6)
        np.testing.assert_allclose(image, scalar_reference.image(each), rtol=1e-6)


@pytest.mark.parametrize("radius", [0.4, 0.8])
def test_all_observables_and_images_match_the_scalar_reference(radius):
    rng = np.random.default_rng(1)
    assert len(OBSERVABLES) == 25
    assert_matches_reference([random_jet(rng) for _ in range(150)], radius)


def test_jets_across_the_seam_in_phi_match_the_reference_and_stay_narrow():
    rng = np.random.default_rng(2)
    jets = [random_jet(rng, phi=sign * 3.13) for sign in (1, -1) for _ in range(20)]
    assert_matches_reference(jets)
    assert ak.max(jet_observables(ak.Array([jets])).delta_phi) < 1


def test_degenerate_jets_match_the_reference():
    photon, hadron = member(9.0, 0.05, 0.01, em_fraction=1.0), member(20.0, -0.03, 0.05)
    track = member(12.0, 0.01, -0.07, charge=-1)
    groups = [[track], [photon], [hadron], [photon, hadron], [track, hadron], [track, track], []]
    assert_matches_reference([jet(members) for members in groups])


def test_two_prongs_by_hand():
    tracks = [member(30.0, 0.0, 0.05, charge=1), member(10.0, 0.0, -0.15, charge=-1)]
    [[row]] = jet_observables(ak.Array([[jet(tracks)]])).tolist()
    assert row["tau1"] == pytest.approx(10 * 0.2 / (0.4 * 40))
    assert row["width"] == pytest.approx((0.75 * 0.05 + 0.25 * 0.15) / 0.4)
    assert row["m_jet"] == pytest.approx(math.sqrt(2 * 300 * (1 - math.cos(0.2))), rel=0.01)
    assert (row["p_core1"], row["ptd2"], row["tau2"], row["r_em"]) == (0.75, 0.625, 0, 0)


def test_events_without_jets_and_chunks_without_events():
    events = ak.Array([[], [jet([member(1.0, 0.0, 0.0)])], []])
    assert ak.num(jet_observables(events)).tolist() == [0, 1, 0]
    assert jet_observables(events[:0]).fields == list(OBSERVABLES)
    assert len(jet_images(events[:0])) == 0


def test_a_nan_is_refused():
    with pytest.raises(InputError, match="NaN or infinite 'eta'"):
        jet_observables(ak.Array([[jet([member(1.0, math.nan, 0.0)])]]))


def test_kernels_accept_dask_awkward_arrays():
    rng = np.random.default_rng(3)
    events = ak.Array([[random_jet(rng) for _ in range(count)] for count in (2, 0, 1, 3)])
    for kernel in (jet_observables, jet_images):
        lazy = kernel(dak.from_awkward(events, npartitions=2))
        assert lazy.compute(scheduler="sync").tolist() == kernel(events).tolist()


def test_a_jet_at_the_limit_is_computed_whole_and_a_larger_one_is_refused():
    rng = np.random.default_rng(4)
    members = [member(1.0, *rng.normal(0, 0.1, 2)) for _ in range(MAX_CONSTITUENTS + 1)]
    assert jet_observables(ak.Array([[jet(members[1:])]])).n_neutral[0, 0] == MAX_CONSTITUENTS
    with pytest.raises(InputError, match="2,001 constituents, and the limit is 2,000"):
        jet_observables(ak.Array([[jet(members)]]))
