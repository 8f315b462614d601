"""Variations through whole searches: into the histograms, the workspaces and the limits."""

import json
import shutil

import awkward as ak
import numpy as np
import pyhf
import pytest
import uproot

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.analyses.tau_mass import WPRIME
from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.processors.records import to_records
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.stats.variations import NOMINAL, paired, varied_modifiers
from rarefind.workflow.embedded import read_listing
from rarefind.workflow.executors import Execution
from rarefind.workflow.runner import Request, run_search

DS = "[training]\nepochs = 1\ntrees = 5\n[transformer.training]\nepochs = 1\ntrees = 5\n"
TAU = '[training]\nepochs = 1\ntrees = 5\n[limit]\nmethod = "asymptotic"\n'


def run(search, folder, datasets, config, until):
    (folder / "sets.json").write_text(json.dumps(datasets))
    (folder / "config.toml").write_text(config)
    files = folder / "sets.json", folder / "config.toml"
    run_search(Request(search, folder / "run", *files, "demo", until, {}, Execution("iterative")))
    return folder / "run"


def varied_copy(folder, entry, variation, change=lambda _: {}, **metadata):
    [path] = entry["files"]
    file = inspect(path, None)
    columns, copy = read_file(file), folder / f"{variation}-{path.rpartition('/')[2]}"
    copy.write_bytes(skim.to_bytes(columns | change(columns), file.header))
    return {
        "files": [str(copy)],
        "metadata": entry["metadata"] | metadata | {"variation": variation},
    }


def modifiers_of(workspace, sample, channel=0):
    [own] = (each for each in workspace["channels"][channel]["samples"] if each["name"] == sample)
    return {(each["name"], each["type"]): each["data"] for each in own["modifiers"]}


def test_the_modifiers_give_the_varied_events_at_one_sigma():
    nominal, up, down = np.array([[10.0, 20, 5], [12, 25, 4], [11, 15, 5]])
    modifiers = varied_modifiers(nominal, {"x": (up, down)})
    modifiers.append({"name": "mu", "type": "normfactor", "data": None})
    sample = {"name": "s", "data": nominal.tolist(), "modifiers": modifiers}
    model = pyhf.Model({"channels": [{"name": "c", "samples": [sample]}]})
    assert model.config.par_order == ["syst_x", "mu"]
    for pull, events in ((1, up), (0, nominal), (-1, down)):
        assert model.expected_actualdata([pull, 1]) == pytest.approx(events)


def test_a_one_sided_variation_is_mirrored_without_negative_or_runaway_events():
    nominal, up = np.array([[10.0, 10, 0, 10], [40, 0.1, 3, 0]])
    [(_, down)] = paired({NOMINAL: nominal, ("x", "up"): up}).values()
    assert down.tolist() == [2.5, 20, 0, 20]


def test_ds_gamma_takes_an_energy_scale_as_it_takes_shifted_files(tmp_path):
    datasets = read_listing(SEARCH.demo_datasets)
    out = run("ds-gamma", tmp_path, datasets, DS, "limit")
    before = json.loads((out / "workspace.json").read_text())
    assert not (out / "variations.root").exists()

    datasets["harder"] = varied_copy(
        tmp_path,
        datasets["ds_gamma"],
        "filesUp",
        lambda old: {"photons_pt": old["photons_pt"] * 1.05},
    )
    scale = 'variations.energy_scales = [{name = "photon", objects = "photons", size = 0.05}]\n'
    run("ds-gamma", tmp_path, datasets, scale + DS, "fit")
    assert len(list((out / "stages").glob("train*"))) == 2

    with uproot.open(out / "variations.root") as file:
        signal, background = (file[name].to_hist() for name in ("signal", "background"))
    assert set(signal.axes[0]) == {"nominal", "photon_up", "photon_down", "files_up"}
    assert signal["files_up", :].values() == pytest.approx(signal["photon_up", :].values())
    assert background["files_up", :].values() == pytest.approx(background["nominal", :].values())
    mass = {
        name: np.average(signal.axes[1].centers, weights=signal[name, :].values())
        for name in signal.axes[0]
    }
    assert mass["photon_down"] < mass["nominal"] < mass["photon_up"] < 1.05**0.5 * mass["nominal"]

    workspace = json.loads((out / "workspace.json").read_text())
    window = np.abs(signal.axes[1].centers - 80.37) < 10
    hi = signal["photon_up", :].values()[window].sum() / signal["nominal", :].values()[window].sum()
    assert modifiers_of(workspace, "signal")["syst_photon", "normsys"]["hi"] == pytest.approx(hi)
    assert ("syst_files", "normsys") not in modifiers_of(workspace, "background")
    assert workspace["observations"] == before["observations"]
    fit = json.loads((out / "fit" / "workspace.json").read_text())
    assert ("syst_photon", "histosys") in modifiers_of(fit, "signal", 1)


