"""The fakes of the tau searches behind triggers and preselections."""

import json

import awkward as ak
import numpy as np
import pytest
from scipy.stats import beta, binom
from toy_wprime import LUMINOSITY, arguments, falling, jets, saved_by, signals, taus

from rarefind.analyses.tau_mass import WPRIME
from rarefind.analyses.tau_mass.tag_rates import TagCounts
from rarefind.analyses.tau_mass.trigger import depends_on_tags, fake_efficiency
from rarefind.processors.files import inspect
from rarefind.workflow.embedded import read_listing

SIZE, FAKE_RATE, XSEC = 6000, 0.02, 1.0
FAKES = LUMINOSITY * XSEC * FAKE_RATE
SCALE_FACTOR = {
    "name": "flat",
    "version": 1,
    "inputs": [{"name": "met", "type": "real"}, {"name": "side", "type": "string"}],
    "output": {"name": "factor", "type": "real"},
    "data": {
        "nodetype": "category",
        "input": "side",
        "content": [
            {"key": key, "value": value}
            for key, value in {"nominal": 0.5, "up": 0.6, "down": 0.4}.items()
        ],
    },
}


def datasets(size=SIZE):
    real_tags = np.arange(1500) % 5 < 3
    fake_tags = np.arange(size) % round(1 / FAKE_RATE) == 0
    return signals([3000], tag_rate=0.6) | {
        "w_taunu": (taus(falling(1500, 1), 10**5, boson=1500, tagged=real_tags), {"xsec": 0.05}),
        "qcd": (jets(falling(size, 2), 2 * 10**5, tagged=fake_tags), {"xsec": XSEC}),
    }


def is_tagged(tree):
    return ak.to_numpy(tree["Tau"].idDeepTau2018v2p5VSjet[:, 0] > 0)


def skimmed(dataset, cut):
    tree, metadata = dataset
    kept = {name: branch[cut(tree)] for name, branch in tree.items()}
    return kept, metadata | {"sum_genweights": len(tree["event"])}


@pytest.fixture
def limit_stage(rarefind, tmp_path):
    def run(datasets, config=""):
        rarefind(*arguments(tmp_path, datasets, config), "--until", "limit")
        return saved_by(tmp_path, "limit")

    return run


def effective_fakes(saved):
    region = saved["estimators"]["mt"]["region"]
    return sum(region["samples"]["qcd"]) ** 2 / sum(region["variances"]["qcd"])


def triggered(fires):
    return {name: (tree | {"HLT": fires(tree)}, meta) for name, (tree, meta) in datasets().items()}


@pytest.mark.parametrize(
    ("fires", "efficiency"),
    [
        pytest.param(lambda tree: tree["event"] >= 0, 1, id="always"),
        pytest.param(lambda tree: tree["MET_pt"] > 450, np.exp(-1), id="on the MET"),
        pytest.param(is_tagged, 1, id="on the tag"),
        pytest.param(
            lambda tree: is_tagged(tree) & (tree["event"] % 7 > 1), 5 / 7, id="on most tags"
        ),
    ],
)
def test_fakes_keep_their_yield_and_their_statistics_behind_a_trigger(
    limit_stage, fires, efficiency
):
    saved = limit_stage(triggered(fires), '[events]\ntriggers = ["HLT"]\n')
    assert saved["yields"]["qcd"]["fake_taus"] == pytest.approx(FAKES * efficiency, rel=0.06)
    assert effective_fakes(saved) > 10 * SIZE * FAKE_RATE
    true_taus = LUMINOSITY * 0.05 * 0.6 * efficiency
    assert saved["yields"]["w_taunu"]["true_taus"] == pytest.approx(true_taus, rel=0.1)


def test_scale_factors_reach_the_fakes_whose_events_fail_a_tau_trigger(limit_stage, tmp_path):
    (tmp_path / "flat.json").write_text(
        json.dumps({"schema_version": 2, "corrections": [SCALE_FACTOR]})
    )
    config = (
        '[events]\ntriggers = ["HLT"]\n[[events.scale_factors]]\nname = "flat"\n'
        'file = "flat.json"\ncorrection = "flat"\ninputs = {met = "MET_pt"}\nswitch = "side"\n'
    )
    saved = limit_stage(triggered(is_tagged), config)
    assert saved["yields"]["qcd"]["fake_taus"] == pytest.approx(FAKES / 2, rel=0.06)
    assert saved["variations"]["background"]["flat"] == pytest.approx([0.2, -0.2], abs=1e-5)


def test_a_preselection_on_the_met_leaves_the_fakes_their_rates(limit_stage):
    cut = {name: skimmed(d, lambda tree: tree["MET_pt"] > 450) for name, d in datasets().items()}
    saved = limit_stage(datasets() | {"qcd": cut["qcd"]})
    assert saved["yields"]["qcd"]["fake_taus"] == pytest.approx(FAKES / np.e, rel=0.2)
    assert effective_fakes(saved) > 10 * SIZE * FAKE_RATE


@pytest.mark.parametrize(
    "cut",
    [is_tagged, lambda tree: is_tagged(tree) | (tree["event"] % 7 == 0)],
    ids=["on the tag", "on a looser one"],
)
def test_a_slice_preselected_on_tags_counts_them_and_spoils_no_rate(limit_stage, cut):
    tree = jets(falling(SIZE, 5), 3 * 10**5, tagged=np.arange(SIZE) % 50 == 0)
    other = skimmed((tree, {"process": "qcd", "xsec": XSEC / 10}), cut)
    saved = limit_stage(datasets() | {"other": other})
    assert saved["yields"]["qcd"]["fake_taus"] == pytest.approx(1.1 * FAKES, rel=0.04)


