"""Shards of training examples: small enough to travel to a worker, stored as safetensors."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .errors import TrainingError
from .specs import Task

Vector = NDArray[Any]


@dataclass(frozen=True)
class Inputs:
    """All that a model sees of some examples: a row of features and a sparse image for each."""

    features: Vector
    image_starts: Vector
    image_cells: Vector
    image_values: Vector

    def __post_init__(self) -> None:
        if not (np.isfinite(self.features).all() and np.isfinite(self.image_values).all()):
            raise TrainingError("A model's input is NaN or infinite.")

    def __len__(self) -> int:
        return len(self.features)

    @staticmethod
    def without_images(features: Vector) -> "Inputs":
        """Return inputs whose images are empty."""
        starts = np.zeros(len(features) + 1, np.int64)
        return Inputs(features, starts, np.empty(0, np.int16), np.empty(0, np.float32))

    def images(self, rows: Vector, shape: tuple[int, int, int]) -> Vector:
        """Return the dense images of these examples."""
        first = self.image_starts[rows]
        sizes = self.image_starts[rows + 1] - first
        deposits = np.arange(sizes.sum()) + np.repeat(first - (np.cumsum(sizes) - sizes), sizes)
        images = np.zeros((len(rows), math.prod(shape)), np.float32)
        example = np.repeat(np.arange(len(rows)), sizes)
        np.add.at(images, (example, self.image_cells[deposits]), self.image_values[deposits])
        return images.reshape(len(rows), *shape)


@dataclass(frozen=True)
class Examples(Inputs):
    """Inputs with a weight and a target: 1 for signal or 0, or a mass."""

    target: Vector
    weight: Vector

    @property
    def training_weight(self) -> Vector:
        """The weights' sizes: a negative weight would reward an unbounded loss."""
        return np.abs(self.weight).astype(np.float32)

    def save(self, path: Path) -> None:
        """Write the shard."""
        arrays = {
            each.name: np.ascontiguousarray(getattr(self, each.name)) for each in fields(self)
        }
        path.write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a shard."""
        return cls(**safetensors.numpy.load(path.read_bytes()))


@dataclass(frozen=True)
class Shards:
    """The files of a training set and of its validation set."""

    train: tuple[Path, ...]
    validation: tuple[Path, ...]

    def check(self, task: Task = "binary") -> None:
        """Raise unless both sets hold examples, and for a classifier those of both classes."""
        for name, paths in (("training", self.train), ("validation", self.validation)):
            seen = {
                int(target) for path in paths for target in np.unique(Examples.load(path).target)
            }
            if task == "mass" and not seen:
                raise TrainingError(f"The {name} set has no examples.")
            for target, label in enumerate(("background", "signal") if task == "binary" else ()):
                if target not in seen:
                    raise TrainingError(f"The {name} set has no {label} examples.")
