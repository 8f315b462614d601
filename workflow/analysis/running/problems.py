"""Turns pydantic's errors into one plain sentence for each wrong setting."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ....processors.expressions.formula import Place, PlacedError
from ...validation import describe
from ..declaration import Declaration
from ..declaration.misplaced import AT_THE_TOP, TOP_LEVEL

Problem = dict[str, Any]
_EXPECTED = {
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "callable_type": "an expression in quotes",
    "dict_type": "a table",
    "float_type": "a number",
    "float_parsing": "a number",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "is_instance_of": None,
    "list_type": "a list in square brackets",
    "model_type": "a table",
    "path_type": "a file's name in quotes",
    "string_type": "text in quotes",
    "tuple_type": "a list in square brackets",
}
"""By pydantic's name for a value of the wrong type."""
_VARIABLE = 'mass = {value = "z.mass", bins = [40, 0, 200]}'
_INTERNAL: dict[Place, tuple[str, ...]] = {
    (): ("studies", "trial", "unblind"),
    ("models",): ("points",),
}
"""By section, the keys that a run sets itself."""


def placed_problems(error: ValidationError, content: Mapping[str, Any]) -> list[PlacedError]:
    """Return the mistakes in the ``content`` of a declaration, each at its place.

    pydantic tries each type that a setting may have, and reports on all. Only the type that the
    user must have meant is kept.
    """
    by_place: dict[Place, list[Problem]] = {}
    for problem in map(dict, error.errors()):
        by_place.setdefault(_place(problem, content), []).append(problem)
    mistakes = []
    for place, problems in by_place.items():
        is_around_another = any(other[: len(place)] == place != other for other in by_place)
        # A list whose only item is wrong is also said to be too short.
        telling = [
            problem
            for problem in problems
            if problem["type"] not in _EXPECTED
            and not (is_around_another and problem["type"] == "too_short")
        ]
        if _is_misplaced(place, problems[0]):
            mistakes.append(PlacedError(AT_THE_TOP, place))
        elif telling:
            mistakes.append(_mistake(place, telling[0]))
        elif not is_around_another:
            mistakes.append(_wrong_type(place, problems))
    unknown = [p for p, problems in by_place.items() if problems[0]["type"] == "extra_forbidden"]
    return sorted(mistakes, key=lambda mistake: mistake.place not in unknown)


def _place(problem: Problem, content: Any) -> Place:
    """Leave out the steps that are pydantic's names for the alternatives."""
    place: list[str | int] = []
    for number, step in enumerate(problem["loc"], start=1):
        is_key = isinstance(content, Mapping) and step in content
        is_item = isinstance(content, list | tuple) and step in range(len(content))
        if is_key or is_item:
            content = content[step]
            place.append(step)
        elif problem["type"] == "missing" and number == len(problem["loc"]):
            place.append(step)
    return tuple(place)


def _is_misplaced(place: Place, problem: Problem) -> bool:
    """Return whether a key of the top level stands in a section, as one added at the end does."""
    is_stranger = problem["type"] in {"extra_forbidden", "model_type"}
    return is_stranger and len(place) > 1 and place[-1] in TOP_LEVEL


def _mistake(place: Place, problem: Problem) -> PlacedError:
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, PlacedError):
        is_whole = len(cause.place) > 1 and cause.place[:1] == place[:1]
        return PlacedError(cause.message, cause.place if is_whole else (*place, *cause.place))
    if cause is not None:
        return PlacedError(str(cause), place)
    if problem["type"] == "extra_forbidden":
        hidden = _INTERNAL.get(place[:-1][:1], ())
        sentence = describe(Declaration, problem | {"loc": place}, hidden)
        return PlacedError(sentence.replace(f" {'.'.join(map(str, place))!r}", "", 1), place)
    if problem["type"] == "missing":
        if is_item := isinstance(place[-1], int):
            place = place[:-1]
        what = "The list is too short" if is_item else "This key is missing"
        return PlacedError(f"{what}{_example(place)}.", place)
    if problem["type"] == "too_short" and not problem["input"]:
        return PlacedError(f"This must not be empty{_example(place)}.", place)
    reason = problem["msg"].replace("Tuple", "The list").replace("Input", "This")
    return PlacedError(f"{reason.partition(' after validation')[0]}; {_given(problem)}.", place)


def _wrong_type(place: Place, problems: Sequence[Problem]) -> PlacedError:
    kinds = {problem["type"] for problem in problems}
    if "callable_type" in kinds:
        kinds.discard("string_type")
    names = dict.fromkeys(_EXPECTED.get(p["type"]) for p in problems if p["type"] in kinds)
    expected = " or ".join(filter(None, names)) or "an object that only Python can give"
    example = _example(place) if len(place) <= 2 else ""
    return PlacedError(f"Expected {expected}{example}; {_given(problems[0])}.", place)


def _example(place: Place) -> str:
    return f", as in {_VARIABLE} under [variables]" if place[:1] == ("variables",) else ""


def _given(problem: Problem) -> str:
    return f"it is {problem['input']!r:.80}"
