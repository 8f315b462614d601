import json
import shutil
from types import SimpleNamespace

import awkward as ak
import numpy as np
import pytest
import torch
from scipy import stats

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.analyses.ds_gamma.inputs import model_inputs
from rarefind.analyses.ds_gamma.scoring import ScoredJets
from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.analyses.ds_gamma.studies import (
    grid,
    projection,
    projection_paper,
    projection_report,
    rates,
    rates_report,
)
from rarefind.analyses.ds_gamma.studies.grid_points import grid_points
from rarefind.analyses.ds_gamma.taggers import paper_taggers
from rarefind.models.model import Model
from rarefind.models.taggers import build_tagger
from rarefind.processors.errors import InputError
from rarefind.stats.jackknife import GROUPS
from rarefind.stats.roc import Scored
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.settings import override
from rarefind.workflow.stages import Run

SMALL_GRID = "[grid]\nhidden = [[8]]\nactivation = ['relu']\nlearning_rate = [1e-9, 0.03]\n"


def settings_with(**changes):
    return override(Settings(), changes, "test.toml")


@pytest.fixture(scope="module")
def run_folder(quick_ds_run, tmp_path_factory):
    """All three studies. The quark jets, among which are c and b, stand in for cc and bb."""
    folder, datasets = tmp_path_factory.mktemp("heavy"), {}
    for name in ("cc", "bb"):
        path = shutil.copy(SEARCH.demo_datasets.with_name("qq.root"), folder / f"{name}.root")
        datasets[name] = {"files": [str(path)], "treename": "Skim", "metadata": {"study": "rates"}}
    finished = quick_ds_run("rates", "projection", "grid", datasets=datasets, config=SMALL_GRID)
    return shutil.copytree(finished, folder / "run")


@pytest.fixture(scope="module")
def results(run_folder):
    return json.loads((run_folder / "results.json").read_text())


def selected_jets(run_folder, dataset):
    folder = next((run_folder / "stages").glob("select-*"))
    number = list(json.loads((folder / "output.json").read_text())).index(dataset)
    rows = ak.from_parquet(folder / "simulation" / "shard-000000.parquet")
    rows = rows[rows.dataset == number]
    return ak.to_packed(ak.flatten(ak.with_field(rows.jets, rows.weight, "weight")))


def test_the_report_shows_all_three(run_folder):
    page = (run_folder / "index.html").read_text(encoding="utf-8")
    for text in ("Tagging rates", "cc, with a true Ds", "62%", "Projection to 300 fb⁻¹", "Behind"):
        assert text in page
    assert (run_folder / "figures" / "projection.pdf").exists()


def test_heavy_flavour_rates_equal_a_plain_count(run_folder, results):
    saved, jets = results["studies"]["rates"], selected_jets(run_folder, "qq")
    for point in saved["working_points"]:
        model = Model.load(run_folder / "models", point["tagger"])
        for process, flavor in (("cc", 4), ("bb", 5)):
            own = ak.to_packed(jets[jets.truth.flavor == flavor])
            passes = model.score(model_inputs(own, model.spec)) >= point["cut"]
            has_ds = ak.to_numpy(own.truth.ds)
            for name, chosen in (
                (f"{process}_with_ds", has_ds),
                (f"{process}_without_ds", ~has_ds),
            ):
                assert saved["test_jets"][name] == chosen.sum() > 0
                share = np.average(passes[chosen], weights=ak.to_numpy(own.weight)[chosen])
                assert point["rates"][name]["value"] == pytest.approx(share, rel=1e-5)


def test_the_rows_hold_their_own_test_jets(run_folder, results):
    saved, counted = results["studies"]["rates"], results["test_jets"]
    jets = saved["test_jets"]
    assert (jets["signal"], jets["quarks"]) == (counted["signal"], counted["quark"])
    assert jets["upsilon_gamma"] + jets["jpsi_gamma"] + jets["phi_gamma"] == counted["singlet"]
    taus = ak.sum(selected_jets(run_folder, "z_tautau").truth.tau)
    assert jets["taus"] == pytest.approx(0.75 * taus, rel=0.15)


def test_cuts_come_from_other_events_and_carry_over(results):
    saved = results["studies"]["rates"]
    assert len(saved["working_points"]) == 4
    misses = [
        abs(point["rates"]["signal"]["value"] - point["efficiency"])
        for point in saved["working_points"]
    ]
    # A cut that was chosen on the test jets would miss by less than one of them.
    assert 1 / saved["test_jets"]["signal"] < max(misses) < 0.1


def test_the_cut_counts_signed_weights():
    scores, weights = np.array([0.2, 0.9, 0.5, 0.7, 0.1]), np.array([1, 2, 2, -1, 1.0])
    assert [rates.cut_at(scores, weights, share) for share in (0.4, 0.5, 0.79)] == [0.9, 0.5, 0.2]


