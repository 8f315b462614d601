"""The dataset JSON's eras, parameters and variations, and `rarefind inspect`."""

import json

import nano_files
import numpy as np
import pytest
import uproot

from rarefind.processors.errors import InputError
from rarefind.processors.inputs import open_input
from rarefind.processors.layout import STOCK
from rarefind.workflow.datasets import in_one_era, load_datasets
from rarefind.workflow.inspection import describe_file
from rarefind.workflow.totals import check_files
from rarefind.workflow.variations import pair_variations


@pytest.fixture
def load(tmp_path):
    for name in "abcd":
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("Events", {"x": np.zeros(3)})

    def run(content):
        (tmp_path / "sets.json").write_text(json.dumps(content))
        return load_datasets(tmp_path / "sets.json")

    return run


def listed(name, nevts=3, **more):
    return {"nevts_total": nevts, "files": [{"path": f"{name}.root", "nevts": nevts}], **more}


def with_metadata(name, **metadata):
    return {"files": [f"{name}.root"], "metadata": metadata}


def test_datasets_listed_by_variation(load):
    variations = {"nominal": listed("a"), "scaleup": listed("b"), "ME_var": listed("c", xsec=9)}
    ttbar = variations | {"xsec": 8, "metadata": {"sum_genweights": 5}}
    datasets = pair_variations(load({"ttbar": ttbar, "data": {"nominal": listed("d")}}))
    assert [
        (d.name, d.process, d.is_data, d.xsec, d.sum_weights, d.replaces) for d in datasets
    ] == [
        ("data", "data", True, None, None, None),
        ("ttbar", "ttbar", False, 8, 5, None),
        ("ttbar__ME_var", "ttbar", False, 9, None, "ttbar"),
        ("ttbar__scaleup", "ttbar", False, 8, None, "ttbar"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"tt": {"nominal": listed("a", nevts_total=7)}}, "'nevts_total' is 7, but"),
        ({"tt": {"nominal": listed("a"), "up": {"flies": []}}}, "'up' needs its 'files'"),
        ({"tt": {"nominal": listed("a", xsex=1)}}, "Did you mean 'xsec'"),
        ({"tt": {"up": listed("a")}, "tt__up": ["b.root"]}, "Two datasets have the name"),
        ({"tt": {"nominal": listed("*")}}, "stands for several files"),
        ({"x": with_metadata("a", mass=3, parameters={"m": 1})}, "either 'mass' or 'parameters'"),
        ({"x": with_metadata("a", parameters=dict.fromkeys("xyz", 1))}, "at most 2"),
        ({"x": with_metadata("a", era=True)}, "era"),
    ],
)
def test_mistakes(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_file_must_have_its_stated_events(load):
    wrong, right = load({"data": {"nominal": listed("a", 4)}, "tt": {"nominal": listed("b")}})
    check_files(right, [open_input(*right.files[0], STOCK)])
    with pytest.raises(InputError, match=r"has 3 events, but .* 'nevts' of 4"):
        check_files(wrong, [open_input(*wrong.files[0], STOCK)])


@pytest.mark.parametrize(
    ("metadata", "era"),
    [
        ({"era": 2018}, "2018"),
        ({"era": "B"}, "B"),
        ({"year": "2016_PreVFP", "era": "B"}, "2016_PreVFP"),
        ({"year": 2022, "era": "2022EE"}, "2022EE"),
        ({"era": "None"}, None),
    ],
)
def test_eras(load, metadata, era):
    [dataset] = load({"x": with_metadata("a", **metadata)})
    assert dataset.era == era


def test_metadata_survive_being_written(load):
    [point] = load({"x": with_metadata("a", era=2017, parameters={"m2": "100", "m1": 300})})
    assert point.parameters == (("m1", 300), ("m2", 100))
    assert load({"x": with_metadata("a", **point.metadata())}) == [point]


def test_a_search_with_one_luminosity_refuses_a_process_in_two_eras(load):
    content = {"data": with_metadata("a", era=2017), "x": with_metadata("b", era=2018, xsec=1)}
    assert {dataset.era for dataset in in_one_era(load(content))} == {None}
    content["y"] = with_metadata("c", era=2022, xsec=2, process="x")
    with pytest.raises(InputError, match="would count twice"):
        in_one_era(load(content))


def test_inspect_spells_names_and_shows_no_content(rarefind, tmp_path):
    content = nano_files.branches([{"Muon": [{"pt": 43.25}]}] * 4)
    content |= {f"HLT_Path{number}": np.ones(4, bool) for number in range(150)}
    path = nano_files.write(tmp_path / "a.root", content)
    text = rarefind("inspect", f"{path}:Events").stdout
    for words in ("NanoAOD", "Events   4", "muons: a list in each event, from events.Muon"):
        assert words in text
    assert "the loose ID; pfRelIso04_all < 0.25" in text
    assert "list of float: events.PSWeight" in text
    assert "141 more" in text
    assert "43.25" not in text
    matched = rarefind("inspect", path, "--match", "hlt_path14").stdout
    assert "Path149" in matched
    assert "muons" not in matched


def test_inspect_follows_a_declared_search(tmp_path):
    path = nano_files.write(tmp_path / "a.root", nano_files.branches([{}]))
    (config := tmp_path / "search.toml").write_text(
        '[files.nanoaod]\nphoton_id = "Tight"\n[variables]\nx = {value = "met.pt", bins = [1,0,1]}'
    )
    assert "cut-based Tight" in describe_file(path, config)


def test_inspect_refuses_what_it_cannot_read(refusal, tmp_path):
    (tmp_path / "a.root").write_text("text")
    assert "not a ROOT file" in refusal("inspect", tmp_path / "a.root")
    assert "there is no file" in refusal("inspect", tmp_path / "b.root")
