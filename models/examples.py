"""Shards of training examples: small enough to travel to a worker, stored as safetensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .errors import TrainingError
from .particles import Particles, take_lists
from .specs import ModelSpec

Vector = NDArray[Any]
_PARTICLE = "particle_"


@dataclass(frozen=True)
class Inputs:
    """All that a model sees of some examples: features, a sparse image and particles for each."""

    features: Vector
    image_starts: Vector
    image_cells: Vector
    image_values: Vector
    particles: Particles | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not (np.isfinite(self.features).all() and np.isfinite(self.image_values).all()):
            raise TrainingError("A model's input is NaN or infinite.")
        if self.particles is not None and len(self.particles) != len(self):
            raise TrainingError(
                f"There are {len(self.particles)} lists of particles for {len(self)} examples."
            )

    def __len__(self) -> int:
        return len(self.features)

    @staticmethod
    def without_images(features: Vector) -> "Inputs":
        """Return inputs whose images are empty."""
        starts = np.zeros(len(features) + 1, np.int64)
        return Inputs(features, starts, np.empty(0, np.int16), np.empty(0, np.float32))

    @staticmethod
    def of_particles(particles: Particles, features: Vector | None = None) -> "Inputs":
        """Return inputs for the transformer, with any ``features`` for the other models."""
        features = np.empty((len(particles), 0), np.float32) if features is None else features
        return replace(Inputs.without_images(features), particles=particles)

    def take(self, rows: Vector) -> "Inputs":
        """Return the inputs of some examples, given by their indices or by a mask."""
        starts, deposits = take_lists(self.image_starts, rows)
        images = starts, self.image_cells[deposits], self.image_values[deposits]
        particles = None if self.particles is None else self.particles.take(rows)
        return Inputs(self.features[rows], *images, particles=particles)

    def labelled(self, target: Vector, weight: Vector) -> "Examples":
        """Return these inputs as training examples."""
        images = self.image_starts, self.image_cells, self.image_values
        return Examples(self.features, *images, target, weight, particles=self.particles)

    def require_particles(self) -> Particles:
        """Return the particles, or raise if there are none."""
        if self.particles is None:
            raise TrainingError("The transformer needs particles. Use Inputs.of_particles.")
        return self.particles

    def check(self, spec: ModelSpec) -> None:
        """Raise if a transformer of this spec cannot read the particles."""
        if spec.kind != "transformer":
            return
        particles = self.require_particles()
        if (columns := particles.features.shape[1]) != len(spec.features):
            raise TrainingError(
                f"The transformer takes {len(spec.features)} features a particle, not {columns}."
            )
        if (most := particles.counts.max(initial=0)) > spec.sizes.max_particles:
            raise TrainingError(
                f"An example has {most} particles, but the transformer's max_particles is "
                f"{spec.sizes.max_particles}. Select fewer particles, or raise it and train again."
            )


@dataclass(frozen=True)
class Examples(Inputs):
    """Inputs with a weight and a target: 1 for signal or 0, the index of a class, or a mass."""

    target: Vector
    weight: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in (("target", self.target), ("weight", self.weight)):
            if np.shape(values) != (len(self),) or not np.isfinite(values).all():
                raise TrainingError(f"Each of the {len(self)} examples needs one finite {name}.")

    @property
    def training_weight(self) -> Vector:
        """The weights' sizes: a negative weight would reward an unbounded loss."""
        return np.abs(self.weight).astype(np.float32)

    def save(self, path: Path) -> None:
        """Write the shard."""
        arrays = dict(vars(self))
        if (particles := arrays.pop("particles")) is not None:
            arrays |= {_PARTICLE + name: each for name, each in vars(particles).items()}
        contiguous = {name: np.ascontiguousarray(each) for name, each in arrays.items()}
        path.write_bytes(safetensors.numpy.save(contiguous))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a shard."""
        arrays = safetensors.numpy.load(path.read_bytes())
        names = [name for name in arrays if name.startswith(_PARTICLE)]
        lists = {name.removeprefix(_PARTICLE): arrays.pop(name) for name in names}
        return cls(**arrays, particles=Particles(**lists) if lists else None)


@dataclass(frozen=True)
class Shards:
    """The files of a training set and of its validation set."""

    train: tuple[Path, ...]
    validation: tuple[Path, ...]
    weights: Mapping[Path, Vector] = field(default_factory=dict)
    """Weights to use in place of those in a file, so that jobs can share the files."""

    def __post_init__(self) -> None:
        if strays := self.weights.keys() - {*self.train, *self.validation}:
            raise TrainingError(f"There are weights for {min(strays)}, which is not a shard.")

    def load(self, path: Path) -> Examples:
        """Read one of the files."""
        shard = Examples.load(path)
        return replace(shard, weight=self.weights[path]) if path in self.weights else shard

    def check(self, spec: ModelSpec) -> None:
        """Raise unless both sets hold examples that the model can read, of all its classes."""
        for name, paths in (("training", self.train), ("validation", self.validation)):
            seen: set[float] = set()
            for shard in map(self.load, paths):
                shard.check(spec)
                targets = shard.target[shard.weight != 0]
                seen.update(np.unique(targets).tolist() if spec.labels else targets[:1])
            _check_targets(name, seen, spec.labels)


def _check_targets(name: str, seen: set[float], labels: tuple[str, ...]) -> None:
    for target, label in enumerate(labels):
        if target not in seen:
            raise TrainingError(f"The {name} set has no {label} examples.")
    if not seen:
        raise TrainingError(
            f"The {name} set has no examples. Loosen the cuts, or give more events."
        )
    if labels and (strays := seen - set(range(len(labels)))):
        raise TrainingError(
            f"The {name} set has the target {min(strays)}, but the classes are numbered from 0 "
            f"to {len(labels) - 1}."
        )
