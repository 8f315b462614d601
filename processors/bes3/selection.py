"""The settings of the double-tag reconstruction. Units are GeV, cm and degrees."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ..cuts import Section


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("The lower end must come first.")
    return ends


Window = Annotated[tuple[float, float], AfterValidator(_ascending)]


class Beam(Section):
    """What a DST does not record about the beams."""

    runs: tuple[tuple[int, int, float, float, float, float], ...] = ()
    """Rows of [first run, last run, beam energy, x, y, z of the interaction point]. Simulated
    runs count by their absolute number. Not needed for `rarefind simulate`'s files."""
    half_crossing_angle: float = Field(default=0.011, ge=0, lt=0.1)
    """Radians: the collision moves along x with this velocity."""
    spot: tuple[float, float, float] = (0.04, 0.001, 1.0)
    """The widths of the beam spot, which enter the error of a K_S's flight."""

    @model_validator(mode="after")
    def _check_runs(self) -> Self:
        for first, last, energy, *_ in self.runs:
            if not 0 <= first <= last:
                raise ValueError(f"The runs {first} to {last} are no range of positive numbers.")
            if not 0.9 < energy < 3:
                raise ValueError(f"{energy:g} is no energy of one BEPCII beam in GeV.")
        for earlier, later in pairwise(sorted(self.runs)):
            if later[0] <= earlier[1]:
                raise ValueError(f"Run {later[0]} has two rows.")
        return self


class TrackCuts(Section):
    """Charged tracks and the positron."""

    max_cos_theta: float = Field(default=0.93, gt=0, le=1)
    max_vxy: float = Field(default=1.0, gt=0)
    """The distance from the interaction point across the beam."""
    max_vz: float = Field(default=10.0, gt=0)
    """The same along the beam."""
    min_electron_level: float = Field(default=0.001, ge=5e-5, lt=1)
    """The positron's L(e). Below 5e-5, rarefind's filtered backgrounds would lack events."""
    min_electron_share: float = Field(default=0.8, ge=0, lt=1)
    """The positron's L(e) / (L(e) + L(pi) + L(K))."""
    min_e_over_p: float = Field(default=0.7, ge=0)
    """For a positron with a shower. It stands in for the calorimeter's part of L(e)."""


class KShortCuts(Section):
    """K_S -> pi+ pi-."""

    max_vz: float = Field(default=20.0, gt=0)
    """Of either track."""
    mass: Window = (0.487, 0.511)
    max_chi2: float = Field(default=100.0, gt=0)
    """Of the vertex fit."""
    min_significance: float = 2.0
    """The decay length over its error."""


class ShowerCuts(Section):
    """Photons and pi0 -> gamma gamma."""

    barrel_cos_theta: float = Field(default=0.80, gt=0, le=1)
    barrel_energy: float = Field(default=0.025, gt=0)
    end_cap_cos_theta: Window = (0.86, 0.92)
    end_cap_energy: float = Field(default=0.050, gt=0)
    min_track_angle: float = Field(default=10.0, ge=0)
    """To the nearest track at the calorimeter, seen from the interaction point."""
    time: Window = (0, 14)
    """In counts of 50 ns, both ends included."""
    pi0_mass: Window = (0.115, 0.150)
    """Before the fit."""
    energy_resolution: tuple[float, float] = (0.023, 0.01)
    """For the pi0 fit: a and b of a / sqrt(E) (+) b in the barrel; twice that in the end caps."""
    position_resolution: float = Field(default=0.6, gt=0)
    """For the pi0 fit: at 1 GeV, falling as 1 / sqrt(E)."""


class TagCuts(Section):
    """The single tags."""

    delta_e: tuple[Window, Window, Window, Window, Window, Window] = (
        (-0.025, 0.024),
        (-0.025, 0.026),
        (-0.057, 0.046),
        (-0.062, 0.049),
        (-0.028, 0.027),
        (-0.024, 0.023),
    )
    """For K pi pi, K_S pi, K pi pi pi0, K_S pi pi0, K_S pi pi pi and K K pi."""
    mbc: Window = (1.863, 1.877)
    """The signal region."""
    min_mbc: float = Field(default=1.84, gt=0)
    """Where the fits start."""


class SignalCuts(Section):
    """The recoil against a tag."""

    fsr_angle: float = Field(default=5.0, ge=0)
    """Photons this near the positron are added to it."""
    umiss: Window = (-0.2, 0.2)


class Reconstruction(Section):
    """All cuts before the classifier."""

    beam: Beam = Beam()
    tracks: TrackCuts = TrackCuts()
    k_short: KShortCuts = KShortCuts()
    showers: ShowerCuts = ShowerCuts()
    tags: TagCuts = TagCuts()
    signal: SignalCuts = SignalCuts()
