"""Cross-sections that survive cuts, and metadata and repeats that would falsify them."""

import json
import re
import shutil
from dataclasses import dataclass

import awkward as ak
import numpy as np
import pytest
import uproot
from toy_nano import events, wprime_select, write

from rarefind.analyses.tau_mass import WPRIME, ZPRIME
from rarefind.processors import skim
from rarefind.processors.base import RecordProcessor
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.workflow import executors
from rarefind.workflow.datasets import load_datasets
from rarefind.workflow.embedded import read_listing
from rarefind.workflow.events import COLLISIONS, SIMULATION, read_shards
from rarefind.workflow.roles import check_processes
from rarefind.workflow.selection import select
from rarefind.workflow.settings import SearchSettings, configured
from rarefind.workflow.stages import Run

RISING = np.arange(100) + 300.0


@dataclass(frozen=True)
class HardMet(RecordProcessor):
    """Cuts events, and returns the rest backwards."""

    least: float = 0
    factor: float = 1
    parts = ("event", "met")

    def rows(self, records):
        kept = records[records.met.pt >= self.least][::-1]
        return ak.zip({"identity": kept.identity, "weight": self.factor * kept.weight})


class HardPhoton(RecordProcessor):
    parts = ("event", "photons")

    def rows(self, records):
        return records[ak.any(records.photons.pt > 30, axis=1)][["identity", "weight"]]


class EachTwice(HardMet):
    def rows(self, records):
        return ak.concatenate([super().rows(records)] * 2)


def selected(folder, datasets, processor=None, config="", executor="iterative"):
    (folder / "sets.json").write_text(json.dumps(datasets))
    (folder / "config.toml").write_text(config)
    settings = configured(SearchSettings(), folder / "config.toml")
    (out := folder / f"select{len(list(folder.iterdir()))}").mkdir()
    with executors.start(executors.Execution(executor, 1, chunk_size=30)) as pool:
        stage = Run(settings, load_datasets(folder / "sets.json"), pool, out, {"select": out})
        select(stage, processor or HardMet(), processor or HardMet())
    return stage


def shard(stage, kind=SIMULATION):
    [only] = read_shards(stage, lambda _: (0, 0, 1), kind)
    return only


def dataset(*files, **metadata):
    return {"files": list(map(str, files)), "metadata": {"xsec": 10} | metadata}


@pytest.mark.parametrize("executor", ["iterative", "dask-awkward"])
def test_a_processor_that_cuts_keeps_only_its_share(tmp_path, stock_delphes, executor):
    stage = selected(tmp_path, {"w": dataset(stock_delphes, xsec=100)}, HardPhoton(), "", executor)
    assert len(shard(stage).rows) == 2
    assert shard(stage).xsec.sum() == pytest.approx(100 * 2 / 12)


def test_cuts_triggers_and_a_processors_own_factor_meet_the_right_events(tmp_path):
    weight, fired = np.where(np.arange(100) % 4, 2.0, -1.0), np.arange(100) % 3 == 0
    file = write(tmp_path / "a.root", events(100, pt=RISING, weight=weight, HLT_A=fired))
    data = write(tmp_path / "d.root", events(100, pt=RISING, is_data=True, HLT_A=fired))
    datasets = {"w": dataset(file), "data": [data]}
    stage = selected(tmp_path, datasets, HardMet(355, 0.5), '[events]\ntriggers = ["HLT_A"]')
    passed = fired & (RISING >= 355)
    share, kept = weight[passed].sum() / weight.sum(), shard(stage)
    assert kept.xsec.sum() == pytest.approx(10 * 0.5 * share)
    assert kept.passing_weight.sum() / kept.generated_weight.sum() == pytest.approx(share)
    assert len(shard(stage, COLLISIONS).rows) == passed.sum()


def test_a_processor_may_cut_every_event_but_not_repeat_one(tmp_path):
    datasets = {"w": dataset(write(tmp_path / "a.root", events(100, pt=RISING)))}
    assert shard(selected(tmp_path, datasets, HardMet(1000))).xsec.sum() == 0
    with pytest.raises(InputError, match="at most one row"):
        selected(tmp_path, datasets, EachTwice())


