"""The simulation's statistical errors in ds-gamma's limits and histograms, on toy events."""

import json
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import awkward as ak
import numpy as np
import pytest
from test_weighting import CUT, SETTINGS, SIZE, toy_dijets

from rarefind.analyses.ds_gamma.categories import Regions
from rarefind.analyses.ds_gamma.counting import UNIT, workspace
from rarefind.analyses.ds_gamma.final_limit import publish_limit
from rarefind.analyses.ds_gamma.measurement import Measurement
from rarefind.analyses.ds_gamma.tallies import CUTS, Tallier, mass_edges
from rarefind.stats.counting import Sidebands
from rarefind.stats.errors import StatsError
from rarefind.stats.toys import Toys
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.events import Catalogue, Events, Part

PROCESSES = ("qcd", "gamma_jet", "z_ee", "z_ee", "z_tautau", "ds_gamma")
DATASETS = [Dataset(f"set{index}", (), process) for index, process in enumerate(PROCESSES)]
WEIGHTS = np.array([200.0, 30, 1, 50, 7, 0])
"""The events that a test event of each dataset stands for."""


@pytest.fixture(scope="module")
def toy():
    events, scores = toy_dijets(3)
    dataset, ones = np.arange(SIZE) % len(PROCESSES), np.ones(len(PROCESSES))
    boson = np.where(np.arange(SIZE) % 12 < 6, 24, -24)
    rows = ak.with_field(events.with_column("dataset", dataset).rows, boson, ("truth", "boson"))
    shares = np.outer(ones, [0, 0.25, 0.75])
    per_weight = WEIGHTS * 0.75 / 3 / SETTINGS.limit.luminosity
    catalogue = Catalogue(np.array(PROCESSES), shares, 3 * ones, 3 * ones, per_weight, ones)
    return Events(rows, catalogue), scores


def measured(events, scores):
    sums, spectra = Tallier(events, scores, SETTINGS, test=True).simulation()
    return Measurement(SETTINGS, sums, has_data=False), spectra


def triggered(events, *failing):
    return events.with_column("correction", 1.0 * ~np.isin(events.dataset, failing))


def test_the_expected_limit_and_its_workspace_have_the_simulations_error(toy):
    measurement, _ = measured(*toy)
    point = measurement.working_point(CUT, Toys())
    (background, error), signal = point["background"], point["signal"]
    known = 1.96 * np.hypot(background**0.5, 0.005 * background) / signal
    assert point["expected_known_background"][0] == pytest.approx(known, rel=0.03)
    assert point["expected"][0] == pytest.approx(np.hypot(known, 1.96 * error / signal), rel=0.1)
    assert point["expected"][0] > 5 * known
    [sample] = measurement.workspace(CUT)["channels"][0]["samples"][1:]
    assert {"name": "simulation", "type": "staterror", "data": [error]} in sample["modifiers"]


def test_a_process_or_a_slice_that_a_trigger_empties_is_as_uncertain_as_one_event(toy):
    events, scores = toy

    def z_errors(*failing):
        point = measured(triggered(events, *failing), scores)[0].working_point(CUT, Toys())
        return point["by_process"]["z_ee"], point["by_process"]["z_tautau"]

    assert z_errors(2, 3, 4) == (pytest.approx([0, np.hypot(1, 50)]), pytest.approx([0, 7]))
    (light, error), _ = z_errors(3)
    assert error == pytest.approx(np.sqrt(light + 50**2), rel=0.02)


def test_the_mass_fit_keeps_the_error_of_an_emptied_process(toy):
    measurement, spectra = measured(triggered(toy[0], 2, 3, 4), toy[1])
    regions = Regions(measurement.yields, spectra, [0, CUT])
    assert not regions.peaking.any()
    sizes = sorted(error.sum() for error in regions.peaking_errors)
    assert sizes == pytest.approx([7, 7, np.hypot(1, 50), np.hypot(1, 50)])


def test_a_background_that_nothing_bounds_stops_the_limit(toy):
    events, scores = toy
    measurement, _ = measured(events, scores)
    measurement.check(DATASETS)
    with pytest.raises(StatsError, match=r"process 'z_tautau'.*processes\.counted"):
        measurement.check(DATASETS[:4])
    with pytest.raises(StatsError, match="No test event of 'gamma_jet'"):
        measured(triggered(events, 1), scores)[0].check(DATASETS)
    kept = events.dataset != 3
    emptied = replace(events, rows=events.rows[kept])
    with pytest.raises(StatsError, match="'set3' holds no event"):
        measured(emptied, scores[np.repeat(kept, 2)])[0].check(DATASETS)


