"""Refuses a scale factor's words that its correction lacks, and would answer with a default."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..processors.errors import InputError, suggest
from ..processors.event_settings import ScaleFactor
from .variation_names import plain_side

_Node = Mapping[str, Any]
_ASKS_FOR_DEFAULT = "default"


def check_keys(settings: ScaleFactor, data: object) -> None:
    """Raise unless the correction, given as its JSON ``data``, knows all fixed and switch values.

    Only what the fixed values lead to counts: a file may have "up" by pT, but not by decay mode.
    """
    where = f"The scale factor {settings.name!r}"
    for name, value in settings.fixed.items():
        categories = list(_categories(data, name, settings.fixed))
        if categories and not _knows(categories, value):
            raise InputError(_lacking(where, name, value, categories, "fixed"))
    if not settings.switch:
        return
    categories = list(_categories(data, settings.switch, settings.fixed))
    if not categories:
        raise InputError(
            f"{where} does not depend on {settings.switch!r}, so its variation would change "
            "nothing. Check its fixed inputs, or move that one from switch to fixed."
        )
    if not _knows(categories, settings.nominal):
        raise InputError(_lacking(where, settings.switch, settings.nominal, categories, "nominal"))
    for side, value in (("up", settings.up), ("down", settings.down)):
        # "stat_dm0_up" is meant for some bins, and a bare "up" for all that have variations.
        is_bare = (named := plain_side(value)) is not None and not named[0]
        groups = [[node] for node in categories if is_bare and _has_nominal_default(node)]
        for group in (categories, *groups):
            if value != settings.nominal and value not in _keys(group):
                raise InputError(_lacking(where, settings.switch, value, group, side))


def _categories(node: object, name: str, fixed: Mapping[str, object]) -> Iterator[_Node]:
    """Yield the categories of this input that can be reached with the fixed values."""
    if not isinstance(node, dict):
        return
    children = node.get("content", [])
    if node["nodetype"] == "transform":
        yield from _categories(node["rule"], name, fixed)
        if node["input"] != name:  # Below this node the input has another value.
            others = {key: value for key, value in fixed.items() if key != node["input"]}
            yield from _categories(children, name, others)
        return
    if node["nodetype"] == "category":
        by_key, default = {item["key"]: item["value"] for item in children}, node.get("default")
        children = [*by_key.values(), default]
        if node["input"] in fixed:
            children = [by_key.get(fixed[node["input"]], default)]
        if node["input"] == name:
            yield node
    for child in (*children, node.get("flow")):
        yield from _categories(child, name, fixed)


def _keys(categories: list[_Node]) -> dict[Any, None]:
    return dict.fromkeys(item["key"] for node in categories for item in node["content"])


def _knows(categories: list[_Node], value: object) -> bool:
    """Return whether the value is a key, or else rightly gets the defaults."""
    if value in _keys(categories):
        return True
    if value == _ASKS_FOR_DEFAULT:
        return all(node.get("default") is not None for node in categories)
    return not plain_side(str(value)) and all(map(_has_nominal_default, categories))


def _has_nominal_default(node: _Node) -> bool:
    """Return whether the category lists variations, and all else in it equals its default."""
    others = [item["value"] for item in node["content"] if not plain_side(str(item["key"]))]
    default = node.get("default")
    has_variations = len(others) < len(node["content"])
    return has_variations and default is not None and all(value == default for value in others)


def _lacking(where: str, name: str, value: object, categories: list[_Node], key: str) -> str:
    known = [str(word) for word in _keys(categories)]
    return (
        f"{where} has no value {value!r} for its input {name!r}. Set {key!r} to one that its file "
        f"has. {suggest(str(value), known, most=3)}"
    )
