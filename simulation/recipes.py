"""What to simulate: samples, the detector, and the seeded batches that they split into."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..processors.records import HIGGS

FileStem = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
PythiaSetting = Annotated[str, Field(pattern=r"^[A-Za-z0-9:]+ *= *[A-Za-z0-9_ .+-]+$")]
"""One line, without the comments, lists and paths that Pythia would also take."""

MATCHING = "JetMatching:merge = on"
HADRONIC_TAUS = "15:offIfAny = 11 13"
HADRONIC_TAU_SHARE = 0.6479
"""The branching fraction that this setting leaves."""

_LARGEST_PYTHIA_SEED = 900_000_000


def _optional(default: object) -> Any:
    """Return a field that enters a recipe, and so the names of its files, only when it is used."""
    return Field(default=default, exclude_if=lambda value: value == default)


class Recipe(BaseModel):
    """Settings that cannot change, and that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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
        left_out: Any = {"lhe": True, "hepmc": True, "sample": {"events", "metadata"}}
        return self.model_dump(mode="json", exclude=left_out)


class RadiativeDecay(Recipe):
    """A forced decay boson -> meson + photon, by PDG codes."""

    boson: int
    meson: int
    isotropic: bool
    """Whether Pythia decays it isotropically, whatever the boson's spin."""

    @property
    def needs_angle_weight(self) -> bool:
        """Whether events need the weight 1 + cos^2; a Higgs boson does decay isotropically."""
        return self.isotropic and self.boson != HIGGS


class Pileup(Recipe):
    """Further collisions in each event, seen by the detector of Delphes' ATLAS pileup card."""

    mean: float = Field(ge=0)
    """Their Poisson mean. 0 gives that card's detector and beam spot alone."""
    pool: int = Field(default=4000, gt=0)
    """The number of minimum-bias events that they are drawn from."""
    processes: tuple[PythiaSetting, ...] = ("SoftQCD:inelastic = on",)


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
    tune: int | None = _optional(None)
    """Pythia's ``Tune:pp`` in place of the collider's."""
    pileup: Pileup | None = _optional(None)
    lhe_file: Path | None = Field(default=None, exclude=True)
    """Replaces the hard process. Its events enter a batch's recipe, and its name does not."""
    hepmc_file: Path | None = Field(default=None, exclude=True)
    """Likewise replaces all of Pythia."""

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
    jet_algorithm: Literal["anti-kt", "kt", "cambridge"] = _optional("anti-kt")
    """The algorithm of jets and generator jets."""


class LheSource(Recipe):
    """What a batch needs to know of the whole LHE or HepMC file that its events come from."""

    digest: str
    """A hash of the file's events."""
    xsec: float
    """In pb, with the forced decays of bosons but before matching."""
    xsec_error: float
    factors: dict[int, float]
    """For the weights of each subprocess."""
    shower: tuple[PythiaSetting, ...]

    @property
    def is_matched(self) -> bool:
        """Whether the shower vetoes events."""
        return MATCHING in self.shower


class Batch(BaseBatch):
    """One run of Delphes."""

    sample: Sample
    collider: Collider
    lhe: str | None = None
    """The text of an LHE file that holds this batch's events."""
    hepmc: str | None = _optional(None)
    """The same of a HepMC file."""
    source: LheSource | None = _optional(None)

    @property
    def tune(self) -> int:
        """The sample's tune, or else the collider's."""
        return self.collider.tune if self.sample.tune is None else self.sample.tune


def scaled(samples: Sequence[Sample], factor: float) -> list[Sample]:
    """Return the samples with this many times the events."""
    return [each.model_copy(update={"events": round(each.events * factor)}) for each in samples]


def batch_sizes(events: int, largest: int) -> list[int]:
    """Return the sizes of full batches, and of a last one with the rest.

    >>> batch_sizes(12, 5)
    [5, 5, 2]
    """
    return [min(largest, events - start) for start in range(0, events, largest)]
