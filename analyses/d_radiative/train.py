"""Stage 4: train the transformer's ensemble, XGBoost, and a classifier that sees only the tag."""

from ...models.ensemble import Ensemble
from ...models.model import Model
from ...models.specs import ModelSpec
from ...workflow.stages import Run
from ...workflow.trained import MODELS
from .candidates import Candidates
from .inputs import HAND_MADE, TAG_FEATURES
from .learning import (
    CLASS_NAMES,
    balanced_weights,
    course,
    remove_checkpoints,
    score,
    score_transformers,
    train,
    transformer_courses,
)
from .settings import Settings

_TREES = {"bdt": ("event", HAND_MADE), "tag_only": ("tag", TAG_FEATURES)}


def run(stage: Run[Settings]) -> None:
    """Train all models side by side, and score every candidate."""
    weight = balanced_weights(Candidates.load(stage))
    courses = transformer_courses(stage, 0, weight)
    for name, (view, features) in _TREES.items():
        spec = ModelSpec(kind="bdt", task="classes", classes=CLASS_NAMES, features=features)
        courses[name] = course(stage, spec, view, weight)
    train(stage, courses)
    score_transformers(stage, 0)
    for name, (view, _) in _TREES.items():
        score(stage, name, Ensemble((Model.load(stage.public / MODELS, name),)), view)
    remove_checkpoints(stage)
