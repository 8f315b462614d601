"""``rarefind limit`` gives no observed limit for data that were not observed."""

import json

import numpy as np
import pyhf
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from scipy.stats import norm
from workspaces import one_bin, patch_set, sample, signal, workspace

from rarefind.stats.transfer import TransferModel
from rarefind.workflow.limit_files import write_workspace


@pytest.fixture
def write(tmp_path):
    def run(content, name="workspace.json", observed=None):
        if observed is None:
            (tmp_path / name).write_text(json.dumps(content))
        else:
            write_workspace(tmp_path / name, content, observed=observed)
        return tmp_path / name

    return run


@pytest.fixture
def limit(rarefind):
    return lambda *options: json.loads(rarefind("limit", *options, "--json").stdout)


def replace(path, value):
    return [{"op": "replace", "path": path, "value": value}]


@pytest.mark.parametrize("method", ["auto", "cls", "toys", "bayes"])
def test_no_method_gives_an_observed_limit(rarefind, limit, write, method):
    spec, options = one_bin(1, 100, 100), ["--method", method, "--toys", 500]
    seen, path = limit(write(spec, observed=True), *options), write(spec, observed=False)
    assert seen["observed"] == pytest.approx(21, rel=0.06)
    blind = limit(path, *options)
    assert blind["expected"] == seen["expected"]
    assert {blind.get(key) for key in ("observed", "discovery", "unsmeared", "by_fit")} == {None}
    assert blind.get("toy_errors", {}).get("observed") is None
    finished = rarefind("limit", path, *options)
    assert "observed:" not in finished.stdout
    assert "p-value" not in finished.stdout
    assert "--unblind" in finished.stderr


@pytest.mark.parametrize("method", ["cls", "bayes"])
def test_the_report_and_its_workspaces_stay_blind(limit, write, tmp_path, method):
    out = tmp_path / "out"
    limit(write(one_bin(1, 100, 100), observed=False), "--method", method, "--out", out)
    results = json.loads((out / "results.json").read_text())
    assert results["observed"] is results.get("scan", {}).get("observed") is None
    page = (out / "index.html").read_text(encoding="utf-8")
    assert "observed:" not in page
    assert "a blind run wrote" in page
    assert FullSubmissionValidator().validate(directory=str(out / "hepdata"))
    for table in (out / "hepdata").glob("*.yaml"):
        assert "observed" not in str(list(yaml.safe_load_all(table.read_text())))
    for path in (out / "workspace.json", out / "hepdata" / "workspace.json"):
        assert pyhf.Workspace(json.loads(path.read_text())).model().config.poi_name == "mu"
        assert limit(path)["observed"] is None


def test_only_a_patch_of_the_data_lifts_the_mark(limit, write):
    spec = one_bin(1, 100, 100)
    path = write(spec, observed=False)

    def observed(*patch):
        return limit(path, "--patch", write(replace(*patch), "patch.json"))["observed"]

    assert limit(path, "--measurement", "main")["observed"] is None
    assert observed("/measurements", spec["measurements"]) is None
    assert observed("/channels/0/samples/1/data", [110]) is None
    assert observed("/observations/0/data", [90]) == pytest.approx(
        limit(write(one_bin(1, 100, 90), "data.json"))["observed"]
    )


def test_asimov_data_are_known_without_a_mark(limit, write):
    spec = one_bin(1, 100.4, 100.4, 5)
    assert "Asimov" in limit(write(spec))["notes"][0]
    assert limit(write(one_bin(1, 30.456, 30.46), "rounded.json"))["observed"] is None
    patch = write(replace("/channels/0/samples/1/data", [110]), "patch.json")
    assert limit(write(spec), "--patch", patch)["observed"] is None
    patches = write(patch_set(spec, "light"), "set.json")
    assert limit(write(spec), "--patch", patches)["observed"] is None
    counts = write(one_bin(1, 100, 100), "counts.json")
    alternative = ["--alternative", write(one_bin(1, 99.5, 99.5)), "--method", "bayes"]
    assert limit(counts, *alternative)["observed"] is None


def test_the_unmarked_workspaces_of_the_mass_fits_are_known(limit, write):
    mass = np.linspace(-3, 3, 12)
    data = np.outer([3000.3, 1000.7], np.exp(-mass / 3)) * [1 + 0 * mass, 1 + mass / 10]
    model = TransferModel(np.outer([5, 50], norm.pdf(mass)), 0 * data, 1)
    assert limit(write(model.workspace(data)))["observed"] is None
    assert limit(write(model.workspace(data.round())))["observed"] > 0
    weighted = json.dumps(one_bin(1, 100, 110.3)).replace('"mu"', '"branching_fraction"')
    assert limit(write(json.loads(weighted.replace('"main"', '"umiss"'))))["observed"] is None


def test_real_data_keep_their_observed_limit(limit, write):
    named = one_bin(1, 100, 100)
    named["measurements"][0]["name"] = "not_blind"
    with_simulated_control = workspace(
        {"x": ([100], signal([1]), sample("b", [100])), "y": ([50.5], sample("b", [50.5]))}
    )
    for spec in (named, one_bin(1, 100, 100.5), with_simulated_control):
        assert limit(write(spec))["observed"] == pytest.approx(21, rel=0.03)
