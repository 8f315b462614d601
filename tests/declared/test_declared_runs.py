"""Whole runs of a declared search against a plain event loop."""

import json
import re
import shutil
from pathlib import Path

import dask
import numpy as np
import pytest
import toy_dimuon as toy
import uproot
from coffea import processor as coffea_processor
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema, NanoAODSchema
from corrected_runs import correction, formula, write_corrections

import rarefind as package
from rarefind.workflow.analysis.filled import Filled
from rarefind.workflow.analysis.passes import duplicates, running

FIT = '[fit]\nmethod = "cls"\nvariables = {signal = "mass", top = "mass"}\nfree = ["ttbar"]\n'
TRIGGER = '[events]\ntriggers = ["HLT_Mu"]\n'


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return toy.Samples(tmp_path_factory.mktemp("dimuon"))


def filled(folder):
    """Return what the stage fill has stored, with the totals, by dataset."""
    [stage] = (folder / "run" / "stages").glob("fill-*[0-9a-f]")
    totals = json.loads((stage / "output.json").read_text())
    return {
        name: (Filled.from_bytes((stage / f"{place}.zip").read_bytes()), totals[name])
        for place, name in enumerate(totals)
    }


def assert_matches(histograms, expected, variation="nominal"):
    for (region, name), sums in expected.items():
        histogram = histograms[name][{"process": sum, "region": region, "variation": variation}]
        np.testing.assert_allclose(histogram.values(flow=True), sums[0], rtol=1e-6, atol=1e-9)
        np.testing.assert_allclose(histogram.variances(flow=True), sums[1], rtol=1e-6, atol=1e-9)


def assert_varied(histograms, events):
    assert_matches(histograms, toy.loop(events))
    assert_matches(histograms, toy.loop(events, jes=1.1), "jes_up")
    assert_matches(histograms, toy.loop(events, jes=0.9), "jes_down")
    assert_matches(histograms, toy.loop(events, factor=lambda e: e["PSWeight"][3]), "fsr_down")


def shown(events):
    return [event for event in events if not toy.is_blinded(event)]


def test_the_outputs_are_those_of_an_event_loop(rarefind, samples, tmp_path):
    rarefind(*samples.arguments(tmp_path, toy.SEARCH + TRIGGER + toy.VARIATIONS), "--unblind")
    page = (tmp_path / "run" / "index.html").read_text("utf-8")
    assert "dy, ttbar, zprime_200: normalised by the sum of the generator" in page
    cutflow = json.loads((tmp_path / "run" / "results.json").read_text())["cutflow"]
    with uproot.open(tmp_path / "run" / "histograms.root") as file:
        for dataset, events in samples.events.items():
            process = dataset.replace("collisions", "data")
            scale = toy.scale_of(dataset, events) if dataset in toy.XSECS else 1
            triggered = [event for event in events if event["HLT_Mu"]]
            for (region, name), sums in toy.loop(triggered, scale).items():
                stored = file[f"{region}/{name}/{process}"]
                np.testing.assert_allclose(stored.values(flow=True), sums[0], atol=1e-9)
                np.testing.assert_allclose(stored.variances(flow=True), sums[1], atol=1e-9)
            rows = [events, triggered]
            rows += [[e for e in triggered if toy.analyse(e)[0] >= cuts] for cuts in (1, 2)]
            for row, passing in zip(cutflow[process].values(), rows, strict=True):
                weights = scale * np.array([event.get("genWeight", 1) for event in passing])
                assert row["events"] == len(passing)
                assert row["yield"] == pytest.approx(weights.sum())
                assert row["error"] == pytest.approx(np.sqrt(weights @ weights))


