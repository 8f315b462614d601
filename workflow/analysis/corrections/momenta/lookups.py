"""Corrections of jets from correctionlib, whose inputs have the names that CMS gives them."""

from collections.abc import Mapping
from typing import NamedTuple

from .....processors.expressions import Formula, Scope, Term
from .....processors.expressions.catalogue import EVENTS
from .....processors.expressions.formula import Place, PlacedError
from ...declaration.expression import Expression
from ..building import among_fields, looked_up
from ..files import input_names

SYSTEMATIC = "systematic"
"""The input that chooses a side of the resolution's scale factor."""
_INPUTS = {"JetPt": "pt", "JetEta": "eta", "JetPhi": "phi", "JetA": "area", "run": "events.run"}
_DENSITY, _NEWER_DENSITY = "fixedGridRhoFastjetAll", "Rho_fixedGridRhoFastjetAll"


class Lookup(NamedTuple):
    """A correction with a value for each jet."""

    file: str
    name: str
    text: str
    """The JSON of the correction."""
    place: Place
    inputs: Mapping[str, Expression] = {}
    """The user's expressions for inputs."""

    @property
    def wanted(self) -> list[str]:
        """The names of its inputs."""
        return input_names(self.text, self.name)

    def of(self, scope: Scope, jets: Term, systematic: str = "nom") -> Term:
        """Return its value for each jet."""
        density = _DENSITY if _DENSITY in scope.catalogue.branches else _NEWER_DENSITY
        known = {**_INPUTS, "Rho": f"{EVENTS}.{density}", **self.inputs}
        if unknown := [name for name in self.wanted if name not in {*known, SYSTEMATIC}]:
            raise PlacedError(
                f"The correction {self.name!r} has the input {unknown[0]!r}, which is not one of "
                f"{', '.join(known)}. Give it under inputs, or call correction() yourself.",
                self.place,
            )
        fields = among_fields(scope, jets)
        values = [
            fields.compile(Formula(known[name], self.place)) if name in known else systematic
            for name in self.wanted
        ]
        return looked_up(scope, (self.file, self.name), values, self.place)
