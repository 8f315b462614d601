"""The search's statistics on toy events, and the whole search on the demo's samples."""

import json
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pyhf
import pytest
import uproot
from scipy import stats

from rarefind.analyses.d_radiative import cross_check, mbc_fit, paper
from rarefind.analyses.d_radiative.candidates import UNIT, Candidates, Source
from rarefind.analyses.d_radiative.channels import Normalisation, signal_fit
from rarefind.analyses.d_radiative.cut_scan import CutScan
from rarefind.analyses.d_radiative.experiment import Experiment
from rarefind.analyses.d_radiative.spectra import Spectrum
from rarefind.analyses.d_radiative.unseen import Origins, require_leading_backgrounds
from rarefind.processors import skim
from rarefind.processors.bes3.decays import Decay
from rarefind.processors.files import inspect, read_file
from rarefind.stats.bayes import bayesian_limit
from rarefind.stats.errors import StatsError
from rarefind.stats.limits import upper_limit
from rarefind.workflow.events import Part

SPAN = (-0.2, 0.2)
QUICK = """
reweightings = 0
[training]
epochs = 3
trees = 10
[closure]
experiments = 10
[limit]
cls_method = "asymptotic"
[normalisation]
"""


def table(source, weight=1.0, **columns):
    count = len(source)
    defaults = dict.fromkeys(("decay", "mode", "umiss", "umiss_pi0", "cut_variables"), 0)
    defaults |= {"part": Part.TEST, "in_pool": np.arange(count) % 2 == 1, "weight": weight}
    full = {name: np.broadcast_to(each, count) for name, each in (defaults | columns).items()}
    return Candidates(source=np.asarray(source), **full)


def toy_events(rng, count, weight):
    shapes = rng.normal(0, 0.02, count), rng.normal(0.05, 0.05, count), rng.uniform(*SPAN, count)
    return table(np.repeat(range(3), count), weight, umiss=np.concatenate(shapes))


def test_equation_2_gives_the_papers_branching_fraction_from_its_table():
    mesons = np.divide(paper.SINGLE_TAGS, paper.SINGLE_EFFICIENCY)
    signal = table([Source.SIGNAL] * 6, UNIT * mesons * paper.DOUBLE_EFFICIENCY, mode=range(6))
    scale = Normalisation(
        {"yields": paper.SINGLE_TAGS, "efficiency": paper.SINGLE_EFFICIENCY}, signal
    )
    np.testing.assert_allclose(scale.double_efficiency, paper.DOUBLE_EFFICIENCY)
    assert 12.2 * scale.per_event == pytest.approx(0.54e-5, rel=0.01)


def test_the_mbc_fit_counts_tags_that_are_wider_than_their_simulation():
    rng, span, region = np.random.default_rng(0), (1.84, 1.8865), (1.863, 1.877)

    def peak(count):
        return rng.normal(1.8697, 0.0012, count) + rng.exponential(0.003, count) * (
            rng.random(count) < 0.1
        )

    tags = peak(200_000) + rng.normal(0.0003, np.where(rng.random(200_000) < 0.85, 0.0007, 0.003))
    below = span[1] * stats.argus.rvs(6, size=150_000, random_state=rng)
    events = np.histogram(np.append(tags, below), mbc_fit.BINS, span)[0].astype(float)
    shape = np.stack([peak(50_000), np.ones(50_000)])
    found = mbc_fit.fit_tags(mbc_fit.TagSpectrum(span, region, events, events, shape))
    inside = np.sum((tags > region[0]) & (tags < region[1]))
    assert found["resolution"] == "double Gaussian"
    assert found["tags"] == pytest.approx(inside, rel=0.006)
    assert math.sqrt(inside) * 0.9 < found["error"] < math.sqrt(inside) * 2


def test_cuts_are_those_of_a_plain_search_over_the_validation_events():
    rng = np.random.default_rng(1)
    source, part = rng.integers(3, size=(2, 6000))
    variables = rng.integers(6, size=(6000, 2)) + 2 * (source[:, None] == [1, 2])
    candidates = table(source, rng.uniform(0.5, 1.5, 6000), part=part)

    def merit(cuts):
        kept = candidates[(variables <= cuts).all(axis=1) & (part == Part.VALIDATION)]
        signal, pi0, other = (kept.of(each) for each in range(3))
        populated = min(pi0.effective_events, other.effective_events) >= 25
        return populated * signal.events / (1.5 + math.sqrt(pi0.events + other.events))

    best = CutScan(variables, candidates).best().limits
    assert merit(best) == pytest.approx(max(map(merit, product([*range(6), np.inf], repeat=2))))
    variables[part != Part.VALIDATION] = 0
    assert CutScan(variables, candidates).best().limits.tolist() == best.tolist()
    with pytest.raises(StatsError, match="fewer than 25"):
        CutScan(variables[:100], candidates[np.arange(100)]).best()


