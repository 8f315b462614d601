"""The trained models as terms of the expressions."""

# A search without models needs none of the libraries that the folds import.
# ruff: noqa: PLC0415

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....processors.errors import InputError
from ....processors.expressions import Frame, Scope, Term, Values, computed
from ....processors.expressions.formula import Place, PlacedError
from ....processors.jagged import Vector
from ...stages import PUBLIC, Run
from ..declaration import Declaration, DeclaredModel
from ..stages import TRAIN, declaration_of
from .inputs import InputTerms, table_of
from .names import Score, refuse_without_point, scores_of

if TYPE_CHECKING:
    from .folds import FoldedModel


@dataclass(frozen=True)
class Scorers:
    """The trained models of all folds, by name. They travel to the workers."""

    models: Mapping[str, "FoldedModel"] = field(default_factory=dict)

    def names(
        self, name: str, model: DeclaredModel, scope: Scope
    ) -> Mapping[str, Callable[[], Term]]:
        """Return the names that a model adds, with its inputs compiled in ``scope``.

        The terms of a model that is not trained compile too, but cannot be evaluated.
        """
        inputs = cache(partial(InputTerms.of, name, model, scope))

        def term(score: Score) -> Term:
            terms = inputs().by_place
            most = model.transformer.max_particles
            scoring = _Scoring(name, self.models.get(name), score, tuple(terms), most)
            return computed(scoring, *terms.values(), name=name, may_miss=model.flat_in is not None)

        names: dict[str, Callable[[], Term]] = {name: partial(refuse_without_point, name, model)}
        return names | {key: partial(term, score) for key, score in scores_of(name, model).items()}


@dataclass(frozen=True)
class _Scoring:
    """Gives one score for each event. Equal ones are evaluated once."""

    name: str
    model: "FoldedModel | None"
    score: Score
    places: tuple[Place, ...]
    max_objects: int

    def __call__(self, frame: Frame, *values: Values) -> Vector | Values:
        if self.model is None:
            raise PlacedError(
                "The model is not trained. Run the search, and take the processor of that run.",
                ("models", self.name),
            )
        if not len(frame):
            return np.empty(0)
        by_place = dict(zip(self.places, values, strict=True))
        table, protected = table_of(by_place, len(frame), self.max_objects)
        identity = frame.source.identity()[frame.entries]
        score = partial(self.model.scores, self.score.learner, identity, table, self.score.point)
        if protected is None:
            return score(None)
        # A score cannot be flat in a variable that is missing, so it is missing too.
        return Values(score(np.nan_to_num(protected)), None, ~np.isnan(protected))


def load_scorers(stage: Run[Any]) -> Scorers:
    """Return the models of the stage ``train``, for a stage that comes after it."""
    declared = declaration_of(stage).models
    if not declared:
        return Scorers()
    from ...trained import MODELS, load_model
    from .folds import Description, FoldedModel, description_file

    models = {}
    for name, model in declared.items():
        path = stage.inputs[TRAIN] / PUBLIC / MODELS / description_file(name)
        description = Description.model_validate_json(path.read_bytes())
        models[name] = FoldedModel.load(name, description, partial(load_model, stage))
        if model.module is not None:
            from .training.jobs import blueprint

            template = blueprint(name, model, len(description.parameters))
            models[name] = models[name].with_blueprint(template)
    return Scorers(models)


def published_scorers(folder: Path, declaration: Declaration) -> Scorers:
    """Return the models in the folder of a finished run, without running any code from it."""
    if not declaration.models:
        return Scorers()
    from ...finished import DECLARED, FinishedRun
    from .folds import Description, FoldedModel, description_file

    run, models = FinishedRun(folder, DECLARED, declaration), {}
    for name, model in declaration.models.items():
        if model.module is not None:
            raise InputError(
                f"The model {name!r} is a Python module, whose code {folder} does not hold. Give "
                "the files to the Python program, or train the dense network in its place."
            )
        description = run.read_as(Description, description_file(name))
        models[name] = FoldedModel.load(name, description, run.model)
    return Scorers(models)
