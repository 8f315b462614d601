"""The settings of the search. Units are GeV, cm, pb and pb^-1."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...models.specs import Training, TransformerSizes
from ...processors.bes3.selection import Reconstruction
from ...processors.cuts import Section
from ...stats.sizes import MAX_TOYS
from ...workflow.settings import SearchSettings


class Processes(Section):
    """The part that each `process` of the dataset JSON plays."""

    signal: str = "signal"
    """A tag against D -> gamma e nu, with every generated event."""
    alternative: str = "signal_alternative"
    """The same with other form factors, for the model's uncertainty. Optional."""
    pi0: str = "pi0_e_nu"
    """A tag against D -> pi0 e nu, with every generated event."""
    shifted: str = "pi0_e_nu_shifted"
    """The same in a perturbed detector, for the domain shift without collision data. Optional."""
    single_tags: tuple[str, ...] = ("single_tag", "inclusive")
    """Unbiased events, which together are all collisions. They give the single tags."""
    backgrounds: tuple[str, ...] = ("kl_e_nu", "ks_e_nu", "other_dplus", "background", "inclusive")
    """Samples without overlap, which together are the double tags' other background."""

    @property
    def forced(self) -> tuple[str, ...]:
        """The processes that are normalised to the single tags, and not by a cross-section."""
        return (self.signal, self.pi0, self.alternative, self.shifted)

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        names = (*self.forced, *{*self.single_tags, *self.backgrounds})
        if len(set(names)) < len(names):
            raise ValueError(f"{max(names, key=names.count)!r} stands twice.")
        return self


class Normalisation(Section):
    """What the simulation is scaled to."""

    luminosity: float = Field(default=20_300.0, gt=0)
    """pb^-1. With collision data, their single tags set the scale instead."""
    pi0_branching: float = Field(default=3.63e-3, gt=0, lt=1)
    """B(D+ -> pi0 e+ nu), with which the validation is compared."""


class Split(Section):
    """The shares of simulated events that tune and that measure."""

    validation: float = Field(default=0.2, gt=0, lt=1)
    """Picks the best epoch, the decorrelation and the cuts."""
    test: float = Field(default=0.4, gt=0, lt=1)
    """Gives efficiencies and templates, and in its other half pseudo-data. The rest trains."""

    @model_validator(mode="after")
    def _leave_training_events(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation + test must be below 1, to leave events for training.")
        return self


class Inputs(Section):
    """What the transformer sees."""

    merge_tag: bool = False
    """Give it the tag as one particle, in place of its tracks and photons. That is twice as fast,
    and needs fewer training events."""


class Network(Section):
    """The transformer's ensemble."""

    members: int = Field(default=20, ge=2)
    sizes: TransformerSizes = TransformerSizes()


class Systematics(Section):
    """Relative uncertainties that this program cannot measure. The defaults are the paper's."""

    single_tags: float = Field(default=0.003, ge=0, lt=1)
    tracking: float = Field(default=0.01, ge=0, lt=1)
    identification: float = Field(default=0.01, ge=0, lt=1)
    photon: float = Field(default=0.01, ge=0, lt=1)
    model: float = Field(default=0.091, ge=0, lt=1)
    """Used only without an alternative signal sample."""
    domain_shift: float = Field(default=0.022, ge=0, lt=1)
    """Used only with neither collision data nor a sample from a perturbed detector."""


class Limit(Section):
    """The upper limit."""

    level: float = Field(default=0.9, gt=0.5, lt=1)
    smearing: Literal["gaussian", "lognormal"] = "gaussian"
    """The form of the efficiency's uncertainty. A Gaussian one must stay below about 25%."""
    cls_method: Literal["auto", "asymptotic", "toys"] = "auto"
    """For the cross-check: auto takes toys below 25 background events."""
    toys: int = Field(default=2000, ge=1000, le=MAX_TOYS)
    """For each hypothesis of CLs."""


class Closure(Section):
    """The pseudo-experiments that test the fits."""

    experiments: int = Field(default=200, ge=10, le=MAX_TOYS)
    injected: float = Field(default=1.92e-5, gt=0, lt=1)
    """The signal's branching fraction in those with signal."""


class Settings(SearchSettings):
    """All settings of the search."""

    decorrelation: Literal["quantile_map", "reweighting"] = "quantile_map"
    """What keeps the result's cuts from shaping the background's Umiss. The report has both."""
    reweightings: int = Field(default=2, ge=0)
    """How often the ensemble is trained again with the weights of the paper's Eq. 8."""
    reconstruction: Reconstruction = Reconstruction()
    processes: Processes = Processes()
    normalisation: Normalisation = Normalisation()
    split: Split = Split()
    inputs: Inputs = Inputs()
    network: Network = Network()
    training: Training = Training(epochs=50, batch_size=512, learning_rate=0.001)
    systematics: Systematics = Systematics()
    limit: Limit = Limit()
    closure: Closure = Closure()

    @model_validator(mode="after")
    def _reweighting_iterates(self) -> Self:
        if self.decorrelation == "reweighting" and not self.reweightings:
            raise ValueError('decorrelation = "reweighting" needs reweightings of 1 or more.')
        return self
