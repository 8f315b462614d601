"""The Z' and W' searches from end to end, on the embedded data."""

import json
import shutil

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot
from hepdata_validator.full_submission_validator import FullSubmissionValidator

from rarefind.analyses.tau_mass import WPRIME, ZPRIME
from rarefind.analyses.tau_mass.limit import mass_reach
from rarefind.analyses.tau_mass.region import in_region
from rarefind.analyses.tau_mass.settings import Region
from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file
from rarefind.processors.records import to_records
from rarefind.processors.tau_candidates import TauCandidates

EMBEDDED = ZPRIME.demo_datasets.parent
POLES = ["3000", "4000", "5000", "6000"]
ESTIMATORS = {
    "zprime": {"mvis", "mvismet", "mttot", "svfit", "bdt", "dnn", "symmetric"},
    "wprime": {"mt", "adversarial", "bdt", "dnn", "symmetric"},
}
QUICK = """
[training]
epochs = 3
trees = 20
[limit]
method = "asymptotic"
luminosity = 138000
"""


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def embedded_datasets(search):
    datasets = json.loads(search.demo_datasets.read_text())
    for entry in datasets.values():
        entry["files"] = [str(EMBEDDED / name) for name in entry["files"]]
    return datasets


def columns_of(name):
    file = inspect(str(EMBEDDED / f"{name}.root"), None)
    return read_file(file), file.header


def test_the_embedded_data_stay_small():
    assert sum(path.stat().st_size for path in EMBEDDED.iterdir()) <= 4e6


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_demo_gives_every_figure_and_a_calibrated_regressor(demo_folder, name):
    results = results_in(demo_folder / name)
    assert set(results["estimators"]) == {*ESTIMATORS[name], "symmetric_median"}
    for by_pole in results["estimators"].values():
        assert list(by_pole)[-4:] == POLES
        for figures in by_pole.values():
            assert all(figures[key] > 0 for key in ("response", "resolution", "width68", "limit"))
    own = results["estimators"]["symmetric"]
    visible = results["estimators"]["mvis" if name == "zprime" else "mt"]
    for pole in POLES:
        assert own[pole]["response"] == pytest.approx(1, abs=0.07 if name == "zprime" else 0.25)
        assert visible[pole]["response"] < 0.7
    assert results["coverage"]["continuum"][0] == pytest.approx(0.68, abs=0.09)
    assert results["yields"]["6000"]["resonant_share"] < 0.3
    assert results["yields"]["3000"]["resonant_share"] > 0.7
    assert FullSubmissionValidator().validate(
        directory=str(demo_folder / name / "hepdata" / "3000")
    )


def test_the_rates_and_pulls_are_those_of_the_card(demo_folder):
    results = results_in(demo_folder / "zprime")
    fake, real = results["tags"]["rates"]
    np.testing.assert_allclose(real, 0.6, atol=0.025)
    np.testing.assert_allclose(fake, 0.012, atol=0.007)
    for pulls in results["met"]["pulls"].values():
        assert pulls["figures"]["any pT"]["width68"] == pytest.approx(1, abs=0.15)
    for each in results["yields"].values():
        error = np.sqrt(each["tag_variance"] + 1)
        assert each["counted_tags"] == pytest.approx(each["predicted_tags"], abs=4 * error)


def test_the_signals_yield_is_that_of_a_direct_count(demo_folder):
    columns, header = columns_of("wprime_3000")
    taus = (columns["taus_tag"] == 1) & (columns["taus_pt"] > 80) & (abs(columns["taus_eta"]) < 2.3)
    weight = ak.to_numpy(columns["weight"][ak.any(taus, axis=1) & (columns["met_pt"] > 120)])
    xsec = embedded_datasets(WPRIME)["wprime_3000"]["metadata"]["xsec"]
    counted = 138_000 * xsec * weight.sum() / header.sum_weights
    found = results_in(demo_folder / "wprime")["yields"]["3000"]
    assert found["true_taus"] + found["fake_taus"] == pytest.approx(counted, rel=0.12)
    assert 0.25 < counted / found["produced"] < 0.6479 * 0.62


def test_the_mass_reach_is_a_bound_where_the_curves_do_not_cross():
    assert mass_reach([3000, 4000], [2, 2], [1, 0.1]) == {"mass": 3000, "relation": "<"}
    assert mass_reach([3000, 4000], [2, 2], [9, 3]) == {"mass": 4000, "relation": ">"}


@pytest.fixture(scope="module")
def own_search(rarefind, tmp_path_factory):
    """Run W' on one pole beside the Z' samples, with a signal's events as collision data."""
    folder = tmp_path_factory.mktemp("own")
    datasets = embedded_datasets(WPRIME) | {"zprime_3000": embedded_datasets(ZPRIME)["zprime_3000"]}
    datasets = {
        name: each for name, each in datasets.items() if each["metadata"].get("mass", 3000) == 3000
    }
    columns, header = columns_of("wprime_3000")
    measured = {
        name: each for name, each in columns.items() if not name.startswith(("particles", "gen"))
    }
    (folder / "collisions.root").write_bytes(skim.to_bytes(measured, header))
    datasets["collisions"] = {"files": ["collisions.root"], "metadata": {"isMC": False}}
    (folder / "sets.json").write_text(json.dumps(datasets))
    (folder / "quick.toml").write_text(QUICK)

    def run(name, *options):
        files = ["--datasets", folder / "sets.json", "--config", folder / "quick.toml"]
        return folder / name, rarefind("wprime", *files, "--out", folder / name, *options)

    return run


