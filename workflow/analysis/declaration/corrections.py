"""The section ``[events]`` of a declared search."""

from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ....processors.cuts import Section
from ....processors.event_settings import MAX_VARIATIONS, Name, UserFile
from ....stats.variations import DOWN, UP
from .expression import ByEra, Expression

EVENT = "event"
"""The ``objects`` of a scale factor that is one number for the whole event."""

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]


class Source(Section):
    """What all corrections and variations of the simulation have."""

    name: Name
    processes: Names = ()
    """Those that it acts on; by default all."""
    shared: bool = True
    """Whether all eras share one parameter. If not, each has its own, NAME_ERA."""

    def acts_on(self, process: str) -> bool:
        """Return whether it changes this process."""
        return not self.processes or process in self.processes


class DeclaredScaleFactor(Source):
    """A correction of the simulation's weight, from correctionlib or from an expression."""

    objects: Expression = EVENT
    """The factor is the product over these."""
    min_pt: float | None = Field(default=None, ge=0)
    max_eta: float | None = Field(default=None, gt=0)
    file: ByEra[UserFile] | None = None
    correction: ByEra[str] | None = None
    inputs: dict[str, Expression] = Field(default_factory=dict)
    fixed: dict[str, ByEra[int | float | str]] = Field(default_factory=dict)
    switch: str | None = None
    nominal: str = "nominal"
    value: ByEra[Expression] | None = None
    """The factor itself, in place of a file."""
    up: ByEra[Expression] | None = None
    """The word that the switch takes, or beside ``value`` the varied factor."""
    down: ByEra[Expression] | None = None

    @property
    def sides(self) -> tuple[str, ...]:
        """The directions in which it is varied."""
        if self.switch:
            return UP, DOWN
        return tuple(side for side in (UP, DOWN) if getattr(self, side) is not None)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        lookup = {"file", "correction", "inputs", "fixed", "switch", "nominal"}
        if self.value is not None and (surplus := sorted(lookup & self.model_fields_set)):
            raise ValueError(f"{self.name!r} has a value, and so takes no {surplus[0]}.")
        if self.value is None and not (self.file and self.correction and self.inputs):
            raise ValueError(f"{self.name!r} needs a file, a correction and inputs, or a value.")
        is_varied = self.up or self.down or self.nominal != "nominal"
        if self.value is None and is_varied and not self.switch:
            raise ValueError(f"{self.name!r} needs a switch: the input that takes up and down.")
        if (self.up or UP) == (self.down or DOWN):
            raise ValueError(f"{self.name!r} has the same up and down.")
        if self.objects == EVENT and (self.min_pt, self.max_eta) != (None, None):
            raise ValueError(f"{self.name!r} has a min_pt or a max_eta, and so needs objects.")
        return self


class JetCorrections(Section):
    """Jet energy corrections from correctionlib, in place of those that the file has applied."""

    file: ByEra[UserFile]
    simulation: ByEra[str] | None = None
    """The name of the simulation's correction, which may be a compound one."""
    data: ByEra[str] | None = None
    resolution: ByEra[str] | None = None
    """The name of the simulation's relative resolution, with which its jets are smeared."""
    resolution_factor: ByEra[str] | None = None
    """The name of the ratio of the data's resolution to that."""
    objects: str = "jets"
    inputs: dict[str, Expression] = Field(default_factory=dict)
    """For the inputs that are not named as CMS names them."""
    met: str | Literal[False] | None = None
    """The MET that is computed anew; by default ``met``."""
    raw_met: str | None = None
    """That MET before any correction, if NanoAOD's name for it does not apply."""

    @model_validator(mode="after")
    def _smears_by_both(self) -> Self:
        if (self.resolution is None) != (self.resolution_factor is None):
            raise ValueError("Smearing needs both resolution and resolution_factor.")
        return self


class DeclaredEvents(Section):
    """Which events count, and the corrections of the simulation."""

    luminosity_mask: ByEra[UserFile] | None = None
    """The certified luminosity blocks of the collision data, as a CMS golden JSON."""
    triggers: ByEra[Names] = ()
    """Branches of which one must be true, in data and simulation. A file may lack some."""
    flags: ByEra[Names] = ()
    """Branches that must all be true."""
    scale_factors: tuple[DeclaredScaleFactor, ...] = Field(default=(), max_length=MAX_VARIATIONS)
    jet_corrections: Annotated[
        tuple[JetCorrections, ...],
        BeforeValidator(lambda tables: (tables,) if isinstance(tables, dict) else tables),
    ] = Field(default=(), max_length=5)
    """One table for each collection of jets."""
    remove_duplicates: bool = True
    """Count a collision once, however many files hold it. This reads all event numbers."""

    @model_validator(mode="after")
    def _apply_each_once(self) -> Self:
        for first, second in combinations(self.scale_factors, 2):
            is_apart = first.processes and not any(map(second.acts_on, first.processes))
            if first.name == second.name and not is_apart:
                raise ValueError(f"Two scale factors have the name {first.name!r}. Rename one.")
        return self
