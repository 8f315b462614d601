"""The sizes of a model and of its training, which by default follow the number of events."""

import math
from collections.abc import Sequence

import numpy as np

from .....models.errors import TrainingError
from .....models.specs import Blueprint, ModelSpec, Training, TransformerSizes
from .....processors.expressions.formula import PlacedError
from ...declaration import DeclaredModel
from ...declaration.models import Learner
from ..inputs import KINEMATICS, LEADING_OBJECTS, flagged_labels, label_of

_HIDDEN = {10_000: (32, 32), 300_000: (64, 64, 64), math.inf: (128, 128, 128)}
"""The dense layers for fewer than so many training events."""
_STEPS_PER_EPOCH, _BATCH_SIZES = 40, (32, 1024)
_EPOCHS, _EVENTS_SEEN = (8, 25), 10_000_000
_TRANSFORMER_RATE = 0.002
_FEW_EVENTS = 20_000


def object_labels(model: DeclaredModel) -> list[str]:
    """Return the names of each object's inputs, or none for a model without a collection."""
    if model.collection is None:
        return []
    collection = label_of(model.collection)
    stem = collection if collection.replace(".", "_").isidentifier() else f"({collection})"
    return [*(f"{stem}.{field}" for field in KINEMATICS), *map(label_of, model.object_inputs)]


def specs_of(
    name: str, model: DeclaredModel, parameters: Sequence[str], events: int
) -> dict[Learner, ModelSpec]:
    """Return both learners' specs, for a fold that trains on so many events."""
    of_events = [*map(label_of, model.inputs), *(f"signal {key}" for key in parameters)]
    trees = ModelSpec(
        kind="bdt",
        task="value" if model.regresses else "binary",
        features=flagged_labels(of_events),
        has_flags=True,
    )
    changes: dict[str, object]
    if of_objects := object_labels(model):
        sizes = TransformerSizes(**model.transformer.model_dump())
        features = flagged_labels([*of_objects, *of_events])
        changes = {"kind": "transformer", "features": features, "sizes": sizes}
        changes["pair_features"] = "collider"
        leading = [f"{label} [{rank}]" for rank in range(LEADING_OBJECTS) for label in of_objects]
        features = flagged_labels([*of_events, "objects", *leading])
        trees = trees.model_copy(update={"features": features})
    elif model.module is not None:
        changes = {"kind": "module", "blueprint": blueprint(name, model, len(parameters))}
    else:
        hidden = next(widths for most, widths in _HIDDEN.items() if events < most)
        changes = {"kind": "dense", "hidden": model.training.hidden or hidden}
    return {"network": trees.model_copy(update=changes), "xgboost": trees}


def training_of(model: DeclaredModel, events: int) -> Training:
    """Return the training of a fold with so many events."""
    defaults: dict[str, float] = {
        "batch_size": int(np.clip(2 ** round(math.log2(events / _STEPS_PER_EPOCH)), *_BATCH_SIZES)),
        "epochs": int(np.clip(_EVENTS_SEEN // events, *_EPOCHS)),
    }
    if model.collection is not None:
        defaults["learning_rate"] = _TRANSFORMER_RATE
    stated = model.training.model_dump(exclude_none=True, exclude={"hidden"})
    return Training.model_validate(defaults | stated)


def is_quick(model: DeclaredModel, events: int) -> bool:
    """Return whether the work on so many events takes less time than workers need to start."""
    return model.collection is None and events < _FEW_EVENTS


def blueprint(name: str, model: DeclaredModel, parameters: int) -> Blueprint:
    """Return the user's module as it travels, or raise if it does not suit the inputs."""
    from .....models.tabular import blueprint_of  # noqa: PLC0415 - It imports PyTorch.

    try:
        return blueprint_of(model.module, len(model.inputs) + parameters)
    except TrainingError as error:
        raise PlacedError(str(error), ("models", name, "module")) from None
