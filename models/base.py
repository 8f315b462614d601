"""What the training loop asks of a network."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from .examples import Examples, Inputs, Vector
from .specs import ModelSpec

_GPU_ROWS = 16384


def split(rows: Vector, size: int) -> list[Vector]:
    """Return the rows in even pieces of at most this size."""
    return np.array_split(rows, math.ceil(len(rows) / size)) if len(rows) else []


class Network(nn.Module, ABC):
    """A module that takes raw inputs by name, and knows its loss."""

    cpu_rows = 16384
    """The most examples that pass through it at once on a CPU."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def adapt(self, features: Tensor, target: Tensor) -> None:
        """Fit the scaling of inputs and outputs to a sample."""

    @abstractmethod
    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each example."""

    def prepare(self, sample: Examples, generator: torch.Generator) -> None:  # noqa: ARG002
        """Set all that is not a layer's weight, before the training."""
        self.adapt(torch.tensor(sample.features), torch.tensor(sample.target).float())

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters()).device

    def pieces(self, inputs: Inputs, rows: Vector) -> list[Vector]:  # noqa: ARG002
        """Return the rows in one or more groups that suit the device, in any order."""
        return split(rows, self.cpu_rows if self.device.type == "cpu" else _GPU_ROWS) or [rows]

    def batch(
        self,
        inputs: Inputs,
        rows: Vector,
        augment: np.random.Generator | None,  # noqa: ARG002
    ) -> dict[str, Vector]:
        """Return the arguments of ``forward`` for some rows of a shard."""
        return {"features": inputs.features[rows]}

    def outputs(
        self, inputs: Inputs, rows: Vector, augment: np.random.Generator | None = None
    ) -> Tensor:
        """Return the outputs for some rows of a shard."""
        device, batch = self.device, self.batch(inputs, rows, augment)
        outputs: Tensor = self(**{name: torch.from_numpy(batch[name]).to(device) for name in batch})
        return outputs


class Classifier(Network):
    """A network that gives one logit, or one for each class."""

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the cross-entropy."""
        if self.spec.classes:
            return cross_entropy(outputs, target.long(), reduction="none")
        return binary_cross_entropy_with_logits(outputs, target, reduction="none")
