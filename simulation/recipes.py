"""What to simulate: samples, the detector, and the seeded batches that they split into."""

import hashlib
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

FileStem = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
PythiaSetting = Annotated[str, Field(pattern=r"^[\w:]+ *= *[\w .+-]+$")]

_LARGEST_PYTHIA_SEED = 900_000_000


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RadiativeDecay(_Recipe):
    """A forced decay boson -> meson + photon, by PDG codes."""

    boson: int
    meson: int
    isotropic: bool
    """Whether Pythia decays it isotropically, so that events need the weight 1 + cos^2."""


class Sample(_Recipe):
    """One Pythia process. ``metadata`` goes into its entry of the dataset JSON."""

    name: FileStem
    events: int = Field(gt=0)
    hard_process: tuple[PythiaSetting, ...]
    """The settings that an LHE file replaces."""
    decays: tuple[PythiaSetting, ...] = ()
    radiative_decay: RadiativeDecay | None = None
    weight: float = Field(default=1.0, gt=0)
    """The branching fraction of forced decays that Pythia leaves out of the cross-section."""
    log_flat_mass: tuple[float, float] | None = None
    """A range of masses to fill evenly in their logarithm, with a thin slice in each batch."""
    metadata: dict[str, str | bool | float] = {}


class Collider(_Recipe):
    """Beams, generator tune and detector, common to all samples of a search."""

    energy: float = Field(default=13600.0, gt=0)
    tune: int = 21
    """Pythia's ``Tune:pp``; 21 is A14 with NNPDF2.3LO."""
    card: FileStem = "delphes_card_ATLAS"
    track_resolution: FileStem | None = "trackResolutionATLAS"
    """The card that smears impact parameters. Without one, skims hold none."""
    jet_radius: float = Field(default=0.4, gt=0)


class Batch(_Recipe):
    """The unit of work and of resuming: one run of DelphesPythia8."""

    sample: Sample
    collider: Collider
    index: int
    events: int
    run_seed: int
    lhe: str | None = None
    """The text of an LHE file that holds this batch's events."""

    @property
    def seed(self) -> int:
        """The seed of Pythia and of Delphes; never 0, which both take for the clock."""
        digest = hashlib.sha256(f"{self.run_seed}/{self.sample.name}/{self.index}".encode())
        return 1 + int(digest.hexdigest(), 16) % (_LARGEST_PYTHIA_SEED - 1)

    @property
    def stem(self) -> str:
        """A file name that changes with everything that changes the events."""
        recipe = self.model_dump_json(exclude={"sample": {"events", "metadata"}})
        return f"{self.index:04d}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"
