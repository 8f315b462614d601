"""The section ``[fit]``."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from ....processors.cuts import Section
from ....stats.sizes import MAX_TOYS
from .bump import Bump

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]
Bins = Literal["auto", "count"] | tuple[float, ...]
"""Bins that the simulation fills well, one for all events, or some of the variable's edges."""
Factor = PositiveFloat | tuple[PositiveFloat, ...] | Literal["simulation"]


def _fraction(size: object) -> object:
    if isinstance(size, int | float) and not 0 <= size < 1:
        raise ValueError(f"{size:g} is not a fraction from 0 to below 1. Write 5% as 0.05.")
    return size


Fraction = Annotated[float, BeforeValidator(_fraction), Field(ge=0, lt=1)]


class Uncertainty(Section):
    """A relative uncertainty of some yields."""

    size: Fraction
    processes: Names | None = None
    """By default all simulation that is not free, the signal included."""
    eras: Names | None = None
    regions: Names | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_its_size(cls, content: Any) -> Any:
        return {"size": content} if isinstance(content, int | float) else content


class Abcd(Section):
    """A background from the data of three control regions: a = b × c / d."""

    a: str
    """The fitted region."""
    b: str
    """The region that gives the shape."""
    c: str
    d: str
    by_bin: bool = False
    """Whether each bin has its own ratio c / d."""
    nonclosure: Fraction = 0
    """The relative uncertainty of the method."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The regions in which the background is estimated."""
        return (self.a,)

    @property
    def sources(self) -> tuple[str, ...]:
        """The regions whose data measure it."""
        return self.b, self.c, self.d


class Transfer(Section):
    """A background from the data of one control region, times a factor."""

    source: str
    factors: dict[str, Factor] = Field(min_length=1)
    """By region: a number, one for each bin, or "simulation"."""
    by_bin: bool = False
    """Whether the simulation gives each bin its own factor."""
    nonclosure: Fraction = 0
    """The relative uncertainty of each region's factor."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The regions in which the background is estimated."""
        return tuple(self.factors)

    @property
    def sources(self) -> tuple[str, ...]:
        """The regions whose data measure it."""
        return (self.source,)


class Fit(Section):
    """The likelihood, which gives a limit for each signal point."""

    variables: dict[str, str] = Field(min_length=1)
    """The variable that is fitted in each region."""
    binning: Literal["auto"] | dict[str, Bins] = Field(default_factory=dict)
    """By region: "auto", "count", or some of the variable's edges."""
    underflow: bool = False
    """Whether the first bin takes the events below it."""
    overflow: bool = False
    """Whether the last bin takes the events above it."""
    free: Names = ()
    """The backgrounds that the fit normalises."""
    uncertainties: dict[str, Uncertainty] = Field(default_factory=dict)
    abcd: dict[str, Abcd] = Field(default_factory=dict)
    transfer: dict[str, Transfer] = Field(default_factory=dict)
    bump: Bump | None = None
    """Takes the background from a smooth function."""
    smooth: bool | Names = True
    """The variations whose shapes are smoothed. True stands for those with statistical noise."""
    prune: Fraction = 0.002
    """A variation's effect on a process is dropped if it is below this share in every bin."""
    method: Literal["auto", "cls", "toys", "bayes"] = "auto"
    level: float = Field(default=0.95, ge=0.5, lt=1)
    """The confidence level."""
    toys: int | None = Field(default=None, ge=100, le=MAX_TOYS)
    """For each hypothesis. By default the model's size sets their number."""
    show: str | None = None
    """The signal point of the post-fit figures and the ranking."""
    require_good_fit: bool = True
    """Whether data that the model does not describe get no observed limit."""

    @field_validator("binning")
    @classmethod
    def _edges_rise(cls, binning: str | dict[str, Bins]) -> str | dict[str, Bins]:
        for region, edges in () if isinstance(binning, str) else binning.items():
            if isinstance(edges, str):
                continue
            if len(edges) < 2 or any(low >= high for low, high in pairwise(edges)):
                raise ValueError(f"The binning of {region!r} needs two or more rising edges.")
        return binning

    @model_validator(mode="after")
    def _has_one_estimate_of_a_name(self) -> Self:
        if twice := sorted(self.abcd.keys() & self.transfer.keys()):
            raise ValueError(f"{twice[0]!r} stands under both abcd and transfer. Keep one.")
        return self

    @property
    def from_data(self) -> dict[str, Abcd | Transfer]:
        """The backgrounds that are taken from data, by name."""
        return {**self.abcd, **self.transfer}

    @property
    def disjoint_regions(self) -> tuple[str, ...]:
        """The regions that enter the likelihood, and so must share no event."""
        sources = (region for estimate in self.from_data.values() for region in estimate.sources)
        return tuple(dict.fromkeys([*self.variables, *sources]))

    @property
    def used_variables(self) -> tuple[str, ...]:
        """The variables whose histograms the fit reads."""
        return tuple(dict.fromkeys(self.variables.values()))

    def bins_of(self, region: str) -> Bins | None:
        """Return what was asked of a region's bins; None keeps the variable's own."""
        return self.binning if isinstance(self.binning, str) else self.binning.get(region)
