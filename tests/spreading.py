"""Fixtures for the tests of clusters and faults."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

TESTS = Path(__file__).parent


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def environment(*folders):
    """The variables of a process that imports from these folders first."""
    paths = [*map(str, folders), str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}


@contextlib.contextmanager
def running(*command, **options):
    """Run a Python program in a process group of its own, and kill that group afterwards."""
    options.setdefault("env", environment())
    with subprocess.Popen([sys.executable, *map(str, command)], process_group=0, **options) as own:
        try:
            yield own
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(own.pid, signal.SIGKILL)


def worker(address, folder, *options, first=()):
    local = ("--host", "127.0.0.1", "--no-dashboard", "--local-directory", folder)
    command = ("-m", "dask", "worker", address, *local, "--memory-limit", 0, *options)
    return running(*command, cwd=folder, env=environment(*first))


@contextlib.contextmanager
def scheduler(folder):
    """Yield the address of a new `dask scheduler`, and its process."""
    listing = folder / "scheduler.json"
    ports = ("--host", "127.0.0.1", "--port", 0, "--dashboard-address", "127.0.0.1:0")
    command = ("-m", "dask", "scheduler", *ports, "--no-dashboard", "--scheduler-file", listing)
    with running(*command, cwd=folder) as process:
        wait_until(lambda: listing.exists() and listing.read_text().endswith("}"))
        yield json.loads(listing.read_text())["address"], process


@pytest.fixture(scope="module")  # An idle cluster keeps a sixth of a core busy.
def cluster(tmp_path_factory):
    """The address of a scheduler with two workers, which cannot enter a folder `driver-only`."""
    import distributed  # noqa: PLC0415

    folder = tmp_path_factory.mktemp("cluster")
    options = ("--nworkers", 2, "--nthreads", 1, "--preload", TESTS / "driver_only.py")
    with scheduler(folder) as (address, _), worker(address, folder, *options):
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


class Toy:
    """The toy search on two small datasets, in this process."""

    def __init__(self, folder, embedded):
        self.folder, self.trap, self.datasets = folder, folder / "trap", folder / "sets.json"
        self.trap.mkdir()
        listing = {name: [f"{name}.root"] for name in ("jpsi_gamma", "phi_gamma")}
        for [name] in listing.values():
            shutil.copy(embedded / name, folder)
        self.datasets.write_text(json.dumps(listing))

    def run(self, name, executor="iterative", *, until=None, chunk_size=200, **options):
        from rarefind.workflow.executors import Execution  # noqa: PLC0415
        from rarefind.workflow.runner import Request, run_search  # noqa: PLC0415

        where = options.pop("workers", None), options.pop("scheduler", None)
        execution, out = Execution(executor, *where, chunk_size), self.folder / "driver-only" / name
        settings = {"trap": str(self.trap), **options}
        run_search(Request("toy", out, self.datasets, None, None, until, settings, execution))
        return out

    def chunks_begun(self):
        """The process of each chunk, since the log was last removed."""
        return (self.trap / "log").read_text().split() if (self.trap / "log").exists() else []


@pytest.fixture
def toy(tmp_path, monkeypatch, stock_delphes):
    (installed := tmp_path / "site" / "toy-1.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[rarefind.analyses]\ntoy = toy_search:SEARCH\n")
    monkeypatch.syspath_prepend(installed.parent)
    return Toy(tmp_path, stock_delphes.parent)


def contents(folder, *patterns):
    return {
        path.relative_to(folder): path.read_bytes()
        for pattern in patterns
        for path in folder.glob(pattern)
        if path.is_file()
    }


def selected(out):
    """The totals and the rows that a run has selected."""
    [folder] = out.glob("stages/select-*")
    shards = sorted(folder.glob("*/shard-*.parquet"))
    assert shards
    rows = [pq.read_table(path) for path in shards]
    return json.loads((folder / "output.json").read_text()), rows


def outcome(out):
    """All that a run has published, and what it has selected."""
    assert (out / "results.json").exists()
    return contents(out, "[!.]*", "models/*"), selected(out)