@pytest.mark.parametrize(
    ("metadata", "xsec", "efficiency"),
    [
        ({"filter_efficiency": 0.1, "kfactor": 1.0}, 1, 0.1),
        ({"genFiltEff": "0.5", "kFactor": "1.2"}, 6, 0.5),
        ({"k-factor": 1.5, "BR": 0.2, "filter": "BFilter", "kfactor_unc": 0.1}, 3, 1),
        ({"filterEff": 0.5, "sum_genweights": 400, "isSkim": "True"}, 1.25, 0.125),
    ],
)
def test_the_factors_of_a_cross_section_count(tmp_path, rarefind, metadata, xsec, efficiency):
    file = write(tmp_path / "a.root", events(100, pt=RISING))
    direct = shard(selected(tmp_path, {"w": dataset(file, **metadata)}))
    rarefind("skim", "--datasets", tmp_path / "sets.json", "--out", tmp_path / "skims")
    skimmed = shard(selected(tmp_path, read_listing(tmp_path / "skims" / "datasets.json")))
    for read in (direct, skimmed):
        assert read.xsec.sum() == pytest.approx(xsec)
        assert read.passing_weight.sum() / read.generated_weight.sum() == pytest.approx(efficiency)


RUNS = {"genEventCount": 1000, "genEventSumw": 50.0}


@pytest.mark.parametrize(
    ("metadata", "content", "runs", "message"),
    [
        ({"isSkim": "True"}, {}, None, "is a skim, as its metadata say"),
        ({"skimmed": True}, {}, None, "is a skim"),
        ({}, {"skimRescaleGenWeight": np.ones(100)}, None, "is a skim, as the branches"),
        ({"sum_genweights": 100}, {"weight": 0.05}, None, "its number of events"),
        ({"sum_genweights": 1000}, {"weight": 0.05}, {"genEventCount": 1000}, "number of events"),
        ({"sum_genweights": 500}, {"weight": 0.05}, RUNS, "genEventSumw .* adds up to 50"),
        ({"sum_genweights": 95}, {}, None, "more than its sum_genweights"),
        ({"sum_genweights": 100}, {"weight": -1}, None, "sum of weights of -100"),
        ({"sumOfWeights": 1000}, {}, None, "Did you mean 'sum_genweights'"),
        ({"matching_efficiency": 0.4}, {}, None, "whether 'xsec' includes"),
        ({"kfactor": 1.2, "k_factor": 1.3}, {}, None, "mean the same"),
        ({"filter_efficiency": 10}, {}, None, "less than or equal to 1"),
        ({"xsec_unit": "fb"}, {}, None, "must be in pb"),
        ({"unit": "fb"}, {}, None, "must be in pb"),
        ({"genEff": 0.1}, {}, None, "whether 'xsec' includes"),
        ({"kNNLO": "1.2"}, {}, None, "whether 'xsec' includes"),
        ({}, {}, {"genEventSumw": 1000.0}, "genEventSumw adds up to 1000"),
        ({"isSkim": "False", "sum_genweights": 1000}, {}, None, "hold only 10.0%"),
    ],
)
def test_metadata_that_the_files_contradict(tmp_path, rarefind, metadata, content, runs, message):
    datasets = {"w": dataset(write(tmp_path / "a.root", events(100, **content), runs), **metadata)}
    with pytest.raises(InputError, match=message):
        selected(tmp_path, datasets)
    if runs or "skim" in message:  # What the files tell must outlive rarefind's own skimming.
        rarefind("skim", "--datasets", tmp_path / "sets.json", "--out", tmp_path / "skims")
        with pytest.raises(InputError, match=message):
            selected(tmp_path, read_listing(tmp_path / "skims" / "datasets.json"))


@pytest.mark.parametrize(("size", "weight", "xsec"), [(100, 0.05, 1), (1, -0.05, -0.01)])
def test_a_skim_with_its_true_sum_is_normalised_to_that(tmp_path, size, weight, xsec):
    file = write(tmp_path / "a.root", events(size, weight=weight), RUNS)
    stage = selected(tmp_path, {"w": dataset(file, sum_genweights=50, isSkim=True)})
    assert shard(stage).xsec.sum() == pytest.approx(xsec)


def test_the_generators_cross_section_in_another_unit_is_refused(tmp_path, rarefind, refusal):
    file = inspect(str(WPRIME.demo_datasets.with_name("w_taunu_m400.root")), None)
    header = file.header.model_copy(update={"xsec": 0.4362})
    (tmp_path / "a.root").write_bytes(skim.to_bytes(read_file(file), header))
    in_fb = wprime_select(tmp_path, {"w_taunu": dataset("a.root", xsec=436)})
    assert "of its files in fb" in refusal(*in_fb)
    rare = wprime_select(tmp_path, {"w_taunu": dataset("a.root", xsec=0.4362, BR=1e-3)})
    with (tmp_path / "toy.toml").open("a") as config:
        config.write("[files]\nmix_detectors = true\n")
    rarefind(*rare)


