"""Refuses a scale factor's words that its correction lacks, and would answer with a default."""

from ..processors.category_keys import Category, categories_of, has_nominal_default, keys_of, knows
from ..processors.errors import InputError, suggest
from ..processors.event_settings import ScaleFactor
from ..processors.side_words import plain_side


def check_keys(settings: ScaleFactor, data: object) -> None:
    """Raise unless the correction, given as its JSON ``data``, knows all fixed and switch values.

    Only what the fixed values lead to counts: a file may have "up" by pT, but not by decay mode.
    """
    where = f"The scale factor {settings.name!r}"
    for name, value in settings.fixed.items():
        categories = list(categories_of(data, name, settings.fixed))
        if categories and not knows(categories, value):
            raise InputError(_lacking(where, name, value, categories, "fixed"))
    if not settings.switch:
        return
    categories = list(categories_of(data, settings.switch, settings.fixed))
    if not categories:
        raise InputError(
            f"{where} does not depend on {settings.switch!r}, so its variation would change "
            "nothing. Check its fixed inputs, or move that one from switch to fixed."
        )
    if not knows(categories, settings.nominal):
        raise InputError(_lacking(where, settings.switch, settings.nominal, categories, "nominal"))
    for side, value in (("up", settings.up), ("down", settings.down)):
        # "stat_dm0_up" is meant for some bins, and a bare "up" for all that have variations.
        is_bare = (named := plain_side(value)) is not None and not named[0]
        groups = [[node] for node in categories if is_bare and has_nominal_default(node)]
        for group in (categories, *groups):
            if value != settings.nominal and value not in keys_of(group):
                raise InputError(_lacking(where, settings.switch, value, group, side))


def _lacking(where: str, name: str, value: object, categories: list[Category], key: str) -> str:
    known = [str(word) for word in keys_of(categories)]
    return (
        f"{where} has no value {value!r} for its input {name!r}. Set {key!r} to one that its file "
        f"has. {suggest(str(value), known, most=3)}"
    )
