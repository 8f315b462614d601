"""The jet-photon mass in the regions of the fit, as the simulation predicts it.

A tight category holds few simulated events. So all events count, weighted by the chance that their
jet falls into it, and only that chance's smooth trend with the jet's pT is kept.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.optimize import minimize
from scipy.special import log_softmax

from ...stats.errors import StatsError
from ...stats.jackknife import Sums, Vector, ratio
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from .counting import cut_at
from .settings import Settings
from .tallies import DATA, FIRST_COUNTED, TAGGED_PT, in_window, mass_edges
from .unseen import Unseen
from .yields import Yields

_SMOOTHING_DEGREE = 7
_TREND_PRIOR = 3.0
"""The width of the trend's coefficients. It only keeps them finite for a handful of jets."""


def fitted_edges(settings: Settings) -> Vector:
    """Return the bins of the fit."""
    edges, fit = mass_edges(settings), settings.fit
    distance = np.round((edges - settings.limit.mass) / settings.limit.half_window, 6)
    return np.asarray(edges[(distance >= -fit.below) & (distance <= fit.above)])


def region_cuts(tuning: Yields, test: Yields) -> list[int]:
    """Return the regions' lower cuts, from the loosest, which is the control region's.

    Validation signal places them. A category with too few background jets joins the next.
    """
    fit = tuning.settings.fit
    control, *cuts = (cut_at(tuning, share) for share in (fit.control, *fit.categories))
    supported, above = [], 0.0
    for cut in cuts:
        if cut > control and test.effective_tags[cut] - above >= MIN_EFFECTIVE_EVENTS:
            supported.append(cut)
            above = test.effective_tags[cut]
    if not supported:
        raise StatsError(
            f"No category holds {MIN_EFFECTIVE_EVENTS} effective background jets. Simulate more "
            "events, or loosen fit.categories."
        )
    return [control, *sorted(supported)]


