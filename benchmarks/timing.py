"""Times a call or a command beside its peer."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


def best_times(*calls: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Return each call's least CPU time. The calls take turns, so that they share any noise."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            started = time.process_time()
            call()
            best[index] = min(best[index], time.process_time() - started)
    return best


class Seconds(NamedTuple):
    """The time of a command; ``cpu`` includes the processes that it started."""

    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"


def time_command(*words: object, repeats: int = 1, **options: Any) -> Seconds:
    """Return the best time of a command, which must succeed."""
    times = []
    for _ in range(repeats):
        started, before = time.monotonic(), os.times()
        finished = subprocess.run(
            list(map(str, words)), capture_output=True, check=False, **options
        )
        if finished.returncode:
            raise RuntimeError(finished.stderr.decode())
        times.append(Seconds(time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4])))
    return Seconds(*map(min, zip(*times, strict=True)))


def rarefind(*words: object, repeats: int = 1) -> Seconds:
    """Return the best time of a rarefind command."""
    return time_command(Path(sys.executable).with_name("rarefind"), *words, repeats=repeats)


def compare_commands(title: str, own: Seconds, peer_name: str, peer: Seconds) -> None:
    """Print both times and their ratios."""
    ratios = f"{peer.wall / own.wall:.2f}x, in CPU {peer.cpu / own.cpu:.2f}x"
    print(f"{title}: {own}; {peer_name}: {peer}; {ratios}", flush=True)
