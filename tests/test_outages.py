"""A failure of a server or a disk is waited out or stops the run, and never costs a file."""

# ruff: noqa: F811 - The imported fixtures.

import errno
import json
import os
import time
from collections import Counter
from itertools import count

import aiohttp
import distributed
import fsspec
import nano_files
import numpy as np
import pytest
import uproot
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from spreading import selected
from web_site import few_attempts, site  # noqa: F401

from rarefind.processors import web
from rarefind.processors.errors import InputError, UnreachableFileError
from rarefind.processors.file_start import HEAD_BYTES
from rarefind.processors.files import inspect, read_file
from rarefind.processors.paths import fingerprint
from rarefind.processors.trees import close_all
from rarefind.workflow.file_lists import expand

FAULTS = [503, 429, "reset", "cut", "cut, of no stated length", "page", "message", "nothing"]
LASTING = 10**9


def nano(path, kind="TTree", first=0):
    events = [{"genWeight": weight} for weight in range(first, first + 20)]
    nano_files.write(path, nano_files.branches(events), kind=kind, generated=[20])
    return path.read_bytes()


def weights(path):
    close_all()
    file = inspect(path, ["event"])
    assert file.generated == 20
    return read_file(file)["weight"].tolist()


@pytest.mark.parametrize(
    ("fault", "kind", "ranges"),
    [
        *((fault, "TTree", ranges) for fault in FAULTS for ranges in (True, False)),
        (503, "RNTuple", True),
    ],
)
def test_a_failure_at_any_request_passes_or_stops_the_reading(site, tmp_path, fault, kind, ranges):
    site.files["/a.root"], site.ranges = nano(tmp_path / "a.root", kind), ranges
    url = f"{site.url}/a.root"
    assert weights(url) == list(range(20))
    requests = site.requests
    site.fault = lambda request: fault if request.number % 3 else None  # Each one fails twice.
    site.requests = 1
    assert weights(url) == list(range(20))
    # Without ranges, half of an answer still holds the first bytes, which is all that most ask for.
    for first in range(requests if ranges or "cut" not in str(fault) else 1):
        site.fail(fault, first, LASTING)
        with pytest.raises(UnreachableFileError, match=r"a\.root: it cannot be reached"):
            weights(url)


@pytest.fixture
def served(toy, site):
    """The toy search with a copy of one file behind the server, as half of a dataset."""
    site.files["/a.root"] = (toy.folder / "jpsi_gamma.root").read_bytes()
    toy.datasets.write_text(json.dumps({"phi_gamma": ["phi_gamma.root", f"{site.url}/a.root"]}))
    with uproot.open(toy.folder / "jpsi_gamma.root") as remote:
        toy.basket = int(remote["Skim/jets_pt"].member("fBasketSeek")[0])
        toy.remote_entries = remote["Skim"].num_entries
    toy.entries = toy.remote_entries + inspect(str(toy.folder / "phi_gamma.root"), ()).entries
    return toy


def select(toy, executor="iterative", **where):
    options = {"until": "select", "chunk_size": 10**6, "skip_bad_files": True}
    [totals] = selected(toy.run("run", executor, **options, **where))[0].values()
    return totals["entries"], list(totals["skipped_files"])


@pytest.fixture
def where(executor):
    """Dask's workers are threads of this process, so that they too make few attempts."""
    if "dask" not in executor:
        yield {"workers": 1}
        return
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(
        n_workers=1, dashboard_address="127.0.0.1:0", **options
    ) as cluster:
        yield {"scheduler": cluster}


@pytest.mark.parametrize("executor", ["iterative", "futures", "dask", "dask-awkward"])
def test_an_outage_stops_a_run_that_skips_bad_files_and_the_next_has_all_events(
    served, site, executor, where
):
    status = 403 if executor == "futures" else 503  # A new process would try for half a minute.
    site.fault = lambda request: status if request.start == served.basket else None
    with pytest.raises(UnreachableFileError, match=rf"a\.root: it cannot be .*{status}"):
        select(served, executor, **where)
    asked = Counter()

    def fail_once(request):
        asked[request.start] += 1
        return 503 if asked[request.start] == 1 else None

    site.fault = fail_once
    assert select(served, executor, **where) == (served.entries, [])
    assert asked[served.basket] == 2


