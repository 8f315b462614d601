"""Another decay or jet definition, from a config file alone."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from rarefind.analyses.ds_gamma import SEARCH, select
from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.processors.errors import InputError
from rarefind.processors.files import Chunk, inspect, process_chunk
from rarefind.processors.photon_jet import pair_mass
from rarefind.workflow.datasets import Dataset, load_datasets
from rarefind.workflow.embedded import complete_embedded, read_listing
from rarefind.workflow.executors import Execution
from rarefind.workflow.roles import check_studies
from rarefind.workflow.settings import configured, override
from rarefind.workflow.simulate import Order

EXAMPLE = Path(__file__).parents[1] / "examples" / "z-jpsi-gamma.toml"
EMBEDDED = SEARCH.demo_datasets.parent
EVENTS = 500
HIGGS = {"signal": {"boson": "H", "meson": 333, "xsecs": [60]}, "limit": {"mass": 125}}
JPSI = {"signal": {"boson": "Z", "meson": 443, "xsecs": [6e4]}, "limit": {"mass": 91}}


def settings_with(changes):
    return override(Settings(), changes, "config")


def samples_for(changes):
    samples = SEARCH.simulation("standard", settings_with(changes)).samples
    return {each.name: each for each in samples}


def listing_for(config, folder, events=None):
    settings = configured(SEARCH.preset("demo").settings, config)
    simulations = SEARCH.simulation("demo"), SEARCH.simulation("demo", settings)
    order = Order("ds-gamma", folder, "demo", events=events, config=config)
    return complete_embedded(SEARCH.demo_datasets, *simulations, order, Execution("iterative"))


@pytest.fixture(scope="module")
def example_datasets(rarefind, delphes, tmp_path_factory):  # noqa: ARG001
    """The example's own signal, and the embedded backgrounds."""
    folder = tmp_path_factory.mktemp("samples")
    options = ["--samples", "signal", "--events", EVENTS, "--executor", "iterative"]
    rarefind("simulate", "ds-gamma", "--config", EXAMPLE, *options, "--out", folder)
    return listing_for(EXAMPLE, folder, EVENTS)


