"""The slips of a first search, and the manual's examples that are to prevent them."""

import cmath
import json
import math
import re
import shlex
import tomllib
from pathlib import Path

import dask
import numpy as np
import pytest
import uproot
from coffea import processor as coffea_processor
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema
from corrected_runs import assert_equal, bins, generate, loop, total, write, yields_of
from memory_source import MemorySource, evaluate

import rarefind as package
from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.workflow.analysis.running.example import EXAMPLE_DATASETS
from rarefind.workflow.analysis.running.reading import read_declaration
from rarefind.workflow.datasets import listed_datasets, load_datasets

MANUAL = Path(__file__).parents[2] / "docs" / "declared"
X = 'variables.x = {value = "events.x", bins = [3, 0, 3]}\n'
EVENTS = generate(1)


def read(text):
    return read_declaration(tomllib.loads(text))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (MANUAL / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "end",
    [
        '[define]\nweight = "events.weight * 2"',
        '[define]\ny = "objects(weight=events.weight)"\nweight = "2"',
        "[define]\nLuminosity = 100",
        '[define]\ntitle = "My search"',
        "[cuts]\nluminosity = 100",
        '[cuts]\nweight = "events.w * (events.x > 1)"',
        '[cuts]\ndatasets = "files.json"',
        '[regions]\nweight = "events.w"',
        "[fit]\nskip_bad_files = true",
    ],
)
def test_a_key_of_the_top_is_refused_in_a_section(end):
    with pytest.raises(InputError, match=r"before the first \[section\]"):
        read(X + end)


@pytest.mark.parametrize(
    "end",
    [
        'weight = "weight"\n[define]\nweight = "events.w"',
        '[define]\nseed = "jets[0]"\ny = "seed.pt"',
        '[cuts]\nweight = "events.w > 0"\nluminosity = "events.is_certified"',
    ],
)
def test_such_a_name_may_be_used(end):
    assert read(X + end).model_fields_set & {"define", "cuts"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (X.replace("3, 0, 3", "0, 1, 2, 3, 8"), r"edges = \[0, 1, 2, 3, 8\]"),
        (X.replace("3, 0, 3", "0.5, 1, 2"), r"edges = \[0.5, 1, 2\]"),
        (X + 'models.m = {inputs = ["x"], bins = [0, 0.2, 0.5, 1]}', "write edges"),
        (X + "lumi = 3", "Did you mean 'luminosity'"),
        (X + "qqq = 3", "Valid names: (?!.*(studies|trial|unblind)).*luminosity"),
    ],
)
def test_a_wrong_key_is_told_its_mend(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("jets(jets.pt > 110)", "use [ ], as in jets[jets.pt > 110]"),
        ("jets[pt > 30]", "Write jets.pt."),
        ("best(jets, -pt)", "Write jets.pt."),
        ("ak.num(jets)", "Write count(jets)."),
        ("np.abs(jets.pt)", "Write abs(jets.pt)."),
    ],
)
def test_the_habits_of_other_tools_are_told_their_mend(text, mend):
    with pytest.raises(InputError, match=re.escape(mend)):
        evaluate(MemorySource({"jets": {"pt": [[1.0]]}}), text)


@pytest.mark.parametrize(
    ("nominal", "up", "holder"),
    [
        ("sf_mu", "sf_mu_up", 'weight = "events.genWeight * events.{}"'),
        ("weight_pileup", "weight_pileup_UP", 'weight = "events.genWeight * events.{}"'),
        ("weight_leptonSF", "weight_leptonSF_ID_UP", 'weight = "events.genWeight * events.{}"'),
        ("topSF", "topSFUp", 'events.scale_factors = [{{name = "f", value = "events.{}"}}]'),
        ("sf", "sf__1up", 'events.scale_factors = [{{name = "f", value = "events.{}"}}]'),
        ("L1PreFiringWeight_Nom", "L1PreFiringWeight_Up", 'weight = "events.genWeight*events.{}"'),
    ],
)
def test_a_varied_factor_never_counts_twice(tmp_path, nominal, up, holder):
    events = [event | {nominal: 0.9, up: 0.99} for event in EVENTS]

    def varied(entry):
        text = f'{X}{holder.format(nominal)}\nvariations.weights = [{{name = "v", {entry}}}]'
        return bins(yields_of(tmp_path, text, a=(events, {})), "a", "v_up")

    with pytest.raises(InputError, match=f'Add nominal = "events.{nominal}"'):
        varied(f'up = "{up}"')
    for entry, factor in {
        f'up = "{up}", nominal = "events.{nominal}"': 0.99,
        f'up = "events.{up} / events.{nominal}"': 0.99,
        f'up = "{up}", nominal = 1': 0.9 * 0.99,
    }.items():
        assert_equal(varied(entry), loop(events, lambda e, k=factor: k * e["genWeight"]))


@pytest.mark.parametrize(
    "settings", ["", "luminosity = 1", 'luminosity = 1\nprocesses.backgrounds = ["b"]']
)
def test_unmarked_collisions_are_named(tmp_path, settings):
    with pytest.raises(InputError, match="If 'muons' is collision data, set \"isMC\": false"):
        yields_of(
            tmp_path, X + settings, b=(EVENTS, {"xsec": 1}), muons=(EVENTS, {}), data=(EVENTS, {})
        )


