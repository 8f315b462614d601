"""A training's progress after an epoch, in one file that is either whole or absent."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from .examples import Vector
from .steps import State


@dataclass
class Checkpoint:
    """The latest state, each member's best weights, and the mean losses by epoch and member."""

    state: State
    best_weights: list[bytes]
    train_loss: list[Vector] = field(default_factory=list)
    validation_loss: list[Vector] = field(default_factory=list)

    def record(self, train_loss: Vector, validation_loss: Vector, *, keep: bool = False) -> None:
        """Close an epoch, whose weights are kept if they are the best or if ``keep`` says so."""
        for member, loss in enumerate(validation_loss):
            if keep or all(loss < earlier[member] for earlier in self.validation_loss):
                self.best_weights[member] = self.state.weights[member]
        self.train_loss.append(train_loss)
        self.validation_loss.append(validation_loss)

    def save(self, path: Path) -> None:
        """Replace the file."""
        blobs = [self.state.moments, *self.state.weights, *self.best_weights]
        arrays = {str(index): np.frombuffer(blob, np.uint8) for index, blob in enumerate(blobs)}
        losses = np.array([self.train_loss, self.validation_loss])
        temporary = path.with_suffix(".tmp")
        temporary.write_bytes(safetensors.numpy.save({**arrays, "losses": losses}))
        temporary.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file."""
        arrays = safetensors.numpy.load(path.read_bytes())
        losses = arrays.pop("losses")
        moments, *weights = (arrays[str(index)].tobytes() for index in range(len(arrays)))
        members = losses.shape[-1]
        return cls(State(tuple(weights[:members]), moments), weights[members:], *map(list, losses))
