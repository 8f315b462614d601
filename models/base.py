"""What the training loop asks of a network."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from .examples import Inputs, Vector
from .specs import ModelSpec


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
        device = next(self.parameters()).device
        batch = self.batch(inputs, rows, augment)
        outputs: Tensor = self(**{name: torch.from_numpy(batch[name]).to(device) for name in batch})
        return outputs
