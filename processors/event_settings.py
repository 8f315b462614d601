"""The config's ``[events]`` and ``[variations]``: what a real analysis adds to a selection."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from .cuts import Section

LUMINOSITY_BLOCK = ("run", "luminosityBlock")
OBJECT_VARIABLES = ("pt", "eta", "abs_eta", "phi")
SCALE_WEIGHTS = "LHEScaleWeight"
MAX_VARIATIONS = 200
_IF_PRESENT = "?"
_ITEM = re.compile(r"([^\s\[\]]+)(?:\[(\d+)\])?")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (Path(info.context or "") / path.expanduser()).resolve()


def split_item(item: str) -> tuple[str, int | None]:
    """Return the branch, and the place in its list if one is given.

    >>> split_item("LHEScaleWeight[8]")
    ('LHEScaleWeight', 8)
    """
    if not (match := _ITEM.fullmatch(item)):
        raise ValueError(f"{item!r} is neither a branch nor an item such as 'PSWeight[2]'.")
    return match[1], int(match[2]) if match[2] else None


def if_present(name: str) -> str:
    """Return the name under which to ask for a branch that some files lack, such as a trigger."""
    return name + _IF_PRESENT


def optional_branch(name: str) -> str | None:
    """Return the branch of a name from :func:`if_present`, or ``None`` for any other name."""
    return name.removesuffix(_IF_PRESENT) if name.endswith(_IF_PRESENT) else None


UserFile = Annotated[Path, AfterValidator(_beside_config)]
"""A file that a config names, relative to the config's folder."""
Item = Annotated[str, AfterValidator(lambda item: split_item(item) and item)]
Name = Annotated[str, Field(min_length=1, max_length=100)]


class ScaleFactor(Section):
    """A correctionlib correction of the simulation's weight."""

    name: Name
    file: UserFile
    correction: str
    objects: Literal["event", "photons", "true_taus"] = "event"
    min_pt: float = Field(default=0.0, ge=0)
    max_eta: float = Field(default=10.0, gt=0)
    inputs: dict[str, str] = Field(min_length=1)
    fixed: dict[str, int | float | str] = Field(default_factory=dict)
    switch: str | None = None
    nominal: str = "nominal"
    up: str = "up"
    down: str = "down"

    @property
    def branches(self) -> tuple[str, ...]:
        """The inputs that come straight from the file."""
        own = () if self.objects == "event" else OBJECT_VARIABLES
        return tuple(name for name in self.inputs.values() if name not in own)

    @model_validator(mode="after")
    def _vary_by_the_switch(self) -> Self:
        if self.up == self.down:
            raise ValueError(f"{self.name!r} has the same up and down.")
        if not self.switch and (self.nominal, self.up, self.down) != ("nominal", "up", "down"):
            raise ValueError(f"{self.name!r} needs a switch: the input that takes up and down.")
        return self


class EventSettings(Section):
    """Which events count, and the corrections of the simulation."""

    luminosity_mask: UserFile | None = None
    """The certified luminosity blocks of the collision data, as a CMS golden JSON."""
    triggers: tuple[str, ...] = ()
    """Branches of which one must be true, in data and simulation. A file may lack some."""
    flags: tuple[str, ...] = ()
    """Branches that must all be true."""
    scale_factors: tuple[ScaleFactor, ...] = Field(default=(), max_length=MAX_VARIATIONS)
    """correctionlib corrections; see the manual's page on systematics."""

    @property
    def corrects(self) -> bool:
        """Whether anything here changes the simulation's yields."""
        return bool(self.triggers or self.flags or self.scale_factors)

    @property
    def branches(self) -> tuple[str, ...]:
        """All that simulation or collision data need."""
        inputs = (name for each in self.scale_factors for name in each.branches)
        blocks = LUMINOSITY_BLOCK if self.luminosity_mask else ()
        triggers = map(if_present, self.triggers)
        return tuple(dict.fromkeys((*triggers, *self.flags, *blocks, *inputs)))


class WeightVariation(Section):
    """Other weights of the same events. They are factors, unless ``nominal`` names a divisor."""

    name: Name
    up: Item
    down: Item | None = None
    nominal: Item | None = None
    processes: tuple[str, ...] = ()
    normalise: bool = False

    @property
    def branches(self) -> tuple[str, ...]:
        """Those that it reads."""
        return tuple(split_item(item)[0] for item in (self.up, self.down, self.nominal) if item)

    def acts_on(self, process: str) -> bool:
        """Return whether it reweights this process."""
        return not self.processes or process in self.processes


class EnergyScale(Section):
    """A relative shift of some objects' momenta, up and down."""

    name: Name
    objects: Literal["jets", "photons", "met"]
    size: float = Field(gt=0, lt=0.5)


class Variations(Section):
    """Systematic variations of the simulation. Each becomes a nuisance parameter."""

    weights: tuple[WeightVariation, ...] = Field(default=(), max_length=MAX_VARIATIONS)
    """As in [{name = "fsr", up = "PSWeight[1]", down = "PSWeight[3]"}]."""
    energy_scales: tuple[EnergyScale, ...] = Field(default=(), max_length=20)
    """As in [{name = "jes", objects = "jets", size = 0.02}]."""

    @property
    def branches(self) -> tuple[str, ...]:
        """Those that the weights are read from."""
        return tuple(dict.fromkeys(name for each in self.weights for name in each.branches))

    @model_validator(mode="after")
    def _move_something(self) -> Self:
        for each in self.weights:
            if each.up == each.down:
                raise ValueError(f"{each.name!r} has the same up and down. Leave out down.")
        return self
