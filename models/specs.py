"""What a model is and how it is trained. Importing this needs neither PyTorch nor XGBoost."""

import math
import pickle
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, PositiveInt, model_validator

Kind = Literal[
    "bdt", "dnn", "cnn", "combined", "adversarial", "symmetric", "transformer", "dense", "module"
]
Task = Literal["binary", "classes", "mass", "value"]
Activation = Literal["tanh", "relu"]
PairFeatures = Literal["spherical", "collider"]
Device = Literal["auto", "cpu", "cuda"]

QUANTILES = (0.1587, 0.5, 0.8413)
"""What the symmetric regressor predicts of the mass: the median and a central 68% interval."""
TAGGER_LAYERS: dict[Kind, tuple[int, ...]] = {"dnn": (35, 20, 12), "combined": (33, 20, 14)}
"""The dense layers that read a tagger's features in the W -> Ds gamma paper."""
_WARM_UP = 0.05


class _Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class TransformerSizes(_Spec):
    """The Particle Transformer. The defaults are those of the D+ -> gamma e+ nu paper."""

    embedding: tuple[PositiveInt, ...] = Field(default=(128, 256, 128), min_length=1)
    """The layers that embed a particle. The last gives the width of all blocks."""
    pair_embedding: tuple[PositiveInt, ...] = (64, 64, 64)
    """The hidden layers that embed a pair. One more gives a bias to each head."""
    heads: PositiveInt = 8
    """Attention heads, among which the width is divided."""
    particle_blocks: PositiveInt = 4
    """Blocks in which the particles attend to each other."""
    class_blocks: PositiveInt = 2
    """Blocks in which the class token attends to the particles."""
    expansion: PositiveInt = 4
    """The width of a block's hidden layer over that of the block."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """The dropout rate in the particle blocks."""
    max_particles: PositiveInt = 128
    """An example with more particles is refused. Time and memory grow as their square."""

    @property
    def width(self) -> int:
        """The numbers that describe a particle between the blocks."""
        return self.embedding[-1]

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width {self.width}")
        return self


@dataclass(frozen=True)
class Blueprint:
    """A user's module on its way to the workers. It is never stored."""

    pickled: bytes
    columns: int
    """How many of the scaled inputs and their flags it takes."""

    def copy(self) -> Any:
        """Return a new instance of the module."""
        return pickle.loads(self.pickled)


class ModelSpec(_Spec):
    """A model's architecture and inputs; stored as JSON beside its weights."""

    format_version: Literal[1] = 1
    kind: Kind
    task: Task = "binary"
    features: tuple[str, ...]
    """The names of an example's features, or for the transformer those of a particle."""
    image_shape: tuple[int, int, int] = (0, 0, 0)
    hidden: tuple[int, ...] = ()
    """The widths of a regressor's hidden layers, or of a tagger's if not ``TAGGER_LAYERS``."""
    filters: tuple[PositiveInt, PositiveInt, PositiveInt] = (30, 8, 8)
    """Of a tagger's three convolutions."""
    activation: Activation = "tanh"
    """Of a tagger's dense layers and convolutions."""
    classes: tuple[str, ...] = ()
    """The names of the targets 0, 1, ... for the task "classes"."""
    sizes: TransformerSizes = TransformerSizes()
    pair_features: PairFeatures = "spherical"
    has_flags: bool = False
    """Whether the second half of the features is 1 where the first half is missing, and else 0."""
    blueprint: InstanceOf[Blueprint] | None = Field(default=None, exclude=True, repr=False)
    """For the kind "module". No JSON can stand for one, so a stored model brings no code."""

    @model_validator(mode="after")
    def _classes_suit_task(self) -> Self:
        if len(self.classes) < 2 if self.task == "classes" else self.classes:
            raise ValueError('two or more classes go with the task "classes", and with no other')
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The name of each target of a classifier."""
        return ("background", "signal") if self.task == "binary" else self.classes

    @property
    def regresses(self) -> bool:
        """Whether it predicts a number: a mass, which is positive, or any value."""
        return self.task in {"mass", "value"}

    @property
    def keeps_last_epoch(self) -> bool:
        """Whether the loss is that of a game, whose least value marks no best epoch."""
        return self.kind == "adversarial"


class Training(_Spec):
    """The training of the networks and of the boosted baseline."""

    epochs: int = Field(default=40, gt=0)
    """Passes over the training examples. The epoch with the least validation loss is kept."""
    batch_size: int = Field(default=256, gt=0)
    """Examples per step."""
    learning_rate: float = Field(default=0.004, gt=0)
    """Adam's peak rate, reached after 5% of the steps and then annealed to zero."""
    weight_decay: float = Field(default=0.1, ge=0)
    """AdamW's decoupled weight decay."""
    trees: int = Field(default=1000, gt=0)
    """The most trees of the baseline, which stops when the validation loss does."""
    threads: int = Field(default=1, gt=0)
    """CPU threads for each model. The models train side by side, one on each worker."""

    @property
    def augments(self) -> bool:
        """Whether the examples are varied at random."""
        return False

    def rate(self, done: float) -> float:
        """Return the learning rate when this share of the steps is done."""
        return self.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


class ImageTraining(Training):
    """The training of the networks and of the boosted baseline."""

    mirror: bool = True
    """Mirror the training images at random in eta and phi, as the detector is symmetric."""

    @property
    def augments(self) -> bool:
        """Whether the images are mirrored."""
        return self.mirror


@dataclass(frozen=True)
class Job:
    """What stays the same through the training of one model."""

    spec: ModelSpec
    training: Training
    seed: int = 0
    device: Device = "auto"
