"""Trains every fold of every model, and flattens the scores of those with ``flat_in``."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .....models.examples import Shards
from .....models.model import Model
from .....models.protected import MIN_EVENTS, effective_events
from .....models.quantile_map import QuantileMap
from .....models.specs import Job
from .....processors.expressions.formula import PlacedError
from .....processors.jagged import Vector
from .....processors.tasks import as_finished
from ....stages import Run
from ....trained import MODELS, Course, train_all
from ...declaration import DeclaredModel
from ...declaration.models import LEARNERS, Learner
from ...stages import declaration_of
from ..folds import (
    Description,
    FoldedModel,
    fold_of,
    member_name,
    save_description,
    validation_fold,
)
from ..inputs import label_of
from ..names import points_of
from .classes import Classes, Mixture
from .jobs import is_quick, specs_of, training_of
from .rows import Rows

_LEAST_PER_FOLD = 10
"""Of each class."""
_COSTS = {"bdt": 1, "dense": 1, "module": 2, "transformer": 30}


def train_models(stage: Run[Any]) -> None:
    """Publish the members and the description of each model."""
    declaration = declaration_of(stage)
    classes = {name: Classes.of(stage, name) for name in declaration.models}
    courses: dict[str, Course] = {}
    for name in declaration.models:
        courses |= _courses(stage, name, classes[name])
    is_small = all(
        is_quick(model, sum(classes[name].stored.index.counts))
        for name, model in declaration.models.items()
    )
    stage = replace(stage, pool=stage.pool.for_job(is_small=is_small))
    longest_first = sorted(courses.items(), key=lambda item: -item[1].cost)
    train_all(stage, dict(longest_first), stage.scratch)
    for name, model in declaration.models.items():
        description = _description(model)
        if model.flat_in is not None:
            description = _with_maps(stage, name, description, classes[name], courses)
        save_description(stage.public / MODELS, name, description)


def _description(model: DeclaredModel) -> Description:
    parameters = next(iter(model.points.values())) if model.parameterised else {}
    return Description(folds=model.folds, parameters=(*parameters,), points=(*points_of(model),))


def _courses(stage: Run[Any], name: str, classes: Classes) -> dict[str, Course]:
    declaration = declaration_of(stage)
    model = declaration.models[name]
    files = _write_examples(name, model, classes, stage.scratch / "examples" / name)
    events = sum(classes.stored.index.counts) * (model.folds - 2) // model.folds
    specs = specs_of(name, model, _description(model).parameters, events)
    seeds = np.random.SeedSequence(declaration.seed).generate_state(model.folds)
    if module := specs["network"].blueprint:
        _refuse_untold_module(name, model, classes, module.columns, len(specs["network"].features))
    courses = {}
    for fold in range(model.folds):
        validation = validation_fold(fold, model.folds)
        others = [other for other in range(model.folds) if other not in {fold, validation}]
        shards = Shards(
            tuple(path for other in others for path in files[other]), (*files[validation],)
        )
        for learner, spec in specs.items():
            job = Job(spec, training_of(model, events), int(seeds[fold]), declaration.device)
            courses[member_name(name, learner, fold)] = Course(
                job, shards, _COSTS[spec.kind] * events
            )
    return courses


def _refuse_untold_module(
    name: str, model: DeclaredModel, classes: Classes, columns: int, features: int
) -> None:
    """Raise if an input is ever missing, but the user's module takes no flags."""
    if (
        columns < features
        and (missing := np.flatnonzero(np.isnan(classes.sample().table.values).any(0))).size
    ):
        raise PlacedError(
            f"The input {label_of(model.inputs[missing[0]])} is missing in some events. Let the "
            f"module take {features} columns, of which the second half are the flags, or give the "
            "input a value with default(x, value).",
            ("models", name, "module"),
        )


