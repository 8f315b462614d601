"""The sections ``[models.NAME]``."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from ....models.specs import TransformerSizes
from ....processors.cuts import Section
from .expression import Expression
from .histograms import Bins, Variable

Learner = Literal["network", "xgboost"]
LEARNERS: tuple[Learner, ...] = ("network", "xgboost")
MAX_INPUTS = 500
MAX_FOLDS = 20
MAX_OBJECTS = 512


class DeclaredTraining(Section):
    """Changes to the training. What is not set follows from the number of events."""

    epochs: PositiveInt | None = None
    """Passes over the training events. The epoch with the least validation loss is kept."""
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    weight_decay: NonNegativeFloat | None = None
    hidden: tuple[PositiveInt, ...] | None = Field(default=None, min_length=1)
    """The widths of the dense network's layers."""
    trees: PositiveInt | None = None
    """The most trees of XGBoost, which stops when the validation loss does."""
    threads: PositiveInt | None = None
    """CPU threads for each fold. The folds train side by side, one on each worker."""


class DeclaredTransformer(TransformerSizes):
    """The sizes of the Particle Transformer, by default small enough to train on a CPU."""

    embedding: tuple[PositiveInt, ...] = Field(default=(32, 32), min_length=1)
    pair_embedding: tuple[PositiveInt, ...] = (16, 16)
    heads: PositiveInt = 4
    particle_blocks: PositiveInt = 2
    class_blocks: PositiveInt = 1
    expansion: PositiveInt = 2
    max_particles: int = Field(default=64, gt=0, le=MAX_OBJECTS)
    """A longer list is cut to the objects of the highest transverse momentum."""


class DeclaredModel(Section):
    """A network, with XGBoost beside it. Its name stands for its score."""

    inputs: tuple[Expression, ...] = Field(default=(), max_length=MAX_INPUTS)
    """Each is one number for each event."""
    collection: Expression | None = None
    """The objects that the Particle Transformer reads."""
    object_inputs: tuple[Expression, ...] = Field(default=(), max_length=MAX_INPUTS)
    """Each is one number for each object of the collection, beside its four-momentum."""
    flat_in: Expression | None = None
    """What a cut on the score must not sculpt in the background."""
    target: Expression | None = None
    """What the model regresses. Without one it classifies."""
    parameterised: bool = False
    """Whether the signal's mass or parameters are inputs, so that each point has its own score."""
    signal: tuple[str, ...] | None = None
    """The processes or datasets to train on as signal; by default all signal points."""
    backgrounds: tuple[str, ...] | None = None
    """The processes or datasets to train on as background; by default all backgrounds."""
    cut: Expression | None = None
    """A further cut on the training events. All events are scored."""
    folds: int = Field(default=5, ge=3, le=MAX_FOLDS)
    """Each fold is scored by a model that validates on the next fold and trains on the others."""
    use: Learner = "network"
    """Whose score the model's name stands for."""
    bins: Bins | None = None
    """Of the scores' histograms: the number of bins, the lowest edge and the highest."""
    edges: tuple[float, ...] | None = None
    module: Expression | None = None
    """In Python, a ``torch.nn.Module`` in place of the dense network."""
    training: DeclaredTraining = DeclaredTraining()
    transformer: DeclaredTransformer = DeclaredTransformer()
    points: dict[str, dict[str, float]] = Field(default_factory=dict)
    """The parameters of each signal point. A run takes them from the datasets' metadata."""

    @field_validator("inputs", "object_inputs", "signal", "backgrounds", mode="before")
    @classmethod
    def _one_or_several(cls, items: object) -> object:
        return (items,) if isinstance(items, str) or callable(items) else items

    @field_validator("inputs", "object_inputs")
    @classmethod
    def _each_once(cls, inputs: tuple[Expression, ...]) -> tuple[Expression, ...]:
        if repeated := [source for source in inputs if inputs.count(source) > 1]:
            raise ValueError(f"The input {repeated[0]!r} stands twice. Remove one.")
        return inputs

    @model_validator(mode="after")
    def _has_one_network(self) -> Self:
        if self.collection is None:
            if self.object_inputs or self.transformer != DeclaredTransformer():
                raise ValueError('Name the objects of the transformer, as in collection = "jets".')
            if not self.inputs:
                raise ValueError('A model needs inputs, as in ["met.pt"], or a collection.')
        elif self.module is not None:
            raise ValueError("A module reads only inputs. Remove it or the collection.")
        if self.training.hidden and not (self.collection is None and self.module is None):
            raise ValueError("training.hidden is for the dense network only. Remove it.")
        return self

    @model_validator(mode="after")
    def _has_one_task(self) -> Self:
        if self.regresses and (self.flat_in is not None or self.parameterised):
            raise ValueError("A model with a target can be neither flat_in nor parameterised.")
        if not self.regresses and () in (self.signal, self.backgrounds):
            raise ValueError("A classifier needs a signal and a background. Name one of each.")
        return self

    @model_validator(mode="after")
    def _has_rising_edges(self) -> Self:
        if self.bins is not None or self.edges is not None:
            try:
                Variable(value="score", bins=self.bins, edges=self.edges)
            except ValidationError as error:
                raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self

    @property
    def regresses(self) -> bool:
        """Whether it predicts a target, and no class."""
        return self.target is not None

    def for_training(self) -> Self:
        """Return it without the settings on which no trained model depends."""
        return self.model_copy(update={"use": "network", "bins": None, "edges": None})

    def for_rows(self) -> Self:
        """Return it without the settings on which no training row depends."""
        sizes = DeclaredTransformer(max_particles=self.transformer.max_particles)
        unused = {"folds": 5, "module": None, "training": DeclaredTraining(), "transformer": sizes}
        return self.for_training().model_copy(update=unused)