def rate_of(tagged, jets):
    scores = (np.arange(jets) < tagged).astype(float)
    group = np.random.default_rng(0).integers(0, GROUPS, jets)
    return rates.tag_rate(Scored(scores, np.full(jets, 3.0), group), 1.0)


def test_a_rate_has_the_binomial_error():
    rate = rate_of(2000, 10_000)
    assert (rate["value"], rate["below"]) == (pytest.approx(0.2), None)
    assert rate["error"] == pytest.approx(0.004, rel=0.25)


@pytest.mark.parametrize("tagged", [0, 2, 24, 200])
def test_a_rate_of_few_jets_has_the_exact_bound(tagged):
    rate, jets = rate_of(tagged, 200), 200
    exact = stats.binomtest(tagged, jets, alternative="less").proportion_ci().high
    assert rate["below"] == (pytest.approx(exact) if tagged < 25 else None)
    assert (rate["error"] is None) == (tagged in {0, jets})


def test_the_table_rounds_a_bound_up_and_hides_another_decays_figures():
    point = {"tagger": "combined", "efficiency": 0.79, "rates": {"gluons": rate_of(0, 210)}}
    saved = {"symbol": "J/ψ", "test_jets": {"signal": 0, "gluons": 210}, "paper": None}
    table = rates_report.section(saved | {"working_points": [point]}, {}).tables[0]
    assert table.rows == [["J/ψ γ", "0", "–"], ["gg", "210", "< 1.5%"]]  # 1 - 0.05^(1/210): 1.42%


def test_rates_refuses_another_process(tmp_path):
    other = Dataset("tops", (), "tt", study="rates")
    with pytest.raises(InputError, match=r"'tops'.*cc or bb"):
        rates.run(Run(Settings(), [], None, tmp_path, {}, [other]))


def gaussian_limit(signal, background, uncertainty):
    """Solve (B s)^2 = 1.96^2 (b + (u b)^2 + (0.1 B s)^2) for the branching fraction B."""
    spread = np.sqrt(background + (uncertainty * background) ** 2)
    return 1.96 * spread / (signal * np.sqrt(1 - 0.196**2))


PAPER_SIGNAL, PAPER_BACKGROUND = 1000 * (111_700 * 0.155 + 83_000 * 0.187), 930_000


def test_projected_limits_equal_the_gaussian_ones(results):
    saved, counted = results["studies"]["projection"], results["limit"]
    yields = {
        cut: (counted[cut]["signal"], counted[cut]["background"][0])
        for cut in ("chosen", "paper_cut")
    } | {"paper": (PAPER_SIGNAL, PAPER_BACKGROUND)}
    scale = 0.4 * np.array(saved["luminosities"])[:, None] / 1000
    for name, (signal, background) in yields.items():
        found = [[each["value"] for each in row] for row in saved["limits"][name]]
        wanted = gaussian_limit(
            scale * signal, scale * background, np.array(saved["uncertainties"])
        )
        np.testing.assert_allclose(found, wanted, rtol=0.01)
        stated = gaussian_limit(120 * signal, 120 * background, 0.005)
        assert saved["projected"][name]["value"] == pytest.approx(stated, rel=0.01)


def test_the_projected_error_agrees_with_the_limits_jackknife(results):
    projected = results["studies"]["projection"]["projected"]["paper_cut"]
    value, error = results["limit"]["paper_cut"]["expected_known_background"]
    assert projected["error"] / projected["value"] == pytest.approx(error / value, rel=0.15)


def test_the_readings_of_the_papers_projection(results):
    published = results["studies"]["projection"]["paper"]
    signal, factor = 120 * PAPER_SIGNAL, published["pileup_factor"]
    for key, background in (("without_pileup", 1), ("with_pileup", factor)):
        found, background = published[key], background * 120 * PAPER_BACKGROUND  # noqa: PLW2901
        wanted = {
            "as_stated": gaussian_limit(signal, background, 0.005),
            "trigger_on_background": gaussian_limit(signal / 0.4, background, 0.005),
            "shrinking_uncertainty": gaussian_limit(signal, background, 0.005 / 120**0.5),
            "no_uncertainty": gaussian_limit(signal, background, 0),
        }
        assert found["limits"] == pytest.approx(wanted, rel=0.01)
        needed = gaussian_limit(signal, background, found["needed_uncertainty"])
        assert needed == pytest.approx(1.6e-4, rel=0.01)


def test_the_pileup_factor_is_that_of_drawn_gaussian_scores():
    signal, background = np.random.default_rng(0).normal(size=(2, 400_000))
    passing = []
    for auc in (0.956, 0.88):
        shifted = signal + np.quantile(background - signal, auc)
        passing.append(np.mean(background > np.quantile(shifted, 0.21)))
    assert projection_paper.pileup_factor() == pytest.approx(passing[1] / passing[0], rel=0.03)


