"""Time a whole analysis with its variations, analysis.toml, beside the same in plain coffea.

python -m benchmarks.declared.analysis
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from . import coffea_analysis, runs
from .coffea_queries import CHUNK_SIZE
from .event_files import LARGE, SMALL, event_file, large_files
from .queries import axes_of

SEARCH = Path(__file__).with_name("analysis.toml")
VARIATIONS = 1 + 20 + 4


def main() -> None:
    """Check every histogram in every variation, and print the times."""
    peer = coffea_analysis.Analysis(axes_of(SEARCH), SEARCH.with_name("corrections.json"))
    theirs = {}

    def in_coffea(files: Sequence[Path]) -> None:
        theirs.update(coffea_analysis.fill(peer, files, CHUNK_SIZE))

    works = {
        "rarefind": partial(runs.fill, SEARCH, is_data=False),
        "coffea": partial(runs.seconds, in_coffea),
    }
    times = runs.further_microseconds(works, [event_file(SMALL)], large_files(1), LARGE - SMALL, 3)
    for name, ours in runs.last_filled().histograms.items():
        assert len(ours.axes["variation"]) == VARIATIONS
        for region in ours.axes["region"]:
            for variation in ours.axes["variation"]:
                own, other = ours[0, region, variation, :], theirs[name][region, variation, :]
                title = f"{name} in {region} with {variation}"
                runs.check_equal(own.values(flow=True), other.values(flow=True), title)
                runs.check_equal(own.variances(flow=True), other.variances(flow=True), title)
    own, other = times.values()
    print(
        f"A whole analysis, µs an event: rarefind {own:.2f}, coffea {other:.2f}; {other / own:.2f}x"
    )


if __name__ == "__main__":
    main()
