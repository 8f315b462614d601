"""Only the option unblinds, and only a luminosity that the user has stated will do."""

import json
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from test_apply import without_truth
from toy_nano import events, wprime_select, write

from rarefind.analyses.tau_mass import WPRIME
from rarefind.workflow.executors import Execution
from rarefind.workflow.runner import Request, run_search


@pytest.fixture
def with_data(tmp_path):
    data = write(tmp_path / "data.root", events(20, is_data=True))
    return wprime_select(tmp_path, {"data": [data]})


def settings_in(folder):
    return tomllib.loads((folder / "out" / "settings.toml").read_text(encoding="utf-8"))


def test_the_settings_of_an_unblinded_run_do_not_unblind_the_next(tmp_path, rarefind, with_data):
    with (config := tmp_path / "toy.toml").open("a") as file:
        file.write("[limit]\nluminosity = 1000\n")
    rarefind(*with_data, "--unblind")
    assert settings_in(tmp_path)["unblind"]
    shutil.copy(tmp_path / "out" / "settings.toml", config)
    assert "unblind is ignored" in " ".join(rarefind(*with_data).stderr.split())
    assert not settings_in(tmp_path)["unblind"]
    files, execution = (tmp_path / "sets.json", config), Execution("iterative")
    run_search(
        Request(
            "wprime", tmp_path / "out", *files, until="select", execution=execution, unblind=True
        )
    )
    assert settings_in(tmp_path)["unblind"]


def test_the_settings_of_a_trial_do_not_shorten_the_next_run(tmp_path, rarefind, with_data):
    rarefind(*with_data, "--max-chunks", 1, "--chunk-size", 5)
    assert settings_in(tmp_path)["trial"]["chunks"] == 1
    shutil.copy(tmp_path / "out" / "settings.toml", tmp_path / "toy.toml")
    rarefind(*with_data)
    assert "trial" not in settings_in(tmp_path)


@pytest.mark.parametrize("source", ["template", "blind run"])
def test_a_printed_default_is_no_stated_luminosity(tmp_path, rarefind, refusal, with_data, source):
    config = tmp_path / "toy.toml"
    if source == "template":
        config.write_text(rarefind("config", "wprime").stdout, encoding="utf-8")
    else:
        rarefind(*with_data)
        shutil.copy(tmp_path / "out" / "settings.toml", config)
    assert "\n# luminosity = 138000.0\n" in config.read_text(encoding="utf-8")
    assert "set limit.luminosity" in refusal(*with_data, "--unblind")


def is_hidden(search, table):
    """The signal regions as the manual defines them, for the default settings."""
    if search == "ds-gamma":
        in_window = (table["pair_mass"] - 80.37).abs() < 10
        return table["event"].isin(table["event"][in_window])
    if search == "d-radiative":
        return table["umiss"].abs() <= 0.1
    masses = table[["mt", "bdt", "dnn", "adversarial", "symmetric", "symmetric_low"]]
    return table["in_region"] | (
        masses.max(axis=1) >= WPRIME.preset("demo").settings.limit.min_mass
    )


@pytest.mark.parametrize(
    ("search", "sample"),
    [("ds-gamma", "ds_gamma"), ("wprime", "w_taunu_m400"), ("d-radiative", "signal")],
)
def test_apply_leaves_out_a_blind_runs_signal_region(
    demo_folder, tmp_path, rarefind, search, sample
):
    run = tmp_path / "run"
    shutil.copytree(demo_folder / search, run, ignore=shutil.ignore_patterns("stages", "samples"))
    provenance = json.loads((run / "provenance.json").read_text())
    [simulated] = (each["files"][0][0] for each in provenance["datasets"] if each["name"] == sample)
    data, other = tmp_path / "data.root", tmp_path / "other.root"
    without_truth(simulated, data, 600)
    without_truth(simulated, other, 599)
    provenance["datasets"].append({"is_data": True, "files": [[str(data), None]]})
    (run / "provenance.json").write_text(json.dumps(provenance))

    def applied(file, *options):
        rarefind("apply", run, file, "--out", tmp_path / "scores.parquet", *options)
        return pd.read_parquet(tmp_path / "scores.parquet")

    whole = applied(data, "--unblind")
    hidden = is_hidden(search, whole)
    assert 0 < hidden.sum() < len(whole)
    pd.testing.assert_frame_equal(applied(data), whole[~hidden].reset_index(drop=True))
    assert not is_hidden(search, applied(other)).any()
    assert np.any(is_hidden(search, applied(shutil.copy(simulated, tmp_path / "copy.root"))))
