"""The manual's recipes, on a batch system with one slot, a queue and a walltime."""

import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import pytest

from rarefind.processors.tasks import as_finished
from rarefind.workflow import executors, runner
from rarefind.workflow.executors import Execution

MANUAL = Path(__file__).parents[1] / "docs" / "clusters.md"
FASTER = {  # Dask's clocks run ten times as fast, so the queue's second stands for ten.
    "distributed.adaptive.interval": "100ms",
    "distributed.deploy.lost-worker-timeout": "1500ms",
    # A task may wait through several walltimes of a second, but not of four hours.
    "distributed.scheduler.allowed-failures": 100,
}
SUBMIT = """#!{python} -S
import re, shlex, subprocess, sys
script = open(sys.argv[1]).read()
if quoted := re.search(r'Arguments = "(.*)"', script):
    script = shlex.split(quoted[1])[-1]
quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
job = subprocess.Popen(["{folder}/job", script], start_new_session=True, **quiet)
print(f"1 job(s) submitted to cluster {{job.pid}}." if quoted else job.pid)
"""
# The walltime starts with the job's first task, however long Python takes to start here.
JOB = """#!/bin/sh
sleep 1
until mkdir {folder}/slot; do sleep 0.2; done
trap 'rmdir {folder}/slot; kill -KILL -$$' TERM EXIT
sh -c "$1" &
until [ -e {folder}/busy-$$ ]; do sleep 0.1; done
sleep 1
"""
CANCEL = """#!/bin/sh
kill -TERM -"${{1%.*}}"
"""
TASKS = 8


@pytest.fixture
def batch_system(tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    programs = {"sbatch": SUBMIT, "condor_submit": SUBMIT, "scancel": CANCEL, "condor_rm": CANCEL}
    for name, text in (programs | {"job": JOB}).items():
        (tmp_path / name).write_text(text.format(python=sys.executable, folder=tmp_path))
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    site = {
        "local-directory": str(tmp_path),
        "worker-extra-args": ["--host", "127.0.0.1", "--no-dashboard"],
        "scheduler-options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    }
    settings = {
        f"jobqueue.{system}.{key}": value
        for system in ("slurm", "htcondor")
        for key, value in site.items()
    }
    with dask.config.set(FASTER | settings):
        yield tmp_path


@pytest.mark.parametrize("cluster_class", ["SLURMCluster", "HTCondorCluster"])
def test_a_recipe_outlasts_the_queue_and_the_walltime(
    cluster_class, batch_system, monkeypatch, capsys
):
    jobs = {}

    def task(_number):
        (batch_system / f"busy-{os.getsid(0)}").touch()
        time.sleep(0.25)
        return os.getsid(0)

    def work(execution):
        with ThreadPoolExecutor(1) as driver, executors.start(execution) as pool:
            results = as_finished(pool.executor, task, range(TASKS), pool.in_flight)
            jobs.update(driver.submit(dict, results).result(180))

    # In place of the search, and of the command that would get the printed address.
    monkeypatch.setattr(runner, "run_search", lambda request: work(request.execution))
    monkeypatch.setattr(
        signal, "pause", lambda: work(Execution(scheduler=capsys.readouterr().out.strip()))
    )
    blocks = re.findall(r"```py\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    [recipe] = (code for code in blocks if cluster_class in code)
    exec(recipe, {})
    assert sorted(jobs) == list(range(TASKS))
    assert len(set(jobs.values())) > 1
