"""What to simulate: samples, the detector, and the seeded batches that they split into."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

FileStem = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
PythiaSetting = Annotated[str, Field(pattern=r"^[\w:]+ *= *[\w .+-]+$")]

_LARGEST_PYTHIA_SEED = 900_000_000


class Recipe(BaseModel):
    """Settings that cannot change, and that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class BaseSample(Recipe):
    """Events of one kind. ``metadata`` goes into their entry of the dataset JSON."""

    name: FileStem
    events: int = Field(gt=0)
    metadata: dict[str, str | bool | float] = {}

    @property
    def has_cross_section(self) -> bool:
        """Whether the generated cross-section has a meaning."""
        return True

    @property
    def labels(self) -> dict[str, str | bool | float]:
        """What the dataset JSON says of the sample, apart from its cross-section."""
        return self.metadata


class BaseBatch(Recipe):
    """The unit of work and of resuming."""

    sample: BaseSample
    collider: Recipe
    index: int
    events: int
    run_seed: int

    @property
    def seed(self) -> int:
        """The seed of generator and detector; never 0, which Pythia takes for the clock."""
        digest = hashlib.sha256(f"{self.run_seed}/{self.sample.name}/{self.index}".encode())
        return 1 + int(digest.hexdigest(), 16) % (_LARGEST_PYTHIA_SEED - 1)

    @property
    def stem(self) -> str:
        """A file name that changes with everything that changes the events."""
        recipe = self.model_dump_json(exclude={"sample": {"events", "metadata"}})
        return f"{self.index:04d}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"

    def describe(self) -> dict[str, Any]:
        """Return the recipe, for the header of the batch's skim."""
        return self.model_dump(mode="json", exclude={"lhe": True, "sample": {"events", "metadata"}})


class RadiativeDecay(Recipe):
    """A forced decay boson -> meson + photon, by PDG codes."""

    boson: int
    meson: int
    isotropic: bool
    """Whether Pythia decays it isotropically, so that events need the weight 1 + cos^2."""


class Sample(BaseSample):
    """One Pythia process in proton collisions."""

    hard_process: tuple[PythiaSetting, ...]
    """The settings that an LHE file replaces."""
    decays: tuple[PythiaSetting, ...] = ()
    radiative_decay: RadiativeDecay | None = None
    weight: float = Field(default=1.0, gt=0)
    """The branching fraction of forced decays that Pythia leaves out of the cross-section."""
    log_flat_mass: tuple[float, float] | None = None
    """A range of masses to fill evenly in their logarithm, with a thin slice in each batch."""

    @property
    def has_cross_section(self) -> bool:
        """Whether the generated cross-section has a meaning; that of mass slices has none."""
        return self.log_flat_mass is None


class Collider(Recipe):
    """Beams, generator tune and detector, common to all samples of a search."""

    energy: float = Field(default=13600.0, gt=0)
    tune: int = 21
    """Pythia's ``Tune:pp``; 21 is A14 with NNPDF2.3LO."""
    card: FileStem = "delphes_card_ATLAS"
    track_resolution: FileStem | None = "trackResolutionATLAS"
    """The card that smears impact parameters. Without one, skims hold none."""
    jet_radius: float = Field(default=0.4, gt=0)


class Batch(BaseBatch):
    """One run of DelphesPythia8."""

    sample: Sample
    collider: Collider
    lhe: str | None = None
    """The text of an LHE file that holds this batch's events."""


def scaled(samples: Sequence[Sample], factor: float) -> list[Sample]:
    """Return the samples with this many times the events."""
    return [each.model_copy(update={"events": round(each.events * factor)}) for each in samples]


def batch_sizes(events: int, largest: int) -> list[int]:
    """Return the sizes of full batches, and of a last one with the rest.

    >>> batch_sizes(12, 5)
    [5, 5, 2]
    """
    return [min(largest, events - start) for start in range(0, events, largest)]
