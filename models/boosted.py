"""The XGBoost baseline, which classifies, or regresses the logarithm of a mass."""

from collections.abc import Sequence

import numpy as np
import xgboost

from .examples import Examples, Inputs, Vector
from .specs import Job, ModelSpec

_PATIENCE = 30
_OBJECTIVES = {"binary": "binary:logistic", "classes": "multi:softprob", "mass": "reg:squarederror"}


def fit_trees(
    job: Job, train: Sequence[Examples], validation: Sequence[Examples]
) -> tuple[bytes, list[float], list[float]]:
    """Return the trees up to the best round in XGBoost's format, and both losses by round."""
    parameters = {
        "objective": _OBJECTIVES[job.spec.task],
        "max_depth": 6,
        "learning_rate": 0.05,
        "subsample": 0.8,
        "colsample_bytree": 0.8,
        "min_child_weight": 5,
        "seed": job.seed,
        "nthread": job.training.threads,
    }
    if job.spec.classes:
        parameters["num_class"] = len(job.spec.classes)
    matrix = _matrix(job, train)
    losses: dict[str, dict[str, list[float]]] = {}
    booster = xgboost.train(
        parameters,
        matrix,
        job.training.trees,
        evals=[(matrix, "train"), (_matrix(job, validation, binned_like=matrix), "validation")],
        early_stopping_rounds=_PATIENCE,
        evals_result=losses,
        verbose_eval=False,
    )
    trees = bytes(booster[: booster.best_iteration + 1].save_raw("ubj"))
    [train_loss], [validation_loss] = losses["train"].values(), losses["validation"].values()
    return trees, train_loss, validation_loss


def tree_outputs(spec: ModelSpec, trees: bytes, inputs: Inputs) -> Vector:
    """Return the trees' logit, logits by class or mass for each example."""
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(trees))
    margin = np.ravel(booster.inplace_predict(inputs.features, predict_type="margin"))
    if spec.classes:
        return margin.reshape(len(inputs), len(spec.classes))
    return np.exp(margin) if spec.task == "mass" else margin


def _matrix(
    job: Job, shards: Sequence[Examples], binned_like: xgboost.DMatrix | None = None
) -> xgboost.DMatrix:
    target = np.concatenate([shard.target for shard in shards])
    return xgboost.QuantileDMatrix(
        np.concatenate([shard.features for shard in shards]),
        np.log(target) if job.spec.task == "mass" else target,
        weight=np.concatenate([shard.training_weight for shard in shards]),
        ref=binned_like,
        nthread=job.training.threads,
    )