@pytest.fixture(scope="module")
def example_run(rarefind, example_datasets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    quick = "[training]\nepochs = 1\ntrees = 20\n[transformer.training]\nepochs = 1\n"
    (folder / "quick.toml").write_text(EXAMPLE.read_text("utf-8") + quick, "utf-8")
    files = ["--datasets", example_datasets, "--config", folder / "quick.toml", "--preset", "demo"]
    rarefind("ds-gamma", *files, "--executor", "iterative", "--out", folder / "run")
    return folder / "run"


def test_the_examples_signal_is_a_jpsi_that_peaks_near_the_z_mass(example_datasets):
    datasets = read_listing(example_datasets)
    assert set(datasets) ^ set(read_listing(SEARCH.demo_datasets)) == {
        "signal",
        "ds_gamma",
        "jpsi_gamma",
    }
    processor = select.processor(configured(Settings(), EXAMPLE), truth=True)
    file = inspect(*datasets["signal"]["files"], processor.parts)
    rows = process_chunk(processor, Chunk(file, 0, EVENTS))
    pairs, jets = ak.flatten(rows["pair"]), ak.flatten(rows["jets"][rows["pair", "jet"]])
    assert set(ak.flatten(rows["jets", "truth", "meson"]).tolist()) == {0, 443}
    matched = ak.to_numpy(jets["truth", "meson"] == 443)
    assert matched.mean() > 0.7
    assert ak.max(jets["observables", "n_charged"]) <= 8
    assert 91 < np.median(pair_mass(pairs, ak.to_numpy(pairs["pt"]))[matched]) < 99


def test_the_example_sets_a_limit_on_its_own_decay(example_run):
    limit = json.loads((example_run / "results.json").read_text())["limit"]
    [(state, (efficiency, _))] = limit["chosen"]["efficiency"].items()
    background = limit["chosen"]["background"][0]
    assert state == "Z"
    assert 0.02 < efficiency < 0.3
    assert limit["counting_known_background"] == pytest.approx(
        1.96 * np.hypot(background**0.5, 0.005 * background) / (62_800 * 10_000 * efficiency),
        rel=0.04,
    )
    page = (example_run / "index.html").read_text("utf-8")
    words = "".join(part.partition(">")[2] for part in page.split("<")).lower()
    assert "<h1>Z → J/ψ γ</h1>" in page
    assert "n_charged ≤ 8" in words
    assert not [each for each in ("paper", "ds γ", "ds jets", "w+") if each in words]
    with uproot.open(example_run / "histograms.root") as file:
        assert file["histograms/m_tracks/signal"].values().sum() == pytest.approx(1)
        events, edges = file["mass/signal"].to_numpy()
    assert 88 < edges[events.argmax()] < 102


def test_without_another_signal_nothing_is_simulated(tmp_path):
    (tmp_path / "fewer.toml").write_text('[processes]\nsinglets = ["phi_gamma"]\n')
    datasets = load_datasets(listing_for(tmp_path / "fewer.toml", tmp_path / "samples"))
    dropped = set(read_listing(SEARCH.demo_datasets)) - {each.name for each in datasets}
    assert dropped == {"upsilon_gamma", "jpsi_gamma"}
    assert not list(tmp_path.rglob("*.root"))


def test_the_default_settings_change_no_sample():
    assert SEARCH.simulation("standard", Settings()) == SEARCH.simulation("standard")


def test_the_signals_own_meson_is_no_background():
    mesons = {
        name: each.radiative_decay.meson
        for name, each in samples_for(JPSI).items()
        if each.radiative_decay and "study" not in each.metadata
    }
    assert mesons == {"signal": 443, "upsilon_gamma": 553, "phi_gamma": 333}


def test_a_higgs_boson_is_produced_by_gluons_and_decays_isotropically():
    forced = ["333:onMode = off", "333:onIfMatch = 321 -321"]
    signal = samples_for(HIGGS | {"signal": HIGGS["signal"] | {"pythia": forced}})["signal"]
    assert "HiggsSM:gg2H = on" in signal.hard_process
    assert signal.decays == ("25:onMode = off", "25:addChannel = 1 0.00001 100 333 22", *forced)
    assert not signal.radiative_decay.needs_angle_weight
    assert samples_for(JPSI)["signal"].radiative_decay.needs_angle_weight


def test_the_jet_definition_reaches_the_detector():
    settings = settings_with({"jets": {"radius": 0.6, "algorithm": "kt"}})
    collider, samples = SEARCH.simulation("demo", settings)
    assert (collider.jet_radius, collider.jet_algorithm) == (0.6, "kt")
    assert samples == SEARCH.simulation("demo").samples


def test_the_studies_samples_follow_the_signal():
    nominal, own = samples_for({}), samples_for(JPSI | {"processes": {"signal": "mine"}})
    varied = [name for name in nominal if name.startswith("ds_gamma_")]
    assert len(varied) >= 12
    for name in varied:
        before, after = nominal[name], own[name.replace("ds_gamma", "signal")]
        assert after.decays == own["signal"].decays != before.decays
        assert after.metadata == before.metadata | {"process": "mine"}
        assert (after.tune, after.pileup) == (before.tune, before.pileup)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"signal": {"meson": 443}}, "W → J/ψ γ does not conserve the charge"),
        ({"signal": {"meson": 2212}}, "2212 is not the PDG code of a meson"),
        ({"signal": {"boson": "Z", "meson": 443}}, "cross-section of Z"),
        ({"signal": HIGGS["signal"]}, "misses the H at 125.2 GeV"),
        ({"signal": {"pythia": ["431 onMode off"]}}, "signal.pythia"),
        (JPSI | {"processes": {"signal": "jpsi_gamma"}}, "'jpsi_gamma' stands twice"),
        ({"photon": {"min_pt": 20}}, "complete for photon.min_pt from"),
    ],
)
def test_impossible_searches_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        samples_for(changes)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "[jets]\nradius = 0.6",
            "anti-kt with R = 0.4, but the settings ask for anti-kt with R = 0.6",
        ),
        ('[jets]\nalgorithm = "kt"', "ask for kt with R = 0.4"),
        ("[signal]\nmeson = 411", "W → D+ γ, but holds the decay of a W to the meson 431"),
        ('[signal]\npythia = ["431:onMode = off"]', "simulated with signal.pythia = []"),
        (
            '[signal]\nboson = "H"\nmeson = 443\nxsecs = [60]\n[limit]\nmass = 125\n[processes]\n'
            'signal = "jpsi_gamma"\nsinglets = ["ds_gamma", "upsilon_gamma", "phi_gamma"]',
            "H → J/ψ γ, but holds the decay of a Z to the meson 443",
        ),
        ('[processes]\nsignal = "gg"\ngluons = "ds_gamma"', "holds no radiative decay"),
    ],
)
def test_skims_made_for_other_settings_are_refused(refusal, tmp_path, config, message):
    (tmp_path / "config.toml").write_text(config)
    files = ["--datasets", SEARCH.demo_datasets, "--config", tmp_path / "config.toml"]
    ending = refusal("ds-gamma", *files, "--executor", "iterative", "--out", tmp_path / "out")
    assert message in ending
    assert str(EMBEDDED.resolve()) in ending
    assert not [*tmp_path.rglob("*.parquet"), *tmp_path.rglob("*.arrow")]


def test_a_study_needs_its_datasets_and_a_dataset_a_known_study():
    def check(supplied, *studies):
        datasets = [Dataset("varied", (), "qq", study=supplied)]
        check_studies(SEARCH, SEARCH.chosen_stages(None, studies), datasets)

    check("tunes", "tunes", "projection")
    check("tunes")
    with pytest.raises(InputError, match=r"'pileup' needs datasets.*--study pileup"):
        check("tunes", "pileup")
    with pytest.raises(InputError, match=r"no study 'tune'\. Did you mean 'tunes'"):
        check("tune")