def test_a_skim_without_its_empty_files_may_exceed_its_runs_trees(tmp_path):
    file = write(tmp_path / "a.root", events(100, weight=0.05), RUNS)
    stage = selected(tmp_path, {"w": dataset(file, sum_genweights=200, dropped_empty_files=True)})
    assert shard(stage).xsec.sum() == pytest.approx(10 * 5 / 200)


@pytest.mark.parametrize("factor", [{"filter_efficiency": 0.1}, {"kfactor": 1.2}])
def test_a_variation_that_lacks_its_nominal_factor_is_refused(tmp_path, refusal, factor):
    nominal, varied = (write(tmp_path / f"{name}.root", events(20)) for name in "ab")
    datasets = {
        "w_taunu": dataset(nominal, **factor),
        "up": dataset(varied, process="w_taunu", variation="jes_up"),
    }
    assert "Give them for both" in refusal(*wprime_select(tmp_path, datasets))


def test_a_sample_must_not_lack_a_trigger_that_widens_the_others(tmp_path):
    fired, config = np.arange(40) < 10, '[events]\ntriggers = ["HLT_A", "HLT_B"]'

    def listed(simulated, recorded):
        sample = events(40, **dict.fromkeys(simulated, fired))
        data = events(40, is_data=True, **dict.fromkeys(recorded, fired))
        files = write(tmp_path / "w.root", sample), write(tmp_path / "d.root", data)
        return {"w": dataset(files[0]), "data": [files[1]]}

    with pytest.raises(InputError, match="HLT_B, which no file of the process 'w'"):
        selected(tmp_path, listed(["HLT_A"], ["HLT_A", "HLT_B"]), config=config)
    with pytest.raises(InputError, match="HLT_B, which no file of the collision data"):
        selected(tmp_path, listed(["HLT_A", "HLT_B"], ["HLT_A"]), config=config)
    renamed = selected(tmp_path, listed(["HLT_B"], ["HLT_A"]), config=config)
    assert len(shard(renamed, COLLISIONS).rows) == 10


def test_jobs_with_one_seed_are_refused_whatever_their_event_numbers(tmp_path, refusal):
    def job(name, first, shift=0):
        tree = events(100, first, pt=RISING + shift, boson=1500)
        return write(tmp_path / name, tree | {"Jet": ak.concatenate([tree["Jet"]] * 3, axis=1)})

    files = job("a.root", 0), job("b.root", 100, 0.5), job("c.root", 200)
    message = refusal(*wprime_select(tmp_path, {"w_taunu": dataset(*files)}))
    assert re.search(r"same simulated events stand in \S*a\.root .* in \S*c\.root", message)


@pytest.mark.parametrize(("mass", "fits"), [(3000, True), (2400, False), (3600, False)])
def test_a_wide_resonance_has_a_pole_too(tmp_path, rarefind, mass, fits):
    bosons = 3000 + 150 * np.random.default_rng(0).standard_cauchy(3000)
    file = write(tmp_path / "s.root", events(3000, boson=bosons.clip(300, 9000)))
    command = wprime_select(tmp_path, {"wprime": dataset(file, mass=mass)})
    assert ("peak at" in rarefind(*command, code=0 if fits else 2).stderr) != fits


@pytest.mark.parametrize(
    ("name", "metadata", "refused"),
    [
        ("more", {"xsec": 0.0501}, True),
        ("more", {"xsec": 0.5, "filter_efficiency": 0.1}, True),
        ("more", {"xsec": 0.05, "kfactor": 1.2}, True),
        ("w_ext1", {"xsec": 0.06}, True),
        ("w_extra_jet", {"xsec": 0.06}, False),
        ("more", {"xsec": 0.05, "slice": "antitop"}, False),
    ],
)
def test_an_extension_does_not_count_twice(tmp_path, name, metadata, refused):
    for file in ("a.root", "b.root"):
        (tmp_path / file).touch()
    listing = {
        "w": dataset("a.root", xsec=0.05, slice="top"),
        name: dataset("b.root", process="w", **metadata),
    }
    (tmp_path / "sets.json").write_text(json.dumps(listing))
    datasets = load_datasets(tmp_path / "sets.json")
    if refused:
        with pytest.raises(InputError, match="would count twice"):
            check_processes(datasets, ["w"], ["w"])
    else:
        check_processes(datasets, ["w"], ["w"])
        assert [each.slice for each in datasets].count("top") == 1


