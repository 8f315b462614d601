"""The sections ``[samples.NAME]`` and ``[simulation]``."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from ....processors.cuts import Section
from ....processors.event_settings import UserFile
from ....processors.expressions.formula import PlacedError
from ....simulation.pythia_settings import SettingError, particle_of, plain_setting
from ...dataset_metadata import checked_name
from ...simulation_settings import SimulationSettings

MASS = "{mass}"
"""Stands for each mass of a scan, in Pythia's settings and in the name of a file."""
MAX_MASSES = 200
MAX_EVENTS = 10**9


class DeclaredSimulation(SimulationSettings):
    """The collider and the detector of all ``[samples]``."""

    detector: Literal["ATLAS", "CMS"] = "ATLAS"
    """Delphes' stock card of this name, with jets of particle-flow objects."""
    pileup: float | None = Field(default=None, ge=0, le=200)
    """The mean number of further collisions. It takes Delphes' ATLAS pileup card."""
    jet_radius: float = Field(default=0.4, gt=0, le=2)
    jet_algorithm: Literal["anti-kt", "kt", "cambridge"] = "anti-kt"
    tune: int = Field(default=21, ge=1, le=34)
    """Pythia's Tune:pp; 21 is A14, and 14 is Monash."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Another seed gives independent events."""

    @model_validator(mode="after")
    def _has_a_pileup_card(self) -> Self:
        if self.pileup is not None and self.detector != "ATLAS":
            raise PlacedError('Pileup is simulated only for detector = "ATLAS".', ("pileup",))
        return self


class DeclaredSample(Section):
    """A process to simulate, for a run without --datasets."""

    pythia: tuple[str, ...] = ()
    """Pythia's settings. Beside an LHE file they govern only the decays and the shower."""
    lhe: UserFile | None = None
    """A file of hard processes, for Pythia to shower."""
    hepmc: UserFile | None = None
    """A file of hadronised events, which only pass the detector."""
    events: PositiveInt | None = Field(default=None, le=MAX_EVENTS)
    """For each mass. Of a file, all are taken unless this asks for fewer."""
    process: str | None = None
    """Its name in ``[processes]``; by default the sample's."""
    mass: tuple[PositiveFloat, ...] = Field(default=(), max_length=MAX_MASSES)
    """A signal's mass in GeV, or those of a scan."""
    xsec: tuple[PositiveFloat, ...] = ()
    """In pb, with all branching fractions, in place of the generated one; or one for each mass."""
    kfactor: PositiveFloat | None = None
    slice: str | None = None
    """Samples of one process with different labels share no phase space."""

    @field_validator("pythia", mode="before")
    @classmethod
    def _line_by_line(cls, card: object) -> object:
        return card.splitlines() if isinstance(card, str) else card

    @field_validator("mass", "xsec", mode="before")
    @classmethod
    def _one_or_several(cls, numbers: object) -> object:
        return (numbers,) if isinstance(numbers, int | float | str) else numbers

    @field_validator("process")
    @classmethod
    def _printable(cls, process: str | None) -> str | None:
        return process and checked_name(process)

    def settings_at(self, mass: float | None) -> dict[str, int]:
        """Return Pythia's settings for one mass, each with its place in ``pythia``."""
        settings: dict[str, int] = {}
        for place, line in enumerate(self.pythia):
            try:
                setting = plain_setting(at_mass(line, mass))
            except SettingError as error:
                raise PlacedError(str(error), ("pythia", place)) from None
            if setting:
                settings.pop(setting, None)  # Its last place counts.
                settings[setting] = place
        return settings

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.hepmc and (self.lhe or self.pythia):
            raise ValueError("The events of a HepMC file are complete. Remove lhe and pythia.")
        if not (self.pythia or self.lhe or self.hepmc):
            raise ValueError('Give pythia = ["HardQCD:all = on"], lhe = "FILE" or hepmc = "FILE".')
        if self.events is None and not (self.lhe or self.hepmc):
            raise ValueError("Give the number of events, as in events = 10_000.")
        return self

    @model_validator(mode="after")
    def _simulates_its_masses(self) -> Self:
        is_scanned = any(MASS in str(text) for text in (*self.pythia, self.lhe, self.hepmc))
        if is_scanned and not self.mass:
            raise ValueError(f"Give the mass that {MASS} stands for, as in mass = [200, 300].")
        if len(self.mass) > 1 and not is_scanned:
            raise PlacedError(
                f'All masses would have the same events. Write {MASS} where each belongs, as in "32'
                f':m0 = {MASS}", or in the name of the file.',
                ("mass",),
            )
        if len(set(self.mass)) < len(self.mass):
            raise PlacedError("A mass stands twice. Remove one.", ("mass",))
        if len(self.xsec) not in {0, 1, len(self.mass)}:
            raise PlacedError("Give one cross-section, or one for each mass.", ("xsec",))
        settings = self.settings_at(next(iter(self.mass), None))
        poles = [line for line in settings if particle_of(line) and ":m0 = " in line.lower()]
        is_labelled = any(float(line.split()[2]) in self.mass for line in poles)
        if poles and self.mass and not (is_scanned or is_labelled):
            raise PlacedError(
                f"Pythia gets another mass, in {poles[0]!r}. Write {MASS} there.", ("mass",)
            )
        return self


def at_mass(text: str, mass: float | None) -> str:
    """Return a setting or a file's name for one mass of a scan."""
    return text if mass is None else text.replace(MASS, f"{mass:.12g}")