@pytest.mark.parametrize("key", ["isData", "is_data", "isdata"])
def test_is_data_is_taken(tmp_path, key):
    path = write(tmp_path, EVENTS)

    def is_data(**metadata):
        [dataset] = listed_datasets({"a": {"files": [path], "metadata": metadata}}, tmp_path)
        return dataset.is_data

    assert is_data(**{key: "True"})
    assert is_data(**{key: True}, isMC=False)
    assert not is_data(**{key: False})
    with pytest.raises(InputError, match="contradict"):
        is_data(**{key: True}, isMC=True)


@pytest.mark.parametrize("name", ["a.root", "a.parquet"])
def test_an_event_file_in_place_of_the_datasets_is_told_the_json(tmp_path, refusal, name):
    (tmp_path / name).write_bytes(b"root\xff\xfe")
    (search := tmp_path / "s.toml").write_text(X)
    said = refusal("run", search, "--datasets", tmp_path / name, "--out", tmp_path / "out")
    (listed := tmp_path / "files.json").write_text(re.search(r"\{.*\}", said)[0])
    assert load_datasets(listed)[0].files == ((str(tmp_path / name), None),)


def sum_of_weights(path, runner, **metadata):
    processor = package.processor({"variables": {"x": {"value": "1", "bins": [1, 0, 2]}}})
    tree = skim.TREE if Path(path).parent == EXAMPLE_DATASETS.parent else "Events"
    fileset = {"a": {"files": {str(path): tree}, "metadata": {"xsec": 1} | metadata}}
    if runner == "Runner":
        executor = coffea_processor.IterativeExecutor(status=False)
        run = coffea_processor.Runner(executor, schema=BaseSchema, chunksize=400, metadata_cache={})
        return run(fileset, processor)["a"]["sum_weights"]
    [nested] = dask.compute(apply_to_fileset(processor, fileset, BaseSchema), scheduler="sync")
    return nested["a"]["a"]["sum_weights"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")
def test_the_processors_sum_is_that_before_a_skim_or_nan(tmp_path):
    thinned = EXAMPLE_DATASETS.with_name("ttbar_600.root")
    with uproot.open(thinned) as file:
        header = skim.read_header(file)
    assert header.entries < header.events / 2
    assert sum_of_weights(thinned, "Runner") == pytest.approx(header.sum_weights)
    assert math.isnan(sum_of_weights(thinned, "dask", isSkim=False))
    whole, preselected = write(tmp_path, EVENTS), write(tmp_path, EVENTS)
    with uproot.update(preselected) as file:
        runs = file.mktree("Runs", {"genEventCount": np.int64, "genEventSumw": np.float64})
        runs.extend({"genEventCount": [500], "genEventSumw": [900.0]})
    assert sum_of_weights(whole, "Runner") == total(EVENTS)
    assert math.isnan(sum_of_weights(whole, "Runner", sum_genweights=900))
    assert math.isnan(sum_of_weights(preselected, "Runner"))
    assert math.isnan(sum_of_weights(preselected, "dask"))


def test_the_tutorials_flat_ntuple_agrees_with_a_loop(tmp_path):
    def in_mev(items):
        return [{"pt": 1000 * i["pt"], "eta": i["eta"], "phi": i["phi"], "m": 1e3} for i in items]

    def mt(event, change=0):
        good = [muon for muon in event["Muon"] if muon["pt"] > 30]
        if len(good) != 1 or not any(jet["pt"] * (1 + change) > 30 for jet in event["Jet"]):
            return None
        met = cmath.rect(event["MET_pt"], event["MET_phi"])
        met -= change * sum(cmath.rect(jet["pt"], jet["phi"]) for jet in event["Jet"])
        angle = good[0]["phi"] - cmath.phase(met)
        return math.sqrt(2 * good[0]["pt"] * abs(met) * (1 - math.cos(angle)))

    events = generate(4, 300)
    flat = [
        {"mu": in_mev(e["Muon"]), "jet": in_mev(e["Jet"]), "mcWeight": e["genWeight"]}
        | {"met_met": 1000 * e["MET_pt"], "met_phi": e["MET_phi"]}
        | {"sf_mu": 0.9, "sf_mu_up": 0.95, "sf_mu_dn": 0.85}
        for e in events
    ]
    yields = yields_of(tmp_path, blocks("tutorial.md", "toml")[1], a=(flat, {"xsec": 2}))
    scale, edges = 20_000 / total(events), np.linspace(0, 200, 11)
    cases = {"nominal": (0.9, 0), "mu_sf_down": (0.85, 0), "jes_up": (0.9, 0.03)}
    for variation, (factor, change) in cases.items():
        expected = loop(
            events,
            lambda e, factor=factor: scale * factor * e["genWeight"],
            lambda e, change=change: mt(e, change),
            edges,
        )
        assert_equal(bins(yields, "a", variation, "mt"), expected)


def test_the_command_of_the_bump_hunt_takes_its_files(tmp_path, rarefind, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hunt.toml").write_text(blocks("bump-hunt.md", "toml")[0], "utf-8")
    Path("files.json").write_text(listed := blocks("bump-hunt.md", "json")[0])
    events = [{"Muon": [muon | {"charge": 1} for muon in event["Muon"]]} for event in EVENTS]
    Path(write(tmp_path, events)).rename(json.loads(listed)["muons"]["files"][0])
    words = shlex.split(blocks("bump-hunt.md", "sh")[0])[1:]
    assert "check: done" in rarefind(*words, "--until", "check").stderr
