"""Time and peak memory of ds-gamma's processing and training, at 1 and 10 times its standard size.

Usage: scaling.py [DATASETS.json]. The files, by default the embedded ones, are copied until they
hold that many events. Each model trains for one epoch, since more take no more memory.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import psutil

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file
from rarefind.processors.identity import hash_numbers
from rarefind.workflow.embedded import read_listing

CONFIG = "[training]\nepochs = 1\ntrees = 20\n[transformer.training]\nepochs = 1\ntrees = 20\n"
STAGES = {"processing": "select", "training": "train-transformer"}


def copied(listing: dict, copies: int, folder: Path) -> Path:
    """Return a dataset JSON in which each file stands this many times, under other identities."""
    grown = {}
    for name, entry in listing.items():
        grown[name] = entry | {"files": []}
        for index, path in enumerate(entry["files"] * copies):
            columns = read_file(file := inspect(path, None))
            identity = ak.to_numpy(columns["identity"])
            columns["identity"] = ak.Array(hash_numbers(identity, np.full(len(identity), index)))
            (copy := folder / f"{name}-{index}.root").write_bytes(
                skim.to_bytes(columns, file.header)
            )
            grown[name]["files"].append(str(copy))
    (folder / "datasets.json").write_text(json.dumps(grown))
    return folder / "datasets.json"


def watched(command: list) -> tuple[float, float, float]:
    """Return a command's wall and CPU seconds, and the peak of all its processes' memory in GB."""
    started, cpu, peak = time.monotonic(), {}, 0
    driver = psutil.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error):
            processes = [driver, *driver.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in processes))
            cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
        time.sleep(0.1)
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    return time.monotonic() - started, sum(cpu.values()), peak / 1e9


def main() -> None:
    """Print a row for each size and stage."""
    listing = read_listing(Path(sys.argv[1]) if len(sys.argv) > 1 else SEARCH.demo_datasets)
    listing = {name: each for name, each in listing.items() if "study" not in each["metadata"]}
    stored = sum(inspect(path, ()).entries for each in listing.values() for path in each["files"])
    samples = SEARCH.preset("standard").samples
    standard = sum(each.events for each in samples if "study" not in each.labels)
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder, copies = Path(name), times * max(round(standard / stored), 1)
            (folder / "config.toml").write_text(CONFIG)
            command = [Path(sys.executable).with_name("rarefind"), "ds-gamma", "--workers", "2"]
            command += ["--datasets", copied(listing, copies, folder), "--out", folder / "run"]
            for work, stage in STAGES.items():
                options = ["--config", folder / "config.toml", "--until", stage]
                wall, cpu, peak = watched([*command, *options])
                print(
                    f"{copies * stored:>10,} events, {work:<10}: {wall:6.0f} s, {cpu:6.0f} s of "
                    f"CPU, {peak:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