@pytest.mark.parametrize(
    ("mass", "message"),
    [(3, "in TeV"), (3e6, "in MeV"), (2000, "peak at 29"), (3500, "peak at 29")],
)
def test_a_pole_that_the_bosons_contradict_is_refused(tmp_path, refusal, mass, message):
    bosons = 2990 + 45 * np.random.default_rng(0).standard_cauchy(200).clip(-50, 50)
    file = write(tmp_path / "s.root", events(200, boson=bosons))
    assert message in refusal(*wprime_select(tmp_path, {"wprime": dataset(file, mass=mass)}))


@pytest.mark.parametrize("search", [WPRIME, ZPRIME])
def test_a_mislabelled_pythia_resonance_is_refused(tmp_path, refusal, search):
    name, listing = search.demo_datasets.stem, read_listing(search.demo_datasets)
    listing[f"{name}_6000"]["metadata"]["mass"] = 6500
    (tmp_path / "sets.json").write_text(json.dumps(listing))
    options = ("--until", "select", "--executor", "iterative", "--out", tmp_path / "out")
    assert f"'{name}_6000' has the mass" in refusal(
        name, "--datasets", tmp_path / "sets.json", *options
    )


@pytest.mark.parametrize(
    ("second", "harm"),
    [
        (None, "more precise"),
        ({"process": "w", "xsec": 3}, "more precise"),
        ({"process": "other", "holdout": True}, "tested on what they were trained on"),
    ],
)
def test_repeated_simulated_events_are_refused_with_both_files(tmp_path, second, harm):
    first = write(tmp_path / "first.root", events(100, pt=RISING))
    overlapping = write(tmp_path / "second.root", events(40, 98, pt=398 + np.arange(40)))
    datasets = {"w": dataset(first, overlapping)}
    if second:
        datasets = {"w": dataset(first), "x": dataset(overlapping, **second)}
    with pytest.raises(InputError, match=rf"first\.root .* and in .*second\.root .*{harm}"):
        selected(tmp_path, datasets)


def test_a_file_beside_its_own_skim_or_merged_with_itself_is_refused(
    tmp_path, rarefind, stock_delphes
):
    shutil.copy(stock_delphes, tmp_path / "a.root")
    (tmp_path / "one.json").write_text('{"w": ["a.root"]}')
    rarefind("skim", "--datasets", tmp_path / "one.json", "--out", tmp_path / "skims")
    with pytest.raises(InputError, match="same simulated events"):
        selected(tmp_path, {"w": dataset("a.root", "skims/skims/*.root")})
    twice = {name: ak.concatenate([column] * 2) for name, column in events(40).items()}
    with pytest.raises(InputError, match=r"two places of .*twice\.root"):
        selected(tmp_path, {"w": dataset(write(tmp_path / "twice.root", twice))})


def test_other_events_with_the_same_numbers_are_no_repeats(tmp_path):
    files = [write(tmp_path / f"{job}.root", events(100, pt=RISING + job / 4)) for job in range(3)]
    assert len(shard(selected(tmp_path, {"w": dataset(*files)})).rows) == 300


NTUPLE = """[files.ntuple]
event_numbers = {}
columns = {{weight = 1, met_pt = "met", met_phi = "phi"}}
"""


def test_collisions_are_not_dropped_for_sharing_a_number_across_runs(tmp_path):
    columns = {"run": np.arange(100) // 50, "number": np.arange(100) % 50, "met": RISING}
    with uproot.recreate(tmp_path / "d.root") as file:
        file.mktree("t", columns | {"phi": np.zeros(100)})
    with pytest.raises(InputError, match="Add the run number"):
        selected(tmp_path, {"data": ["d.root:t"]}, config=NTUPLE.format('["number"]'))
    stage = selected(tmp_path, {"data": ["d.root:t"]}, config=NTUPLE.format('["run", "number"]'))
    assert len(shard(stage, COLLISIONS).rows) == 100


def test_two_trees_of_one_file_are_two_datasets(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        for tree, size in {"z": 100, "w": 40}.items():
            file.mktree(tree, {"met": RISING[:size], "phi": np.linspace(0, 1, size)})
    datasets = {tree: dataset(f"a.root:{tree}") for tree in "zw"}
    rows = shard(selected(tmp_path, datasets, config=NTUPLE.format("[]")))
    assert [rows.of_process(tree).sum() for tree in "zw"] == [100, 40]
    with pytest.raises(InputError, match="listed twice"):
        selected(tmp_path, datasets | {"again": dataset("a.root:w;1")})
