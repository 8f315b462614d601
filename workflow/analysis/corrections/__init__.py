"""Triggers, masks, event weights, corrections and their systematic variations."""

from dataclasses import dataclass
from typing import Self

from ....processors.expressions import Scope
from ....processors.expressions.catalogue import Catalogue
from ..declaration import Declaration
from ..sample import Sample
from .acceptance import Acceptance
from .files import Loaded, expression_files
from .momenta.scopes import all_scopes, refuse_idle_scales
from .weights.weighting import Weighting

__all__ = ["Acceptance", "Corrections", "Weighting", "expression_files", "refuse_idle_scales"]


@dataclass(frozen=True)
class Corrections:
    """A declaration with all that workers need of the files that it names."""

    declaration: Declaration
    loaded: Loaded

    @classmethod
    def load(cls, declaration: Declaration) -> Self:
        """Read the masks and the corrections of all eras."""
        return cls(declaration, Loaded.of(declaration))

    def scopes(self, catalogue: Catalogue, sample: Sample) -> dict[str, Scope]:
        """Return the names of ``[define]`` on corrected jets: nominal, then by energy variation."""
        return all_scopes(self.declaration, self.loaded, catalogue, sample)

    def acceptance(self, scope: Scope, sample: Sample) -> Acceptance:
        """Return the mask, the triggers and the flags for one kind of file."""
        return Acceptance.of(self.declaration.events, self.loaded, scope, sample)

    def weighting(self, scope: Scope, sample: Sample, *, varied: bool) -> Weighting:
        """Return the event weights in a scope, and if ``varied`` their variations."""
        return Weighting(self.declaration, self.loaded, scope, sample, varied=varied)
