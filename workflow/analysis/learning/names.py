"""The names that a model adds to the expressions, and their histograms."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from ....processors.expressions.formula import PlacedError
from ..declaration import Declaration, DeclaredModel, Variable
from ..declaration.models import LEARNERS, Learner

Point = tuple[float, ...]
"""The values of a signal's parameters."""
TITLES: dict[Learner, str] = {"network": "network", "xgboost": "XGBoost"}
_SCORE_BINS = (20, 0.0, 1.0)


class Score(NamedTuple):
    """What a name stands for."""

    learner: Learner
    point: Point
    """Empty unless the model is parameterised."""


def points_of(model: DeclaredModel) -> list[Point]:
    """Return the distinct points at which a model has a score, in rising order."""
    if not model.parameterised:
        return [()]
    return sorted({tuple(parameters.values()) for parameters in model.points.values()})


def point_of_signal(model: DeclaredModel, signal: str) -> Point:
    """Return the point at which a model scores the events for a signal hypothesis."""
    return tuple(model.points[signal].values()) if model.parameterised else ()


def name_at(name: str, point: Point) -> str:
    """Return the name of a model's score at a signal point.

    >>> name_at("score", ()), name_at("score", (300.0,)), name_at("score", (0.5, -2.0))
    ('score', 'score_300', 'score_0p5_m2')
    """
    numbers = (np.format_float_positional(value, trim="-") for value in point)
    return "_".join([name, *(text.replace(".", "p").replace("-", "m") for text in numbers)])


def scores_of(name: str, model: DeclaredModel) -> dict[str, Score]:
    """Return what each of a model's names stands for."""
    scores = {}
    for point in points_of(model):
        stem = name_at(name, point)
        scores[stem] = Score(model.use, point)
        scores |= {f"{stem}_{learner}": Score(learner, point) for learner in LEARNERS}
    return scores


def model_names(declaration: Declaration, name: str) -> list[str]:
    """Return the names that a model adds to the expressions."""
    return list(dict.fromkeys([name, *scores_of(name, declaration.models[name])]))


def model_variables(declaration: Declaration) -> dict[str, Variable]:
    """Return a histogram for each model's score and for that of the learner beside it.

    A parameterised model has one for each point, and a regression has none without bins.
    """
    variables: dict[str, Variable] = {}
    for name, model in declaration.models.items():
        is_binned = model.bins is not None or model.edges is not None
        if model.regresses and not is_binned:
            continue
        bins = model.bins if is_binned else _SCORE_BINS
        shown = [name_at(name, point) for point in points_of(model)]
        if not model.parameterised:
            shown += [f"{name}_{learner}" for learner in LEARNERS if learner != model.use]
        variables |= {key: Variable(value=key, bins=bins, edges=model.edges) for key in shown}
    return {name: shown for name, shown in variables.items() if name not in declaration.variables}


def variable_at(declaration: Declaration, variable: str, signal: str) -> str:
    """Return the histogram that stands for a variable in the fit of one signal point.

    That is the variable itself, unless it names a parameterised model.
    """
    model = declaration.models.get(variable)
    if model is None or not model.parameterised or variable in declaration.variables:
        return variable
    return name_at(variable, point_of_signal(model, signal))


def refused_scores(declaration: Declaration) -> Mapping[str, Callable[[], NoReturn]]:
    """Return the names of all scores, each of which raises if a model uses it."""
    return {
        score: partial(_refuse_as_input, score)
        for name in declaration.models
        for score in model_names(declaration, name)
    }


def refuse_without_point(name: str, model: DeclaredModel) -> NoReturn:
    """Raise for an expression that uses a parameterised model's bare name."""
    example = name_at(name, next(iter(points_of(model)), (500,)))
    raise PlacedError(
        f"{name!r} has a score for each signal point, so only fit.variables can name it. Take "
        f"one point's, as in {example}. Its bins are set under [models.{name}].",
        ("models", name, "parameterised"),
    )


def _refuse_as_input(score: str) -> NoReturn:
    raise PlacedError(
        f"No model can use the score {score!r}: it was trained on the events that the other model "
        "must not have seen. Give that model the first one's inputs instead.",
        ("models",),
    )
