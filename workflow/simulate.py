"""``rarefind simulate``: a search's samples, as skims with their dataset JSON."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from ..processors.errors import InputError, suggest
from ..simulation.campaign import Campaign
from ..simulation.recipes import Sample
from . import executors
from .executors import Execution
from .progress import console, track
from .run_folder import DATASETS, exclusive, publish, refuse_foreign
from .search import STANDARD_PRESET, load_search


@dataclass(frozen=True)
class Order:
    """What the user asked to simulate. No ``samples`` means all, or the first for an LHE file."""

    search: str
    out: Path
    preset: str = STANDARD_PRESET
    samples: tuple[str, ...] = ()
    events: int | None = None
    lhe: Path | None = None
    seed: int = 0
    keep_delphes: bool = False


def simulate(order: Order, execution: Execution) -> Path:
    """Simulate what the folder lacks, and return its dataset JSON, which keeps other samples."""
    campaign = Campaign(
        _samples(order),
        load_search(order.search).collider,
        order.out,
        seed=order.seed,
        lhe_file=order.lhe,
        keep_delphes=order.keep_delphes,
    )
    refuse_foreign(order.out, [DATASETS])
    listing = order.out / DATASETS
    with exclusive(order.out):
        if events := sum(batch.events for batch in campaign.pending()):
            console.print(f"simulate: {events:,} events to go")
            with executors.start(execution) as pool, track("simulating", events) as advance:
                campaign.run(pool.executor, in_flight=pool.in_flight, advance=advance)
        earlier = json.loads(listing.read_bytes()) if listing.exists() else {}
        listed = json.dumps(earlier | campaign.datasets(), indent=1)
        publish(order.out, {DATASETS: listed}, keep_others=True)
    console.print(f"Wrote {listing}")
    return listing


def _samples(order: Order) -> list[Sample]:
    known = {each.name: each for each in load_search(order.search).preset(order.preset).samples}
    names = list(dict.fromkeys(order.samples)) or list(known)[: 1 if order.lhe else None]
    for name in names:
        if name not in known:
            raise InputError(f"There is no sample {name!r}. {suggest(name, known)}")
    if order.lhe and len(names) > 1:
        raise InputError("--lhe replaces the hard process of one sample: name one in --samples.")
    events = order.events or (sys.maxsize if order.lhe else None)
    return [known[name].model_copy(update={"events": events} if events else {}) for name in names]