def test_a_rate_from_four_tags_carries_their_error(limit_stage, tmp_path):
    limit_stage(datasets(size=200))
    [path] = tmp_path.glob("run/stages/limit-*/public/workspaces/mt-3000.json")
    fakes = json.loads(path.read_text())["channels"][0]["samples"][-1]
    sizes = {m["name"]: m["data"] for m in fakes["modifiers"] if m["type"] == "normsys"}
    assert sizes["syst_few_tagged_jets"] == pytest.approx({"hi": 1.5, "lo": 1 / 1.5})


@pytest.mark.parametrize(("tagged", "rate"), [(0, 1 / 5000), (3, 3 / 5000), (24, 224 / 25_000)])
def test_a_bin_with_few_tags_takes_the_rate_of_all_only_if_it_agrees(tagged, rate):
    jets = 5000 if tagged < 24 else 2500
    counts = TagCounts(np.array([[25_000 - jets, jets]]), np.array([[200, tagged]]))
    agrees = binom.cdf(tagged, jets, (200 + tagged) / 25_000) > 1e-3
    assert agrees == (tagged == 24)
    assert counts.rates()[0][0, 1] == pytest.approx(rate)


def test_pairs_of_fakes_take_the_efficiency_of_true_taus_where_none_is_tagged():
    """This trigger fires on true taus whatever their tag, so only the fakes show the dependence."""
    counts = np.zeros((2, 2, 2, 2, 1))
    counts[:, :, 1, 0, 0] = [20, 80]
    counts[0, :, 0, 1, 0] = [5000, 0]
    assert depends_on_tags(counts)
    efficiency, error = fake_efficiency(counts, np.array(["taus", "qcd"]))
    assert efficiency[1] == pytest.approx([0.8])
    assert error[1] == pytest.approx(beta(1, 1).std() / beta(1, 1).mean())
    counts[0, :, 0, 1, 0] = [1000, 4000]
    assert not depends_on_tags(counts)


@pytest.mark.parametrize("preselected", ["z_tautau_m200", "qcd"])
def test_preselected_slices_leave_the_demo_its_multijet(rarefind, tmp_path, preselected):
    listing = {
        name: entry
        for name, entry in read_listing(WPRIME.demo_datasets).items()
        if entry["metadata"].get("mass", 3000) == 3000
    }
    for name, entry in listing.items():
        if name.startswith(preselected):
            header = inspect(entry["files"][0], None).header
            entry["metadata"]["sum_genweights"] = 1.2 * header.sum_weights
    (tmp_path / "sets.json").write_text(json.dumps(listing))
    (tmp_path / "quick.toml").write_text(
        '[training]\nepochs = 1\ntrees = 5\n[limit]\nmethod = "asymptotic"\n'
    )
    files = ("--datasets", tmp_path / "sets.json", "--config", tmp_path / "quick.toml")
    rarefind("wprime", *files, "--preset", "demo", "--until", "limit", "--out", tmp_path / "run")
    saved = saved_by(tmp_path, "limit")
    assert saved["yields"]["qcd"]["in_region"] > 190_000
    limit = saved["estimators"]["mt"]["limits"]["3000"]["expected"][2]
    assert 1000 * limit == pytest.approx(1.05, rel=0.2)


def test_a_variations_own_files_change_the_tag_rates(limit_stage):
    nominal = datasets()
    more_taus = taus(falling(1500, 1), 10**5, boson=1500, tagged=np.arange(1500) % 10 < 9)
    more_fakes = jets(falling(SIZE, 2), 2 * 10**5, tagged=np.arange(SIZE) % 25 == 0)
    varied = {
        "w_up": (more_taus, {"process": "w_taunu", "xsec": 0.05, "variation": "tau_id_up"}),
        "qcd_up": (more_fakes, {"process": "qcd", "xsec": XSEC, "variation": "fakes_up"}),
    }
    changes = limit_stage(nominal | varied)["variations"]["background"]
    true_share = 0.05 * 0.6 / (0.05 * 0.6 + XSEC * FAKE_RATE)
    assert changes["tau_id"][0] == pytest.approx(0.5 * true_share, rel=0.15)
    assert changes["fakes"][0] == pytest.approx(1 - true_share, rel=0.15)


def test_each_process_has_its_own_trigger_efficiency_for_fakes():
    counts = np.zeros((2, 2, 2, 2, 1))
    counts[1, :, 0, :, 0] = [[90, 0], [30, 600]]
    efficiency, error = fake_efficiency(counts, np.array(["qcd", "z_nunu"]))
    assert efficiency[:, 0] == pytest.approx([0.25, 1], rel=0.04)
    assert error[0] == pytest.approx(beta(31, 91).std() / beta(31, 91).mean())


def test_a_borrowed_rate_carries_what_the_bins_own_tags_exceed_it_by():
    counts = TagCounts(np.array([[9000, 1000, 200]]), np.array([[90, 10, 7]]))
    highest = counts.rates()[0][0, 2] * (1 + counts.rate_errors()[0, 2])
    assert highest == pytest.approx((7 - 7**0.5) / 200)
    assert not counts.rate_errors()[0, :2].any()
