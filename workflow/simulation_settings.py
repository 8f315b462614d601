"""The section ``[simulation]`` of a config."""

from pydantic import Field, field_validator

from ..processors.cuts import Section

_LEAST_ENERGY = 100


class SimulationSettings(Section):
    """How `rarefind simulate` makes proton collisions."""

    energy: float | None = None
    """The centre-of-mass energy in GeV, in place of the search's. An LHE file must have it."""
    matching_scale: float | None = Field(default=None, gt=0)
    """Pythia's qCut for an LHE file with MLM matching, in GeV. Unless set, it is 1.5 xqcut."""

    @field_validator("energy")
    @classmethod
    def _in_gev(cls, energy: float | None) -> float | None:
        if energy is not None and not _LEAST_ENERGY < energy < 1e6:
            raise ValueError("The unit is GeV, as in 13600.")
        return energy
