"""The XGBoost baseline, which classifies, or regresses a value or the logarithm of a mass.

A task holds a bounded table. A larger training set is cut into random groups that take turns to add
trees, as in stochastic gradient boosting, so every example is used and memory does not grow.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xgboost

from .errors import TrainingError
from .examples import Inputs, Shards, Vector
from .specs import Job, ModelSpec

_PATIENCE = 30
_OBJECTIVES = {
    "binary": "binary:logistic",
    "classes": "multi:softprob",
    "mass": "reg:squarederror",
    "value": "reg:squarederror",
}
_GROUP_VALUES = 6_000_000
"""The most examples times features in a group, on average."""
_TURN = 10
"""The most rounds that one of several groups adds in a row."""


class _Table(NamedTuple):
    features: Vector
    target: Vector
    weight: Vector


def fit_trees(
    job: Job, shards: Shards, executor: Executor
) -> tuple[bytes, list[float], list[float]]:
    """Return the trees up to the best round in XGBoost's format, and both losses by round.

    The best round is picked on one group of the validation set.
    """
    groups, most = _count_groups(shards, shards.train), job.training.trees
    validation = _table(shards, shards.validation, 0, _count_groups(shards, shards.validation))
    turn = most if groups == 1 else int(np.clip(most // groups, 1, _TURN))
    trees, best = b"", 0
    train_loss: list[float] = []
    validation_loss: list[float] = []
    for group in cycle(range(groups)):
        rounds = min(turn, most - len(train_loss))
        trees, *losses = executor.submit(
            _add_trees, job, trees, _table(shards, shards.train, group, groups), validation, rounds
        ).result()
        train_loss, validation_loss = train_loss + losses[0], validation_loss + losses[1]
        best = int(np.argmin(validation_loss))
        if len(train_loss) == most or len(train_loss) - best > _PATIENCE:
            break
    return bytes(_booster(trees)[: best + 1].save_raw("ubj")), train_loss, validation_loss


def tree_function(spec: ModelSpec, trees: bytes) -> Callable[[Inputs], Vector]:
    """Return the trees as a function, which gives a logit, logits by class, a mass or a value."""
    return partial(_outputs, spec, _booster(trees))


def _outputs(spec: ModelSpec, booster: xgboost.Booster, inputs: Inputs) -> Vector:
    margin = np.ravel(booster.inplace_predict(inputs.features, predict_type="margin"))
    if spec.classes:
        return margin.reshape(len(inputs), len(spec.classes))
    return np.exp(margin) if spec.task == "mass" else margin


def _booster(trees: bytes) -> xgboost.Booster:
    try:
        return xgboost.Booster({"nthread": 1}, model_file=bytearray(trees or b"{"))
    except (xgboost.core.XGBoostError, UnicodeDecodeError):
        raise TrainingError("The bdt model's trees are damaged. Train again.") from None


def _count_groups(shards: Shards, paths: Sequence[Path]) -> int:
    return math.ceil(sum(shards.load(path).features.size for path in paths) / _GROUP_VALUES)


def _table(shards: Shards, paths: Sequence[Path], group: int, groups: int) -> _Table:
    columns = []
    for index, shard in enumerate(map(shards.load, paths)):
        own = np.random.default_rng(index).integers(groups, size=len(shard)) == group
        columns.append((shard.features[own], shard.target[own], shard.training_weight[own]))
    return _Table(*map(np.concatenate, zip(*columns, strict=True)))


def _add_trees(
    job: Job, trees: bytes, train: _Table, validation: _Table, rounds: int
) -> tuple[bytes, list[float], list[float]]:
    parameters = {
        "objective": _OBJECTIVES[job.spec.task],
        "max_depth": 6,
        "learning_rate": 0.05,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
        "min_child_weight": 5,
        "seed": job.seed + (_booster(trees).num_boosted_rounds() if trees else 0),
        "nthread": job.training.threads,
    }
    if job.spec.classes:
        parameters["num_class"] = len(job.spec.classes)
    matrix = _matrix(job, train)
    losses: dict[str, dict[str, list[float]]] = {}
    booster = xgboost.train(
        parameters,
        matrix,
        rounds,
        evals=[(matrix, "train"), (_matrix(job, validation), "validation")],
        early_stopping_rounds=_PATIENCE,
        evals_result=losses,
        verbose_eval=False,
        xgb_model=bytearray(trees) or None,
    )
    [train_loss], [validation_loss] = losses["train"].values(), losses["validation"].values()
    return bytes(booster.save_raw("ubj")), train_loss, validation_loss


def _matrix(job: Job, table: _Table) -> xgboost.DMatrix:
    # A QuantileDMatrix would show the earlier trees values that are rounded to this group's bins.
    target = np.log(table.target) if job.spec.task == "mass" else table.target
    return xgboost.DMatrix(
        table.features, target, weight=table.weight, nthread=job.training.threads
    )
