import json
import tracemalloc

import cabinetry
import numpy as np
import pyhf
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator
from workspaces import (
    every_modifier,
    modifier,
    one_bin,
    patch_set,
    pyhf_model,
    sample,
    signal,
    workspace,
)

from rarefind.stats.diagnostics import diagnose
from rarefind.stats.likelihood import Likelihood
from rarefind.stats.limits import upper_limit


@pytest.fixture
def write(tmp_path):
    def run(content, name="workspace.json"):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    return run


@pytest.fixture
def minuit_backend():
    yield
    pyhf.set_backend("numpy", "scipy")


@pytest.mark.usefixtures("minuit_backend")
def test_diagnostics_match_cabinetrys():
    shape = modifier("shape", "histosys", {"hi_data": [110, 62, 28], "lo_data": [92, 58, 33]})
    norm = modifier("norm", "normsys", {"hi": 1.1, "lo": 0.92})
    samples = [
        signal([2, 20, 5]),
        sample("b", [100, 60, 30], shape, norm, modifier("stat", "staterror", [5, 4, 3])),
    ]
    spec = workspace({"x": ([118, 95, 31], *samples)})
    ours, (model, data) = diagnose(Likelihood(spec)), pyhf_model(spec)
    theirs = cabinetry.fit.fit(model, data, goodness_of_fit=True, tolerance=1e-3)
    assert ours.fit.labels == theirs.labels
    for name in ("bestfit", "uncertainty", "corr_mat", "goodness_of_fit"):
        np.testing.assert_allclose(
            getattr(ours.fit, name), getattr(theirs, name), rtol=0.01, atol=2e-3
        )
    ranking = cabinetry.fit.ranking(model, data, fit_results=theirs, tolerance=1e-3)
    order = [ours.ranking.labels.index(name) for name in ranking.labels]
    np.testing.assert_allclose(np.array(ours.ranking[3:])[:, order], ranking[3:], atol=3e-3)
    assert ours.pulls["stat[0]"][0] == pytest.approx(
        (theirs.bestfit[theirs.labels.index("stat[0]")] - 1) / 0.05, abs=0.01
    )
    assert (
        ours.prefit.total_stdev_model_bins
        == cabinetry.model_utils.prediction(model).total_stdev_model_bins
    )


def test_post_fit_yields_and_errors_match_cabinetrys():
    ours = diagnose(Likelihood(every_modifier(0)))
    theirs = cabinetry.model_utils.prediction(ours.postfit.model, fit_results=ours.fit)
    for name in ("model_yields", "total_stdev_model_bins", "total_stdev_model_channels"):
        for own, other in zip(getattr(ours.postfit, name), getattr(theirs, name), strict=True):
            np.testing.assert_allclose(own, other, rtol=1e-9)


def test_diagnostics_of_many_bins_need_little_memory():
    background = np.linspace(300, 30, 200)
    errors = modifier("stat", "staterror", (0.05 * background).tolist())
    samples = signal(np.full(200, 2)), sample("b", background, errors)
    likelihood = Likelihood(workspace({"x": (background + 2, *samples)}))
    tracemalloc.start()
    diagnose(likelihood)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_diagnostics_of_an_empty_region_keep_the_poi_at_zero():
    found = diagnose(Likelihood(one_bin(1, 0.43, 0, 0.16)))
    assert found.at_bound == ["mu"]
    assert found.fit.uncertainty[found.fit.labels.index("mu")] == pytest.approx(0.5)


def test_json_stands_alone_and_the_report_is_whole(rarefind, write, tmp_path):
    spec = every_modifier(0)
    text = json.dumps(spec).replace('"a"', '"<b>$\\\\x$ ../a"').replace('"second"', '"_$^^$"')
    out = tmp_path / "out"
    options = ["--method", "cls", "--cl", 0.9, "--json", "--out", out]
    printed = json.loads(rarefind("limit", write(json.loads(text)), *options).stdout)
    limit = upper_limit(spec, level=0.9, method="asymptotic")
    assert [printed["observed"], *printed["expected"]] == pytest.approx(
        [limit.observed, *limit.expected], rel=1e-4
    )

    html = (out / "index.html").read_text(encoding="utf-8")
    assert "<b>" not in html
    assert html.count("<img") == 4 + 2 * len(spec["channels"])
    assert 0 < json.loads((out / "results.json").read_text())["fit"]["goodness_of_fit"] < 1
    assert FullSubmissionValidator().validate(directory=str(out / "hepdata"))
    table = yaml.safe_load((out / "hepdata" / "limit.yaml").read_text())
    assert table["dependent_variables"][0]["values"][-1]["value"] == printed["observed"]


