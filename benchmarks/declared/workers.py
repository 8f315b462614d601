"""Time analysis.toml on 10 million events with two workers beside one. It needs two idle cores.

python -m benchmarks.declared.workers [futures] [dask]
"""

import contextlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from .analysis import SEARCH
from .event_files import FOLDER, large_files, write_listing
from .runs import RUN, last_filled


class Moment(NamedTuple):
    """The seconds that a command has taken so far, and the memory of all its processes in GB."""

    wall: float
    driver: float
    workers: float
    memory: float


def watched(files: list[Path], executor: str, workers: int) -> list[Moment]:
    """Run the analysis until its histograms are filled, and look at it ten times a second."""
    shutil.rmtree(RUN, ignore_errors=True)
    listing = write_listing(FOLDER / "datasets.json", files, is_data=False)
    command = [Path(sys.executable).with_name("rarefind"), "run", SEARCH, "--datasets", listing]
    command += ["--out", RUN, "--until", "fill", "--executor", executor, "--workers", str(workers)]
    started, seconds, moments = time.monotonic(), {}, []
    driver = psutil.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    while not moments or driver.poll() is None:
        time.sleep(0.1)
        with contextlib.suppress(psutil.Error):
            children = driver.children(recursive=True)
            seconds |= {child.pid: sum(child.cpu_times()[:2]) for child in children}
            memory = sum(process.memory_info().rss for process in [driver, *children]) / 1e9
            spent = sum(driver.cpu_times()[:2]), sum(seconds.values())
            moments.append(Moment(time.monotonic() - started, *spent, memory))
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    return moments


def driver_share(long: list[Moment], short: list[Moment]) -> float:
    """Return the driver's share of the CPU time, once the workers are as far as in a short run."""
    first, last = next(now for now in long if now.workers >= short[-1].workers), long[-1]
    driver = last.driver - first.driver
    return driver / (driver + last.workers - first.workers)


def compare(executor: str, files: list[Path]) -> None:
    """Print the gain of a second worker, the driver's share and the peak memory."""
    short, long, sums = {}, {}, []
    for workers in (1, 2):
        short[workers] = watched(files[:1], executor, workers)
        long[workers] = watched(files, executor, workers)
        sums.append([bins.values(flow=True).ravel() for bins in last_filled().histograms.values()])
    np.testing.assert_allclose(*map(np.concatenate, sums), rtol=1e-9)
    one, two = (long[workers][-1].wall for workers in (1, 2))
    further = (one - short[1][-1].wall) / (two - short[2][-1].wall)
    low, high = (max(now.memory for now in moments) for moments in (short[2], long[2]))
    print(
        f"{len(files)} million events, {executor}: one worker {one:.1f} s, two {two:.1f} s; "
        f"{one / two:.2f}x, after the first million {further:.2f}x; the driver takes "
        f"{driver_share(long[2], short[2]):.2%} of the CPU time after start-up; peak memory "
        f"{high:.2f} GB, and {low:.2f} GB for one million",
        flush=True,
    )


if __name__ == "__main__":
    ten_million = large_files(10)
    watched(ten_million[:1], "iterative", 1)  # Compiles.
    for name in sys.argv[1:] or ("futures", "dask"):
        compare(name, ten_million)
