"""What to simulate at the psi(3770): beams, detector and samples. Units are GeV, cm, ns and pb."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..recipes import BaseBatch, BaseSample, Recipe
from .channels import GENERIC, Channel
from .form_factors import SOFT_POLE, FormFactors


class StorageRing(Recipe):
    """The beams of BEPCII."""

    energy: float = Field(default=3.773, ge=3.75, le=3.8)
    energy_spread: float = Field(default=0.00135, ge=0, le=0.002)
    """Of the collision energy."""
    half_crossing_angle: float = 0.011
    spot: tuple[float, float, float] = (0.2, -0.15, 0.3)
    spot_size: tuple[float, float, float] = (0.04, 0.001, 1.0)


class Detector(Recipe):
    """The response of the detector, which is the same for every kind of event."""

    inner_material: float = Field(default=0.0145, gt=0)
    """Radiation lengths of the beam pipe and the drift chamber's inner wall."""
    track_efficiency: float = Field(default=0.98, gt=0, le=1)
    """For a fast track that crosses the whole chamber."""
    momentum_resolution: float = Field(default=0.005, gt=0)
    """At 1 GeV, across the beam."""
    dedx_resolution: float = Field(default=0.06, gt=0)
    tof_barrel_resolution: float = Field(default=0.068, gt=0)
    tof_end_cap_resolutions: tuple[float, float] = (0.110, 0.060)
    """Before and after the end caps' upgrade."""
    upgraded_share: float = Field(default=0.85, ge=0, le=1)
    crystal_noise: float = Field(default=0.0002, ge=0)
    shower_width: float = Field(default=1.0, gt=0)
    """Scales the lateral size of electromagnetic showers."""
    energy_scale: float = Field(default=1.0, gt=0)
    """Scales all crystal energies, as a miscalibration does."""
    background_photons: float = Field(default=3.5, ge=0)
    """Soft photons from the beams, in each event's readout window."""


class CharmSample(BaseSample):
    """Pairs of D mesons or of light quarks.

    In a charged pair, one meson of either charge decays through a channel of ``first`` and the
    other through one of ``second``. The cross-section is that of exactly such events.
    """

    pair: Literal["charged", "neutral", "light_quarks"] = "charged"
    first: tuple[Channel, ...] = Field(default=GENERIC, min_length=1)
    second: tuple[Channel, ...] = Field(default=GENERIC, min_length=1)
    prongs: Literal["any", "one", "several"] = "any"
    """How many charged particles the second meson gives, those of a K_S included."""
    form_factors: FormFactors = SOFT_POLE
    detector: Detector = Detector()
    positron_filter: bool = False
    """Whether the skim drops events without a possible positron beside three other tracks."""

    @property
    def labels(self) -> dict[str, str | bool | float]:
        """The metadata, and for the signal the name of its form factors."""
        if Channel.GAMMA_E_NU in (*self.first, *self.second):
            return self.metadata | {"form_factors": self.form_factors.label}
        return self.metadata

    @model_validator(mode="after")
    def _refuse_double_counting(self) -> Self:
        first, second = set(self.first), set(self.second)
        if len(first) < len(self.first) or len(second) < len(self.second):
            raise ValueError("A channel is listed twice.")
        if first & second and (first != second or self.prongs != "any"):
            raise ValueError("The two mesons' decays must be all the same or all different.")
        if self.pair != "charged" and not first == second == set(GENERIC):
            raise ValueError("Only the decays of charged pairs can be forced.")
        return self


class CharmBatch(BaseBatch):
    """Events that are generated and detected together."""

    sample: CharmSample
    collider: StorageRing
