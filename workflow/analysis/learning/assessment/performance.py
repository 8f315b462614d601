"""What the stage ``score`` finds of a model, as it is stored and as results.json has it."""

from typing import Literal

from pydantic import BaseModel

from .....models.sculpting import Sculpting
from .....stats.roc import Estimate
from ...declaration.models import Learner


class Curve(BaseModel):
    """Points to draw."""

    x: list[float]
    y: list[float]
    errors: list[float] = []


class Shape(BaseModel):
    """A histogram whose sum is 1."""

    shares: list[float]
    errors: list[float]


class Overtraining(BaseModel):
    """One class's scores, or a regression's residuals, in training and out of fold."""

    distance: float
    """Kolmogorov and Smirnov's, between the weighted distributions."""
    p_value: float


class Flatness(BaseModel):
    """What a cut that keeps a share of the background does to its spectrum of ``flat_in``."""

    background_efficiency: float
    flattened: Sculpting | None
    """``None`` if too few events pass."""
    raw: Sculpting | None
    """The same for the learner's output before it is made flat."""


class Curves(BaseModel):
    """What the figures show of a learner."""

    roc: Curve | None = None
    """The rejection against the signal's efficiency, where enough background events pass."""
    edges: list[float] = []
    train: dict[str, Shape] = {}
    test: dict[str, Shape] = {}
    efficiencies: dict[float, Curve] = {}
    """The background's against ``flat_in``, by their mean."""
    raw_efficiencies: dict[float, Curve] = {}
    bias: Curve | None = None
    resolution: Curve | None = None
    train_loss: list[list[float]] = []
    validation_loss: list[list[float]] = []
    """By fold, and by epoch or boosting round."""


class Assessment(BaseModel):
    """A learner's figures, out of fold unless their name says otherwise."""

    auc: Estimate | None = None
    train_auc: Estimate | None = None
    rejection: dict[float, Estimate] = {}
    """By the signal's efficiency. Without an error it is a 95% lower bound."""
    auc_by_signal: dict[str, Estimate] = {}
    bias: Estimate | None = None
    resolution: Estimate | None = None
    train_resolution: Estimate | None = None
    overtraining: dict[str, Overtraining] = {}
    ranking: dict[str, Estimate] = {}
    """How far the AUC falls, or the residuals grow, if an input is shuffled; the largest first."""
    sculpting: list[Flatness] = []
    curves: Curves = Curves()


class Performance(BaseModel):
    """The figures of a model."""

    task: Literal["classification", "regression"]
    folds: int
    events: dict[str, int]
    """The simulated events that pass, by class."""
    network: Assessment
    xgboost: Assessment

    @property
    def learners(self) -> dict[Learner, Assessment]:
        """Both, by name."""
        return {"network": self.network, "xgboost": self.xgboost}
