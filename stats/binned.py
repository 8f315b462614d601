"""The pyhf workspace of a binned search in one spectrum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import brentq

from .counting import modifier, normsys
from .errors import StatsError
from .jackknife import Vector
from .roc import MIN_EFFECTIVE_EVENTS
from .variations import Shifts, varied_modifiers

_LARGEST_SHIFT = 0.9
_HARMLESS = 0.1
"""So few events change no limit, however small the background."""


@dataclass(frozen=True)
class Template:
    """A sample's events by bin, their simulation variance, and its uncertainties by name.

    ``shapes`` gives the events at +1 and -1 sigma, which the workspace symmetrises, and ``scales``
    a relative uncertainty. ``variations`` are like ``shapes``, but are taken as they are.
    """

    events: Vector
    variance: Vector
    shapes: Shifts = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    variations: Shifts = field(default_factory=dict)

    def merged(self, starts: Sequence[int]) -> "Template":
        """Return it with the bins joined from each start to the next; earlier ones are dropped."""

        def join(values: Vector) -> Vector:
            return np.add.reduceat(values, starts)

        shapes, variations = (
            {name: (join(up), join(down)) for name, (up, down) in each.items()}
            for each in (self.shapes, self.variations)
        )
        return Template(join(self.events), join(self.variance), shapes, self.scales, variations)


def populated_bins(
    backgrounds: Sequence[Template], unseen: Callable[[int, int], float] | None = None
) -> list[int]:
    """Return where bins start if each is to rest on 25 effective simulated background events.

    Bins are joined from the last one down, and those left over at the low end stay out of the fit.
    ``unseen`` gives, for the bins from a start to a stop, the variance of samples that have too few
    events there to show it. That error may not exceed the background.
    """
    events, variance = (
        np.sum([getattr(each, name) for each in backgrounds], axis=0)
        for name in ("events", "variance")
    )
    starts, stop = [], len(events)
    for start in reversed(range(stop)):
        total = events[start:stop].sum()
        populated = total > 0 and total**2 >= MIN_EFFECTIVE_EVENTS * variance[start:stop].sum()
        if populated and (not unseen or unseen(start, stop) <= max(total, _HARMLESS) ** 2):
            starts.append(stop := start)
    if not starts:
        raise StatsError(
            f"The fit's range holds fewer than {MIN_EFFECTIVE_EVENTS} effective simulated "
            "background events. Widen it, or simulate more."
        )
    return starts[::-1]


def rough_limit(signal: Vector, background: Vector, variance: Vector) -> float:
    """Return an asymptotic expected 95% limit in closed form, quick enough to resample.

    It knows no uncertainty but the simulation's, and never excludes fewer than three events.

    >>> round(rough_limit(np.array([1.0]), np.array([1e6]), np.array([3e6])) / 2000, 2)
    1.96
    """
    kept = background > 0
    dilution = background[kept] / (background + variance)[kept]
    s, b = np.maximum(signal[kept], 0) * dilution, background[kept] * dilution

    def excess(poi: float) -> float:
        return float(2 * np.sum(poi * s - b * np.log1p(poi * s / b)) - 1.96**2)

    least, most = 3 / s.sum(), (4 + 4 * np.sqrt(b.sum())) / s.sum()
    return float(least if excess(least) > 0 else brentq(excess, least, most))


def binned_workspace(
    signal: Template, backgrounds: Mapping[str, Template], observed: Vector | None, poi: str
) -> dict[str, Any]:
    """Return the workspace in which the POI scales the signal. Without data, they are expected."""
    if not signal.events.sum() > 0:
        raise StatsError("No signal event lies in the fit's range.")
    present = {name: each for name, each in backgrounds.items() if each.events.any()}
    # A staterror shared with the signal would depend on the POI's unit, so it gets one factor.
    error = float(np.sqrt(signal.variance.sum()) / signal.events.sum())
    own = [modifier(poi, "normfactor"), *normsys("signal_simulation", min(error, 0.99))]
    samples = [_sample("signal", signal, own)]
    for name, each in present.items():
        errors = np.sqrt(each.variance).tolist()
        samples.append(_sample(name, each, [modifier("simulation", "staterror", errors)]))
    if observed is None:
        observed = np.sum([each.events for each in present.values()], axis=0)
    return {
        "version": "1.0.0",
        "channels": [{"name": "spectrum", "samples": samples}],
        "observations": [{"name": "spectrum", "data": np.asarray(observed).tolist()}],
        "measurements": [{"name": "shape", "config": {"poi": poi, "parameters": []}}],
    }


def _sample(name: str, template: Template, modifiers: list[dict[str, Any]]) -> dict[str, Any]:
    for source, size in template.scales.items():
        modifiers += normsys(source, size)
    for source, (up, down) in template.shapes.items():
        # Simulation noise would otherwise make both shifts go the same way in some bins.
        most = _LARGEST_SHIFT * abs(template.events)
        half = np.clip((up - down) / 2, -most, most)
        sides = {"hi_data": template.events + half, "lo_data": template.events - half}
        modifiers.append(modifier(source, "histosys", {key: sides[key].tolist() for key in sides}))
    modifiers += varied_modifiers(template.events, template.variations)
    return {"name": name, "data": template.events.tolist(), "modifiers": modifiers}
