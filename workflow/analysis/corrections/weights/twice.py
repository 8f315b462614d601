"""Notices a variation that would multiply the weight by a factor which it holds already."""

import re
from collections.abc import Collection

from .....processors.expressions.catalogue import EVENTS, Catalogue, Field
from .....processors.expressions.formula import Place, PlacedError
from .....processors.side_words import plain_side

_CENTRAL = re.compile(r"_?(nom|nominal|central|nosys)$", re.IGNORECASE)


def refuse_applied_twice(
    varied: Collection[Field], applied: Collection[Field], catalogue: Catalogue, place: Place
) -> None:
    """Raise if a weight without a divisor reads a varied form of a column of the nominal weight."""
    for column in sorted(varied):
        bases = [base for base in sorted({*applied, *varied}) if _is_varied(column, base)]
        if bases and not any(base in varied for base in bases):  # Else it is a ratio already.
            base = max(bases, key=lambda base: len(_name(base)))
            side, nominal = _spelt(column, catalogue), _spelt(base, catalogue)
            is_list = catalogue.collections[base.collection].is_list
            mend = (
                "nominal, with the same expression of it" if is_list else f'nominal = "{nominal}"'
            )
            raise PlacedError(
                f"{side} seems to be a variation of {nominal}, which the weight holds already, so "
                f"that factor would count twice. Add {mend}. If up and down are ratios to the "
                "nominal weight, set nominal = 1.",
                place,
            )


def _is_varied(column: Field, base: Field) -> bool:
    """Return whether a name is the base's with a side, or goes on to a source and a side."""
    if not base.name or (sided := plain_side(_name(column))) is None:
        return False
    source, stem = sided[0].lower(), _CENTRAL.sub("", _name(base)).lower()
    # The plain word starts the names of unrelated factors too.
    return source == stem or (stem != "weight" and source.startswith(f"{stem}_"))


def _name(column: Field) -> str:
    collection = column.collection.removeprefix(EVENTS).partition("[")[0]
    return f"{collection}_{column.name}".lstrip("._")


def _spelt(column: Field, catalogue: Catalogue) -> str:
    branches = (f"{EVENTS}.{name}" for name, at in catalogue.branches.items() if at == column)
    return next(branches, ".".join(column))
