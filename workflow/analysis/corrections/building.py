"""Builds the corrections' own expressions from the user's."""

from collections.abc import Mapping, Sequence
from functools import partial

from ....processors.expressions import Formula, Scope, Term
from ....processors.expressions.formula import Place


def bound(scope: Scope, terms: Mapping[str, Term]) -> Scope:
    """Return the scope with names for these terms."""
    return scope.with_names({name: partial(_same, term) for name, term in terms.items()})


def combined(scope: Scope, text: str, place: Place, /, **terms: Term) -> Term:
    """Return an expression of other terms; ``place`` takes the blame for its errors."""
    return bound(scope, terms).compile(Formula(text, place))


def among_fields(scope: Scope, objects: Term) -> Scope:
    """Return the scope in which ``pt``, ``eta``, ``abs_eta`` and so on are those of the objects."""
    fields = {name: partial(objects.field, name) for name in objects.fields}
    if "eta" in fields:
        fields["abs_eta"] = partial(combined, scope, "abs(corrected.eta)", (), corrected=objects)
    return scope.with_names(fields)


def looked_up(
    scope: Scope, correction: tuple[str, str], inputs: Sequence[Term | float | str], place: Place
) -> Term:
    """Return the value of a correction, which is given by its file and its name."""
    terms = {f"input_{at}": value for at, value in enumerate(inputs) if isinstance(value, Term)}
    words = [f"input_{at}" if isinstance(v, Term) else repr(v) for at, v in enumerate(inputs)]
    text = f"correction({', '.join([*map(repr, correction), *words])})"
    return combined(scope, text, place, **terms)


def _same(term: Term) -> Term:
    return term
