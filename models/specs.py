"""What a model is and how it is trained. Importing this needs neither PyTorch nor XGBoost."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["bdt", "dnn", "cnn", "combined", "adversarial", "symmetric"]
Task = Literal["binary", "mass"]
Device = Literal["auto", "cpu", "cuda"]

QUANTILES = (0.1587, 0.5, 0.8413)
"""What the symmetric regressor predicts of the mass: the median and a central 68% interval."""


class _Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class ModelSpec(_Spec):
    """A model's architecture and inputs; stored as JSON beside its weights."""

    format_version: Literal[1] = 1
    kind: Kind
    task: Task = "binary"
    features: tuple[str, ...]
    image_shape: tuple[int, int, int] = (0, 0, 0)
    hidden: tuple[int, ...] = ()
    """The widths of a regressor's hidden layers."""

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