@pytest.mark.parametrize("is_lasting", [False, True])
def test_damaged_bytes_are_fetched_again_before_the_file_is_skipped(served, site, is_lasting):
    asked = count()
    site.fault = lambda request: (
        "noise" if request.start == served.basket and (is_lasting or not next(asked)) else None
    )
    without = served.entries - served.remote_entries, [f"{site.url}/a.root"]
    assert select(served) == (without if is_lasting else (served.entries, []))


@pytest.mark.parametrize("is_truncated", [True, False])
def test_a_damaged_file_on_a_sound_server_is_skipped_until_it_is_whole(served, site, is_truncated):
    whole = site.files["/a.root"]
    with uproot.open(path := served.folder / "jpsi_gamma.root") as file:
        used = inspect(str(path), ["jets"]).branches
        late = int(max(file["Skim"][name].member("fBasketSeek")[0] for name in used))
    assert late > HEAD_BYTES
    spoilt = whole[:late] + b"\xff" * 200 + whole[late + 200 :]
    site.files["/a.root"] = whole[:-1000] if is_truncated else spoilt
    assert select(served) == (served.entries - served.remote_entries, [f"{site.url}/a.root"])
    served.run("run", until="select", chunk_size=10**6, skip_bad_files=True)
    site.files["/a.root"], site.headers = whole, {"ETag": "repaired"}
    out = served.run("run", until="select", chunk_size=10**6, skip_bad_files=True)
    outputs = [json.loads(path.read_text()) for path in out.glob("stages/select-*/output.json")]
    assert served.entries in [totals["phi_gamma"]["entries"] for totals in outputs]


def test_replicas_with_different_times_are_one_file(served, site, capsys):
    def redirect(request):
        site.headers = {"ETag": request.number, "Last-Modified": time.ctime(request.number)}

    site.fault = redirect
    assert [select(served), select(served)] == [(served.entries, [])] * 2
    assert "select: unchanged" in capsys.readouterr().err


def test_a_file_that_is_replaced_during_the_run_is_noticed(served, site):
    def replace(request):
        if request.start == served.basket:
            site.files["/a.root"] = (served.folder / "phi_gamma.root").read_bytes()

    site.fault, site.headers = replace, {"ETag": "the same"}
    with pytest.raises(InputError, match=r"a\.root changed during the run"):
        select(served)


def test_another_file_of_the_same_size_and_time_has_another_fingerprint(site, tmp_path):
    site.headers, versions = {"ETag": "the same"}, []
    for value in (1.0, 2.0):
        with uproot.recreate(tmp_path / "a.root", compression=None) as file:
            file.mktree("Events", {"x": np.append(np.zeros(10**5), value)})
        site.files["/a.root"] = (tmp_path / "a.root").read_bytes()
        versions.append((len(site.files["/a.root"]), fingerprint(f"{site.url}/a.root")))
    assert versions[0][0] == versions[1][0]
    assert versions[0][1] != versions[1][1]


