"""Trains any taggers on the labelled jets of some shards."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...models.balancing import balance
from ...models.errors import TrainingError
from ...models.examples import Examples, Shards
from ...models.model import Model
from ...models.specs import Job
from ...processors.jagged import flat
from ...workflow.events import Events, Part
from ...workflow.stages import Run, write_array
from ...workflow.trained import MODELS, Course, train_all
from .inputs import model_inputs
from .jets import JetClass, chosen_jets, classify
from .settings import Settings
from .taggers import Tagger

_QUICK = {"bdt": 0.1, "dnn": 0.1}
"""Relative training times, for the progress bar."""
_PARTS = (Part.TRAIN, Part.VALIDATION)
_PT = ".pt.npy"
_SPECTRUM_JETS = 300_000


def train_taggers(
    stage: Run[Settings], taggers: Mapping[str, Tagger], shards: Iterable[Events]
) -> dict[str, Model]:
    """Train the taggers side by side, one on each worker, and publish each under its name."""
    settings = stage.settings
    examples = _write_examples(stage, taggers, shards)
    for name, tagger in reversed(list(taggers.items())):
        try:
            examples[name].check(tagger.spec)
        except TrainingError as error:
            against = " and ".join(each.name.lower() for each in tagger.against)
            raise TrainingError(
                f"{settings.signal.symbol} against {against} jets: {error} Check the datasets' "
                "processes, signal.meson and the jet cuts, or give more events."
            ) from None
    courses = {
        name: Course(
            Job(spec, training, settings.seed, settings.device),
            examples[name],
            _QUICK.get(spec.kind, 1),
        )
        for name, (spec, training, *_) in taggers.items()
    }
    train_all(stage, courses, stage.scratch)
    return {name: Model.load(stage.public / MODELS, name) for name in taggers}


def _write_examples(
    stage: Run[Settings], taggers: Mapping[str, Tagger], shards: Iterable[Events]
) -> dict[str, Shards]:
    """Write each shard's examples once for all taggers that take the same ones."""
    first: dict[object, str] = {}
    owner = {
        name: first.setdefault((tagger.spec.features, tagger.against, tagger.balance_pt), name)
        for name, tagger in taggers.items()
    }
    files: dict[tuple[str, Part], list[Path]] = defaultdict(list)
    for index, events in enumerate(shards):
        event, label = events.owners("jets"), classify(events, stage.settings)
        emphasis = np.where(label == JetClass.SINGLET, stage.settings.processes.singlet_weight, 1)
        weight, pt = events.unit_weight[event] * emphasis, flat(events.rows["jets", "pt"])
        for name in first.values():
            for part in _PARTS:
                chosen = np.isin(label, (JetClass.SIGNAL, *taggers[name].against))
                chosen &= events.part[event] == part
                inputs = model_inputs(chosen_jets(events, chosen), taggers[name].spec)
                target = (label[chosen] == JetClass.SIGNAL).astype(np.int8)
                path = stage.scratch / f"{name}-{part.name}-{index}.safetensors"
                inputs.labelled(target, weight[chosen]).save(path)
                write_array(path.with_suffix(_PT), pt[chosen])
                files[name, part].append(path)
    sets = {
        name: Shards(tuple(files[name, Part.TRAIN]), tuple(files[name, Part.VALIDATION]))
        for name in first.values()
    }
    for name, own in sets.items():
        if taggers[name].balance_pt:
            _balance_pt(own)
    return {name: sets[owner[name]] for name in taggers}


def _balance_pt(shards: Shards) -> None:
    """Rewrite the weights. A shard is a random draw, so the first ones give the spectra."""
    sample = []
    for path in shards.train:
        examples = Examples.load(path)
        sample.append((np.load(path.with_suffix(_PT)), examples.target, examples.weight))
        if sum(len(each[0]) for each in sample) >= _SPECTRUM_JETS:
            break
    pt, target, weight = map(np.concatenate, zip(*sample, strict=True))
    if len(np.unique(target[weight != 0])) < 2:
        return
    factor = balance(pt, target, weight)
    for path in (*shards.train, *shards.validation):
        examples = Examples.load(path)
        weight = examples.weight * factor(np.load(path.with_suffix(_PT)), examples.target)
        replace(examples, weight=weight).save(path)
