"""The keys that a correctionlib correction knows, since it answers any other with its default."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .side_words import plain_side

Category = Mapping[str, Any]
_ASKS_FOR_DEFAULT = "default"


def categories_of(node: object, name: str, fixed: Mapping[str, object]) -> Iterator[Category]:
    """Yield the categories of this input that can be reached with the fixed values."""
    if not isinstance(node, dict):
        return
    children = node.get("content", [])
    if node["nodetype"] == "transform":
        yield from categories_of(node["rule"], name, fixed)
        if node["input"] != name:  # Below this node the input has another value.
            others = {key: value for key, value in fixed.items() if key != node["input"]}
            yield from categories_of(children, name, others)
        return
    if node["nodetype"] == "category":
        by_key, default = {item["key"]: item["value"] for item in children}, node.get("default")
        children = [*by_key.values(), default]
        if node["input"] in fixed:
            children = [by_key.get(fixed[node["input"]], default)]
        if node["input"] == name:
            yield node
    for child in (*children, node.get("flow")):
        yield from categories_of(child, name, fixed)


def keys_of(categories: list[Category]) -> dict[Any, None]:
    """Return the keys of all these categories, in order."""
    return dict.fromkeys(item["key"] for node in categories for item in node["content"])


def knows(categories: list[Category], value: object) -> bool:
    """Return whether the value is a key, or else rightly gets the defaults."""
    if value in keys_of(categories):
        return True
    if value == _ASKS_FOR_DEFAULT:
        return all(node.get("default") is not None for node in categories)
    return not plain_side(str(value)) and all(map(has_nominal_default, categories))


def has_nominal_default(node: Category) -> bool:
    """Return whether the category lists variations, and all else in it equals its default."""
    others = [item["value"] for item in node["content"] if not plain_side(str(item["key"]))]
    default = node.get("default")
    has_variations = len(others) < len(node["content"])
    return has_variations and default is not None and all(value == default for value in others)


def unknown_key(trees: Iterable[object], name: str, fixed: Mapping[str, object]) -> list[str]:
    """Return the keys of the input ``name`` if its fixed value is none of them."""
    categories = [category for tree in trees for category in categories_of(tree, name, fixed)]
    if not categories or knows(categories, fixed[name]):
        return []
    return list(map(str, keys_of(categories)))