def test_the_counted_backgrounds_may_be_left_out_by_name(toy):
    processes = SETTINGS.processes.model_copy(update={"counted": ()})
    settings = SETTINGS.model_copy(update={"processes": processes})
    sums, spectra = Tallier(*toy, settings, test=True).simulation()
    measurement = Measurement(settings, sums, has_data=False)
    measurement.check(DATASETS)
    assert list(measurement.working_point(CUT, Toys())["by_process"]) == ["qcd", "gamma_jet"]
    assert Regions(measurement.yields, spectra, [0, CUT]).peaking_errors == ()


def test_the_mass_spectra_have_the_squares_of_the_events_weights(toy):
    events, scores = toy
    measurement, spectra = measured(events, scores)
    yields, edges = measurement.yields, mass_edges(SETTINGS)
    tallier = Tallier(events, scores, SETTINGS, test=True)
    dijets = tallier.dijet_squares(yields.fake_rate, yields.tag_rate[0, :, CUT])
    mass = measurement.mass_spectra(spectra, dijets, CUT)

    expected = {name: np.zeros(len(edges) - 1) for name in PROCESSES}
    tested = np.flatnonzero(events.part == Part.TEST)
    alike, example = Counter(), {}
    for index, row in zip(tested, events.rows[tested].to_list(), strict=True):
        process, weight = PROCESSES[row["dataset"]], WEIGHTS[row["dataset"]]
        if process == "qcd":
            kind = row["jets"][0]["pt"], row["truth"]["quark_gluon"]
            alike[kind] += 1
            example[kind] = index
        for pair in row["pair"] if process.startswith("z") else ():
            if scores[2 * index + pair["jet"]] >= CUTS[CUT]:
                value = (pair["mass2_per_pt"] * pair["pt"]) ** 0.5
                expected[process] += np.histogram([value], edges)[0] * weight**2
    # Dijets of one pT and flavour are alike, so the spectrum of one stands for all.
    for kind, count in alike.items():
        index = example[kind]
        one = replace(events, rows=events.rows[index : index + 1])
        shapes = Tallier(one, scores[2 * index :][:2], SETTINGS, test=True).simulation()[1]
        expected["qcd"] += count * yields.spectra(shapes, CUT)[1][0, 1:-1] ** 2
    for name in ("qcd", "z_ee", "z_tautau"):
        assert expected[name].any()
        np.testing.assert_allclose(mass["variances"]["backgrounds"][name], expected[name])


@pytest.mark.parametrize(("observed", "has_limit"), [(1000, True), (1500, True), (500, False)])
def test_only_data_that_the_model_describes_give_an_observed_limit(tmp_path, observed, has_limit):
    yields = SETTINGS.limit, 100 / UNIT, 1000
    with_data = workspace(*yields, observed=observed, sidebands=Sidebands(0, 2000, 2000))
    stage = SimpleNamespace(settings=SETTINGS)
    limits = publish_limit(stage, tmp_path, Toys(), workspace(*yields), with_data)
    assert (limits["cls"]["observed"] is not None) == has_limit
    assert ("observed" in (tmp_path / "hepdata" / "limit.yaml").read_text()) == has_limit
    if not has_limit:
        assert "does not describe the data" in limits["observed_unavailable"]
        written = json.loads((tmp_path / "workspace.json").read_text())
        assert written["measurements"][0]["name"].endswith("_blind")


def test_an_emptied_slice_that_could_outweigh_the_background_stops_the_limit(toy):
    events, scores = triggered(toy[0], 3), toy[1]
    measured(events, scores)[0].check_bounded(CUT)
    per_weight = events.catalogue.xsec_per_weight * [1, 1, 1, 1e4, 1, 1]
    heavy = replace(events, catalogue=replace(events.catalogue, xsec_per_weight=per_weight))
    with pytest.raises(StatsError, match=r"'z_ee' has no selected event, and could hide 5e\+05"):
        measured(heavy, scores)[0].check_bounded(CUT)
