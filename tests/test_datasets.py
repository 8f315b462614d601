import gzip
import json
import sys

import pytest

from rarefind.processors.errors import InputError
from rarefind.workflow.datasets import NOMINAL, load_datasets


@pytest.fixture
def load(tmp_path):
    for name in ("a.root", "b.root"):
        (tmp_path / name).touch()
    (tmp_path / "sub").mkdir()

    def run(content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "sets.json").write_text(text, encoding="utf-8-sig")
        return load_datasets(tmp_path / "sets.json")

    return run


@pytest.mark.parametrize(
    ("entry", "tree"),
    [
        (["a.root"], None),
        ("a.root:T", "T"),
        ({" Files": ["sub\\..\\a.root : T "], "TreeName": "U"}, "T"),
        ({"files": ["a*.root"], "treename": "T"}, "T"),
        ({"files": {"a.root": "T"}, "metadata": None}, "T"),
        ({"files": {"a.root": {"object_path": "T", "steps": [[0, 5]], "num_entries": 5}}}, "T"),
    ],
)
def test_all_of_coffeas_shapes(load, tmp_path, entry, tree):
    [dataset] = load({"qq": entry})
    assert (dataset.process, dataset.files) == ("qq", ((str(tmp_path / "a.root"), tree),))


def test_pocket_coffeas_strings_and_other_keys(load):
    metadata = {"xsec": "6.5", "isMC": "False", "sum_genweights": "12", "year": "2018"}
    metadata |= {"sample": "DY", "nevents": "3", "size": "1", "era": "A", "das_names": "[]"}
    [dataset] = load({"x": {"files": ["a.root"], "metadata": metadata}})
    assert (dataset.xsec, dataset.is_data, dataset.sum_weights) == (6.5, True, 12)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": {"flies": ["a.root"]}}, "Unknown key 'flies'. Did you mean 'files'"),
        ({"x": {"files": ["a.root"], "metdata": {}}}, "'metdata'. Did you mean 'metadata'"),
        ({"x": {"files": ["a.root"], "metadata": {"xsex": 1}}}, "'xsex'. Did you mean 'xsec'"),
        ({"x": {"files": ["a.root"], "metadata": {"isMCC": False}}}, "Did you mean 'isMC'"),
        ({"x": {"files": ["a.root"], "metadata": {"xsec": "1,5"}}}, "metadata.xsec = '1,5'"),
        ({"x": {"files": ["a.root"], "metadata": {"xsec": True}}}, "xsec: This must be a number"),
        ({"x": {"files": ["a.root"], "metadata": {"xsec": 1, "XSEC": 2}}}, "'xsec' stands twice"),
        ({"x": {"files": {"a.root:T": "U"}}}, "two trees: T and U"),
        ({"x": {"files": []}}, "files: Expected at least one path"),
        ({"x": ["."]}, "is a folder"),
        ({"x": ["ftpx://host/a.root"]}, "this URL cannot be opened"),
        ({"x\n": ["a.root"]}, "one line of printable text"),
        ('{"x": ["data\\a.root"]}', "Write paths with / in place of"),
        ('{"x": ["data\\b.root"]}', "Write paths with / in place of"),
        pytest.param("[" * 100_000, "not valid JSON", id="nested"),
        ({"x": {"files": {"a.root": {"object_pth": "T"}}}}, "Did you mean 'object_path'"),
        ({"x": ["c.root"]}, "dataset 'x': there is no file c.root"),
        ({"x": ["a.root"], "y": ["./*.root"]}, "a.root is listed twice"),
        ('{"x": ["a.root"], "x": ["b.root"]}', "the key x stands twice"),
        ('{"x": ["a.root",]}', "not valid JSON.*line 1"),
        ([], "expected datasets"),
    ],
)
def test_mistakes_are_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_variation_needs_no_study(load):
    varied, nominal = load(
        {
            "a": {"files": ["a.root"], "metadata": {"variation": "Scale_up", "xsec": "None"}},
            "b": {"files": ["b.root"], "Metadata": {"Variation": " Nominal", "ISMC": "TRUE"}},
        }
    )
    assert (varied.variation, varied.study, varied.xsec) == ("Scale_up", None, None)
    assert (nominal.variation, nominal.is_data) == (NOMINAL, False)


@pytest.mark.parametrize(
    ("steps", "entries"),
    [
        ([[0, 5]], 10),
        ([[0, 5]], None),
        ([[5, 10]], 10),
        ([[0, 4], [5, 10]], 10),
        ([[0, 10], [0, 10]], 10),
        ([0, 5], 10),
    ],
)
def test_steps_over_part_of_a_file_are_refused(load, steps, entries):
    with pytest.raises(InputError, match=r"a\.root: The 'steps' must run from 0 to 'num_entries'"):
        load({"x": {"files": {"a.root": {"steps": steps, "num_entries": entries}}}})


def test_what_coffea_saves_after_preprocessing(tmp_path):
    from coffea.dataset_tools.filespec import DataGroupSpec  # noqa: PLC0415

    (tmp_path / "a.root").touch()
    details = {"object_path": "T", "steps": [[0, 4], [4, 9]], "num_entries": 9, "uuid": "1"}
    listing = DataGroupSpec({"x": {"files": {"a.root": details}, "metadata": {"xsec": 2}}})
    (tmp_path / "sets.json.gz").write_bytes(gzip.compress(listing.model_dump_json().encode()))
    [dataset] = load_datasets(tmp_path / "sets.json.gz")
    assert (dataset.files, dataset.xsec) == (((str(tmp_path / "a.root"), "T"),), 2)


@pytest.mark.parametrize("alias", ["sub/soft", "sub/hard", "**/a.root", "file://{}/%61.root:T"])
def test_a_file_is_the_same_under_another_name(load, tmp_path, alias):
    (tmp_path / "sub" / "soft").symlink_to("../a.root")
    (tmp_path / "sub" / "hard").hardlink_to(tmp_path / "a.root")
    with pytest.raises(InputError, match=r"listed twice, in 'x'.* and in 'y'"):
        load({"x": ["a.root", "b.root"], "y": [alias.format(tmp_path)]})


def test_a_folder_with_brackets_is_no_glob(tmp_path):
    (folder := tmp_path / "run [1]").mkdir()
    (folder / "a [2].root").touch()
    for item in ("*.root", "a [2].root"):
        (folder / "sets.json").write_text(json.dumps({"x": [item]}))
        assert load_datasets(folder / "sets.json")[0].files == ((str(folder / "a [2].root"), None),)


def test_xrootd_without_its_package_names_the_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec_xrootd", None)
    with pytest.raises(InputError, match=r"pip install 'rarefind\[xrootd\]'"):
        load({"x": ["root://localhost//store/a.root"]})
