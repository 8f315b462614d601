"""A trained model: safetensors or XGBoost's own format, plus JSON. Loading one runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from .errors import TrainingError
from .examples import Inputs, Vector
from .specs import Device, ModelSpec


@dataclass(frozen=True)
class Model:
    """A spec, its weights, and the mean losses by epoch or boosting round."""

    spec: ModelSpec
    weights: bytes
    train_loss: list[float]
    validation_loss: list[float]

    def score(self, inputs: Inputs, device: Device = "auto") -> Vector:
        """Return for each example a score, a score for each class, a mass, or its quantiles."""
        # Imported here, so that reading a model's losses does not cost seconds.
        from .boosted import tree_function  # noqa: PLC0415
        from .steps import network_outputs  # noqa: PLC0415

        inputs.check(self.spec)
        if self.spec.kind == "bdt":
            outputs = tree_function(self.spec, self.weights)(inputs)
        else:
            outputs = network_outputs(self.spec, self.weights, inputs, device)
        if not np.isfinite(outputs).all():
            raise TrainingError(
                f"The {self.spec.kind} model gives NaN or infinity. Its weights are damaged, or an "
                "input lies far outside what it was trained on: check the units."
            )
        from scipy.special import expit, softmax  # noqa: PLC0415 - A run without models needs none.

        outputs = outputs.astype(np.float64)
        if self.spec.task == "classes":
            return np.asarray(softmax(outputs, axis=1))
        return np.asarray(expit(outputs)) if self.spec.task == "binary" else outputs

    def save(self, folder: Path, name: str) -> None:
        """Write ``name.json`` and the weights beside it."""
        folder.mkdir(parents=True, exist_ok=True)
        _weights_path(folder, name, self.spec).write_bytes(self.weights)
        losses = {"train_loss": self.train_loss, "validation_loss": self.validation_loss}
        (folder / f"{name}.json").write_text(json.dumps({"spec": self.spec.model_dump(), **losses}))

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        """Read what :meth:`save` wrote."""
        stored = json.loads((folder / f"{name}.json").read_bytes())
        spec = ModelSpec.model_validate(stored.pop("spec"))
        return cls(spec, _weights_path(folder, name, spec).read_bytes(), **stored)


def _weights_path(folder: Path, name: str, spec: ModelSpec) -> Path:
    return folder / f"{name}.{'ubj' if spec.kind == 'bdt' else 'safetensors'}"