def test_only_silence_times_out_and_not_a_steady_download(site, tmp_path, monkeypatch):
    site.files["/a.root"], site.ranges = nano(tmp_path / "a.root"), False
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.6))
    monkeypatch.setattr(web, "_SILENT_SECONDS", 0.6)
    site.fault = lambda request: None if request.headers["Range"] else "slow"  # Takes a second.
    assert weights(f"{site.url}/a.root") == list(range(20))
    site.fail("silent", 0, LASTING)
    with pytest.raises(UnreachableFileError, match="Timeout"):
        fingerprint(f"{site.url}/a.root")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_listing_drops_no_file(site, tmp_path, fault):
    site.headers = {"Content-Type": "text/html"}
    site.files = {
        "/d/": b'<a href="x/">x</a> <a href="y/">y</a> <a href="z/">z</a>',
        "/d/x/": b'<a href="a.root">a</a> <a href="b.root">b</a>',
        "/d/y/": b'<a href="c.root">c</a>',
        "/d/z/": b"<h1>Index of /d/z/</h1>",
    }
    pattern = f"{site.url}/d/*/*.root"
    expected = [f"{site.url}/d/{name}.root" for name in ("x/a", "x/b", "y/c")]
    assert expand(pattern, tmp_path) == expected
    for first in range(site.requests):
        site.fail(fault, first)
        assert expand(pattern, tmp_path) == expected
    if fault != "cut, of no stated length":  # That is a sound page for all that a client can see.
        site.fault = lambda request: fault if request.path == "/d/y/" else None
        with pytest.raises(UnreachableFileError, match="d/y: it cannot be reached"):
            expand(pattern, tmp_path)


def failing(function, error, first, times):
    """Return the function, with this many of its calls failing."""
    calls = count()

    def call(*args, **kwargs):
        if first <= next(calls) < first + times:
            raise error
        return function(*args, **kwargs)

    return call


@pytest.mark.usefixtures("few_attempts")
@pytest.mark.parametrize("request_", ["info", "_open", "cat_file"])
@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE, errno.EACCES])
def test_a_failing_disk_is_no_bad_file(tmp_path, monkeypatch, request_, code):
    nano(path := tmp_path / "a.root")
    sound, error = getattr(LocalFileSystem, request_), OSError(code, os.strerror(code))
    if code != errno.EACCES:
        monkeypatch.setattr(LocalFileSystem, request_, failing(sound, error, 0, 2))
        assert weights(str(path)) == list(range(20))
    for first in (0, 3):
        monkeypatch.setattr(LocalFileSystem, request_, failing(sound, error, first, LASTING))
        with pytest.raises(UnreachableFileError, match=os.strerror(code)):
            weights(str(path))


@pytest.mark.usefixtures("few_attempts")
def test_a_folder_that_fails_to_list_drops_no_file(tmp_path, monkeypatch):
    for name in "xy":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.root").touch()
    sound, error = os.scandir, OSError(errno.EIO, os.strerror(errno.EIO))
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing(sound, error, 2, 1))
        assert len(expand("*/a.root", tmp_path)) == 2
        patch.setattr(os, "scandir", failing(sound, error, 2, LASTING))
        with pytest.raises(UnreachableFileError, match="Input/output error"):
            expand("*/a.root", tmp_path)


class Redirector(MemoryFileSystem):
    """Like fsspec-xrootd before a redirector, it gives the time of any replica."""

    protocol = "redirector"
    _times = count()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("redirector://"))

    def info(self, path, **options):
        return super().info(path, **options) | {"mtime": next(self._times)}


@pytest.mark.usefixtures("few_attempts")
def test_xrootd_failures_and_replicas(tmp_path, monkeypatch):
    fsspec.register_implementation("redirector", Redirector, clobber=True)
    url, sound = "redirector:///a.root", Redirector.cat_file
    Redirector().pipe_file(url, nano(tmp_path / "a.root"))
    version = fingerprint(url)
    expired = OSError("Bytes failed to read from open file: [ERROR] Operation expired")
    monkeypatch.setattr(Redirector, "cat_file", failing(sound, expired, 3, 2))
    assert weights(url) == list(range(20))
    assert fingerprint(url) == version
    Redirector().pipe_file(url, nano(tmp_path / "a.root", first=1))
    assert fingerprint(url) != version
    monkeypatch.setattr(Redirector, "cat_file", failing(sound, expired, 3, LASTING))
    with pytest.raises(UnreachableFileError, match="Operation expired"):
        weights(url)
