"""The benchmarks' stock Delphes files and their skims, simulated once into results/bench."""

import json
import sys
from collections.abc import Iterable
from itertools import cycle, islice
from pathlib import Path

from rarefind.processors.errors import InputError
from rarefind.simulation.installation import Installation, find_delphes
from rarefind.workflow.executors import Execution
from rarefind.workflow.simulate import Order, simulate

FOLDER = Path("results/bench")
EVENTS = 5000
"""In each file."""


def delphes() -> Installation:
    """Return Delphes, or end the benchmark without failing."""
    try:
        return find_delphes()
    except InputError as error:
        print(f"The rest of this benchmark is left out. {error}")
        sys.exit()


def simulated() -> dict[Path, Path]:
    """Return the skim of each Delphes file, of signal and of dijets."""
    delphes()
    order = Order("ds-gamma", FOLDER, samples=("ds_gamma", "qq"), events=EVENTS, keep_delphes=True)
    listing = json.loads(simulate(order, Execution()).read_bytes())
    skims = [Path(name) for each in listing.values() for name in each["files"]]
    return {FOLDER.joinpath("delphes", *skim.parts[1:]): FOLDER / skim for skim in skims}


def repeated(files: Iterable[Path], events: int) -> list[Path]:
    """Return hard links to these files, as many as hold this number of events."""
    links = []
    for index, file in enumerate(islice(cycle(files), events // EVENTS)):
        links.append(file.with_name(f"{file.stem}.link-{index}.root"))
        if not links[-1].exists():
            links[-1].hardlink_to(file)
    return links
