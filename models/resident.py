"""A shard whose arrays go to the device once, so that a step sends only its rows' numbers."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from .examples import Inputs, Vector


class Resident:
    """Some inputs on the host, and on a device those of their arrays that are asked for."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.inputs, self.device = inputs, device

    @cached_property
    def features(self) -> Tensor:
        """Of the examples."""
        return self.upload(self.inputs.features)

    @cached_property
    def particles(self) -> tuple[Tensor, Tensor]:
        """The features and the momenta of the particles."""
        particles = self.inputs.require_particles()
        return self.upload(particles.features), self.upload(particles.momenta)

    def upload(self, values: Vector) -> Tensor:
        """Return an array on the device, in single precision."""
        return torch.as_tensor(np.require(values, np.float32, "W"), device=self.device)

    def take(self, values: Tensor, rows: Vector) -> Tensor:
        """Return some rows of an array on the device."""
        return values.index_select(0, torch.from_numpy(rows).to(self.device, non_blocking=True))
