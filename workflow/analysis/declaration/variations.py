"""The section ``[variations]`` of a declared search."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ....processors.cuts import Section
from ....processors.event_settings import MAX_VARIATIONS, SCALE_WEIGHTS, Item, UserFile
from ....stats.variations import DOWN, UP
from .corrections import Names, Source
from .expression import ByEra, Expression

PDF_WEIGHTS = "LHEPdfWeight"
MAX_MEMBERS = 1000
MAX_SHIFT = 0.5
_SEVEN_POINTS = (0, 1, 3, 5, 7, 8)
"""Of the nine scale weights, all but the central one and the two whose scales differ by 4."""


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
    """Identified objects, a collection of the file, or a name for a whole collection."""
    size: ByEra[Expression] | None = None
    """A number, or an expression of the objects' fields."""
    file: ByEra[UserFile] | None = None
    """That of ``correction``; by default that of the jet corrections."""
    correction: ByEra[str] | None = None
    """A source of the jet energy's uncertainty, which gives the size."""
    resolution: bool = False
    """Vary the smearing of the jet corrections, in place of a size."""
    met: str | Literal[False] | None = None
    """The MET that makes up for the shift; by default ``met``."""

    @property
    def sides(self) -> tuple[str, ...]:
        """The directions in which it is varied."""
        return UP, DOWN

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if (self.size is not None) + (self.correction is not None) + self.resolution != 1:
            raise ValueError(f"{self.name!r} needs one of size, correction and resolution = true.")
        if self.resolution and self.met:
            raise ValueError(f"{self.name!r} varies the smearing, which reaches no MET.")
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
