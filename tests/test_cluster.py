"""Work on separate `dask scheduler` and `dask worker` processes."""

import gc
import json
import os
import re
import shutil
import signal
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cloudpickle
import distributed
import pyarrow.parquet as pq
import pytest
import threadpoolctl
from spreading import TESTS, outcome, scheduler, selected, wait_until, worker
from test_simulation import lhe_text
from toy_search.select import JetSums

from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.tasks import as_finished
from rarefind.simulation.campaign import Campaign
from rarefind.simulation.recipes import Collider, Pileup, Sample
from rarefind.workflow import executors
from rarefind.workflow.executors import Execution
from rarefind.workflow.features import write_features
from rarefind.workflow.partitions import partitions
from rarefind.workflow.processing import process
from rarefind.workflow.simulate import Order, simulate

BARE = ("--no-nanny", "--nthreads", 1)


@pytest.fixture
def empty():
    """A scheduler without workers."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as own:
        yield own


def test_a_killed_worker_changes_nothing(cluster, toy):
    (toy.trap / "die-once").touch()
    faulty = toy.run("faulty", "dask", scheduler=cluster, until="select")
    assert not (toy.trap / "die-once").exists()
    assert selected(faulty) == selected(toy.run("sound", until="select"))


def test_the_workers_are_kept_out_of_the_output_folder(cluster, tmp_path):
    (out := tmp_path / "driver-only").mkdir()
    with executors.start(Execution(scheduler=cluster)) as pool:
        pool.executor.submit((tmp_path / "elsewhere").write_text, "x").result()
        with pytest.raises(PermissionError):
            pool.executor.submit((out / "result").write_text, "x").result()
    assert list(out.iterdir()) == []


def test_chunks_members_and_toys_are_spread_and_give_the_local_result(cluster, toy):
    settings = {"members": 4, "toys": 10_000}
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        with distributed.get_task_stream(client) as stream:
            remote = toy.run("remote", "dask", scheduler=cluster, **settings)
    for tasks in ("or_unreadable", "first_weights|fit_shard|summed_loss", "test_block"):
        assert len({each["worker"] for each in stream.data if re.match(tasks, each["key"])}) == 2
    assert sum(each["key"].startswith("fit_shard") for each in stream.data) == 4 * 3
    assert str(os.getpid()) not in toy.chunks_begun()
    assert outcome(remote) == outcome(toy.run("local", **settings))


def test_every_executor_and_chunk_size_selects_the_same(cluster, toy, stock_delphes):
    listing = json.loads(toy.datasets.read_text())
    listing["phi_gamma"].append(str(stock_delphes))
    toy.datasets.write_text(json.dumps(listing))
    expected = selected(toy.run("iterative", until="select", chunk_size=20_000))
    assert sum(map(len, expected[1])) == sum(each["entries"] for each in expected[0].values())
    for name, size, where in [
        ("futures", 97, {"workers": 1}),
        ("dask", 151, {"scheduler": cluster}),
        ("dask-awkward", 233, {"scheduler": cluster}),
    ]:
        totals, rows = selected(toy.run(name, name, until="select", chunk_size=size, **where))
        assert rows == expected[1]
        for dataset, own in totals.items():
            close = pytest.approx(own["sum_weights"], rel=1e-14)
            assert own | {"sum_weights": close} == expected[0][dataset]


@pytest.mark.parametrize("name", ["dask", "dask-awkward"])
def test_a_damaged_chunk_goes_to_the_callback(cluster, toy, name):
    path = toy.folder / "phi_gamma.root"
    content, file = path.read_bytes(), inspect(str(toy.folder / "jpsi_gamma.root"), JetSums.parts)
    path.write_bytes(content[: len(content) // 2])
    chunks, lost = [*file.chunks(10**6), *replace(file, path=str(path)).chunks(10**6)], []
    with executors.start(Execution(name, scheduler=cluster)) as pool:
        results = process(pool, JetSums(), chunks, lost=lambda each, _: lost.append(each.file.path))
        read = {chunk.file.path: len(rows) for chunk, rows in results}
    assert (read, lost) == ({file.path: file.entries}, [str(path)])


def test_a_relative_path_is_the_drivers(cluster, toy, monkeypatch):
    monkeypatch.chdir(toy.folder)
    out, execution = Path("driver-only", "jets.parquet"), Execution(scheduler=cluster)
    assert write_features(["phi_gamma.root"], out, JetFeatures(), execution, images=False) > 0
    assert set(pq.read_table(out)["file"].to_pylist()) == {"phi_gamma.root"}


def test_charm_events_are_simulated_there(cluster, tmp_path):
    def events(name, execution):
        out = tmp_path / "driver-only" / name
        simulate(Order("d-radiative", out, samples=("kl_e_nu",), events=50), execution)
        [path] = out.glob("skims/*/*.root")
        return {key: each.tolist() for key, each in read_file(inspect(str(path), None)).items()}

    assert events("remote", Execution(scheduler=cluster)) == events("local", Execution("iterative"))


@pytest.mark.usefixtures("delphes")
def test_delphes_runs_there_with_the_drivers_lhe_file_and_with_pileup(cluster, tmp_path):
    (out := tmp_path / "driver-only").mkdir()
    (out / "events.lhe").write_text(lhe_text(3))
    pileup = Pileup(mean=2, pool=5, processes=("HardQCD:all = on", "PhaseSpace:pTHatMin = 10"))
    sample = Sample(name="w", events=3, hard_process=(), pileup=pileup)
    campaign = Campaign([sample], Collider(), out, lhe_file=out / "events.lhe", keep_delphes=True)
    with executors.start(Execution(scheduler=cluster)) as pool:
        campaign.run(pool.executor, in_flight=pool.in_flight)
    assert campaign.datasets()["w"]["metadata"]["xsec"] == pytest.approx(9.5e4)
    assert [inspect(str(path), None).entries for path in out.glob("*/w/*.root")] == [3, 3]


def test_a_run_waits_for_workers_and_follows_their_number(empty, tmp_path, capsys):
    def meet(name):
        """Return only if the other task runs at the same time."""
        (tmp_path / name).touch()
        while not ((tmp_path / "a").exists() and (tmp_path / "b").exists()):
            time.sleep(0.02)

    address = empty.scheduler_address
    with ThreadPoolExecutor(1) as driver, executors.start(Execution(scheduler=empty)) as pool:
        met = driver.submit(list, as_finished(pool.executor, meet, "ab", pool.workers))
        wait_until(lambda: "Waiting for workers" in capsys.readouterr().err)
        with worker(address, tmp_path, *BARE):
            wait_until((tmp_path / "a").exists)
            assert pool.in_flight() == 2
            with worker(address, tmp_path, *BARE):
                assert len(met.result(120)) == 2
                assert pool.in_flight() == 4


def test_a_worker_with_threads_runs_one_task_at_a_time_on_one_core(
    empty, tmp_path, capsys, monkeypatch
):
    def span(_):
        import numpy as np  # noqa: F401, PLC0415

        start = time.monotonic()
        time.sleep(0.1)
        threads = {each["num_threads"] for each in threadpoolctl.threadpool_info()}
        return start, time.monotonic(), threading.get_ident(), threads

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with (
        worker(empty.scheduler_address, tmp_path, "--no-nanny", "--nthreads", 4),
        executors.start(Execution(scheduler=empty)) as pool,
    ):
        starts, ends, idents, cores = zip(*sorted(pool.executor.map(span, range(4))), strict=True)
        wait_until(lambda: "--nthreads 1" in capsys.readouterr().err)
    assert len(set(idents)) > 1
    assert all(end <= start for end, start in zip(ends, starts[1:], strict=False))
    assert set().union(*cores) == {1}


def other_version(site):
    (site / "rarefind-9.9.dist-info").mkdir()
    (site / "rarefind-9.9.dist-info" / "METADATA").write_text("Name: rarefind\nVersion: 9.9\n")
    return "has rarefind 9.9 with"


def other_source(site):
    for name in ("analyses", "models", "processors", "simulation", "stats", "workflow"):
        [folder] = find_spec(f"rarefind.{name}").submodule_search_locations
        shutil.copytree(folder, site / "rarefind" / name, ignore=shutil.ignore_patterns("*.root"))
    with (site / "rarefind" / "stats" / "toys.py").open("a") as source:
        source.write("_BLOCK = 1000\n")
    return r"has rarefind (\S+) with the source \w+, but this run has \1 with"


def other_search(site):
    shutil.copytree(TESTS / "toy_search", site / "toy_search")
    (site / "toy_search" / "select.py").write_text("")
    return "has toy_search with the source"


def no_rarefind(site):
    (site / "rarefind.py").touch()
    return "lacks a part of this run's software"


@pytest.mark.usefixtures("toy")
@pytest.mark.parametrize("change", [other_version, other_source, other_search, no_rarefind])
def test_a_worker_of_another_release_is_refused_early_or_late(empty, tmp_path, change):
    (site := tmp_path / "theirs").mkdir()
    message, execution = change(site), Execution(scheduler=empty)
    with executors.start(execution) as pool:
        task = pool.executor.submit((tmp_path / "ran").touch)
        with worker(empty.scheduler_address, tmp_path, *BARE, first=[site]):
            with pytest.raises(InputError, match=message):
                task.result(120)
            with pytest.raises(InputError, match=message), executors.start(execution):
                pass
    assert not (tmp_path / "ran").exists()


def test_a_task_that_kills_every_worker_is_reported(empty, tmp_path):
    empty.scheduler.allowed_failures = 0
    with (
        worker(empty.scheduler_address, tmp_path, *BARE),
        executors.start(Execution(scheduler=empty)) as pool,
        pytest.raises(InputError, match=r"ended its worker .* lack of memory"),
    ):
        pool.executor.submit(signal.raise_signal, signal.SIGKILL).result(120)


def test_abandoned_tasks_leave_the_scheduler_without_noise(empty, caplog):
    with executors.start(Execution(scheduler=empty)) as pool:
        task = pool.executor.submit(int)
        wait_until(lambda: empty.scheduler.tasks)
        task.cancel()
        wait_until(lambda: not empty.scheduler.tasks)
    gc.collect()
    assert [each for each in caplog.records if each.levelname == "ERROR"] == []


def test_a_lost_scheduler_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr("rarefind.workflow.dask_cluster._CONNECT_SECONDS", 3)
    with (
        scheduler(tmp_path) as (address, own),
        executors.start(Execution(scheduler=address)) as pool,
    ):
        task = pool.executor.submit(int)
        own.kill()
        with pytest.raises(InputError, match="scheduler was lost"):
            task.result(120)


def test_the_graph_of_a_chunk_does_not_grow_with_the_datasets(toy):
    file = inspect(str(toy.folder / "phi_gamma.root"), JetSums.parts)

    def built(datasets):
        others = [replace(file, path=f"{file.path}.{each}") for each in range(1, datasets)]
        chunks = [chunk for each in (file, *others) for chunk in each.chunks(file.entries // 4)]
        calls = 0

        def count(*_):
            nonlocal calls
            calls += 1

        sys.setprofile(count)
        try:
            found = partitions(JetSums(), chunks)
        finally:
            sys.setprofile(None)
        assert [each.chunk for each in found] == chunks
        return found[-1], calls

    built(1)
    (one, _), (hundred, some), (_, twice), (_, thrice) = map(built, (1, 100, 200, 300))
    assert len(hundred.graph) == len(one.graph) <= 2
    assert len(cloudpickle.dumps(hundred)) < 1.01 * len(cloudpickle.dumps(one)) < 100_000
    assert thrice - twice == pytest.approx(twice - some, rel=0.05)
    assert len(one.compute()) == one.chunk.stop - one.chunk.start


STAND_INS = {
    "sbatch": 'print(start(["sh", sys.argv[1]]))',
    "condor_submit": """
        quoted = re.search(r'Arguments = "(.*)"', open(sys.argv[1]).read())[1]
        print(f"1 job(s) submitted to cluster {start(['sh', *shlex.split(quoted)])}.")
    """,
    "scancel": "os.killpg(int(sys.argv[1]), 9)",
    "condor_rm": "os.killpg(int(float(sys.argv[1])), 9)",
}
STAND_IN = """#!{python} -S
import os, re, shlex, subprocess, sys
def start(job):
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return subprocess.Popen(job, start_new_session=True, **quiet).pid
"""


@pytest.mark.parametrize("system", ["SLURMCluster", "HTCondorCluster"])
def test_a_batch_queue_is_handed_in_as_an_object_or_by_its_address(
    system, tmp_path, monkeypatch, capsys
):
    jobqueue = pytest.importorskip("dask_jobqueue")
    from workspaces import one_bin  # noqa: PLC0415

    from rarefind.workflow.cli import app  # noqa: PLC0415

    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(STAND_IN.format(python=sys.executable) + textwrap.dedent(body))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with getattr(jobqueue, system)(
        cores=1,
        processes=1,
        memory="4GB",
        **({"disk": "1GB"} if system == "HTCondorCluster" else {}),
        nanny=False,
        local_directory=tmp_path,
        worker_extra_args=["--host", "127.0.0.1", "--no-dashboard"],
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    ) as queue:
        if system == "HTCondorCluster":
            queue.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1000)
            with executors.start(Execution(scheduler=queue)) as pool:
                assert pool.executor.submit(os.getsid, 0).result(120) != os.getsid(0)
        else:
            queue.scale(jobs=1)
            (tmp_path / "w.json").write_text(json.dumps(one_bin(1, 3, 2)))
            limit = [
                "limit",
                str(tmp_path / "w.json"),
                "--method",
                "toys",
                "--toys",
                "200",
                "--json",
            ]
            printed = []
            for where in (["--scheduler", queue.scheduler_address], ["--executor", "iterative"]):
                app([*limit, *where], standalone_mode=False)
                printed.append(json.loads(capsys.readouterr().out))
            assert printed[0] == printed[1]
            assert queue.scheduler.n_tasks > 10
