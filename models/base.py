"""What the training loop asks of a network."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from .dropout import Dropout
from .examples import Examples, Inputs, Vector
from .resident import Resident
from .specs import ModelSpec

_GPU_ROWS = 16384


def split(rows: Vector, size: int) -> list[Vector]:
    """Return the rows in one or more even pieces of at most this size."""
    return np.array_split(rows, math.ceil(len(rows) / size)) if len(rows) > size else [rows]


class Network(nn.Module, ABC):
    """A module that knows its loss.

    ``forward`` takes raw, dense inputs by name and is what ONNX gets. :meth:`outputs` gives the
    same from a shard, by the quickest way.
    """

    cpu_rows = 16384
    """The most examples that pass through it at once on a CPU."""
    members = 1
    """The sets of weights that pass through it together."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def prepare(self, sample: Examples, generator: torch.Generator) -> None:
        """Set all that is not a layer's weight, such as the scaling, before the training."""

    @abstractmethod
    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the loss of each example."""

    def reseed(self, rng: np.random.Generator) -> None:
        """Draw all further dropout masks from this generator."""
        for module in self.modules():
            if isinstance(module, Dropout):
                module.reseed(rng)

    def pieces(self, data: Resident, rows: Vector) -> list[Vector]:
        """Return the rows in one or more groups that suit the device, in any order."""
        return split(rows, self.cpu_rows if data.device.type == "cpu" else _GPU_ROWS)

    def arguments(self, inputs: Inputs, rows: Vector) -> dict[str, Vector]:
        """Return the arguments of ``forward`` for some rows of a shard."""
        return {"features": inputs.features[rows]}

    def outputs(
        self,
        data: Resident,
        rows: Vector,
        augment: np.random.Generator | None = None,  # noqa: ARG002
    ) -> Tensor:
        """Return the outputs for some rows of a shard."""
        outputs: Tensor = self(data.take(data.features, rows))
        return outputs

    def runs_alone_on_cpu(self, data: Resident) -> bool:
        """Return whether code that only the CPU can run, for one set of weights, may be used."""
        return data.device.type == "cpu" and self.members == 1


class Classifier(Network):
    """A network that gives one logit, or one for each class."""

    def loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Return the cross-entropy."""
        if self.spec.classes:
            return cross_entropy(outputs.float(), target.long(), reduction="none")
        return binary_cross_entropy_with_logits(outputs.float(), target, reduction="none")
