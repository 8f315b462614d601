"""The missing transverse momentum, which makes up for every change of the objects."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from .....processors.expressions import Scope, Term, with_fields
from .....processors.expressions.catalogue import EVENTS, Catalogue
from .....processors.expressions.formula import Place, PlacedError
from ..building import combined

MET = "met"
_MAGNITUDES = ("pt", "met", "et")
_MET_LIKE = re.compile(
    r"(?!.*(gen|tru|raw|hlt|l1|flag|trig|sig|sum|cov)).*(met|missing)", re.IGNORECASE
)


class Gain(NamedTuple):
    """The pT that each of some objects has gained, and its direction."""

    pt: Term
    phi: Term


def magnitude_field(met: Term) -> str | None:
    """Return the field that holds a MET's size, if the term is a MET at all."""
    fields = {name.lower(): name for name in met.fields}
    is_vector = met.is_object and not met.is_list and "phi" in fields
    return next((fields[name] for name in _MAGNITUDES if name in fields and is_vector), None)


def magnitude(met: Term, place: Place) -> Term:
    """Return a MET's size."""
    if (field := magnitude_field(met)) is None:
        raise PlacedError("This names no MET: one object with a pt and a phi.", place)
    return met.field(field)


def with_vector(met: Term, pt: Term, phi: Term) -> Term:
    """Return a MET with another size and direction."""
    return with_fields(met, **{magnitude_field(met) or "pt": pt, "phi": phi})


def balanced(scope: Scope, start: Term, gains: Sequence[Gain], place: Place) -> tuple[Term, Term]:
    """Return the pT and φ of the MET ``start``, less the momentum that the objects have gained."""
    components = {}
    for axis, function in {"x": "cos", "y": "sin"}.items():
        text, size = f"pt * {function}(phi)", magnitude(start, place)
        total = combined(scope, text, place, pt=size, phi=start.field("phi"))
        for gain in gains:
            lost = f"sum({text})" if gain.pt.is_list else f"default({text}, 0)"
            total = combined(scope, f"total - {lost}", place, total=total, **gain._asdict())
        components[axis] = total
    pt = combined(scope, "sqrt(x * x + y * y)", place, **components)
    return pt, combined(scope, "arctan2(y, x)", place, **components)


def refusing_other_mets(
    catalogue: Catalogue, changed: Collection[str], place: Place
) -> dict[str, Callable[[], Term]]:
    """Return names that refuse the file's METs which the objects' change does not reach."""
    names = [
        name
        for name, collection in catalogue.collections.items()
        if not collection.is_list
        and {field.lower() for field in collection.fields} & {*_MAGNITUDES, "px"}
    ]
    names += [
        f"{EVENTS}.{name}" for name, at in catalogue.branches.items() if at.collection == EVENTS
    ]
    return {
        name: partial(_refuse, name, place)
        for name in names
        if name.startswith(f"{EVENTS}.") and name not in changed and _MET_LIKE.match(name)
    }


def _refuse(name: str, place: Place) -> Term:
    raise PlacedError(
        f"The search uses {name}, which this change of the objects would not reach. Name the MET "
        f'that makes up for it, as in met = "{name}" or a name of [define], or set met = false.',
        place,
    )
