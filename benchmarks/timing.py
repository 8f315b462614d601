"""Times a call beside its peer."""

import time
from collections.abc import Callable
from typing import Any


def best_times(*calls: Callable[[], Any], repeats: int = 5) -> list[float]:
    """Return each call's least CPU time. The calls take turns, so that they share any noise."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            started = time.process_time()
            call()
            best[index] = min(best[index], time.process_time() - started)
    return best
