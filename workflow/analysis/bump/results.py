"""What the fit stage stores of a bump hunt."""

from pydantic import BaseModel

from ..fitting.results import FitResult


class FittedFunction(BaseModel):
    """The background of one signal point."""

    function: str
    order: int
    range: tuple[float, float]
    signal_events: float
    """The fitted signal within the range, which is not negative."""
    spurious_signal: float
    """The uncertainty that the choice of the function adds to it, in events."""
    goodness_of_fit: float | None = None
    """None without observed data, and where too few events can test the fit."""
    workspace_deviation: float | None = None
    """The largest relative difference of a limit between the workspace and the exact fit."""


class FittedSpectrum(BaseModel):
    """The events by bin of one point's fit with a free signal."""

    edges: list[float]
    data: list[float]
    background: list[float]
    signal: list[float]
    signal_at_limit: list[float]


class BumpResult(BaseModel):
    """The limits, with the function of each point and the spectra that the report draws."""

    fit: FitResult
    quantity: str
    """What the limits are on."""
    fitted_to: str | None
    """``data`` or ``simulation``; None if there is nothing that may be fitted."""
    functions: dict[str, FittedFunction]
    spectra: dict[str, FittedSpectrum]
