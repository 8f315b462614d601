"""The names of ``[define]`` that hold whole collections, on which an energy scale may act."""

import ast
from collections.abc import Mapping
from typing import NamedTuple

from .....processors.expressions import Term, syntax_tree
from .....processors.expressions.catalogue import EVENTS, Catalogue
from ...declaration import Declaration
from ...sample import Sample
from ..eras import formula_for


class Made(NamedTuple):
    """Objects that objects(), scaled() or with_fields() have made, without a cut."""

    origin: str | None
    """The catalogue's collection that they are a changed form of, if any."""
    is_converted: bool
    """Whether their momenta may have another unit than the file's."""


def made_objects(
    name: str, declaration: Declaration, catalogue: Catalogue, sample: Sample
) -> Made | None:
    """Return how ``[define]`` makes a name, if it holds such objects."""

    def follow(node: ast.expr | None, define: Mapping[str, object]) -> Made | None:
        if isinstance(node, ast.Name) and node.id in define:
            earlier = dict(list(define.items())[: list(define).index(node.id)])
            formula = formula_for(declaration.define[node.id], sample, ("define", node.id))
            return follow(syntax_tree(formula), earlier)
        if node and (text := ast.unparse(node)) in catalogue.collections:
            return Made(text, is_converted=not text.startswith(f"{EVENTS}."))
        if not isinstance(node, ast.Call):
            return None
        function = ast.unparse(node.func)
        if function == "objects":
            return Made(None, _converts(node))
        if function not in {"scaled", "with_fields"} or not node.args:
            return None
        inner = follow(node.args[0], define)
        converts = function == "scaled" or _converts(node)
        return inner and Made(inner.origin, inner.is_converted or converts)

    return follow(ast.Name(name), declaration.define) if name in declaration.define else None


def cuts_on_momentum(objects: Term) -> list[str]:
    """Return the flags of made objects that follow from their pT, which a shift would miss."""
    reads = objects.field("pt").reads if "pt" in objects.fields else frozenset()
    columns = {column for column in reads - objects.reads if column.name}
    fields = {name: objects.field(name) for name in objects.fields}
    return [name for name, term in fields.items() if term.kind == "bool" and term.reads & columns]


def _converts(call: ast.Call) -> bool:
    """Return whether a call gives a momentum that is not a branch as it stands."""
    return any(
        not (isinstance(given.value, ast.Attribute) and ast.unparse(given.value).startswith(EVENTS))
        for given in call.keywords
        if str(given.arg).lower() in {"pt", "px", "met", "et"}
    )