def test_wprime_keeps_the_size_of_a_varied_background_but_not_of_the_signal(tmp_path):
    datasets = read_listing(WPRIME.demo_datasets)
    for name, entry in list(datasets.items()):
        if entry["metadata"]["process"] in {"w_taunu", "wprime"}:
            xsec = 1.2 * entry["metadata"]["xsec"]
            datasets[f"{name}_up"] = varied_copy(tmp_path, entry, "scale_up", xsec=xsec)
    shutil.copy(datasets["w_taunu_m200"]["files"][0], tmp_path / "data.root")
    datasets["run"] = {"files": ["data.root"], "metadata": {"isMC": False}}
    out = run("wprime", tmp_path, datasets, TAU, None)
    workspace = json.loads((out / "workspaces" / "mt-3000.json").read_text())
    size = modifiers_of(workspace, "true taus")["syst_scale", "normsys"]
    assert size == pytest.approx({"hi": 1.2, "lo": 1 / 1.2}, rel=0.02)
    assert not any(name == "syst_scale" for name, _ in modifiers_of(workspace, "signal"))
    assert (out / "figures" / "spectra-control.png").exists()
    assert "Systematic variations" in (out / "index.html").read_text()


def test_with_a_tau_trigger_candidates_count_by_their_own_tags(tmp_path):
    """Every selected event passes this trigger, while tag rates would be far off behind it."""

    def bits(old):
        fired = ak.any(old["taus_tag"] > 0, axis=1)
        return {"branches_HLT_Tau": fired, "branches_lower": ak.ones_like(old["weight"]) * 0.9}

    embedded = read_listing(WPRIME.demo_datasets)
    datasets = {
        name: varied_copy(tmp_path, each, "nominal", bits) for name, each in embedded.items()
    }
    config = (
        'events.triggers = ["HLT_Tau"]\nvariations.weights = [{name = "efficiency", up = "lower"},'
        ' {name = "theory", up = "lower", normalise = true}]\n'
    )
    out = run("wprime", tmp_path, datasets, config + TAU, "limit")
    [saved] = (json.loads(each.read_text()) for each in out.glob("stages/limit-*/output.json"))
    file = inspect(embedded["wprime_3000"]["files"][0], None)
    rows = TauCandidates(1, truth=False).rows(to_records(read_file(file)))
    efficiency = ak.sum(rows.weight[ak.num(rows.candidates) > 0]) / file.header.sum_weights
    found = saved["yields"]["3000"]
    selected = found["true_taus"] + found["fake_taus"]
    assert selected / found["produced"] == pytest.approx(efficiency, rel=0.1)
    changes = saved["variations"]["3000"]
    assert changes["efficiency"][0] == pytest.approx(-0.1, abs=1e-6)
    assert changes["theory"][0] == pytest.approx(0, abs=1e-6)


def test_preselected_dijets_are_refused(tmp_path):
    datasets = read_listing(SEARCH.demo_datasets)
    datasets = {name: datasets[name] for name in ("ds_gamma", "qq", "gg", "qcd_pt100")}
    datasets["qcd_pt100"]["metadata"]["sum_genweights"] = 1e6
    with pytest.raises(InputError, match=r"'qcd_pt100'.*must not be preselected"):
        run("ds-gamma", tmp_path, datasets, DS, "select")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["d-radiative", "--config"], "applies no triggers"),
        (["wprime", "--unblind", "--max-chunks", 1, "--config"], "cannot be unblinded"),
    ],
)
def test_what_a_search_would_ignore_is_refused(refusal, tmp_path, arguments, message):
    (tmp_path / "a.toml").write_text('events.triggers = ["HLT_A"]')
    assert message in refusal(*arguments, tmp_path / "a.toml", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