def test_pseudo_data_share_no_event_with_the_simulation_or_the_training():
    rng = np.random.default_rng(2)
    source, part = rng.integers(len(Source), size=90_000), rng.integers(3, size=90_000)
    candidates = table(source, np.where(source == Source.OTHER, 3, 0.1), part=part)
    experiment = Experiment.pseudo(candidates, rng, signal=2 * UNIT)
    is_data, is_simulation = experiment.as_data > 0, experiment.as_simulation > 0
    assert not (is_data & is_simulation).any()
    assert set(part[is_data | is_simulation]) == {Part.TEST}
    assert set(source[is_data]) == {Source.SIGNAL, Source.PI0_E_NU, Source.OTHER}
    assert Source.DATA not in source[is_simulation]
    data = experiment.data(is_data)
    np.testing.assert_allclose(data.of(Source.PI0_E_NU).weight, 1)
    for own, factor in zip(range(3), (2, 1, 1), strict=True):
        expected = factor * candidates[part == Part.TEST].of(own).events
        assert data.of(own).events == pytest.approx(expected, rel=4 * data.of(own).relative_error)


def test_the_error_of_the_shapes_is_the_spread_over_new_simulations():
    rng = np.random.default_rng(3)
    data = Spectrum.of(toy_events(rng, 5000, 1.0).of(1, 2), "umiss", SPAN)
    fits = [signal_fit(toy_events(rng, 1000, 5.0), SPAN).fit(data, signed=True) for _ in range(40)]
    stated = np.mean([each.shape_error for each in fits])
    assert np.std([each.events for each in fits]) == pytest.approx(stated, rel=0.3)
    assert stated > 1.5 * fits[0].error


def test_the_bayesian_limit_and_cls_agree_with_the_gaussian_formula():
    """Without an excess, both lie 1.645 standard deviations above zero at 90%."""
    fit = signal_fit(toy_events(np.random.default_rng(4), 10_000, 1.0), SPAN)
    data = fit.expected_data()
    own, of_shapes, _ = fit.variances(data, fit.expectation)
    for widened, variance in ((False, own), (True, own + of_shapes)):
        limit = bayesian_limit([fit.profile(data, widened=widened)], level=0.9).observed
        assert limit == pytest.approx(1.645 * math.sqrt(variance), rel=0.02)
    cls = upper_limit(cross_check.workspace(fit, data, 100, 0), level=0.9)
    assert 100 * cls.observed == pytest.approx(limit, rel=0.06)


def test_a_dataset_without_a_passing_event_is_bounded_by_its_weight_and_the_pass_rate():
    """Datasets 1 to 4: some pass; many double tags; one double tag; none at all."""
    dataset = np.repeat([0, 1, 2, 3], [50, 900, 100, 1])
    weights = np.array([0.1, 1, 2, 300, 70])
    candidates = table(np.where(dataset, Source.OTHER, Source.SIGNAL), weights[dataset])
    passed, names = np.arange(len(dataset)) < 50 + 140, ["signal", "a", "b", "c", "d"]
    origins = Origins(dataset, weights, np.arange(5) > 0)
    unseen = origins.unseen(Experiment.real(candidates), passed, names)
    assert unseen == pytest.approx({"b": 2, "c": 30, "d": 7})  # A tenth of the weight passes.
    emptied = replace(origins, event_weight=weights * (weights != 70))
    with pytest.raises(StatsError, match="'d' holds no event"):
        emptied.unseen(Experiment.real(candidates), passed, names)


def test_unseen_events_widen_the_limit_by_the_signal_that_they_would_fake():
    rng = np.random.default_rng(5)
    simulated = toy_events(rng, 20_000, 0.1)
    plain = signal_fit(simulated, SPAN)
    fit, data = replace(plain, unseen=800), plain.expected_data()
    fakes = []
    for mode in SPAN:  # Fit again, with a template that has them.
        more = table([Source.OTHER] * 8000, 0.1, umiss=rng.triangular(-0.2, mode, 0.2, 8000))
        refit = signal_fit(Candidates.joined([simulated, more]), SPAN)
        fakes.append(refit.fit(data, signed=True).events)
    own, of_shapes, _ = plain.variances(data, plain.expectation)
    added = fit.variances(data, fit.expectation)[1] - of_shapes
    assert math.sqrt(added) == pytest.approx(max(map(abs, fakes)), rel=0.25)
    limit = bayesian_limit([fit.profile(data)], level=0.9).observed
    assert added > own / 2
    assert limit == pytest.approx(1.645 * math.sqrt(own + of_shapes + added), rel=0.03)
    cls = upper_limit(cross_check.workspace(fit, data, 100, 0), level=0.9)
    assert 100 * cls.observed == pytest.approx(limit, rel=0.06)


