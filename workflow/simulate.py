"""``rarefind simulate``: a search's samples, as skims with their dataset JSON."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..processors.errors import InputError, suggest
from ..simulation.bes3.channels import Channel
from ..simulation.bes3.recipes import CharmSample
from ..simulation.campaign import Campaign
from ..simulation.neighbours import check_neighbours
from ..simulation.recipes import BaseSample
from . import executors
from .executors import Execution
from .progress import console, track
from .run_folder import DATASETS, exclusive, publish, refuse_foreign
from .search import STANDARD_PRESET, load_search
from .settings import configured


@dataclass(frozen=True)
class Order:
    """What the user asked to simulate. No ``samples`` means all, or with a file the first."""

    search: str
    out: Path
    preset: str = STANDARD_PRESET
    samples: tuple[str, ...] = ()
    events: int | None = None
    lhe: Path | None = None
    seed: int = 0
    keep_delphes: bool = False
    form_factors: Path | None = None
    config: Path | None = None
    studies: tuple[str, ...] = ()
    """Their samples join those of the search."""


def simulate(order: Order, execution: Execution) -> Path:
    """Simulate what the folder lacks, and return its dataset JSON, which keeps other samples."""
    search = load_search(order.search)
    settings = configured(search.preset(order.preset).settings, order.config)
    studies = (*order.studies, *settings.studies)
    search.check_studies(studies)
    collider, samples = search.simulation(order.preset, settings)
    campaign = Campaign(
        _chosen(order, samples, studies),
        collider,
        order.out,
        seed=order.seed,
        lhe_file=order.lhe,
        keep_delphes=order.keep_delphes,
        matching_scale=settings.simulation.matching_scale,
    )
    refuse_foreign(order.out, [DATASETS])
    listing = order.out / DATASETS
    with exclusive(order.out):
        earlier = json.loads(listing.read_bytes()) if listing.exists() else {}
        check_neighbours(campaign, earlier)
        finish_campaign(campaign, execution)
        listed = json.dumps(earlier | campaign.datasets(), indent=1)
        publish(order.out, {DATASETS: listed}, keep_others=True)
    console.print(f"Wrote {listing}")
    return listing


def finish_campaign(campaign: Campaign, execution: Execution) -> None:
    """Simulate the batches that are missing, in a folder that no other run is using."""
    campaign.remove_leftovers()
    if events := sum(batch.events for batch in campaign.pending()):
        console.print(f"simulate: {events:,} events to go")
        with executors.start(execution) as pool, track("simulating", events) as advance:
            campaign.run(pool.executor, in_flight=pool.in_flight, advance=advance)


def _chosen(
    order: Order, offered: Sequence[BaseSample], studies: tuple[str, ...]
) -> list[BaseSample]:
    known = {each.name: each for each in offered}
    usual = [each.name for each in offered if each.labels.get("study") in {None, *studies}]
    replaces = "--lhe" if order.lhe else "--form-factors" if order.form_factors else None
    names = list(dict.fromkeys(order.samples)) or usual[: 1 if replaces else None]
    if order.lhe:
        known |= {sample.name: sample for sample in _at_other_masses(names, offered)}
    for name in names:
        if name not in known:
            raise InputError(f"There is no sample {name!r}. {suggest(name, known)}")
    if replaces and len(names) > 1:
        raise InputError(f"{replaces} replaces the process of one sample: name one in --samples.")
    events = order.events or (sys.maxsize if order.lhe else None)
    samples = [
        known[name].model_copy(update={"events": events} if events else {}) for name in names
    ]
    return [_with_table(samples[0], order.form_factors)] if order.form_factors else samples


def _at_other_masses(names: Sequence[str], offered: Sequence[BaseSample]) -> Iterator[BaseSample]:
    """Yield a sample for each name such as zprime_2500, since an LHE file may have any mass."""
    resonances = {
        sample.labels.get("process"): sample for sample in offered if "mass" in sample.labels
    }
    for name in set(names) - {sample.name for sample in offered}:
        parts = re.fullmatch(r"(.+)_([1-9]\d*)", name)
        if parts and (sample := resonances.get(parts[1])):
            metadata = sample.metadata | {"mass": int(parts[2])}
            yield sample.model_copy(update={"name": name, "metadata": metadata})


def _with_table(sample: BaseSample, table: Path) -> BaseSample:
    from .form_factors import read_form_factors  # noqa: PLC0415 - It loads pandas.

    if not isinstance(sample, CharmSample) or Channel.GAMMA_E_NU not in sample.second:
        raise InputError(f"--form-factors is for D+ -> gamma e nu, which {sample.name} lacks.")
    return sample.model_copy(update={"form_factors": read_form_factors(table)})