def _write_examples(
    name: str, model: DeclaredModel, classes: Classes, folder: Path
) -> list[list[Path]]:
    """Return each fold's files. A fold's weights come from its own events, and from no other's."""
    sample = classes.sample()
    folds, per_fold = (
        fold_of(sample.identity, model.folds),
        sum(classes.stored.index.counts) // model.folds,
    )
    mixtures: list[Mixture] = []
    weighers: list[Callable[[Rows], Vector]] = []
    for fold in range(model.folds):
        part = sample.take(folds == fold)
        _refuse_too_few(name, model, classes, sample, part)
        mixtures.append(classes.mixture(part))
        weighers.append(
            mixtures[-1].training_weights(part, per_fold, flat=model.flat_in is not None)
        )
    parameters, files = np.array(points_of(model)), [list[Path]() for _ in mixtures]
    folder.mkdir(parents=True, exist_ok=True)
    for number, shard in enumerate(classes.stored.shards(classes.scales)):
        folds = fold_of(shard.identity, model.folds)
        for fold, (mixture, weigh) in enumerate(zip(mixtures, weighers, strict=True)):
            rows = shard.take(folds == fold)
            inputs = rows.table.inputs(parameters[mixture.points(rows)])
            target = rows.target if model.regresses else classes.is_signal(rows)
            files[fold].append(folder / f"{fold}-{number}.safetensors")
            inputs.labelled(target.astype(np.float32), weigh(rows).astype(np.float32)).save(
                files[fold][-1]
            )
    return files


def _refuse_too_few(
    name: str, model: DeclaredModel, classes: Classes, sample: Rows, fold: Rows
) -> None:
    """Raise unless a fold has enough events of each class, and enough to be made flat."""
    is_signal, all_signal = classes.is_signal(fold), int(classes.is_signal(sample).sum())
    counts = {
        "signal events": (all_signal, int(is_signal.sum())),
        "background events": (len(sample) - all_signal, int((~is_signal).sum())),
    }
    for kind, (total, count) in (
        {"events": (len(sample), len(fold))} if model.regresses else counts
    ).items():
        if count < _LEAST_PER_FOLD:
            is_lopsided = total > 4 * _LEAST_PER_FOLD * model.folds
            raise PlacedError(
                f"{total:,} simulated {kind} pass the cuts, and one of the {model.folds} folds has "
                f"{count} of them, but each needs {_LEAST_PER_FOLD}. "
                + (
                    "The folds follow the event numbers, so these must differ between events."
                    if is_lopsided
                    else "Loosen the cuts, or give more events."
                ),
                ("models", name),
            )
    if model.collection is not None and not len(fold.table.objects):
        raise PlacedError("No event of a fold has any such object.", ("models", name, "collection"))
    if model.flat_in is None:
        return
    place = ("models", name, "flat_in")
    if (effective := effective_events(fold.weight[~is_signal])) < 2 * MIN_EVENTS:
        raise PlacedError(
            f"Each of the {model.folds} folds needs {2 * MIN_EVENTS} effective background events "
            f"to be made flat, but one has {effective:.0f}. Loosen the cuts, give more events, or "
            "leave a background with few and heavy events out of the model's backgrounds.",
            place,
        )
    if np.ptp(fold.protected[~is_signal]) == 0:
        raise PlacedError("This is the same in all background events, so it has no shape.", place)


def _with_maps(
    stage: Run[Any],
    name: str,
    description: Description,
    classes: Classes,
    courses: dict[str, Course],
) -> Description:
    """Fit each fold's quantile maps to the background of its validation fold."""

    def read(member: str) -> Model:
        return replace(Model.load(stage.public / MODELS, member), spec=courses[member].job.spec)

    sample = classes.sample()
    background = sample.take(~classes.is_signal(sample))
    folds, numbers = fold_of(background.identity, description.folds), range(description.folds)
    items = (
        (fold, background.take(folds == validation_fold(fold, len(numbers)))) for fold in numbers
    )
    task = partial(_maps, FoldedModel.load(name, description, read))
    results = as_finished(stage.pool.executor, task, items, stage.pool.in_flight)
    by_fold = {fold: maps for (fold, _), maps in results}
    maps = {learner: [by_fold[fold][learner] for fold in numbers] for learner in LEARNERS}
    return description.model_copy(update={"maps": maps})


def _maps(model: FoldedModel, item: tuple[int, Rows]) -> dict[Learner, list[QuantileMap]]:
    fold, rows = item
    return {
        learner: [
            QuantileMap.fit(
                model.outputs(learner, fold, rows.table, np.full(len(rows), point)),
                rows.protected,
                rows.weight,
            )
            for point in range(len(model.description.points))
        ]
        for learner in LEARNERS
    }
