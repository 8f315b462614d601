"""Stage 2: train the paper's networks and the XGBoost baseline."""

import shutil
from pathlib import Path

import numpy as np

from ...models.errors import TrainingError
from ...models.examples import Examples, Shards
from ...models.specs import Job
from ...workflow.events import Part
from ...workflow.stages import Run
from ...workflow.trained import Course, train_all
from .events import read_shards
from .jets import TAGGERS, TRAINING_BACKGROUNDS, JetClass, classify, model_inputs
from .settings import Settings

_COST = {"bdt": 0.1, "dnn": 0.1, "cnn": 1, "combined": 1}
"""Relative training times, for the progress bar."""


def run(stage: Run[Settings]) -> None:
    """Train the taggers side by side, one on each worker."""
    scratch = stage.folder / "scratch"
    shards = _write_examples(stage, scratch)
    settings = stage.settings
    courses = {
        name: Course(
            Job(tagger.spec, settings.training, settings.seed, settings.device),
            shards[tagger.against],
            _COST[tagger.kind],
        )
        for name, tagger in TAGGERS.items()
    }
    train_all(stage, courses, scratch)
    shutil.rmtree(scratch)


def _write_examples(stage: Run[Settings], folder: Path) -> dict[str, Shards]:
    folder.mkdir(exist_ok=True)
    parts = (Part.TRAIN, Part.VALIDATION)
    paths: dict[tuple[str, Part], list[Path]] = {
        (against, part): [] for against in TRAINING_BACKGROUNDS for part in parts
    }
    for index, events in enumerate(read_shards(stage)):
        event, label = events.owners("jets"), classify(events, stage.settings.processes)
        emphasis = np.where(label == JetClass.SINGLET, stage.settings.processes.singlet_weight, 1)
        for (against, part), written in paths.items():
            wanted = np.isin(label, (JetClass.SIGNAL, *TRAINING_BACKGROUNDS[against]))
            chosen = wanted & (events.part[event] == part)
            examples = Examples(
                **vars(model_inputs(events, chosen)),
                target=(label[chosen] == JetClass.SIGNAL).astype(np.int8),
                weight=(events.unit_weight[event] * emphasis)[chosen],
            )
            written.append(folder / f"{against}-{part.name.lower()}-{index}.safetensors")
            examples.save(written[-1])
    shards = {
        against: Shards(tuple(paths[against, Part.TRAIN]), tuple(paths[against, Part.VALIDATION]))
        for against in TRAINING_BACKGROUNDS
    }
    for against, each in reversed(shards.items()):
        try:
            each.check()
        except TrainingError as error:
            raise TrainingError(
                f"Ds against {against} jets: {error} Check the datasets' processes and the jet "
                "cuts, or give more events."
            ) from None
    return shards
