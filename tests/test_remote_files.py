"""Event files behind a web server that the tests start."""

# ruff: noqa: F811 - The imported fixtures.

import json

import numpy as np
import pytest
from web_site import few_attempts, site  # noqa: F401

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors.errors import InputError
from rarefind.processors.files import Chunk, inspect, process_chunk, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.paths import fingerprint
from rarefind.workflow.datasets import load_datasets
from rarefind.workflow.partitions import partitions


@pytest.fixture
def load(tmp_path):
    def run(*files):
        (tmp_path / "sets.json").write_text(json.dumps({"x": files}))
        return load_datasets(tmp_path / "sets.json")[0].files

    return run


@pytest.mark.parametrize("ranges", [True, False])
def test_events_are_those_of_the_local_file_even_after_it_changes(site, load, ranges):
    site.ranges = ranges
    for dataset in load_datasets(SEARCH.demo_datasets)[:2]:
        local, tree = dataset.files[0]
        with open(local, "rb") as file:  # noqa: PTH123
            site.files["/a.root"] = file.read()
        [(url, _)] = load(f"{site.url}/a.root")
        remote, expected = (read_file(inspect(each, ["event"], tree)) for each in (url, local))
        assert len(expected) > 0
        for name in expected:
            np.testing.assert_array_equal(remote[name], expected[name])


def test_only_what_is_needed_is_fetched(site, stock_delphes):
    site.files["/a.root"], site.headers = stock_delphes.read_bytes(), {"ETag": "1"}
    assert inspect(f"{site.url}/a.root", ["event"]).entries > 0
    assert site.sent < len(site.files["/a.root"]) / 2


@pytest.mark.parametrize("stamp", ["ETag", "Last-Modified", None])
def test_a_changed_file_of_the_same_size_has_another_fingerprint(site, stamp):
    found = []
    for version in "112":
        site.files["/a.root"] = b"root" + (b"" if stamp else version.encode())
        site.headers = {stamp: version} if stamp else {}
        found.append(fingerprint(f"{site.url}/a.root"))
    assert found[0] == found[1] != found[2]


def test_globs_trees_and_mistakes(site, load):
    site.files = {"/": b'<a href="/a.root">a</a> <a href="/b.txt">b</a>', "/a.root": b"<html>" * 99}
    site.headers = {"Content-Type": "text/html"}
    assert load(f"{site.url}/*.root:T") == ((f"{site.url}/a.root", "T"),)
    with pytest.raises(InputError, match="listed twice"):
        load(f"{site.url}/*.root", f"{site.url}//%61.root")
    with pytest.raises(InputError, match=r"b\.root: there is no such file.*404"):
        fingerprint(f"{site.url}/b.root")
    with pytest.raises(InputError, match=r"a\.root: .*(not a ROOT file|truncated)"):
        inspect(f"{site.url}/a.root", ["event"])


def test_a_dask_graph_reads_from_a_server_without_ranges(site, stock_delphes):
    site.files["/a.root"], site.ranges = stock_delphes.read_bytes(), False
    processor = JetFeatures()
    remote, local = (
        inspect(each, processor.parts) for each in (f"{site.url}/a.root", str(stock_delphes))
    )
    [partition] = partitions(processor, [Chunk(remote, 0, 5)])
    expected = process_chunk(processor, Chunk(local, 0, 5))
    assert len(expected) == 5
    assert partition.compute().tolist() == expected.tolist()
