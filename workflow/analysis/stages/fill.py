"""The stage ``fill``: the search's processor on all events, with all variations."""

from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from ....processors.errors import InputError
from ...sources import source_hash
from ...stages import Run
from ...totals import Totals
from ..filled import ALL_EVENTS, Filled, FilledDataset
from ..learning import load_scorers
from ..passes.copies import refuse_copies
from ..passes.duplicates import read_duplicates, refuse_unequal_selections
from ..passes.ledger import Codec, file_key
from ..passes.running import Pass
from ..selection.processor import SearchProcessor
from . import declaration_of
from .fill_output import write_filled

_COST_OF_SCORING = 10


def run(stage: Run[Any]) -> None:
    """Store each dataset's histograms and totals."""
    declaration, duplicates = declaration_of(stage), read_duplicates(stage)
    refuse_unequal_selections(stage)
    collisions = [dataset for dataset in stage.datasets if dataset.is_data]
    scorers = load_scorers(stage) if declaration.models else None
    filling = Pass(
        stage,
        "filling",
        [*stage.datasets, *stage.varied_datasets],
        SearchProcessor(declaration, scorers, tracks_overlaps=bool(collisions)),
        Codec(Filled.to_bytes, Filled.from_bytes),
        dropped=duplicates,
        cost=_COST_OF_SCORING if declaration.models else 1,
    )
    datasets = {name: FilledDataset(*outcome) for name, outcome in filling.run().items()}
    refuse_copies(filling.sketches())
    read = [datasets[dataset.name].totals for dataset in collisions]
    if any(totals.entries for totals in read) and all(t.rejected == t.entries for t in read):
        raise InputError(
            "No event of the collision data passes events.luminosity_mask, events.triggers and "
            "events.flags."
        )
    for dataset in collisions:
        keys = (file_key(opened.file) for opened in filling.opened.files[dataset.name])
        repeated = sum(len(duplicates.get(key, ())) for key in keys)
        whole = datasets[dataset.name]
        datasets[dataset.name] = replace(whole, totals=_as_shown(whole, repeated))
    write_filled(stage, datasets)
    # The fit has in its own settings all else that decides the histograms which it takes.
    skipped = [sorted(dataset.totals.skipped_files) for dataset in datasets.values()]
    stage.sum_up(to_json([source_hash(__name__), skipped]))


def _as_shown(collisions: FilledDataset, duplicates: int) -> Totals:
    """Return the totals without the blinded events, which the cutflow lacks too."""
    totals = collisions.totals
    hidden = totals.entries - duplicates - int(collisions.filled.cutflow_events[ALL_EVENTS])
    return replace(
        totals,
        events=totals.events - hidden,
        entries=totals.entries - hidden,
        sum_weights=totals.sum_weights - hidden,
        duplicates=duplicates,
    )