@dataclass(frozen=True)
class Regions:
    """Events by region and mass bin. ``spectra`` give the shapes, and ``yields`` the sizes."""

    yields: Yields
    spectra: Sums
    cuts: list[int]

    @cached_property
    def edges(self) -> Vector:
        """The fitted bins."""
        return fitted_edges(self.yields.settings)

    @property
    def data(self) -> Vector:
        """The collision data."""
        return self._fitted(self._by_region(self.spectra["counted_kmc"][DATA]))

    @cached_property
    def signal(self) -> Vector:
        """For a branching fraction of one."""
        states = len(self.yields.bosons)
        per_weight = ratio(self.yields.bosons, self.yields.generated[:, 0])
        shapes = self._by_region(np.tensordot(per_weight, self.spectra["counted_kmc"][:states], 1))
        return self._scaled(self._fitted(shapes), self._by_region(self.yields.signal))

    @property
    def signal_error(self) -> float:
        """The relative statistical error of the signal in all categories."""
        states, lowest = len(self.yields.bosons), self.cuts[1]
        per_weight = ratio(self.yields.bosons, self.yields.generated[:, 0])
        events, squares = (
            per_weight**power @ self._fitted(self.spectra[name][:states, :, lowest]).sum(axis=-1)
            for power, name in ((1, "counted_kmc"), (2, "counted_squared_kmc"))
        )
        return float(ratio(np.sqrt(squares), events))

    @property
    def peaking(self) -> Vector:
        """The counted backgrounds, each with the shape that it has before the tag."""
        sizes, shapes = self._counted
        return np.asarray(sizes @ shapes)

    @property
    def peaking_errors(self) -> tuple[Vector, ...]:
        """Their common uncertainty, and the simulation's for each process and region.

        A dataset without any event in a region's window is as uncertain as if it had one. A process
        that has none even before the tag is given the signal's shape, which is the worst.
        """
        (sizes, shapes), sums = self._counted, self.yields.sums
        squares = self._fitted(self._by_region(self.spectra["counted_squared_kmc"]))
        seen = self.yields.limit.luminosity**2 * squares.sum(axis=-1)[:, FIRST_COUNTED:]
        unseen = Unseen(self.yields).counted(self._by_region(sums["entries_gdc"]).T).T
        has_entries = self._by_region(sums["entries_gkc"])[:, FIRST_COUNTED:] > 0
        errors = np.sqrt(np.where(has_entries, seen + unseen, np.maximum(seen, unseen)))
        peak = self.signal.sum(axis=0)
        shapes = np.where(shapes.any(axis=-1, keepdims=True), shapes, ratio(peak, peak.sum()))
        own = (
            np.outer(in_region * error, shape)
            for error, shape in zip(errors.T, shapes, strict=True)
            for in_region in np.eye(len(sizes))
        )
        common = self.yields.settings.fit.counted_uncertainty * self.peaking
        return tuple(each for each in (common, *own) if each.any())

    def continuum(self, *, dijets: float = 1, shift: float = 0, trend: float = 1) -> Vector:
        """Return the dijets and photon + jet together; the arguments vary the categories' shape.

        They scale the dijets, stretch the mass, and scale the tag rate's trend with pT.
        """
        sizes = self._by_region(self.yields.by_process()[:2])
        nominal = self._summed(sizes, 1)
        varied = self._summed(sizes * [dijets, 1], trend)
        shapes = [self.smoothed(nominal[0]), *(self.smoothed(each, shift) for each in varied[1:])]
        return self._scaled(np.array(shapes), sizes.sum(axis=1))

    @cached_property
    def untagged(self) -> Vector:
        """The spectrum of each process and class of jet, before the tag."""
        dijets = np.tensordot(self.yields.fake_rate, self.spectra["dijets_frtm"])
        return self._fitted(np.stack([dijets, self.spectra["photon_jet_tm"]]))

    @cached_property
    def _counted(self) -> tuple[Vector, Vector]:
        """The events by region and counted process, and each process's share in every bin."""
        by_cut = np.moveaxis(self.spectra["counted_kmc"][FIRST_COUNTED:], -1, 0)
        events = self.yields.limit.luminosity * self._fitted(by_cut)
        shapes = np.maximum(events[0], 0)
        sizes = np.maximum(self._by_region(events.sum(axis=-1).T), 0)
        return sizes, ratio(shapes, shapes.sum(axis=-1, keepdims=True))

    @cached_property
    def _tags(self) -> Vector:
        """The jets by region, process, origin and bin of pT, and before these all jets."""
        tags = self.yields.sums["tags_gptc"]
        stacked = np.concatenate([tags[None, ..., 0], self._by_region(tags)])
        return np.asarray(np.maximum(stacked, 0).reshape(len(stacked), 2, -1, len(TAGGED_PT) + 1))

    @cached_property
    def _trends(self) -> Vector:
        return np.array([_log_trend(self._tags[0], each) for each in self._tags[1:]])

    def _summed(self, sizes: Vector, trend: float) -> Vector:
        jets, tagged = self._tags[0], self._tags[1:]
        slope = np.exp(trend * self._trends)[:, None, None]
        rates = slope * ratio(tagged.sum(axis=3), (jets * slope).sum(axis=3))[..., None]
        shapes = np.einsum("rpt,ptm->rpm", rates.reshape(*sizes.shape, -1), self.untagged)
        return np.asarray(self._scaled(shapes, sizes).sum(axis=1))

    def smoothed(self, events: Vector, shift: float = 0) -> Vector:
        """Fit the logarithm with the same weights in all regions, so that noise cancels."""
        log_mass = np.log(self.edges[1:] + self.edges[:-1])
        weight = np.sqrt(np.maximum(self.untagged.sum(axis=(0, 1)), 0))
        if np.any(events <= 0):
            low = self.edges[np.argmin(events > 0)]
            raise StatsError(
                f"No simulated background lies in the mass bin from {low:.1f} GeV. Simulate more "
                "events, or narrow the range with fit.below and fit.above."
            )
        degree = min(_SMOOTHING_DEGREE, len(events) - 1)
        curve = Chebyshev.fit(log_mass, np.log(events), degree, w=weight)
        return np.asarray(np.exp(curve(log_mass) - shift * curve.deriv()(log_mass)))

    def _by_region(self, by_cut: Vector) -> Vector:
        above = np.moveaxis(by_cut[..., self.cuts], -1, 0)
        return -np.diff(above, axis=0, append=0)

    def _fitted(self, by_mass: Vector) -> Vector:
        first = 1 + int(np.searchsorted(mass_edges(self.yields.settings), self.edges[0]))
        return by_mass[..., first : first + len(self.edges) - 1]

    def _scaled(self, shapes: Vector, sizes: Vector) -> Vector:
        inside = in_window((self.edges[1:] + self.edges[:-1]) / 2, self.yields.settings)
        return np.asarray(shapes * ratio(sizes, shapes[..., inside].sum(axis=-1))[..., None])


def _log_trend(jets: Vector, tagged: Vector) -> Vector:
    """Fit a parabola in ln pT to the logarithm of a rate, whose size is free in each row."""
    log_edges = np.log(TAGGED_PT)
    outer = 2 * log_edges[[0, -1]] - log_edges[[1, -2]]
    bounds = np.concatenate([outer[:1], log_edges, outer[1:]])
    x = (bounds[1:] + bounds[:-1] - 2 * log_edges.mean()) / np.ptp(log_edges)
    powers, log_jets = np.stack([x, x**2]), np.log(np.maximum(jets, 1e-9))

    def deviance(coefficients: Vector) -> float:
        shares = log_softmax(log_jets + coefficients @ powers, axis=-1)
        return float(np.sum((coefficients / _TREND_PRIOR) ** 2) - 2 * np.sum(tagged * shares))

    return np.asarray(minimize(deviance, np.zeros(2)).x @ powers)
