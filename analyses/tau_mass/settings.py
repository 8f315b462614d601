"""The settings of both searches. Units are GeV, pb and pb^-1."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...models.specs import Training
from ...processors.cuts import Section, TauCuts
from ...stats.sizes import MAX_TOYS
from ...workflow.settings import SearchSettings


class Processes(Section):
    """The part that each `process` of the dataset JSON plays."""

    signal: str
    """The resonances. Each dataset gives its pole as `mass` in its metadata."""
    continuum: str
    """The same decay over a wide range of masses, on which the regressors train."""
    backgrounds: tuple[str, ...] = ("z_tautau", "w_taunu", "z_nunu", "qcd")
    """With true taus or without."""
    tau_free: tuple[str, ...] = ("z_nunu", "qcd")
    """The processes whose jets measure the fake rate, whether they are backgrounds or ignored."""
    ignored: tuple[str, ...]
    """Allowed in the dataset JSON, so that both searches can share one."""

    @property
    def known(self) -> tuple[str, ...]:
        """All processes."""
        return (self.signal, self.continuum, *self.backgrounds, *self.ignored)

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        if len(set(self.known)) < len(self.known):
            raise ValueError(f"{max(self.known, key=self.known.count)!r} stands twice.")
        return self


class Regression(Section):
    """What the regressors learn from."""

    validation: float = Field(default=0.1, gt=0, lt=0.5)
    """The share of the continuum that picks the best epoch."""
    test: float = Field(default=0.2, gt=0, lt=0.5)
    """The share that measures coverage and pulls. The rest trains."""
    max_mass: float = Field(default=13_000.0, gt=0)
    """Train only below this generated mass, GeV, to see how a model does beyond it."""


class Split(Section):
    """The resonances' and backgrounds' events that tune, and those that measure."""

    validation: float = Field(default=0.25, gt=0, lt=1)
    """The share set aside for choosing the signal region; the default one was chosen on it."""


class Region(Section):
    """The signal region of the fit. It removes mismeasured jets, which fake taus and MET."""

    max_delta_eta: float = Field(default=2.0, gt=0)
    """Two taus: their distance in pseudorapidity."""
    max_cos_taus: float = Field(default=-0.95, gt=-1, le=1)
    """Two taus: the cosine of their angle in the transverse plane."""
    min_cos_met: float = Field(default=0.9, ge=-1, lt=1)
    """Two taus: the cosine between the MET and the nearer of them."""
    max_cos_tau_met: float = Field(default=-0.74, gt=-1, le=1)
    """One tau: the cosine between it and the MET."""
    max_imbalance: float = Field(default=0.3, gt=0)
    """One tau: abs(pT / MET - 1)."""
    max_pt_along_met: float = Field(default=50.0, ge=0)
    """One tau: the pT of any jet within 0.5 in phi of the MET, GeV."""


class Limit(Section):
    """The binned fit."""

    luminosity: float = Field(default=138_000.0, gt=0)
    """pb^-1. To unblind, the config must state it."""
    luminosity_uncertainty: float = Field(default=0.016, ge=0, lt=1)
    """Relative."""
    fake_uncertainty: float = Field(default=0.2, ge=0, lt=1)
    """Relative, on the background in which a jet fakes a tau."""
    min_mass: float = Field(default=1000.0, ge=100, le=10_000)
    """Where the fit starts in each estimator, GeV."""
    bin_ratio: float = Field(default=1.15, ge=1.02)
    """Of neighbouring bin edges, before bins with too few simulated events are merged."""
    method: Literal["auto", "asymptotic", "toys"] = "auto"
    """How CLs is computed: auto takes toys below 25 background events."""
    toys: int = Field(default=4000, ge=1000, le=MAX_TOYS)
    """For each hypothesis."""


class Settings(SearchSettings):
    """All settings of the search."""

    legs: Literal[1, 2]
    """The number of taus: 2 for Z' and 1 for W'."""
    tuning: bool = False
    """Give all figures for the validation events instead of the test events, to try out cuts."""
    taus: TauCuts = TauCuts()
    processes: Processes
    regression: Regression = Regression()
    split: Split = Split()
    region: Region = Region()
    training: Training = Training()
    limit: Limit = Limit()
