"""A command replaces only its own results, only with their successors, and never its input."""

import json
import shutil
from dataclasses import replace

import pytest
from spreading import contents
from workspaces import one_bin

from rarefind.analyses.tau_mass import WPRIME
from rarefind.processors.errors import InputError
from rarefind.workflow import run_folder
from rarefind.workflow.executors import Execution
from rarefind.workflow.runner import Request, run_search

EVERYTHING = ("[!.]*", "models/*", "figures/*")


def as_released(folder):
    """Release 0.1.0 recorded the digests of its files, but not their commands."""
    (folder / ".rarefind" / "commands.json").unlink()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_shorter_run_keeps_the_finished_results(toy, capsys, is_released):
    finished = contents(out := toy.run("run"), *EVERYTHING)
    if is_released:
        as_released(out)
    toy.run("run", until="select", seed=1)
    assert contents(out, *EVERYTHING) == finished
    assert "keeps the results of an earlier run" in capsys.readouterr().err
    toy.run("run", seed=1)
    assert "seed = 1" in (out / "settings.toml").read_text()
    assert contents(out, *EVERYTHING).keys() == finished.keys()


def test_a_run_that_goes_as_far_as_the_last_replaces_it(toy):
    toy.run("run", until="train")
    assert "seed = 1" in (toy.run("run", until="train", seed=1) / "settings.toml").read_text()


@pytest.mark.parametrize("is_released", [False, True])
def test_another_search_or_command_is_refused_before_any_work(toy, refusal, is_released):
    finished = contents(out := toy.run("run"), *EVERYTHING)
    if is_released:
        as_released(out)
    (toy.folder / "w.json").write_text(json.dumps(one_bin(1, 3, 2)))
    for command in (["wprime"], ["limit", toy.folder / "w.json"]):
        assert "a result of `rarefind toy`" in refusal(*command, "--out", out)
    assert contents(out, *EVERYTHING) == finished


@pytest.mark.parametrize("is_released", [False, True])
def test_exported_networks_outlive_a_rerun(toy, is_released):
    run_folder.publish(out := toy.run("run"), {"net.onnx": "graph"}, "export")
    if is_released:
        as_released(out)
    toy.run("run", seed=1)
    assert (out / "net.onnx").read_text() == "graph"


def test_limit_keeps_exported_networks_and_its_input(tmp_path, toy, rarefind, refusal):
    (tmp_path / "w.json").write_text(json.dumps(one_bin(10, 300, 300)))
    run_folder.publish(out := toy.folder / "driver-only" / "run", {"net.onnx": "graph"}, "export")
    rarefind("limit", tmp_path / "w.json", "--out", out)
    assert (out / "net.onnx").read_text() == "graph"
    written = contents(out, *EVERYTHING)
    patch = [{"op": "replace", "path": "/observations/0/data", "value": [280]}]
    (tmp_path / "patch.json").write_text(json.dumps(patch))
    (tmp_path / "link.json").symlink_to(out / "workspace.json")
    for workspace in (out / "workspace.json", tmp_path / "link.json"):
        options = ("--patch", tmp_path / "patch.json", "--out", out)
        assert "is an input" in refusal("limit", workspace, *options)
    with pytest.raises(InputError, match="a result of `rarefind limit`"):
        toy.run("run")
    assert contents(out, *EVERYTHING) == written


def test_skim_keeps_the_listing_that_it_reads(toy, rarefind, refusal):
    rarefind("skim", "--datasets", toy.datasets, "--out", out := toy.folder / "skims")
    assert "is an input" in refusal("skim", "--datasets", out / "datasets.json", "--out", out)


def test_a_runs_own_settings_serve_as_its_config_but_are_not_overwritten(toy):
    out = toy.run("run")
    before = (config := out / "settings.toml").read_bytes()
    request = Request("toy", out, toy.datasets, config, execution=Execution("iterative"))
    run_search(request)
    with pytest.raises(InputError, match=r"settings\.toml is an input"):
        run_search(replace(request, overrides={"seed": 1}))
    assert config.read_bytes() == before


def test_one_table_is_not_replaced_by_another_commands(toy, rarefind, refusal):
    with run_folder.single_output(out := toy.folder / "table.parquet", "apply") as temporary:
        temporary.write_text("scores")
    assert "`rarefind apply`" in refusal("features", toy.folder / "phi_gamma.root", "--out", out)
    out.unlink()
    rarefind("features", toy.folder / "phi_gamma.root", "--out", out)


def test_the_demo_does_not_replace_a_users_run(toy, refusal):
    shutil.copytree(toy.run("run"), toy.folder / "results" / "toy")
    assert "your own files" in refusal("demo", "--out", toy.folder / "results")


def test_neither_a_trial_nor_the_demos_samples_replace_a_real_run(tmp_path, refusal):
    provenance = {"search": "wprime", "preset": "demo", "given": ["datasets"]}
    files = {"results.json": '{"trial": false}', "provenance.json": json.dumps(provenance)}
    run_folder.publish(tmp_path, files, "wprime")
    assert "demo's samples would replace" in refusal("wprime", "--out", tmp_path)
    trial = ("--datasets", WPRIME.demo_datasets, "--max-chunks", 1)
    assert "a trial would replace" in refusal("wprime", *trial, "--out", tmp_path)