def test_toys_over_workers(rarefind, write):
    options = ["--method", "toys", "--toys", 3000, "--workers", 2, "--cl", 0.9, "--json"]
    printed = json.loads(rarefind("limit", write(one_bin(1, 3, 3)), *options, env={}).stdout)
    assert printed["observed"] == pytest.approx(4.362, abs=3 * printed["toy_errors"]["observed"])
    assert printed["method"] == "toys"


def test_the_default_gives_the_exact_limit_of_an_empty_region(rarefind, write):
    def region(name, b, hi, lo):
        uncertainty = modifier(name, "normsys", {"hi": hi, "lo": lo})
        return [1e-8], signal([0.5]), sample("b", [b], uncertainty)

    # The backgrounds of ATLAS's search for displaced leptons, arXiv:2011.07812.
    rows = ("ee", 0.46, 1.21, 0.79), ("mm", 0.11, 2.82, 0.01), ("em", 0.007, 3.71, 0.01)
    path = write(workspace({row[0]: region(*row) for row in rows}))
    finished = rarefind("limit", path, "--toys", 1000, "--json")
    printed = json.loads(finished.stdout)
    assert printed["observed"] == pytest.approx(-np.log(0.05) / 1.5, rel=0.01)
    assert None not in printed["expected"]
    assert not printed["notes"]
    assert "set with toys" in finished.stderr
    asymptotic = json.loads(rarefind("limit", path, "--method", "cls", "--json").stdout)
    assert asymptotic["observed"] == pytest.approx(1.43, abs=0.005)


def test_the_formulae_at_low_counts_come_with_a_note(rarefind, write):
    assert "--method toys" in rarefind("limit", write(one_bin(1, 3, 3)), "--method", "cls").stderr


def test_bayes_with_an_alternative_and_smearing(rarefind, write, tmp_path):
    options = ["--alternative", write(one_bin(1, 5.5, 10), "other.json"), "--smear", "tracking=10%"]
    options += ["--method", "bayes", "--json", "--out", tmp_path / "out", "--executor", "iterative"]
    printed = json.loads(rarefind("limit", write(one_bin(1, 3, 3)), *options).stdout)
    assert printed["by_fit"] == pytest.approx([5.395, 11.517], abs=1e-3)
    assert 1.01 < printed["observed"] / 11.517 < 1.06
    assert len(printed["expected"]) == 5
    assert FullSubmissionValidator().validate(directory=str(tmp_path / "out" / "hepdata"))


def test_patches_and_a_chosen_measurement(rarefind, refusal, write):
    spec = one_bin(6, 90, 90, 30)
    frozen = {"poi": "mu", "parameters": [{"name": "uncertainty", "fixed": True}]}
    spec["measurements"].append({"name": "frozen", "config": frozen})
    patches = patch_set(spec, "light", "heavy")
    added, both = patches["patches"][0]["patch"], write(patches, "set.json")

    def observed(*options):
        return json.loads(rarefind("limit", write(spec), "--json", *options).stdout)["observed"]

    assert observed("--patch", write(added, "patch.json")) == pytest.approx(
        upper_limit(one_bin(6, 90, 90, 30)).observed
    )
    options = ["--patch", both, "--patch-name", "heavy", "--measurement", "frozen"]
    assert observed(*options) == pytest.approx(upper_limit(one_bin(6, 90, 90)).observed)
    assert "light, heavy" in refusal("limit", write(spec), "--patch", both)
    assert "only main, frozen" in refusal("limit", write(spec), "--measurement", "x")
    assert "mu" in refusal("limit", write(spec))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ({"channels": []}, [], "workspace.json: This is not a HistFactory workspace"),
        (one_bin(1, 3, -1), [], "Channel 'region', bin 0: the observation is -1"),
        (one_bin(1, np.nan, 1), [], "bin 0: sample 'background' has a NaN"),
        (workspace({"x": ([1, 2], signal([1]))}), [], "has 1 bins, but the observation has 2"),
        (one_bin(1, 3, 3), ["--cl", 95], "between 0 and 1"),
        (one_bin(1, 3, 3), ["--smear", 0.1], "need --method bayes"),
        (one_bin(1, 3, 3), ["--method", "bayes", "--smear", 10.9], "write 10.9% as 0.109"),
        (one_bin(1, 3, 3), ["--method", "bayes", "--smear", 0.35], "--smearing lognormal"),
    ],
)
def test_mistakes_are_named(refusal, write, content, options, message):
    assert message in refusal("limit", write(content), *options)
