"""The settings of the search. Units are GeV, pb and pb^-1."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...models.specs import ImageTraining, Training, TransformerSizes
from ...processors.cuts import JetCuts, PhotonCuts, Section
from ...processors.jet_variables import OBSERVABLES, JetVariable, Observable
from ...stats.sizes import MAX_TOYS
from ...workflow.settings import SearchSettings
from .decay import Signal
from .studies.grid_settings import Grid

Share = Annotated[float, Field(gt=0, lt=1)]


class Processes(Section):
    """The part that each `process` of the dataset JSON plays."""

    signal: str = "ds_gamma"
    """The decay of [signal]; for a W, of either charge or both."""
    quarks: str = "qq"
    """The tagger's quark jets."""
    gluons: str = "gg"
    """The tagger's gluon jets."""
    singlets: tuple[str, ...] = ("upsilon_gamma", "jpsi_gamma", "phi_gamma")
    """Other radiative decays, which the tagger learns to reject."""
    dijets: str = "qcd"
    """The limit's background in which a jet fakes the photon."""
    photon_jet: str = "gamma_jet"
    """The limit's background with a prompt photon and a jet."""
    counted: tuple[str, ...] = ("z_ee", "z_tautau")
    """The limit's other backgrounds, which are counted directly."""

    singlet_weight: float = Field(default=0.03, gt=0)
    """The training weight of a jet from `singlets`, against 1 for the others. The paper has 1."""

    @property
    def tagger(self) -> tuple[str, ...]:
        """The processes that the taggers are trained on."""
        return (self.signal, self.quarks, self.gluons, *self.singlets)

    @property
    def backgrounds(self) -> tuple[str, ...]:
        """The processes that make up the limit's background."""
        return (self.dijets, self.photon_jet, *self.counted)

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        names = (*self.tagger, *self.backgrounds)
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)!r} stands twice.")
        return self


class Split(Section):
    """The shares of simulated events that tune and that measure."""

    validation: float = Field(default=0.1, gt=0, lt=1)
    """Of the tagger's samples: picks the best epoch and the score cut."""
    test: float = Field(default=0.3, gt=0, lt=1)
    """Of the tagger's samples: gives every reported figure. The rest trains."""
    background_validation: float = Field(default=0.25, gt=0, lt=1)
    """Of the limit's backgrounds: picks the score cut. The rest gives the yields."""

    @model_validator(mode="after")
    def _leave_training_events(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation + test must be below 1, to leave events for training.")
        return self


class TaggerInputs(Section):
    """What the taggers may see."""

    observables: tuple[Observable, ...] = Field(default=OBSERVABLES, min_length=1)
    """Of the jet. The transformer gets them beside each constituent's own features."""
    impact_parameters: bool = True
    """Give the transformer the tracks' smeared d0 and dz, which all datasets must then have."""

    @field_validator("observables")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)!r} stands twice.")
        return names


class Histogram(Section):
    """A jet variable to show for each class of test jets."""

    variable: JetVariable
    bins: int = Field(default=30, gt=0, le=10_000)
    min: float
    max: float

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.min >= self.max:
            raise ValueError(f"The histogram of {self.variable!r} needs a min below its max.")
        return self


class Transformer(Section):
    """The Particle Transformer on the jet's constituents."""

    sizes: TransformerSizes = TransformerSizes(
        embedding=(64, 32),
        pair_embedding=(16,),
        heads=4,
        particle_blocks=2,
        class_blocks=1,
        expansion=2,
        max_particles=256,
    )
    training: Training = Training(epochs=24)
    balance_pt: bool = True
    """Train with one pT spectrum for signal and background, so that a cut sculpts no peak."""


class Limit(Section):
    """The counting experiment."""

    luminosity: float = Field(default=1000.0, gt=0)
    """pb^-1. To unblind, the config must state it."""
    mass: float = Field(default=80.37, gt=0)
    """The centre of the window in jet-photon mass, GeV."""
    half_window: float = Field(default=10.0, gt=0)
    """GeV."""
    signal_uncertainty: float = Field(default=0.10, ge=0, lt=1)
    """Relative."""
    background_uncertainty: float = Field(default=0.005, ge=0, lt=1)
    """Relative. The paper assumes this of a fit to data."""
    method: Literal["auto", "asymptotic", "toys"] = "auto"
    """How CLs is computed: auto takes toys below 25 background events."""
    toys: int = Field(default=10_000, ge=1000, le=MAX_TOYS)
    """For each hypothesis."""


class Projection(Section):
    """The study `projection`: the counting experiment with more data."""

    luminosity: float = Field(default=300_000.0, gt=0, le=1e9)
    """pb^-1."""
    trigger_efficiency: float = Field(default=0.4, gt=0, le=1)
    """For signal and background alike."""


class Fit(Section):
    """The fit of the jet-photon mass in categories of the transformer's score."""

    categories: tuple[Share, ...] = Field(default=(0.2, 0.35, 0.5), min_length=1, max_length=10)
    """The share of signal jets above each category's lower edge."""
    control: Share = 0.75
    """The same for the control region, which lies below the categories."""
    degree: int = Field(default=2, ge=1, le=6)
    """The least of each category's polynomial; it rises until the simulation is described."""
    below: float = Field(default=2.0, ge=1, le=3)
    """The fit starts this many limit.half_window below limit.mass."""
    above: float = Field(default=5.0, ge=1, le=5)
    """The fit ends this many above."""
    counted_uncertainty: float = Field(default=0.2, ge=0, lt=1)
    """Relative, of processes.counted. These peak like the signal, so they come from simulation."""

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        if any(low >= high for low, high in pairwise((*self.categories, self.control))):
            raise ValueError("categories must rise, and stay below control.")
        return self


class Settings(SearchSettings):
    """All settings of the search."""

    histograms: tuple[Histogram, ...] = Field(default=(), max_length=100)
    """Further ones, as in [{variable = "m_tracks", bins = 40, min = 0, max = 4}]."""
    signal: Signal = Signal()
    jets: JetCuts = JetCuts()
    photon: PhotonCuts = PhotonCuts()
    processes: Processes = Processes()
    split: Split = Split()
    inputs: TaggerInputs = TaggerInputs()
    training: ImageTraining = ImageTraining()
    transformer: Transformer = Transformer()
    limit: Limit = Limit()
    fit: Fit = Fit()
    projection: Projection = Projection()
    grid: Grid = Grid()

    @model_validator(mode="after")
    def _window_holds_boson(self) -> Self:
        mass = self.signal.parent.mass
        if abs(self.limit.mass - mass) >= self.limit.half_window:
            raise ValueError(
                f"The window of {self.limit.mass:g} ± {self.limit.half_window:g} GeV misses the "
                f"{self.signal.boson} at {mass:g} GeV. Set limit.mass."
            )
        return self
