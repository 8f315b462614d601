"""What a user says of their search, as typed settings."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, ValidationInfo, field_validator

from ....processors.expressions.formula import PlacedError
from ...settings import RunSettings
from .corrections import DeclaredEvents
from .expression import ByEra, Expression, check_name
from .fit import Fit
from .histograms import Processes, Region, Variable
from .models import DeclaredModel
from .samples import DeclaredSample, DeclaredSimulation
from .variations import DeclaredVariations

__all__ = [
    "ALL",
    "EXAMPLE",
    "Declaration",
    "DeclaredModel",
    "Fit",
    "Processes",
    "Region",
    "Variable",
]

ALL = "all"
"""The region of a search that names none."""
EXAMPLE = "example"
"""As ``datasets``, the embedded data of the file that `rarefind new` writes."""


class Declaration(RunSettings):
    """A search: its objects, cuts, variables, models, regions and fit."""

    title: str = "Search"
    luminosity: ByEra[PositiveFloat] | None = None
    """In pb^-1."""
    weight: ByEra[Expression] | None = None
    """Replaces the simulation's event weight."""
    define: dict[str, ByEra[Expression]] = Field(default_factory=dict)
    """Names for objects and numbers, in order. Each may use or replace earlier ones."""
    cuts: dict[str, Expression] = Field(default_factory=dict)
    """What every event must pass, in the order of the cutflow."""
    variables: dict[str, Variable] = Field(min_length=1)
    models: dict[str, DeclaredModel] = Field(default_factory=dict)
    regions: dict[str, Region] = Field(default_factory=dict)
    processes: Processes = Processes()
    fit: Fit | None = None
    samples: dict[str, DeclaredSample] = Field(default_factory=dict)
    events: DeclaredEvents = DeclaredEvents()
    variations: DeclaredVariations = DeclaredVariations()
    simulation: DeclaredSimulation = DeclaredSimulation()
    datasets: str | None = None
    """The dataset JSON of a run without --datasets."""
    folder: str = Field(default=".", validate_default=True)
    """Where the files that expressions name lie; by default beside the config."""

    @field_validator("datasets", "folder")
    @classmethod
    def _beside_config(cls, path: str | None, info: ValidationInfo) -> str | None:
        if path is None or (path == EXAMPLE and info.field_name == "datasets"):
            return path
        return str((Path(info.context or "") / Path(path).expanduser()).resolve())

    @field_validator("define", "variables", "models")
    @classmethod
    def _usable_names(cls, section: dict[str, Any]) -> dict[str, Any]:
        for name in section:
            check_name(name)
        return section

    @field_validator("cuts", "regions")
    @classmethod
    def _printable_names(cls, section: dict[str, Any]) -> dict[str, Any]:
        for name in section:
            if not name.strip() or not name.isprintable():
                raise PlacedError("A name must be one line of printable text.", (name,))
        return section

    @field_validator("studies")
    @classmethod
    def _no_studies(cls, studies: tuple[str, ...]) -> tuple[str, ...]:
        if studies:
            raise ValueError("Only the installed searches have studies. Remove this key.")
        return studies

    def locate(self, name: str) -> Path:
        """Return the path of a file that an expression names."""
        return Path(self.folder) / Path(name).expanduser()

    @property
    def all_regions(self) -> dict[str, Region]:
        """The named regions, or else the one of all events, which is blind only if it is fitted."""
        return self.regions or {ALL: Region(control=self.fit is None)}

    @property
    def blind_regions(self) -> tuple[str, ...]:
        """The regions whose collision events this run must not show."""
        hidden = (name for name, region in self.all_regions.items() if not region.control)
        return () if self.unblind else tuple(hidden)
