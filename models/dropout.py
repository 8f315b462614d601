"""Dropout that follows the training's seed on any device, at the cost of one multiplication."""

import numpy as np
import torch
from torch import Tensor, nn

_SPARE = 2**17
"""The fewest places at which a mask can start."""


class Dropout(nn.Module):
    """Takes each mask from a random place in a long pool of random draws.

    PyTorch's own dropout spends longer on drawing than a small network on its layers, and it uses
    a generator that all threads share.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.reseed(np.random.default_rng(0))

    def reseed(self, rng: np.random.Generator) -> None:
        """Draw all further masks from this generator."""
        self._rng = rng
        self._pool = torch.empty(0)

    def forward(self, values: Tensor) -> Tensor:
        """Return the values with some set to zero and the rest scaled up, while training."""
        if not (self.training and self.rate):
            return values
        return values * self.factors(values.numel(), values).view(values.shape)

    def factors(self, size: int, like: Tensor) -> Tensor:
        """Return the next mask, on the device of another tensor."""
        if not (self.training and self.rate):
            return like.new_ones(size)
        if size + _SPARE > len(self._pool):
            kept = self._rng.random(size + 2 * _SPARE, np.float32) >= self.rate
            self._pool = torch.from_numpy(kept).to(like.device).float() / (1 - self.rate)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size]
