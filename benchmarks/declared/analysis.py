"""Time a whole analysis with its variations, analysis.toml, beside the same in plain coffea.

python -m benchmarks.declared.analysis [ROUNDS]
"""

import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import hist

from . import coffea_analysis, runs
from .coffea_queries import CHUNK_SIZE
from .event_files import two_sizes
from .queries import axes_of

SEARCH = Path(__file__).with_name("analysis.toml")
VARIATIONS = 1 + 20 + 4
CHUNK_SIZES = (100_000, CHUNK_SIZE)
"""coffea's default, and a faster one."""


def check(theirs: dict[str, hist.Hist]) -> None:
    """Compare the last run with the peer in every variable, region and variation."""
    for name, ours in runs.last_filled().histograms.items():
        assert len(ours.axes["variation"]) == VARIATIONS
        for region in ours.axes["region"]:
            for variation in ours.axes["variation"]:
                own, other = ours[0, region, variation, :], theirs[name][region, variation, :]
                title = f"{name} in {region} with {variation}"
                runs.check_equal(own.values(flow=True), other.values(flow=True), title)
                runs.check_equal(own.variances(flow=True), other.variances(flow=True), title)


def main(rounds: int) -> None:
    """Print the time for each further event."""
    peer = coffea_analysis.Analysis(axes_of(SEARCH), SEARCH.with_name("corrections.json"))
    theirs = {}

    def in_coffea(chunk_size: int, files: Sequence[Path]) -> None:
        with redirect_stdout(io.StringIO()):
            theirs[chunk_size] = coffea_analysis.fill(peer, files, chunk_size)

    works = {"rarefind": partial(runs.fill, SEARCH, is_data=False)} | {
        f"coffea in chunks of {size:,}": partial(runs.seconds, in_coffea, size)
        for size in CHUNK_SIZES
    }
    times = runs.further_microseconds(works, *two_sizes(2), rounds)
    for histograms in theirs.values():
        check(histograms)
    own = times.pop("rarefind")
    peers = "; ".join(f"{name} {time:.2f} ({time / own:.2f}x)" for name, time in times.items())
    print(f"A whole analysis, µs an event: rarefind {own:.2f}; {peers}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
