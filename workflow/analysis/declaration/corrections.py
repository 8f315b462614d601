"""The sections ``[events]`` and ``[variations]`` of a declared search."""

from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from ....processors.cuts import Section
from ....processors.event_settings import MAX_VARIATIONS, SCALE_WEIGHTS, Item, Name, UserFile
from ....stats.variations import DOWN, UP
from .expression import ByEra, Expression

EVENT = "event"
"""The ``objects`` of a scale factor that is one number for the whole event."""
PDF_WEIGHTS = "LHEPdfWeight"
MAX_MEMBERS = 1000
MAX_SHIFT = 0.5
_SEVEN_POINTS = (0, 1, 3, 5, 7, 8)
"""Of the nine scale weights, all but the central one and the two whose scales differ by 4."""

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
    objects: str = "jets"
    inputs: dict[str, Expression] = Field(default_factory=dict)
    """For the inputs that are not named as CMS names them."""
    met: str | Literal[False] | None = None
    """The MET that is computed anew; by default ``met``."""
    raw_met: str | None = None
    """That MET before any correction, if NanoAOD's name for it does not apply."""


class DeclaredEvents(Section):
    """Which events count, and the corrections of the simulation."""

    luminosity_mask: ByEra[UserFile] | None = None
    """The certified luminosity blocks of the collision data, as a CMS golden JSON."""
    triggers: ByEra[tuple[str, ...]] = ()
    """Branches of which one must be true, in data and simulation. A file may lack some."""
    flags: ByEra[tuple[str, ...]] = ()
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


class Reweighting(Source):
    """Other weights of the same events."""

    normalise: bool | Names = False
    """true keeps the total of each signal point, and a list that of these processes."""


class DeclaredWeight(Reweighting):
    """One or two other weights. They are factors, unless ``nominal`` names a divisor."""

    up: ByEra[Expression]
    """A branch, a place in its list, or an expression."""
    down: ByEra[Expression] | None = None
    nominal: ByEra[Expression] | None = None

    @property
    def sides(self) -> tuple[str, ...]:
        """The directions in which it is varied."""
        return (UP,) if self.down is None else (UP, DOWN)

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if self.up == self.down:
            raise ValueError(f"{self.name!r} has the same up and down. Leave out down.")
        return self


class Envelope(Reweighting):
    """Many weights of one list, which make one uncertainty, bin by bin."""

    kind: Literal["scales", "replicas", "hessian"]
    """The largest changes, the standard deviation, or the changes in quadrature."""
    weights: str | None = None
    """The list; by default LHEScaleWeight for scales, and else LHEPdfWeight."""
    members: PositiveInt | tuple[NonNegativeInt, ...] | None = None
    """Their places in the list, or their number if they follow each other from ``first``."""
    first: NonNegativeInt = 1
    alpha_s: tuple[NonNegativeInt, NonNegativeInt] | None = None
    """The places of the two members with another strong coupling."""
    nominal: Item | None = None

    @property
    def sides(self) -> tuple[str, ...]:
        """The directions in which it is varied."""
        return UP, DOWN

    @property
    def branch(self) -> str:
        """The name of the list."""
        default = SCALE_WEIGHTS if self.kind == "scales" else PDF_WEIGHTS
        return (self.weights or default).removeprefix("events.")

    @property
    def places(self) -> tuple[int, ...]:
        """Those of the members, and then those of ``alpha_s``."""
        members = self.members or _SEVEN_POINTS
        listed = range(self.first, self.first + members) if isinstance(members, int) else members
        return *listed, *(self.alpha_s or ())

    @model_validator(mode="after")
    def _lists_its_members(self) -> Self:
        if not self.members and (self.kind, self.branch) != ("scales", SCALE_WEIGHTS):
            raise ValueError(
                f"{self.name!r} needs members: their number, as in 100, or their places in the "
                "list, without the central one and those of alpha_s."
            )
        size = self.members if isinstance(self.members, int) else len(self.members or _SEVEN_POINTS)
        if not 2 <= size <= MAX_MEMBERS:
            raise ValueError(f"{self.name!r} must have 2 to {MAX_MEMBERS:,} members.")
        if len(set(self.places)) < len(self.places):
            raise ValueError(f"{self.name!r} has a place twice among its members and alpha_s.")
        if self.alpha_s and self.kind == "scales":
            raise ValueError(f"{self.name!r} varies scales, and alpha_s belongs to a PDF.")
        return self


class DeclaredEnergyScale(Source):
    """A relative shift of some objects' momenta, up and down."""

    objects: str
    """Identified objects, a collection of the file, or a name that objects() makes."""
    size: ByEra[Expression] | None = None
    """A number, or an expression of the objects' fields."""
    file: ByEra[UserFile] | None = None
    """That of ``correction``; by default that of the jet corrections."""
    correction: ByEra[str] | None = None
    """A source of the jet energy's uncertainty, which gives the size."""
    met: str | Literal[False] | None = None
    """The MET that makes up for the shift; by default ``met``."""

    @property
    def sides(self) -> tuple[str, ...]:
        """The directions in which it is varied."""
        return UP, DOWN

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if (self.size is None) == (self.correction is None):
            raise ValueError(f"{self.name!r} needs either a size or a correction.")
        if self.file and not self.correction:
            raise ValueError(f"{self.name!r} has a file, and so needs a correction.")
        for size in self.size.values() if isinstance(self.size, dict) else [self.size]:
            if (number := as_number(size)) is not None and not 0 < number < MAX_SHIFT:
                raise ValueError(f"The size of {self.name!r} must lie between 0 and {MAX_SHIFT}.")
        return self


def as_number(expression: object) -> float | None:
    """Return the value of an expression that is a plain number."""
    try:
        return float(str(expression))
    except ValueError:
        return None


class DeclaredVariations(Section):
    """Systematic variations of the simulation. Each becomes a nuisance parameter."""

    weights: tuple[DeclaredWeight, ...] = Field(default=(), max_length=MAX_VARIATIONS)
    """As in [{name = "fsr", up = "PSWeight[1]", down = "PSWeight[3]"}]."""
    envelopes: tuple[Envelope, ...] = Field(default=(), max_length=20)
    """As in [{name = "pdf", kind = "hessian", members = 100, alpha_s = [101, 102]}]."""
    energy_scales: tuple[DeclaredEnergyScale, ...] = Field(default=(), max_length=50)
    """As in [{name = "jes", objects = "jets", size = 0.02}]."""
