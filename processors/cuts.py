"""The settings of the object selections."""

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A group of settings that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


class JetCuts(Section):
    """The jets that are tagged."""

    min_pt: float = Field(default=25.0, ge=0)
    """GeV, after the energy scale."""
    max_eta: float = Field(default=2.1, gt=0)
    """The largest absolute pseudorapidity."""
    radius: float = Field(default=0.4, gt=0)
    """The R that the files' jets were clustered with; it normalises angularities and tau."""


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
