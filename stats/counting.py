"""The pyhf workspace of a counting experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import StatsError
from .variations import size_modifier

_WORST_SIGNAL_ERROR = 0.5
"""Beyond this, an efficiency of zero lies within two standard deviations."""


@dataclass(frozen=True)
class Sidebands:
    """A second region, whose data scale the background of both."""

    signal: float
    background: float
    observed: float


def counting_workspace(
    signal: float,
    background: float,
    *,
    signal_uncertainty: float = 0.0,
    background_uncertainty: float = 0.0,
    signal_error: float = 0.0,
    background_error: float = 0.0,
    observed: float | None = None,
    sidebands: Sidebands | None = None,
    changes: Mapping[str, Mapping[str, Sequence[float]]] | None = None,
    poi: str = "mu",
) -> dict[str, Any]:
    """Return the workspace of a window that holds ``signal`` events where the POI is 1.

    The uncertainties are relative and have Gaussian constraints. The errors are the simulation's
    statistical ones, in events. Without an observation the data equal the background.
    ``changes`` gives for ``signal`` and ``background`` each variation's relative up and down.
    """
    if not (signal > 0 and background > 0):
        raise StatsError(
            f"The signal region expects {signal:.3g} signal and {background:.3g} background "
            "events; both must be positive. Loosen the selection or simulate more events."
        )
    on_signal = [modifier(poi, "normfactor"), *normsys("signal_norm", signal_uncertainty)]
    on_signal += signal_statistics(signal_error / signal)
    on_background = normsys("background_norm", background_uncertainty)
    for sample, own in (("signal", on_signal), ("background", on_background)):
        for source, (up, down) in (changes or {}).get(sample, {}).items():
            own.extend(size_modifier(source, up, down))
    if background_error:
        on_background.append(modifier("simulation", "staterror", [background_error]))
    regions = {"window": (signal, background, background if observed is None else observed)}
    modifiers, parameters = {"window": on_background}, []
    if sidebands:
        scale = modifier("background_scale", "normfactor")
        regions["sidebands"] = (sidebands.signal, sidebands.background, sidebands.observed)
        modifiers = {"window": [*on_background, scale], "sidebands": [scale]}
        parameters.append({"name": scale["name"], "bounds": [[0, 100]]})
    channels = [
        {
            "name": name,
            "samples": [
                {"name": "signal", "data": [counts[0]], "modifiers": on_signal},
                {"name": "background", "data": [counts[1]], "modifiers": modifiers[name]},
            ],
        }
        for name, counts in regions.items()
    ]
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": [{"name": name, "data": [counts[2]]} for name, counts in regions.items()],
        "measurements": [{"name": "counting", "config": {"poi": poi, "parameters": parameters}}],
    }


def modifier(name: str, kind: str, data: Any = None) -> dict[str, Any]:
    """Return a sample's modifier."""
    return {"name": name, "type": kind, "data": data}


def signal_statistics(relative_error: float) -> list[dict[str, Any]]:
    """Return the modifier for the statistical error of the signal's efficiency."""
    if relative_error > _WORST_SIGNAL_ERROR:
        raise StatsError(
            f"So few simulated signal events are selected that their efficiency is uncertain by "
            f"{relative_error:.0%}. Simulate more events, or loosen the selection."
        )
    return normsys("signal_simulation", relative_error)


def normsys(name: str, size: float) -> list[dict[str, Any]]:
    """Return the modifier for a relative uncertainty, or none if that is zero."""
    return [modifier(name, "normsys", {"hi": 1 + size, "lo": 1 - size})] if size else []
