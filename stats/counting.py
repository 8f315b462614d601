"""The pyhf workspace of a counting experiment."""

from typing import Any

from .errors import StatsError


def counting_workspace(
    signal: float,
    background: float,
    *,
    signal_uncertainty: float = 0.0,
    background_uncertainty: float = 0.0,
    background_error: float = 0.0,
    observed: float | None = None,
    poi: str = "mu",
) -> dict[str, Any]:
    """Return a workspace of one bin, with ``signal`` events where the POI is 1.

    The uncertainties are relative and have Gaussian constraints. ``background_error`` is the
    simulation's statistical error, in events. Without an observation the data equal the background.
    """
    if not (signal > 0 and background > 0):
        raise StatsError(
            f"The signal region expects {signal:.3g} signal and {background:.3g} background "
            "events; both must be positive. Loosen the selection or simulate more events."
        )
    strength = {"name": poi, "type": "normfactor", "data": None}
    statistics = [{"name": "simulation", "type": "staterror", "data": [background_error]}]
    samples = [
        _sample("signal", signal, signal_uncertainty, [strength]),
        _sample(
            "background", background, background_uncertainty, statistics * bool(background_error)
        ),
    ]
    return {
        "version": "1.0.0",
        "channels": [{"name": "window", "samples": samples}],
        "observations": [
            {"name": "window", "data": [background if observed is None else observed]}
        ],
        "measurements": [{"name": "counting", "config": {"poi": poi, "parameters": []}}],
    }


def _sample(
    name: str, events: float, uncertainty: float, modifiers: list[dict[str, Any]]
) -> dict[str, Any]:
    if uncertainty:
        shifts = {"hi": 1 + uncertainty, "lo": 1 - uncertainty}
        modifiers = [*modifiers, {"name": f"{name}_norm", "type": "normsys", "data": shifts}]
    return {"name": name, "data": [events], "modifiers": modifiers}
