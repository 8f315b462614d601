"""Masks, triggers, duplicates, scale factors, trials and lost files, against plain sums."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot

from rarefind.processors.base import RecordProcessor
from rarefind.processors.errors import InputError
from rarefind.processors.prepared import shifted
from rarefind.workflow import executors
from rarefind.workflow import regroup as regrouping
from rarefind.workflow.datasets import load_datasets
from rarefind.workflow.events import COLLISIONS, SIMULATION, all_kinds, read_shards, varied
from rarefind.workflow.page import Page
from rarefind.workflow.report import dataset_results, write_report
from rarefind.workflow.selection import select
from rarefind.workflow.settings import SearchSettings, configured, read_toml, to_toml
from rarefind.workflow.stages import Run
from rarefind.workflow.variations import pair_variations

SIZE, XSEC = 600, 7.0


class Met(RecordProcessor):
    parts = ("event", "met")

    def rows(self, records):
        return ak.with_field(records[["identity", "weight"]], records.met.pt, "met")


def nano(path, seed, *, first=0, is_data=False, size=SIZE):
    rng = np.random.default_rng(seed)
    number = np.arange(first, first + size, dtype=np.uint64)
    columns = {
        "run": (1 + number % 2).astype(np.uint32),
        "luminosityBlock": (1 + number // 100).astype(np.uint32),
        "event": number,
        "MET_pt": rng.exponential(50, size).astype(np.float32),
        "MET_phi": np.zeros(size, np.float32),
        "HLT_A": number % 3 == 0,
        "HLT_B": number % 5 == 0,
        "Flag_good": number % 7 != 0,
    }
    if not is_data:
        columns["genWeight"] = rng.choice([2, 2, 2, -2], size).astype(np.float32)
        columns["Pileup_nPU"] = rng.integers(0, 40, size, np.int32)
        columns["PSWeight"] = ak.from_regular(rng.uniform(0.8, 1.4, (size, 2)).astype(np.float32))
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: ak.Array(each).type.content for name, each in columns.items()})
        if size:
            file["Events"].extend(columns)
    return columns


def selected(folder, datasets, config="", chunk_size=250, processor=None):
    (folder / "sets.json").write_text(json.dumps(datasets))
    (folder / "config.toml").write_text(config)
    settings = configured(SearchSettings(), folder / "config.toml")
    listed = pair_variations(load_datasets(folder / "sets.json"))
    out = folder / f"select{len(list(folder.iterdir()))}"
    out.mkdir()
    nominal, others = ([d for d in listed if d.is_nominal == wanted] for wanted in (True, False))
    with executors.start(executors.Execution("iterative", chunk_size=chunk_size)) as pool:
        stage = Run(settings, nominal, pool, out, {"select": out}, varied_datasets=others)
        select(stage, processor or Met(), processor or Met())
    return stage


def shards(stage, kind=SIMULATION):
    return list(read_shards(stage, lambda _: (0, 0, 1), kind))


def simulation(*files, **metadata):
    return {"files": list(files), "metadata": {"xsec": XSEC, "process": "dy", **metadata}}


def data(*files):
    return {"files": list(files), "metadata": {"isMC": False}}


def varied_xsecs(stage, above):
    found = {}
    for kind in all_kinds(stage):
        for events in shards(stage, kind):
            for side, own in varied(stage, kind, events):
                found[side] = found.get(side, 0) + own.xsec[own.column("met") > above].sum()
    return found


def reported(stage):
    write_report(stage, Page("title", [], []), {"datasets": dataset_results(stage)})
    results = json.loads((stage.public / "results.json").read_text())
    return results, (stage.public / "index.html").read_text()


TRIGGERS = '[events]\ntriggers = ["HLT_A", "HLT_B"]\nflags = ["Flag_good"]\n'


def test_collision_data_pass_the_mask_and_a_trigger_and_count_once(tmp_path):
    nano(tmp_path / "a.root", 1, is_data=True)
    nano(tmp_path / "b.root", 2, first=400, is_data=True)
    (tmp_path / "golden.json").write_text('{"1": [[8, 9], [2, 5]], "2": [[1, 1]], "9": [[1, 99]]}')
    config = TRIGGERS + 'luminosity_mask = "golden.json"'
    stage = selected(tmp_path, {"a": data("a.root"), "b": data("b.root")}, config)

    def passes(n):
        certified = n // 100 + 1 in ([2, 3, 4, 5, 8, 9], [1])[n % 2]
        return certified and (n % 3 == 0 or n % 5 == 0) and n % 7 != 0

    [events] = shards(stage, COLLISIONS)
    assert events.column("weight").tolist() == [1] * sum(map(passes, range(1000)))
    results, page = reported(stage)
    assert results["datasets"]["b"]["duplicates"] == sum(map(passes, range(400, 600))) > 0
    assert results["datasets"]["a"]["rejected"] == SIZE - sum(map(passes, range(SIZE)))
    assert "Collision events removed" in page


def write_pileup_correction(folder):
    content = [
        {"key": key, "value": {"nodetype": "binning", "input": "n", "edges": [0.0, 20.0, 40.0]}}
        for key in ("nominal", "up", "down")
    ]
    for each, values in zip(content, ([0.9, 1.1], [0.7, 1.2], [1.0, 1.05]), strict=True):
        each["value"] |= {"content": values, "flow": "error"}
    correction = {
        "name": "pu",
        "version": 1,
        "inputs": [{"name": "n", "type": "real"}, {"name": "syst", "type": "string"}],
        "output": {"name": "weight", "type": "real"},
        "data": {"nodetype": "category", "input": "syst", "content": content},
    }
    (folder / "pu.json").write_text(json.dumps({"schema_version": 2, "corrections": [correction]}))


PILEUP = (
    '[[events.scale_factors]]\nname = "pileup"\nfile = "pu.json"\ncorrection = "pu"\n'
    'inputs = {n = "Pileup_nPU"}\nswitch = "syst"\n'
)
VARIATIONS = (
    "[variations]\n"
    'weights = [{name = "isr", up = "PSWeight[1]", down = "PSWeight[0]"}]\n'
    'energy_scales = [{name = "met", objects = "met", size = 0.1}]\n'
)


def test_every_kind_of_variation_gives_the_plain_sum(tmp_path):
    own, other, rest = (nano(tmp_path / f"{name}.root", i) for i, name in enumerate("abc"))
    datasets = {
        "dy": simulation("a.root"),
        "dy_tuned": simulation("b.root", variation="tuneUp", xsec=2 * XSEC),
        "top": simulation("c.root", process="top"),
    }
    write_pileup_correction(tmp_path)
    stage = selected(tmp_path, datasets, TRIGGERS + PILEUP + VARIATIONS)

    def plain(events, pileup=(0.9, 1.1), weight=None, scale=1):
        accepted = (events["HLT_A"] | events["HLT_B"]) & events["Flag_good"]
        factor = np.where(events["Pileup_nPU"] < 20, *pileup)
        factor = factor * (1 if weight is None else ak.to_numpy(events["PSWeight"])[:, weight])
        kept = accepted & (events["MET_pt"] * scale > 40)
        return XSEC * np.sum(events["genWeight"] * factor * kept) / events["genWeight"].sum()

    def both(**changes):
        return plain(own, **changes) + plain(rest, **changes)

    [events] = shards(stage)
    assert events.xsec[events.column("met") > 40].sum() == pytest.approx(both())
    assert events.produced_xsec.sum() == pytest.approx(2 * XSEC)
    assert varied_xsecs(stage, 40) == pytest.approx(
        {
            ("isr", "up"): both(weight=1),
            ("isr", "down"): both(weight=0),
            ("pileup", "up"): both(pileup=(0.7, 1.2)),
            ("pileup", "down"): both(pileup=(1.0, 1.05)),
            ("met", "up"): both(scale=1.1),
            ("met", "down"): both(scale=0.9),
            ("tune", "up"): 2 * plain(other) + plain(rest),
        }
    )
    (tmp_path / "printed.toml").write_text(to_toml(stage.settings))
    assert SearchSettings(**read_toml(tmp_path / "printed.toml")) == stage.settings


def test_a_weight_variation_acts_only_on_its_processes(tmp_path):
    own = nano(tmp_path / "a.root", 0)
    nano(tmp_path / "b.root", 1)
    datasets = {"dy": simulation("a.root"), "top": simulation("b.root", process="top")}
    config = 'variations.weights = [{name = "isr", up = "PSWeight[1]", processes = ["dy"]}]'
    mean = np.average(ak.to_numpy(own["PSWeight"])[:, 1], weights=own["genWeight"])
    found = varied_xsecs(selected(tmp_path, datasets, config), -1)
    assert found == pytest.approx({("isr", "up"): XSEC * (mean + 1)})


def test_the_met_makes_up_for_shifted_jets():
    jets = [[{"pt": 100.0, "phi": 0.0, "mass": 10.0}, {"pt": 50.0, "phi": np.pi, "mass": 5.0}], []]
    met = [{"pt": 12.0, "phi": np.pi / 2}] * 2
    moved = shifted(ak.zip({"jets": jets, "met": met}, depth_limit=1), "jets", 0.1)
    assert moved.jets.pt[0].tolist() == pytest.approx([110, 55])
    assert moved.met.pt.tolist() == pytest.approx([13, 12])
    assert moved.met.phi[0] == pytest.approx(np.arctan2(12, -5))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('events.triggers = ["HLT_a"]', "HLT_A"),
        ('variations.weights = [{name = "x", up = "PSWeight"}]', r"as in PSWeight\[0\]"),
        ('variations.weights = [{name = "x", up = "PSWeight[2]"}]', "only 2 values"),
        ('variations.weights = [{name = "x", up = "Pileup_nPU"}]', "whole weights"),
        ('variations.weights = [{name = "x", up = "a", processes = ["dz"]}]', "process 'dz'"),
        ('variations.energy_scales = [{name = "x", objects = "jets", size = 0.1}]', "not read"),
        (VARIATIONS.replace('"isr"', '"met"'), "Two variations"),
        (PILEUP.replace('"pu"', '"po"'), "no correction 'po'"),
        (PILEUP.replace("{n =", "{m ="), "no input 'm'"),
        (PILEUP.replace("Pileup_nPU", "MET_pt"), "cannot be evaluated"),
        ('events.luminosity_mask = "overlap.json"', "run 1 overlap"),
        ('events.luminosity_mask = "other.json"', "No event of the collision data"),
    ],
)
def test_mistakes_are_named(tmp_path, config, message):
    nano(tmp_path / "a.root", 0)
    nano(tmp_path / "b.root", 0, is_data=True)
    (tmp_path / "overlap.json").write_text('{"1": [[1, 5], [4, 9]]}')
    (tmp_path / "other.json").write_text('{"7": [[1, 5]]}')
    write_pileup_correction(tmp_path)
    with pytest.raises(InputError, match=message):
        selected(tmp_path, {"dy": simulation("a.root"), "run": data("b.root")}, config)


def test_a_variation_needs_a_dataset_for_each_slice(tmp_path):
    for name in "abc":
        nano(tmp_path / f"{name}.root", 0)
    datasets = {
        "low": simulation("a.root"),
        "high": simulation("b.root", xsec=1),
        "other": simulation("c.root", variation="pileup"),
    }
    with pytest.raises(InputError, match=r"'pileup' has 1 datasets .* nominal simulation has 2"):
        selected(tmp_path, datasets)


@pytest.mark.parametrize("preselected", [1, 0.25])
def test_a_trial_is_scaled_to_the_whole(tmp_path, preselected):
    weights = nano(tmp_path / "a.root", 0, size=6000)["genWeight"]
    nano(tmp_path / "b.root", 1, is_data=True)
    metadata = {"sum_genweights": float(weights.sum()) / preselected}
    datasets = {"dy": simulation("a.root", **metadata), "run": data("b.root")}
    stage = selected(tmp_path, datasets, "trial = {chunks = 4, chunk_size = 100}")
    [events], [collisions] = shards(stage), shards(stage, COLLISIONS)
    assert (len(events.rows), len(collisions.rows)) == (400, 400)
    assert events.xsec.sum() == pytest.approx(XSEC * preselected, rel=0.25)
    efficiency = events.passing_weight.sum() / events.generated_weight.sum()
    assert efficiency == pytest.approx(events.xsec.sum() / XSEC)
    assert collisions.column("weight").sum() == pytest.approx(SIZE)
    results, page = reported(stage)
    assert results["trial"]
    assert "Trial run" in page


def damage(path, how):
    content = path.read_bytes()
    if how == "basket":
        with uproot.open(path) as file:
            start = int(file["Events/genWeight"].member("fBasketSeek")[0]) + 100
        content = content[:start] + bytes(50) + content[start + 50 :]
    path.write_bytes(
        {"truncated": content[: len(content) // 2], "empty": b"", "text": b"pt,eta\n" * 99}.get(
            how, content
        )
    )


@pytest.mark.parametrize("how", ["truncated", "empty", "text", "basket"])
def test_a_bad_file_stops_the_run_unless_it_is_simulation_and_may_be_skipped(tmp_path, how):
    good = nano(tmp_path / "good.root", 0)
    nano(tmp_path / "bad.root", 1)
    damage(tmp_path / "bad.root", how)
    datasets, skip = {"dy": simulation("good.root", "bad.root")}, "skip_bad_files = true"
    with pytest.raises(InputError, match=r"bad\.root.*--skip-bad-files"):
        selected(tmp_path, datasets)
    with pytest.raises(InputError, match=r"bad\.root.*changes the luminosity"):
        selected(tmp_path, {"run": data("good.root", "bad.root")}, skip)

    stage = selected(tmp_path, datasets, skip)
    [events] = shards(stage)
    assert events.xsec.sum() == pytest.approx(XSEC)
    results, page = reported(stage)
    assert results["datasets"]["dy"]["sum_weights"] == good["genWeight"].sum()
    assert [each["file"] for each in results["skipped_files"]] == [str(tmp_path / "bad.root")]
    assert not results["trial"]
    assert "bad.root" in page


def test_a_stated_sum_of_weights_cannot_lose_a_file(tmp_path):
    nano(tmp_path / "good.root", 0)
    (tmp_path / "bad.root").touch()
    datasets = {"dy": simulation("good.root", "bad.root", sum_genweights=1e4)}
    with pytest.raises(InputError, match="unknown part"):
        selected(tmp_path, datasets, "skip_bad_files = true")


def test_a_stated_sum_of_weights_may_cover_no_event_but_not_fewer_than_there_are(tmp_path):
    nano(tmp_path / "a.root", 0)
    nano(tmp_path / "none.root", 0, size=0)
    emptied = simulation("none.root", sum_genweights=50, xsec=1)
    [events] = shards(selected(tmp_path, {"low": emptied, "high": simulation("a.root")}))
    assert events.xsec.sum() == pytest.approx(XSEC)
    with pytest.raises(InputError, match="more than its sum_genweights"):
        selected(tmp_path, {"dy": simulation("a.root", sum_genweights=50)})


def test_a_trial_reads_collision_data_whole_if_they_may_overlap(tmp_path):
    for name in "ab":
        nano(tmp_path / f"{name}.root", 0, is_data=True)
    datasets = {"a": data("a.root"), "b": data("b.root")}
    stage = selected(tmp_path, datasets, "trial = {chunks = 1, chunk_size = 100}")
    assert shards(stage, COLLISIONS)[0].column("weight").sum() == SIZE


def test_an_ntuple_of_collisions_needs_no_weight(tmp_path):
    nano(tmp_path / "a.root", 0)
    nano(tmp_path / "b.root", 0, is_data=True)
    config = (
        '[files.ntuple]\ntree = "Events"\nevent_numbers = ["event"]\n'
        'columns = {weight = "genWeight", met_pt = "MET_pt", met_phi = "MET_phi"}'
    )
    stage = selected(tmp_path, {"dy": simulation("a.root"), "run": data("b.root")}, config)
    assert set(shards(stage)[0].column("weight")) == {2, -2}
    assert shards(stage, COLLISIONS)[0].column("weight").sum() == SIZE


def test_a_skimmed_nanoaod_needs_its_sum_of_weights(tmp_path):
    nano(tmp_path / "a.root", 0)
    with uproot.update(tmp_path / "a.root") as file:
        file.mktree("Runs", {"genEventCount": np.int64}).extend({"genEventCount": [10 * SIZE]})
    with pytest.raises(InputError, match="Runs tree counts 6,000"):
        selected(tmp_path, {"dy": simulation("a.root")})


def test_shards_sorted_in_several_passes_equal_those_of_one(tmp_path, monkeypatch):
    nano(tmp_path / "a.root", 0)
    monkeypatch.setattr(regrouping, "EVENTS_PER_SHARD", 100)
    found = []
    for fan_out, chunk_size in ((32, 600), (2, 170)):
        monkeypatch.setattr(regrouping, "_FAN_OUT", fan_out)
        stage = selected(tmp_path, {"dy": simulation("a.root")}, chunk_size=chunk_size)
        found.append([each.rows.tolist() for each in shards(stage)])
    assert found[0] == found[1]
    assert (len(found[0]), sum(map(len, found[0]))) == (6, SIZE)
