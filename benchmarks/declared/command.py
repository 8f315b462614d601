"""Time the whole of ``rarefind run`` on 100,000 events beside a coffea script.

python -m benchmarks.declared.command
"""

import shutil
import sys
from pathlib import Path

import uproot

from ..timing import Seconds, compare_commands, rarefind, time_command
from .event_files import FOLDER, SMALL, event_file, write_listing
from .queries import EXAMPLES
from .runs import RUN, check_equal

PEER = Path(__file__).with_name("coffea_plot.py")
ROUNDS = 5


def compare(title: str, events: Path) -> None:
    """Print the least times. The first round, which may compile, cannot be among them."""
    listing = write_listing(FOLDER / "datasets.json", [events], is_data=True)
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(RUN, ignore_errors=True)
        own = rarefind("run", EXAMPLES / "adl" / "q5.toml", "--datasets", listing, "--out", RUN)
        rounds.append((own, time_command(sys.executable, PEER, events, FOLDER)))
    ours, theirs = (
        uproot.open({folder / "histograms.root": "all/met/data"}) for folder in (RUN, FOLDER)
    )
    check_equal(ours.values(flow=True), theirs.values(flow=True), title)
    own, peer = (
        Seconds(*map(min, zip(*times, strict=True))) for times in zip(*rounds, strict=True)
    )
    compare_commands(title, own, "coffea", peer)


if __name__ == "__main__":
    compare(f"{SMALL:,} events", event_file(SMALL))
    compare(f"{SMALL:,} events, 1,000 more branches", event_file(SMALL, triggers=1000))