def test_a_simulation_without_a_leading_background_gives_no_limit():
    decays = [Decay.KS_E_NU, Decay.OTHER, Decay.KL_E_NU]
    require_leading_backgrounds(table([Source.OTHER] * 3, decay=decays))
    with pytest.raises(StatsError, match=r"backgrounds: K_L e ν\. Pseudo"):
        require_leading_backgrounds(table([Source.OTHER] * 2, decay=decays[:2]))


def test_the_goodness_of_fit_allows_for_a_small_simulation_and_a_signal_but_not_for_a_bump():
    rng = np.random.default_rng(6)

    def goodness(*more):
        fit = signal_fit(toy_events(rng, 300, 10.0), SPAN)
        events = Candidates.joined([toy_events(rng, 3000, 1.0).of(1, 2), *more])
        model = cross_check.workspace(fit, Spectrum.of(events, "umiss", SPAN), 100, 0.1)
        return cross_check.goodness(fit, model, 0)

    def bump(umiss):
        return table([Source.DATA] * 600, umiss=rng.normal(umiss, 0.02, 600))

    assert min(goodness().p_value for _ in range(5)) > 0.01
    assert goodness(bump(0)).acceptable
    assert "does not describe the data" in goodness(bump(-0.12), bump(-0.12)).reason


@pytest.fixture(scope="module")
def demo(demo_folder):
    return demo_folder / "d-radiative"


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def demo_datasets(demo):
    datasets = json.loads((demo / "samples" / "datasets.json").read_text())
    for entry in datasets.values():
        entry["files"] = [str(demo / "samples" / name) for name in entry["files"]]
    return datasets


def test_the_demo_resembles_the_paper(demo):
    results = results_in(demo)
    tags, validation = results["tags"], results["validation"]
    np.testing.assert_allclose(tags["counted_efficiency"], paper.SINGLE_EFFICIENCY, rtol=0.15)
    deviation = np.subtract(tags["efficiency"], tags["counted_efficiency"])
    assert (abs(deviation) < 3 * np.array(tags["efficiency_errors"])).all()
    assert sum(tags["yields"]) == pytest.approx(sum(paper.SINGLE_TAGS), rel=0.15)
    assert 0.5 < results["before"]["per_tag"] < 0.78
    backgrounds = results["before"]["backgrounds"]
    assert set(sorted(backgrounds, key=backgrounds.get)[-3:]) == {"pi0_e_nu", "kl_e_nu", "ks_e_nu"}
    assert abs(validation["measured"] - validation["generated"]) < 3 * validation["error"]
    assert validation["error"] < 0.2 * validation["generated"]


def test_the_demos_classifiers_learn_from_the_signal_side_alone(demo):
    results = results_in(demo)
    assert results["auc"]["tag_only"]["auc"] == pytest.approx(0.5, abs=0.06)
    assert min(results["auc"][name]["auc"] for name in ("part", "bdt")) > 0.8
    for name in ("cuts", "bdt", "part"):
        figures = results["classifiers"][name]
        assert figures["rejection"] * figures["efficiency"] > 2
        assert figures["rejection_at_third"] > 2
        assert 1e-6 < figures["expected_limit"] < 1e-4


def test_the_demos_limit_has_all_its_uncertainties(demo):
    results = results_in(demo)
    result, page = results["result"], (demo / "index.html").read_text(encoding="utf-8")
    assert results["limit"] > max(result["additive"].values()) > result["statistical"]
    assert result["cls"]["pseudo_data"] == pytest.approx(result["nominal_shapes"], rel=0.3)
    assert result["cls"]["observed"] is None
    assert "untagged" in result["unseen"]
    computed = {name for name, each in result["multiplicative"].items() if each["computed"]}
    assert computed == {"model", "ensemble", "domain_shift", "simulation"}
    assert "π⁰ e ν from the perturbed detector" in result["additive"]
    assert "parameterised detector" in page
    assert "Pseudo-data of 20.3" in page
    pyhf.Workspace(json.loads((demo / "workspace.json").read_text())).model()
    assert "observed" not in (demo / "hepdata" / "limit.yaml").read_text()


