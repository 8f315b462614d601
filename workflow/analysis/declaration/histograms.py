"""The sections ``[variables]``, ``[regions]`` and ``[processes]``."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from ....processors.cuts import Section
from .expression import Expression

MAX_BINS = 100_000


def _no_edges(bins: object) -> object:
    if isinstance(bins, list | tuple) and len(bins) > 2:
        is_count = not isinstance(bins[0], int | float) or (bins[0] > 0 and bins[0] % 1 == 0)
        if len(bins) > 3 or not is_count:
            raise ValueError(
                f"bins are [number, low, high], with 1 to {MAX_BINS:,} bins. For the bins' edges, "
                f"write edges = {list(bins)!r:.80}."
            )
    return bins


Bins = Annotated[tuple[int, float, float], BeforeValidator(_no_edges)]


class Variable(Section):
    """A histogram in each region, and a name for the later sections."""

    value: Expression
    """One number for each event, or one for each of its objects."""
    bins: Bins | None = None
    """The number of bins, the lowest edge and the highest."""
    edges: tuple[float, ...] | None = Field(default=None, min_length=2, max_length=MAX_BINS + 1)
    log: bool = False
    """Whether ``bins`` are equal on a logarithmic axis."""
    log_y: bool | None = None
    """Whether its figures have a logarithmic vertical axis. By default, their content decides."""
    label: str = ""
    unit: str = ""

    @model_validator(mode="after")
    def _has_rising_edges(self) -> Self:
        if (self.bins is None) == (self.edges is None):
            raise ValueError("Give either bins = [number, low, high] or edges = [...].")
        if self.bins and not 0 < self.bins[0] <= MAX_BINS:
            raise ValueError(f"bins are [number, low, high], with 1 to {MAX_BINS:,} bins.")
        edges = self.bins[1:] if self.bins else self.edges or ()
        if any(low >= high for low, high in pairwise(edges)):
            raise ValueError("The edges must rise." if self.edges else "low must be below high.")
        if self.log and edges[0] <= 0:
            raise ValueError("A logarithmic axis must start above 0.")
        return self


class Region(Section):
    """The events that pass all cuts and this one."""

    cut: Expression = "True"
    control: bool = False
    """Whether its collision data are shown without --unblind."""

    @model_validator(mode="before")
    @classmethod
    def _from_its_cut(cls, content: Any) -> Any:
        return {"cut": content} if isinstance(content, str) or callable(content) else content


class Processes(Section):
    """The parts that the `process` values of the dataset JSON play."""

    signal: tuple[str, ...] = ()
    """Each dataset of these processes is a signal point."""
    backgrounds: tuple[str, ...] | None = None
    """By default, all other simulation."""
    xsec: dict[str, PositiveFloat] = Field(default_factory=dict)
    """In pb, for the processes whose datasets state none."""

    @field_validator("signal", "backgrounds", mode="before")
    @classmethod
    def _one_or_several(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names