def test_the_limit_is_pyhfs_in_pb(own_search):
    folder, _ = own_search("blind")
    limit = results_in(folder)["estimators"]["mt"]["3000"]["limit"]
    workspace = pyhf.Workspace(json.loads((folder / "workspaces" / "mt-3000.json").read_text()))
    model = workspace.model()
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, 1e4 * limit)
    cls = pyhf.infer.hypotest(1000 * limit, workspace.data(model), model, par_bounds=bounds)
    assert cls == pytest.approx(0.05, rel=0.03)


def test_the_executor_and_the_chunks_change_nothing(own_search):
    graph, _ = own_search("graph", "--executor", "dask-awkward", "--chunk-size", 700)
    assert results_in(graph) == results_in(own_search("blind")[0])


def test_data_stay_blind_until_asked_and_without_a_background_give_no_limit(own_search):
    folder, finished = own_search("blind")
    assert "blinded" in finished.stdout
    assert results_in(folder)["estimators"]["symmetric"]["3000"]["observed"] is None
    with uproot.open(folder / "histograms.root") as file:
        assert "mt/qcd" in file
        assert "mt/data" not in file
    shutil.copytree(folder, folder.with_name("open"))
    folder, finished = own_search("open", "--unblind")
    assert "train: unchanged" in finished.stderr
    results = results_in(folder)
    assert "No observed limit" in finished.stdout
    rows = TauCandidates(1, truth=False).rows(to_records(columns_of("wprime_3000")[0]))
    taus = ak.flatten(ak.with_field(rows.candidates, rows.pt_along_met, "pt_along_met"))
    table = {name: ak.to_numpy(taus[name]) for name in taus.fields}
    with uproot.open(folder / "histograms.root") as file:
        data, edges = file["mt/data"].to_numpy()
    edges[[0, -1]] = 0, np.inf
    counted = np.histogram(table["mt"][in_region(table, Region())], edges)[0]
    assert data.tolist() == counted.tolist()
    assert results["estimators"]["mt"]["3000"]["observed"] is None


def test_the_per_mass_study_shows_what_a_constant_scores(own_search):
    folder, _ = own_search("blind")
    shutil.copytree(folder, folder.with_name("study"))
    folder, _ = own_search("study", "--study", "per-mass")
    found = results_in(folder)["per_mass"]["3000"]["predictors"]
    assert found["constant"]["over_pole"]["resolution"] == pytest.approx(0, abs=1e-6)
    assert 0.02 < found["generated"]["over_pole"]["resolution"] < 0.08
    near = {name: each["background_near_pole"][0] for name, each in found.items()}
    assert near["constant"] > 50 * near["symmetric"] > 0
    for kind in ("dnn", "adversarial"):
        assert found[f"{kind}_alone"]["over_pole"]["resolution"] < 0.05
        assert near[f"{kind}_alone"] > 0.5 * near["constant"] > 0
    assert "One network for each mass" in (folder / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "key", "expected"),
    [
        ("zprime_4000", "mass", "'zprime_4000' needs its pole as 'mass'"),
        ("zprime_4000", "xsec", "'zprime_4000' needs 'xsec'"),
        ("qcd_m1000", "process", "unknown process 'qcd_m1000'"),
        ("z_nunu_jet", None, "No dataset has the process 'z_nunu'"),
        ("zprime_continuum", None, "No dataset has the process 'zprime_continuum'"),
    ],
)
def test_incomplete_datasets_are_refused_before_any_work(refusal, tmp_path, name, key, expected):
    datasets = embedded_datasets(ZPRIME)
    if key:
        del datasets[name]["metadata"][key]
    else:
        del datasets[name]
    (tmp_path / "sets.json").write_text(json.dumps(datasets))
    assert expected in refusal(
        "zprime", "--datasets", tmp_path / "sets.json", "--out", tmp_path / "out"
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "factor", "expected"),
    [("qcd_m1000", 1, "would count twice"), ("zprime_3000", 1.01, "have the mass 3000")],
)
def test_an_extension_in_a_dataset_of_its_own_is_refused(refusal, tmp_path, name, factor, expected):
    datasets = embedded_datasets(ZPRIME)
    shutil.copy(datasets[name]["files"][0], tmp_path / "more.root")
    metadata = datasets[name]["metadata"]
    datasets["more"] = {
        "files": ["more.root"],
        "metadata": metadata | {"xsec": factor * metadata["xsec"]},
    }
    (tmp_path / "sets.json").write_text(json.dumps(datasets))
    assert expected in refusal("zprime", "--datasets", tmp_path / "sets.json", "--out", tmp_path)


def test_an_unknown_study_is_refused(refusal, tmp_path):
    assert "Did you mean 'per-mass'" in refusal("zprime", "--study", "permass", "--out", tmp_path)


@pytest.mark.usefixtures("delphes")
def test_the_continuum_is_flat_in_log_mass_and_weighted_for_its_forced_decays(rarefind, tmp_path):
    rarefind(
        "simulate", "wprime", "--samples", "wprime_continuum", "--events", 200, "--out", tmp_path
    )
    entry = json.loads((tmp_path / "datasets.json").read_text())["wprime_continuum"]
    assert "xsec" not in entry["metadata"]
    edges = np.geomspace(300, 10_000, 5)
    for path, low, high in zip(entry["files"], edges[:-1], edges[1:], strict=True):
        file = inspect(str(tmp_path / path), None)
        columns = read_file(file)
        mass = ak.flatten(columns["particles_mass"][abs(columns["particles_pdg"]) == 34])
        assert len(mass) == file.header.sum_weights == 50
        assert low - 0.1 < ak.min(mass) < ak.max(mass) < high + 0.1
        np.testing.assert_allclose(columns["weight"], 0.6479)
        assert ak.sum(ak.num(columns["electrons_pt"]) + ak.num(columns["muons_pt"])) <= 2
        assert np.median(abs(columns["met_pt"] - columns["genmet_pt"])) < 0.15 * low
