"""The weighted backgrounds on toy events whose fake and tag rates are known."""

import awkward as ak
import numpy as np
import pytest

from rarefind.analyses.ds_gamma.checks import check_weighting
from rarefind.analyses.ds_gamma.measurement import Measurement
from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.analyses.ds_gamma.tallies import CUTS, DIJETS, Tallier
from rarefind.analyses.ds_gamma.yields import Yields
from rarefind.stats.jackknife import jackknife, total
from rarefind.workflow.events import Catalogue, Events

SIZE, XSEC, RESPONSE = 60_000, 5000.0, 0.92
FAKE_RATE = np.array([0.05, 0.005])
TAG_RATE = np.array([0.2, 0.02])
CUT = int(np.searchsorted(CUTS, 0.75))
SETTINGS = Settings()


def toy_dijets(seed):
    """Half are qq and half qg -> qg, with the quark first. Half have the pT to reach the window."""
    rng = np.random.default_rng(seed)
    origin = np.column_stack([np.zeros(SIZE, int), rng.integers(0, 2, SIZE)])
    pt = np.repeat(rng.choice([42.0, 60.0], SIZE)[:, None], 2, axis=1)
    photon_pt = (rng.random((SIZE, 2)) < FAKE_RATE[origin]) * RESPONSE * pt
    scores = np.where(rng.random((SIZE, 2)) < TAG_RATE[origin], 0.9, 0.1)

    def lists(**columns):
        return ak.from_regular(ak.zip({name: ak.Array(each) for name, each in columns.items()}))

    recoil = {"jet": np.tile([1, 0], (SIZE, 1)), "jet_mass": 0 * pt, "mass2_per_pt": 4 * pt}
    truth = {
        "fakers": lists(pt=pt, origin=origin, photon_pt=photon_pt, **recoil),
        "boson": np.zeros(SIZE, int),
        "quark_gluon": origin[:, 1] == 1,
    }
    pairs = lists(pt=photon_pt, **recoil)
    rows = {
        "identity": rng.integers(0, 2**64, SIZE, np.uint64),
        "weight": np.full(SIZE, 3.0),
        "dataset": np.zeros(SIZE, int),
        "jets": ak.zip(
            {
                "pt": lists(pt=pt).pt,
                "truth": lists(origin=origin, meson=0 * origin, flavor=0 * origin),
            }
        ),
        "pair": pairs[pairs.pt > 0][:, :1],
        "truth": ak.zip(truth, depth_limit=1),
    }
    three = np.array([3.0])
    catalogue = Catalogue(
        np.array(["qcd"]),
        np.array([[0, 0.25, 0.75]]),
        three,
        three,
        XSEC / (three * SIZE),
        three / 3,
    )
    return Events(ak.zip(rows, depth_limit=1), catalogue), scores.ravel()


def estimates(sums):
    yields = Yields(sums, SETTINGS)
    curves = (
        yields.dijets(),
        yields.dijets(quark_gluon=False),
        yields.dijets_own_tags,
        yields.counted[DIJETS],
    )
    return [each[CUT] for each in curves]


@pytest.mark.parametrize("test", [True, False])
def test_weighted_and_direct_counts_reach_the_known_yield(test):
    quarks, mixed = 2 * FAKE_RATE[0] * TAG_RATE[0], FAKE_RATE @ TAG_RATE[::-1]
    events = XSEC * SETTINGS.limit.luminosity / 4
    expected = events * np.array([quarks + mixed, quarks, quarks + mixed, quarks + mixed])
    sums, spectra = Tallier(*toy_dijets(0), SETTINGS, test=test).simulation()
    values, errors = jackknife(estimates, sums)
    np.testing.assert_array_less(np.abs(values - expected), 3 * errors)
    assert errors[0] < 0.75 * errors[3] < 0.15 * expected[0]
    in_window = Yields(total(sums), SETTINGS).spectra(spectra, CUT)[1][0, 11:21]
    assert in_window.sum() == pytest.approx(values[0])


def test_the_checks_pass_for_independent_rates_and_fail_for_correlated_ones():
    def verdicts(events, scores):
        sums = Tallier(events, scores, SETTINGS, test=True).simulation()[0]
        checks = check_weighting(Measurement(SETTINGS, sums, has_data=False), CUT, CUT)
        return [check["agrees"] for check in checks[:4]]

    events, scores = toy_dijets(2)
    assert verdicts(events, scores) == [True, True, None, True]
    in_window = ak.flatten(events.rows.jets.pt).to_numpy() < 50
    recoils_against_photon = np.repeat(ak.num(events.rows.pair).to_numpy() > 0, 2)
    assert verdicts(events, np.where(in_window & recoils_against_photon, 0.9, scores))[3] is False


def test_tuning_and_test_events_are_disjoint():
    events, scores = toy_dijets(1)
    tuning, test = (
        total(Tallier(events, scores, SETTINGS, test=each).simulation()[0])
        for each in (False, True)
    )
    assert tuning["fakers_gf"].sum() + test["fakers_gf"].sum() == 2 * SIZE
    assert tuning["tags_gptc"][..., 0].sum() + test["tags_gptc"][..., 0].sum() == 2 * SIZE
    assert test["fakers_gf"].sum() == pytest.approx(1.5 * SIZE, rel=0.01)