def test_a_projection_without_any_yields_says_why(tmp_path):
    (tmp_path / "output.json").write_text('{"unavailable": "No dijets."}')
    settings = settings_with(signal={"boson": "Z", "meson": 443, "xsecs": [1]}, limit={"mass": 91})
    stage = Run(settings, [], SimpleNamespace(executor=None), tmp_path, {"limit": tmp_path})
    projection.run(stage)
    saved = stage.load("limit")
    section = projection_report.section(saved, {})
    assert section.paragraphs == ["This run has no yields of its own to project. No dijets."]
    assert not section.tables
    assert not projection_report.drawings(saved)


def test_the_grid_ranks_an_untrained_point_low_and_publishes_none(run_folder, results):
    ranking = results["studies"]["grid"]["ranking"]
    assert sorted(each["choice_of"] for each in ranking) == [[], [], ["ours"], ["paper"]]
    behind = {each["learning_rate"]: each["behind"]["value"] for each in ranking}
    assert behind[1e-9] > behind[0.03] + 0.02
    assert not list(run_folder.rglob("point-*"))
    assert results["studies"]["grid"]["test"]["auc"]["value"] == pytest.approx(
        ranking[0]["auc"]["value"], abs=0.03
    )
    assert results["studies"]["grid"]["validation_jets"]["signal"] < results["test_jets"]["signal"]


def test_the_ranking_has_the_aucs_and_paired_errors_of_delong():
    rng, size = np.random.default_rng(1), 1500
    label = np.repeat([0, 1, 2], size)
    better = rng.normal(np.array([1.5, 0.5, -0.5])[label])
    scores = {"worse": better + rng.normal(0, 0.3, len(label)), "better": better}
    jets = ScoredJets(
        label, label, np.ones(len(label)), rng.integers(0, GROUPS, len(label)), scores
    )
    ranking = grid.rank(jets)
    assert list(ranking) == ["better", "worse"]

    wins = {name: (own[:size, None] > own[size:]).astype(float) for name, own in scores.items()}
    gaps = wins["better"] - wins["worse"]
    for key, pairs in (("auc", wins["worse"]), ("behind", gaps)):
        by_class = pairs.mean(axis=0).reshape(2, size)
        variance = (pairs.mean(axis=1).var() + by_class.var(axis=1).sum() / 4) / size
        assert ranking["worse"][key].value == pytest.approx(pairs.mean())
        assert ranking["worse"][key].error == pytest.approx(np.sqrt(variance), rel=0.3)


def test_each_point_stands_once_with_only_the_axes_of_its_network():
    assert len(grid_points(Settings())) == 3 * 2 * 2 + 2
    axes = {
        "networks": ["cnn", "cnn"],
        "batch_size": [256, 256],
        "filters": [[30, 8, 8], [4, 4, 4]],
    }
    points = grid_points(settings_with(grid=axes))
    assert len(points) == 2 * 2 * 2 + 1
    assert sorted(filter(None, points.values())) == [["ours"], ["paper"]]


def weight_shapes(spec):
    layers = build_tagger(spec).modules()
    weighted = (torch.nn.Linear, torch.nn.Conv2d)
    return [tuple(each.weight.shape[:2]) for each in layers if isinstance(each, weighted)]


def test_our_point_and_the_default_spec_build_table_2():
    convolutions = [(30, 3), (8, 30), (8, 8)]
    table = {
        "dnn": [(35, 25), (20, 35), (12, 20), (1, 12)],
        "cnn": [*convolutions, (10, 800), (1, 10)],
        "combined": [(33, 25), (20, 33), (14, 20), *convolutions, (8, 814), (1, 8)],
    }
    settings = SEARCH.preset("paper").settings
    ours = {
        p.network: p.tagger(settings) for p, of in grid_points(settings).items() if "ours" in of
    }
    for name, shapes in table.items():
        assert weight_shapes(paper_taggers(settings)[name].spec) == shapes
        assert weight_shapes(ours[name].spec) == shapes
        assert ours[name].training == settings.training


def test_a_point_sets_its_network_and_its_training():
    axes = {"hidden": [[7, 5]], "filters": [[4, 3, 2]], "activation": ["relu"], "batch_size": [9]}
    settings = settings_with(grid={"networks": ["combined"], "weight_decay": [0.5], **axes})
    spec, training, *_ = next(iter(grid_points(settings))).tagger(settings)
    assert weight_shapes(spec) == [(7, 25), (5, 7), (4, 3), (3, 4), (2, 3), (8, 205), (1, 8)]
    assert "Tanh" not in repr(build_tagger(spec))
    assert (training.learning_rate, training.batch_size, training.weight_decay) == (0.001, 9, 0.5)


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (dict.fromkeys(["batch_size", "learning_rate", "weight_decay"], [1] * 1000), "500 is the"),
        ({"hidden": [[]]}, r"grid\.hidden"),
        ({"hidden": [[10**6]]}, r"grid\.hidden"),
        ({"learning_rate": []}, r"grid\.learning_rate"),
        ({"networks": ["transformer"]}, r"grid\.networks"),
    ],
)
def test_a_bad_grid_is_refused(axes, message):
    with pytest.raises(InputError, match=message):
        settings_with(grid=axes)
