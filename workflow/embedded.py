"""The embedded data of a search, for settings that change only some of its samples."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from .executors import Execution
from .run_folder import exclusive, publish
from .search import Simulation
from .simulate import Order, simulate

_LISTING = "with-embedded.json"


def complete_embedded(
    embedded: Path, nominal: Simulation, own: Simulation, order: Order, execution: Execution
) -> Path:
    """Simulate the samples that differ from the embedded ones, and return a listing of both.

    The embedded backgrounds are thinned from far more events than the demo would simulate.
    """
    replaced = {each.name for each in nominal.samples if each not in own.samples}
    datasets = {
        name: entry for name, entry in read_listing(embedded).items() if name not in replaced
    }
    names = tuple(
        each.name
        for each in own.samples
        if each.labels.get("study") in order.studies
        or ("study" not in each.labels and each not in nominal.samples)
    )
    if names:
        simulated = read_listing(simulate(replace(order, samples=names), execution))
        datasets |= {name: simulated[name] for name in names}
    with exclusive(order.out):
        publish(order.out, {_LISTING: json.dumps(datasets, indent=1)}, keep_others=True)
    return order.out / _LISTING


def read_listing(listing: Path) -> dict[str, Any]:
    """Return a dataset JSON that rarefind wrote, with absolute paths."""
    return {
        name: entry | {"files": [str((listing.parent / each).resolve()) for each in entry["files"]]}
        for name, entry in json.loads(listing.read_bytes()).items()
    }
