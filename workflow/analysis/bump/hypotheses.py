"""Takes from the yields what each point of a bump hunt needs."""

from dataclasses import dataclass, replace

import numpy as np

from ....stats.bump.fits import Spectrum
from ....stats.errors import StatsError
from ....stats.jackknife import Vector, ratio
from ..declaration import Declaration
from ..declaration.bump import Bump
from ..declaration.fit import Uncertainty
from ..filled import DATA
from ..fitting.model.binning import Binning
from ..fitting.model.channels import with_free_factors
from ..fitting.model.components import Channel, Component
from ..fitting.model.signal import Signal, build_signal
from ..fitting.model.templates import Templates
from ..fitting.results import PointLimit
from ..reporting.spectra import Spectra, shows_data
from .bins import fitted_bins, peak_shares
from .point import Hypothesis

PEAK, SIMULATION = "peak", "simulation"
_NEIGHBOURS = 9


@dataclass(frozen=True)
class Hunt:
    """The one fitted region and variable of a bump hunt."""

    declaration: Declaration
    templates: Templates
    bump: Bump
    region: str
    variable: str

    @property
    def smooth_backgrounds(self) -> list[str]:
        """The simulated ones for which the function stands."""
        return [name for name in self.templates.yields.backgrounds if name not in self.bump.peaking]

    @property
    def fitted_to(self) -> str | None:
        """Whether the function is fitted to the data, to the simulation or to nothing."""
        if shows_data(self.templates.yields, self.region):
            return DATA
        return SIMULATION if self.smooth_backgrounds else None

    def peaks(self) -> dict[str, PointLimit]:
        """Return the points of a Gaussian or Crystal Ball peak, as yet without limits."""
        unit = "pb" if self.templates.yields.luminosity else "events"
        return {
            name: PointLimit(
                process=PEAK, mass=mass, parameters={"mass": mass}, xsec=None, unit=unit
            )
            for name, mass in self.bump.peaks.items()
        }

    def hypothesis(self, name: str, point: PointLimit) -> Hypothesis:
        """Return what a worker needs of a point."""
        if self.fitted_to is None:
            raise StatsError(
                f"The region {self.region!r} is blind, and no simulated background can stand in "
                "for its data. This bump hunt needs --unblind."
            )
        templates, place = self.templates, (self.region, self.variable)
        bins = fitted_bins(self.bump, templates.binning(*place), point.mass)
        peaking = {name: templates.component(name, *place, bins) for name in self.bump.peaking}
        channel = Channel(*place, bins, peaking, templates.data(*place, bins))
        [channel] = with_free_factors([channel], [channel], templates.fit.free)
        simulated = self._spectrum(self.smooth_backgrounds, bins)
        spectrum = simulated
        if self.fitted_to == DATA:
            spectrum = replace(self._spectrum([DATA], bins), known=channel.events)
        if name in self.bump.peaks:
            signal = self._peak(name, bins)
        else:
            everything = replace(channel, backgrounds={"all": Component.exact(spectrum.counts)})
            signal = build_signal(templates, name, [everything])
        point = point.model_copy(
            update={"signal_outside": signal.outside, "notes": [*signal.notes]}
        )
        is_observed = self.fitted_to == DATA and not self.declaration.trial
        return Hypothesis(point, signal, channel, spectrum, is_observed, simulated)

    def _spectrum(self, processes: list[str], bins: Binning) -> Spectrum:
        spectra = Spectra(self.templates.yields.comparable[self.variable])
        events, squares = bins.apply(np.array(spectra.nominal(processes, self.region)))
        return Spectrum(bins.edges, np.maximum(events, 0), trust=_trust(events, squares))

    def _peak(self, name: str, bins: Binning) -> Signal:
        """Return one event of the peak, or, with a luminosity, one picobarn."""
        shares = peak_shares(self.bump, self.bump.peaks[name], bins.edges)
        if not shares.any():
            raise StatsError("The peak lies outside the fitted bins.")
        events = shares * (self.templates.yields.luminosity or 1)
        sizes = {name: self._on_peak(u) for name, u in self.templates.fit.uncertainties.items()}
        shifts = {name: (events * (1 + size), events * (1 - size)) for name, size in sizes.items()}
        component = Component(events, 0 * events, shifts)
        return Signal(name, {self.region: component}, outside=round(1 - shares.sum(), 4))

    def _on_peak(self, uncertainty: Uncertainty) -> float:
        """Return its relative size on the peak, of which each era has its luminosity's share."""
        if uncertainty.processes or self.region not in (uncertainty.regions or [self.region]):
            return 0
        by_era = self.declaration.luminosity
        if uncertainty.eras is None or not isinstance(by_era, dict):
            return uncertainty.size
        of_eras = sum(by_era.get(era, 0) for era in set(uncertainty.eras))
        return uncertainty.size * of_eras / (self.templates.yields.luminosity or of_eras)


def _trust(events: Vector, squares: Vector) -> Vector:
    """Return one over the weight of an event around each bin, but no more than 1, as for data."""
    reach = np.ones(min(_NEIGHBOURS, len(events)))
    events, squares = (np.convolve(sums, reach, "same") for sums in (np.abs(events), squares))
    filled = np.flatnonzero(squares > 0)
    if not len(filled):
        return np.ones(len(events))
    trust = np.interp(np.arange(len(events)), filled, ratio(events, squares)[filled])
    return np.minimum(trust, 1)