def test_the_histograms_hold_the_sums_of_squared_weights(demo):
    saved = next(demo.glob("stages/gather-*/candidates.npz"))
    with np.load(saved) as columns:
        candidates = Candidates(**columns)
    chosen = candidates[(candidates.part == Part.TEST) & ~candidates.in_pool].of(Source.SIGNAL)
    with uproot.open(demo / "histograms.root") as file:
        stored, tags = file["umiss/before/signal"].to_hist(), file["mbc/mode0"].to_hist()
    squares = np.histogram(chosen.umiss, stored.axes[0].edges, weights=(2 * chosen.weight) ** 2)[0]
    np.testing.assert_allclose(stored.variances(), squares)
    # The scaled simulation's tags come mostly from the charged pairs.
    assert tags.sum().variance / tags.sum().value > 0.99 * 2830 * 20_300 / 40_000


def test_collision_data_are_measured_whole_and_stay_blind(demo, rarefind, tmp_path):
    """The data are inclusive events and many pi0 e nu, without truth, so B is known by counting."""
    datasets, files, tags, with_pi0 = demo_datasets(demo), [], 0, 0
    sources = [*datasets["charged_pairs"]["files"], *datasets.pop("pi0_e_nu_shifted")["files"]]
    for index, path in enumerate(sources):
        columns = read_file(inspect(path, None))
        sides = [np.asarray(columns.pop(f"decays_{charge}")) for charge in ("plus", "minus")]
        for tag, other in (sides, sides[::-1]):
            tags, with_pi0 = tags + np.sum(tag < 6), with_pi0 + np.sum((tag < 6) & (other == 7))
        files.append(tmp_path / f"data{index}.root")
        files[-1].write_bytes(skim.to_bytes(columns, skim.uncut_header(columns, {})))
    kept = ("signal", "pi0_e_nu", "ks_e_nu_neutral", "kl_e_nu", "other_e_nu_one_prong")
    datasets = {name: datasets[name] for name in (*kept, "charged_pairs")}
    datasets["data"] = {"files": list(map(str, files)), "metadata": {"isMC": False}}
    (tmp_path / "datasets.json").write_text(json.dumps(datasets))
    (tmp_path / "quick.toml").write_text(f"{QUICK}pi0_branching = {with_pi0 / tags}")
    out = tmp_path / "out"
    command = ["d-radiative", "--preset", "demo", "--datasets", tmp_path / "datasets.json"]
    command += ["--config", tmp_path / "quick.toml", "--out", out]

    assert "The collision data are blinded" in rarefind(*command).stdout
    blind = results_in(out)
    validation = blind["validation"]
    assert (blind["result"]["data"], validation["data"]) == ("Pseudo-data", "Data")
    assert validation["measured"] == pytest.approx(with_pi0 / tags, rel=0.15)
    assert "observed" not in (out / "hepdata" / "limit.yaml").read_text()

    assert blind["result"]["cls"]["observed"] is None

    # The data's tags set the scale, whatever luminosity the config has.
    with (tmp_path / "quick.toml").open("a") as config:
        config.write("\nluminosity = 500")
    rarefind(*command, "--until", "tags")
    scales = [json.loads(path.read_text()) for path in out.glob("stages/tags-*/output.json")]
    for key in ("luminosity", "efficiency"):
        assert scales[0][key] == pytest.approx(scales[1][key], rel=0.01)
    (tmp_path / "quick.toml").write_text(f"{QUICK}pi0_branching = {with_pi0 / tags}")

    rarefind(*command, "--unblind")
    [observed] = json.loads((out / "workspace.json").read_text())["observations"]
    assert observed["data"] == list(map(round, observed["data"]))
    outside = sum(observed["data"][:5] + observed["data"][15:])
    assert outside == blind["result"]["sidebands"]["observed"] > 0
    assert "observed" in (out / "hepdata" / "limit.yaml").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda sets: sets.pop("pi0_e_nu"), [], "No dataset simulates D -> pi0 e nu"),
        (lambda sets: sets["kl_e_nu"]["metadata"].pop("xsec"), [], "'kl_e_nu' needs 'xsec'"),
        (lambda sets: sets["signal"]["metadata"].update(process="signl"), [], "mean 'signal'"),
        (lambda sets: sets["continuum"]["metadata"].update(process="inclusive"), [], "twice"),
        (lambda sets: sets["signal"]["metadata"].update(filter_efficiency=0.5), [], "filter"),
        (lambda sets: sets["continuum"]["metadata"].update(filter_efficiency=0.9), [], "filter"),
        (lambda _: None, ["--unblind"], "needs a dataset of collision data"),
    ],
)
def test_unsuitable_datasets_are_refused(demo, refusal, tmp_path, change, options, message):
    datasets = demo_datasets(demo)
    change(datasets)
    (tmp_path / "datasets.json").write_text(json.dumps(datasets))
    arguments = ["--datasets", tmp_path / "datasets.json", "--out", tmp_path / "out", *options]
    assert message in refusal("d-radiative", *arguments)
