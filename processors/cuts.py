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