@pytest.mark.parametrize("executor", ["iterative", "futures", "dask", "dask-awkward"])
def test_every_executor_fills_all_variations(rarefind, samples, tmp_path, executor):
    command = samples.arguments(tmp_path, toy.SEARCH + toy.VARIATIONS)
    rarefind(
        *command, "--until", "fill", "--executor", executor, "--workers", 1, "--chunk-size", 97
    )
    stored = filled(tmp_path)
    assert_varied(stored["dy"][0].histograms, samples.events["dy"])
    assert_matches(
        stored["collisions"][0].histograms, toy.loop(shown(samples.events["collisions"]))
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning:coffea")
@pytest.mark.parametrize("schema", [NanoAODSchema, BaseSchema])
@pytest.mark.parametrize("runner", ["Runner", "apply_to_fileset"])
def test_coffea_runs_the_processor(samples, tmp_path, runner, schema):
    samples.arguments(tmp_path, toy.SEARCH + toy.VARIATIONS)
    processor = package.processor(tmp_path / "search.toml")
    assert isinstance(processor, coffea_processor.ProcessorABC)
    fileset = {
        name: samples.datasets[name] | {"files": dict.fromkeys(entry["files"], "Events")}
        for name, entry in samples.datasets.items()
        if name in {"dy", "collisions"}
    }
    del fileset["collisions"]["metadata"]  # In doubt, they are blinded.
    fileset["dy"]["metadata"] = fileset["dy"]["metadata"] | {"isSkim": False}
    if runner == "Runner":
        executor = coffea_processor.IterativeExecutor(status=False)
        output = coffea_processor.Runner(executor, schema=schema, chunksize=200)(fileset, processor)
    else:
        [nested] = dask.compute(apply_to_fileset(processor, fileset, schema), scheduler="sync")
        output = {name: nested[name][name] for name in fileset}
    assert_varied(output["dy"]["histograms"], samples.events["dy"])
    assert output["dy"]["sum_weights"] == sum(event["genWeight"] for event in samples.events["dy"])
    assert_matches(
        output["collisions"]["histograms"], toy.loop(shown(samples.events["collisions"]))
    )


def test_nothing_of_a_blind_run_depends_on_the_blinded_events(rarefind, samples, tmp_path):
    """With and without them, all outputs, logs and stored histograms are the same."""
    collisions, seen = samples.events["collisions"], []
    assert sum("wide" in toy.analyse(e)[1] for e in collisions if toy.is_blinded(e)) > 10
    without = [event for event in collisions if not (event["HLT_Mu"] and toy.is_blinded(event))]
    for events in (collisions, without):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        data = {"files": [toy.write(tmp_path / "data.root", events)], "metadata": {"isMC": False}}
        log = rarefind(*samples.arguments(tmp_path, toy.SEARCH + TRIGGER + FIT, collisions=data))
        outputs = {"log": re.sub(r"done in \d+ s|.*%\n", "", log.stdout + log.stderr)}
        for path in sorted((tmp_path / "run").rglob("*")):
            name = re.sub(r"-[0-9a-f]{16}", "", str(path.relative_to(tmp_path / "run")))
            if path.is_file() and not name.startswith(".rarefind"):
                outputs[name] = content_of(path)
        seen.append(outputs)
    assert seen[0].keys() == seen[1].keys() > {"results.json", "index.html", "histograms.root"}
    differing = [name for name in seen[0] if seen[0][name] != seen[1][name]]
    assert differing == ["stages/check/output.json"]  # It has the number of the file's entries.


def content_of(path):
    """Return a file's content without the time at which it was written."""
    if path.suffix == ".root":
        with uproot.open(path) as file:
            return {
                key: file[key].values(flow=True).tolist()
                for key in file.keys(filter_classname="TH*")
            }
    if path.suffix == ".zip":
        return Filled.from_bytes(path.read_bytes())
    return re.sub(rb"/CreationDate \(.*?\)", b"", path.read_bytes())


def test_simulation_notes_what_a_shown_region_shares_with_a_blind_one(rarefind, samples, tmp_path):
    rarefind(*samples.arguments(tmp_path), "--until", "fill")
    dy, _ = filled(tmp_path)["dy"]
    hidden = toy.loop([event for event in samples.events["dy"] if toy.is_blinded(event)])
    assert_matches(dy.overlaps, {key: sums * (key[0] != "signal") for key, sums in hidden.items()})
    assert dy.shared_regions == {("signal", "wide"), ("top", "wide")}


def test_collisions_that_say_nothing_of_themselves_are_refused(refusal, samples, tmp_path):
    bare = {"files": samples.datasets["collisions"]["files"]}
    search = toy.SEARCH.replace("luminosity = 1000", "").partition("[processes]")[0]
    others = dict.fromkeys(toy.XSECS)
    assert '"isMC"' in refusal(*samples.arguments(tmp_path, search, collisions=bare, **others))
    (tmp_path / "mask.json").write_text('{"1": [[1, 2]]}')
    masked = search.partition("[regions]")[0] + '[events]\nluminosity_mask = "mask.json"\n'
    assert "pass the luminosity mask" in refusal(
        *samples.arguments(tmp_path, masked, collisions=bare, **others)
    )


def test_a_collision_counts_once(rarefind, samples, tmp_path, monkeypatch):
    monkeypatch.setattr(duplicates, "_EVENTS_IN_MEMORY", 100)
    old, new = samples.events["collisions"], toy.generate(5, 100, data=True)
    again = old[100:260] + new + new[:7]
    other = {"files": [toy.write(tmp_path / "other.root", again)], "metadata": {"isMC": False}}
    command = samples.arguments(tmp_path, toy.SEARCH, other=other)
    rarefind(*command, "--until", "fill", "--unblind", "--chunk-size", 60)
    stored = filled(tmp_path)
    assert_matches(stored["collisions"][0].histograms, toy.loop(old))
    assert_matches(stored["other"][0].histograms, toy.loop(new))
    assert stored["other"][1]["duplicates"] == 167


def test_a_veto_between_datasets_that_share_collisions_is_refused(refusal, samples, tmp_path):
    copy = toy.write(tmp_path / "other.root", samples.events["collisions"][:50])
    other = {"files": [copy], "metadata": {"isMC": False, "process": "electrons"}}
    fired = 'fired = {electrons = "not events.HLT_Mu", data = "events.HLT_Mu", simulation = "True"}'
    search = toy.SEARCH.replace("[cuts]", f'{fired}\n[cuts]\ntrigger = "fired"')
    error = refusal(*samples.arguments(tmp_path, search, other=other))
    assert "'collisions' and 'other', which share collisions" in error


def test_different_collisions_with_one_number_are_refused(refusal, rarefind, tmp_path):
    with uproot.recreate(tmp_path / "flat.root") as file:
        file["t"] = {
            "runNumber": np.ones(4, int),
            "eventNumber": np.array([1, 2, 3, 2]),
            "x": np.array([0.1, 0.2, 0.3, 0.4]),
        }
    (tmp_path / "sets.json").write_text('{"data": ["flat.root"]}')
    search = '[variables]\nx = {value = "events.x", bins = [1, 0, 1]}\n'
    (config := tmp_path / "search.toml").write_text(search)
    command = ["run", config, "--datasets", tmp_path / "sets.json", "--out", tmp_path / "run"]
    assert re.search("same event numbers, in entry 1 .* entry 3", refusal(*command))
    config.write_text(search + "[events]\nremove_duplicates = false\n")
    rarefind(*command, "--until", "fill")
    assert filled(tmp_path)["data"][0].histograms["x"].sum().value == 4


def test_a_copy_of_a_simulated_file_is_refused(refusal, samples, tmp_path):
    files = samples.datasets["dy"]["files"]
    dy = samples.datasets["dy"] | {"files": [*files, shutil.copy(files[0], f"{tmp_path}/b.root")]}
    assert "The same simulated events" in refusal(*samples.arguments(tmp_path, dy=dy))


def test_an_interrupted_run_goes_on_with_any_chunk_size(rarefind, samples, tmp_path, monkeypatch):
    read, run_job = [], running._run_job  # noqa: SLF001

    def interrupted_once(task, job):
        if job.sample.name == "dy":
            read.append(job.chunk.entries)
            if len(read) == 4:
                raise KeyboardInterrupt
        return run_job(task, job)

    monkeypatch.setattr(running, "_run_job", interrupted_once)
    command = [*samples.arguments(tmp_path), "--until", "fill"]
    rarefind(*command, "--chunk-size", 100, code=130)
    rarefind(*command, "--chunk-size", 70)
    assert sum(read) - read[3] == len(samples.events["dy"])
    assert_matches(filled(tmp_path)["dy"][0].histograms, toy.loop(samples.events["dy"]))


def test_a_damaged_file_is_skipped_whole(rarefind, refusal, samples, tmp_path):
    sound, second = samples.datasets["dy"]["files"]
    content = bytearray(Path(second).read_bytes())
    with uproot.open(second) as file:
        last_basket = int(file["Events/Muon_pt"].member("fBasketSeek")[2])
    content[last_basket + 120 : last_basket + 160] = bytes(40)
    (tmp_path / "damaged.root").write_bytes(content)
    (tmp_path / "empty.root").touch()
    files = [sound, f"{tmp_path}/damaged.root", f"{tmp_path}/empty.root"]
    command = samples.arguments(tmp_path, dy=samples.datasets["dy"] | {"files": files})
    assert "--skip-bad-files goes on" in refusal(*command)
    rarefind(*command, "--skip-bad-files", "--chunk-size", 150)
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    assert {each["file"] for each in results["skipped_files"]} == set(files[1:])
    kept = samples.events["dy"][:170]
    with uproot.open(tmp_path / "run" / "histograms.root") as file:
        expected = toy.loop(kept, toy.scale_of("dy", kept))["wide", "mass"][0]
        np.testing.assert_allclose(file["wide/mass/dy"].values(flow=True), expected)


def test_a_trial_reads_a_part_and_scales_it(rarefind, samples, tmp_path):
    rarefind(*samples.arguments(tmp_path), "--max-chunks", 1, "--chunk-size", 200)
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    assert results["trial"]
    first = results["cutflow"]["dy"]["all events"]
    assert (first["events"], first["yield"]) == (170, pytest.approx(1000 * toy.XSECS["dy"]))


def test_an_edit_redoes_only_what_depends_on_it(rarefind, samples, tmp_path):
    def redone(search, **datasets):
        log = rarefind(*samples.arguments(tmp_path, search, **datasets)).stderr
        return re.findall(r"(\w+): done", log)

    search = toy.SEARCH.replace('wide = {cut = "mass > 100", control = true}', "") + FIT
    redone(search)
    assert redone(search) == []
    for old, new, stages in (
        ('label = "m"', 'label = "mass"', ["report"]),
        ('label = "mass"', 'log_y = true, label = "mass"', ["report"]),
        ("free = ", "uncertainties = {luminosity = 0.02}\nfree = ", ["fit", "report"]),
        ("[30, 50, 100]", "[30, 60]", ["fill", "report"]),
        ("[5, 50,", "[2, 50,", ["fill", "fit", "report"]),
    ):
        search = search.replace(old, new)
        assert redone(search) == stages
    dy = samples.datasets["dy"] | {"metadata": {"xsec": 2.1}}
    assert not {"check", "select", "fill"} & {*redone(search.replace("1000", "999"), dy=dy)}


def test_a_scale_factors_file_lies_beside_the_search_and_is_followed(rarefind, samples, tmp_path):
    factor = """[[events.scale_factors]]\nname = "k"\nvalue = "correction('k.json', 'k', 1.0)"\n"""
    command, sums = samples.arguments(tmp_path, toy.SEARCH + factor), []
    for value in (2.0, 3.25):
        write_corrections(tmp_path / "k.json", correction("k", formula(f"{value}", "x"), x="real"))
        log = rarefind(*command).stderr
        cutflow = json.loads((tmp_path / "run" / "results.json").read_text())["cutflow"]
        sums.append([*cutflow["dy"].values()][-1]["yield"] / value)
    assert sums[0] == pytest.approx(sums[1])
    assert "select: unchanged" in log


def test_dask_awkward_reads_a_tree_that_coffea_cannot(rarefind, reference_data, tmp_path):
    path = reference_data / "delphes-ttbar-2020.root"
    (tmp_path / "sets.json").write_text(json.dumps({"ttbar": [str(path)]}))
    (config := tmp_path / "search.toml").write_text(
        'variables.pt = {value = "jets.pt", bins = [4, 0, 200]}\nweight = "1"'
    )
    options = ["--out", tmp_path / "run", "--until", "fill", "--executor", "dask-awkward"]
    rarefind("run", config, "--datasets", tmp_path / "sets.json", "--workers", 1, *options)
    with uproot.open(path) as file:
        expected = np.histogram(
            np.concatenate(file["Delphes/Jet.PT"].array(library="np")), 4, (0, 200)
        )
    assert filled(tmp_path)["ttbar"][0].histograms["pt"].values().ravel().tolist() == [*expected[0]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"z.charge == 0"', '"z.mass"', "This is a number"),
        ('"z.charge == 0"', '"muons.pt > 30"', "any() or all()"),
        ('"z.charge == 0"', '"mass > 30"', "only the later sections"),
        ('value = "z.mass"', 'value = "z"', "needs numbers"),
        ('value = "z.mass"', 'value = "sqrt(-z.mass)"', None),
        ('value = "jets.pt"', 'value = "sqrt(50 - jets.pt)"', "NaN in entry"),
        ("[cuts]", 'unused = "events.Jett"\n[cuts]', "Jet"),
        ("[processes]", '[fit]\nvariables = {signal = "jet_pt"}\n[processes]', "each object"),
        (
            "[regions]",
            'a = {value = "b", bins = [1, 0, 1]}\nb = {value = "a", bins = [1, 0, 1]}\n[regions]',
            "a needs b needs a",
        ),
    ],
)
def test_mistakes_name_their_line(rarefind, samples, tmp_path, old, new, message):
    search = toy.SEARCH.replace(old, new)
    error = rarefind(*samples.arguments(tmp_path, search), code=2).stderr
    assert (message or "NaN") in error
    assert re.search(r"search\.toml, line \d+", error)


def test_a_count_on_an_edge_lies_in_the_bin_above(rarefind, tmp_path):
    with uproot.recreate(tmp_path / "flat.root") as file:
        file["t"] = {"n": np.arange(-1, 51), "x": np.array([-np.inf, np.inf] * 26)}
    (tmp_path / "sets.json").write_text('{"data": ["flat.root"]}')
    (config := tmp_path / "search.toml").write_text(
        '[variables]\nn = {value = "events.n", bins = [49, 0, 49]}\n'
        'x = {value = "events.x", bins = [2, 1, 100], log = true}\n'
    )
    files = ["--datasets", tmp_path / "sets.json", "--out", tmp_path / "run"]
    rarefind("run", config, *files, "--until", "fill")
    histograms = filled(tmp_path)["data"][0].histograms
    assert histograms["n"].values(flow=True).ravel().tolist() == [1] * 50 + [2]
    assert histograms["x"].values(flow=True).ravel().tolist() == [26, 0, 0, 26]
