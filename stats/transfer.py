"""A fit of a spectrum in categories, whose backgrounds are shaped by the data alone.

The smooth background is free in every bin of a control region. In each category it is that
spectrum times a free polynomial. Arrays are ``[region, bin]``, with the control region first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import binom

from .counting import modifier, normsys, signal_statistics
from .errors import StatsError
from .jackknife import Vector
from .variations import Shifts, varied_modifiers

_COEFFICIENT_BOUNDS = [[-100, 100]]
_WIDENINGS = 10


class SignalEstimate(NamedTuple):
    """The fitted signal strength, of either sign, and its standard error."""

    value: float
    error: float


@dataclass(frozen=True)
class TransferModel:
    """What is taken from simulation: the signal at strength 1, and any background that peaks."""

    signal: Vector
    peaking: Vector
    degree: int
    signal_uncertainty: float = 0.0
    peaking_errors: tuple[Vector, ...] = ()
    """Independent uncertainties of the peaking background, each as a change of the events."""
    spurious: tuple[float, ...] = ()
    """For each category, the signal strength that a background of another shape could fake."""
    signal_shifts: Shifts = field(default_factory=dict)
    peaking_shifts: Shifts = field(default_factory=dict)
    """Systematic variations. They enter the workspace, but not :meth:`estimate`."""
    signal_error: float = 0.0
    """The simulation's relative statistical error of the signal's size."""

    def __post_init__(self) -> None:
        if (bins := self.signal.shape[1]) <= self.degree + 2:
            raise StatsError(
                f"{bins} bins are too few for a signal beside a polynomial of degree {self.degree}."
            )
        if not self.signal[1:].sum() > 0:
            raise StatsError("No signal event lies in the fitted categories.")

    def with_spurious_signal(self, backgrounds: Sequence[Vector]) -> Self:
        """Give each category the largest signal that it alone finds in any of these data.

        One shape misleads all categories alike. So the widths then grow together, until the
        error for the first data covers the whole fit's largest bias in quadrature.
        """
        widths = np.array(
            [
                max(
                    abs(self._alone(region).estimate(data[[0, region]]).value)
                    for data in backgrounds
                )
                for region in range(1, len(self.signal))
            ]
        )
        variance = replace(self, spurious=()).estimate(backgrounds[0]).error ** 2
        for _ in range(_WIDENINGS):
            model = replace(self, spurious=tuple(widths.tolist()))
            estimates = [model.estimate(data) for data in backgrounds]
            bias = max(abs(each.value) for each in estimates)
            covered = np.sqrt(max(estimates[0].error ** 2 - variance, 1e-6 * variance))
            if bias <= 1.001 * covered:
                break
            widths *= bias / covered
        return model

    def workspace(self, data: Vector, *, poi: str = "mu") -> dict[str, Any]:
        """Return the pyhf workspace."""
        smooth, free_bins = self._smooth(data), modifier("control_shape", "shapefactor")
        on_signal = [modifier(poi, "normfactor"), *normsys("signal_norm", self.signal_uncertainty)]
        on_signal += signal_statistics(self.signal_error)
        shifts, channels, parameters = self._shifts(smooth), [], []
        for region, name in enumerate(self.region_names):
            peak = self.peaking[region]
            nuisances = [
                modifier(cause, "histosys", _both_ways(peak, shift[region]))
                for cause, shift in shifts.items()
                if shift[region].any()
            ]
            samples = [
                _sample("signal", self.signal[region], on_signal, self.signal_shifts, region),
                _sample("peaking and spurious", peak, nuisances, self.peaking_shifts, region),
            ]
            if region == 0:
                samples.append(_sample("background", smooth[0], [free_bins]))
            for order, term in enumerate(self._terms(smooth, region)):
                coefficient = modifier(f"{name}_c{order}", "normfactor")
                samples.append(_sample(f"background {order}", term, [free_bins, coefficient]))
                parameters.append({"name": coefficient["name"], "bounds": _COEFFICIENT_BOUNDS})
            channels.append({"name": name, "samples": samples})
        observed = zip(self.region_names, data.tolist(), strict=True)
        return {
            "version": "1.0.0",
            "channels": channels,
            "observations": [{"name": name, "data": counts} for name, counts in observed],
            "measurements": [{"name": "fit", "config": {"poi": poi, "parameters": parameters}}],
        }

    def estimate(self, data: Vector) -> SignalEstimate:
        """Return the fit in its Gaussian, linear limit, which is quick enough for a jackknife."""
        smooth = self._smooth(data)
        regions, bins = data.shape
        polynomials = block_diag(*(self._terms(smooth, region).T for region in range(1, regions)))
        constrained = [shift.ravel() for shift in self._shifts(smooth).values()]
        design = np.column_stack(
            [
                self.signal.ravel(),
                *constrained,
                np.pad(polynomials, ((bins, 0), (0, 0))),
                np.concatenate([np.diag(each) for each in smooth]),
            ]
        )
        residual = data - self.peaking
        residual[0] -= smooth[0]
        weighted = design.T / np.maximum(data, 1).ravel()
        information = weighted @ design
        priors = np.arange(1, 1 + len(constrained))
        information[priors, priors] += 1
        row = np.linalg.inv(information)[0]
        return SignalEstimate(float(row @ weighted @ residual.ravel()), float(np.sqrt(row[0])))

    @property
    def region_names(self) -> list[str]:
        """The workspace's channels."""
        return ["control", *(f"category{index}" for index in range(1, len(self.signal)))]

    def _smooth(self, data: Vector) -> Vector:
        """Return the free background's starting values."""
        return np.asarray(np.maximum(data - self.peaking, 1))

    def _alone(self, region: int) -> "TransferModel":
        return TransferModel(self.signal[[0, region]], self.peaking[[0, region]], self.degree)

    def _shifts(self, smooth: Vector) -> dict[str, Vector]:
        """Return the change of the events by one standard deviation of each additive nuisance."""
        # The control region's own signal adds to each category's background. The spurious signal
        # must have the shape of what is left, or the fit could tell it from a real one.
        visible = self.signal - self.signal[0] * smooth / smooth[0]
        shifts = {f"peaking{index}": each for index, each in enumerate(self.peaking_errors)}
        for region, size in enumerate(self.spurious, start=1):
            own = np.arange(len(visible))[:, None] == region
            shifts[f"{self.region_names[region]}_spurious"] = size * visible * own
        return shifts

    def _terms(self, smooth: Vector, region: int) -> Vector:
        """Return the control spectrum times each Bernstein polynomial; they sum to the region."""
        bins = smooth.shape[1]
        orders = np.arange(self.degree + 1 if region else 0)[:, None]
        basis = binom.pmf(orders, self.degree, (np.arange(bins) + 0.5) / bins)
        return np.asarray(basis * smooth[0] * smooth[region].sum() / smooth[0].sum())


def _sample(
    name: str,
    events: Vector,
    modifiers: list[dict[str, Any]],
    shifts: Shifts | None = None,
    region: int = 0,
) -> dict[str, Any]:
    own = {source: (up[region], down[region]) for source, (up, down) in (shifts or {}).items()}
    varied = varied_modifiers(events, own)
    return {"name": name, "data": events.tolist(), "modifiers": [*modifiers, *varied]}


def _both_ways(events: Vector, shift: Vector) -> dict[str, list[float]]:
    return {"hi_data": (events + shift).tolist(), "lo_data": (events - shift).tolist()}
