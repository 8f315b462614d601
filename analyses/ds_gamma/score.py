"""Stage 5: score every jet that the limits may use."""

from collections.abc import Iterator

import awkward as ak
import numpy as np

from ...processors.jagged import Vector
from ...workflow.events import Part, all_kinds, shard_count
from ...workflow.progress import track
from ...workflow.stages import Run, write_array
from .events import read_shards, scores_name
from .jets import chosen_jets
from .scoring import score_jets
from .settings import Settings
from .taggers import BEST, REFERENCE, load_taggers


def run(stage: Run[Settings]) -> None:
    """Write both taggers' score for each jet of each shard; jets of training events get NaN."""
    models = load_taggers(stage, REFERENCE, BEST)
    places: list[tuple[str, int, Vector]] = []

    def jets() -> Iterator[ak.Array]:
        for kind in all_kinds(stage):
            for index, events in enumerate(read_shards(stage, kind)):
                chosen = (events.part != Part.TRAIN)[events.owners("jets")]
                places.append((kind, index, chosen))
                yield chosen_jets(events, chosen)

    shards = sum(shard_count(stage, kind) for kind in all_kinds(stage))
    with track("scoring", shards * len(models)) as advance:
        for (number, name), found in score_jets(stage, models, jets()):
            kind, index, chosen = places[number]
            scores = np.full(len(chosen), np.nan)
            scores[chosen] = found
            write_array(stage.folder / scores_name(name, kind, index), scores)
            advance(1)
