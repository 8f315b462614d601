"""A training's progress after an epoch, in one file that is either whole or absent."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from .steps import State


@dataclass
class Checkpoint:
    """The latest state, the weights of the best epoch, and the mean losses of all epochs."""

    state: State
    best_weights: bytes
    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    def record(self, train_loss: float, validation_loss: float, *, keep: bool = False) -> None:
        """Close an epoch, whose weights are kept if they are the best or if ``keep`` says so."""
        if keep or validation_loss < min(self.validation_loss, default=np.inf):
            self.best_weights = self.state.weights
        self.train_loss.append(train_loss)
        self.validation_loss.append(validation_loss)

    def save(self, path: Path) -> None:
        """Replace the file."""
        blobs = {
            "weights": self.state.weights,
            "moments": self.state.moments,
            "best_weights": self.best_weights,
        }
        arrays = {name: np.frombuffer(blob, np.uint8) for name, blob in blobs.items()}
        losses = np.array([self.train_loss, self.validation_loss])
        temporary = path.with_suffix(".tmp")
        temporary.write_bytes(safetensors.numpy.save({**arrays, "losses": losses}))
        temporary.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the file."""
        arrays = safetensors.numpy.load(path.read_bytes())
        state = State(arrays["weights"].tobytes(), arrays["moments"].tobytes())
        return cls(state, arrays["best_weights"].tobytes(), *arrays["losses"].tolist())
