"""The settings of the object selections."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from .jet_variables import JetVariable


class Section(BaseModel):
    """A group of settings that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class Range(Section):
    """The values of a jet's variable that pass, both ends included."""

    variable: JetVariable
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _let_something_pass(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(f"The range of {self.variable!r} needs a min, a max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"The min of {self.variable!r} is above its max.")
        return self


class JetCuts(Section):
    """The jets that are tagged."""

    min_pt: float = Field(default=25.0, ge=0)
    """GeV, after the energy scale."""
    max_eta: float = Field(default=2.1, gt=0)
    """The largest absolute pseudorapidity."""
    radius: float = Field(default=0.4, gt=0)
    """The R that the jets were clustered with; it normalises angularities and tau. Unless it is
    set, it is that which the files record, or else 0.4. Files that contradict it are refused."""
    algorithm: Literal["anti-kt", "kt", "cambridge"] = "anti-kt"
    """`rarefind simulate` clusters with this and the radius."""
    ranges: tuple[Range, ...] = ()
    """Further cuts, as in [{variable = "n_charged", min = 1, max = 5}]."""

    def with_recorded(self, **recorded: object) -> Self:
        """Return the cuts with what a file records, for the keys that the user has not set."""
        unset = recorded.keys() - self.model_fields_set
        return self.model_copy(update={key: recorded[key] for key in unset if recorded[key]})


class PhotonCuts(Section):
    """The isolated photon."""

    min_pt: float = Field(default=30.0, gt=0)
    """GeV."""
    max_eta: float = Field(default=2.5, gt=0)
    """The largest absolute pseudorapidity."""


class TauCuts(Section):
    """The hadronic taus and the missing transverse momentum."""

    min_pt: float = Field(default=80.0, gt=0)
    """Of the visible tau, GeV."""
    max_eta: float = Field(default=2.3, gt=0)
    """The largest absolute pseudorapidity."""
    min_met: float = Field(default=120.0, gt=0)
    """GeV."""
    lepton_veto_pt: float = Field(default=20.0, ge=0)
    """An isolated electron or muon above this rejects the event, GeV."""
    energy_scale: float = Field(default=0.03, ge=0, lt=0.5)
    """The relative uncertainty of the taus' momenta."""
