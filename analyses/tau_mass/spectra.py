"""Each estimator's spectrum of signals, backgrounds and data, at the run's luminosity."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ...processors.jagged import Vector
from ...processors.tau_candidates import Shift
from ...stats.binned import Template, populated_bins
from ...stats.errors import StatsError
from ...stats.jackknife import ratio, tally
from ...stats.variations import NOMINAL, UP, Shifts, Side, paired
from ...workflow.histogram_files import Bins
from ...workflow.stages import Run
from .estimators import FEATURED, fit_variables
from .filling import GENERATED_EDGES, fill, mass_edges, samples_of
from .roles import pole_name, poles
from .settings import Settings
from .unseen import Unseen

PEAK = 0.8
"""An event above this fraction of its pole counts as resonant."""
FB_PER_PB = 1000
CUTS = {"selected": slice(0, 2), "control": slice(0, 1), "region": slice(1, 2)}
"""The selected events, those outside the signal region, and those inside."""
_MOST_IN_LAST_BIN = 5
_WIDEST_BIN = 2


@dataclass(frozen=True)
class Spectra:
    """Sums over the unseen candidates by [sample, fake or real, shift, out or in region, bin].

    The samples are the poles and then the backgrounds.
    """

    settings: Settings
    poles: list[float]
    xsecs: Vector
    """By sample, pb."""
    sums: dict[Any, Any]
    varied: Mapping[Side, dict[Any, Any]]
    """The sums of each variation's side, and the nominal ones."""
    unseen: Mapping[str, Unseen]
    """By estimator."""

    @classmethod
    def of(cls, stage: Run[Settings]) -> Self:
        """Tally the shards, for a stage that comes after ``estimate``."""
        settings, masses = stage.settings, poles(stage.settings, stage.datasets)
        sample_of = samples_of(stage, masses)
        count = len(masses) + len(settings.processes.backgrounds)
        by_side = fill(stage, masses)
        sums = by_side[NOMINAL]
        xsecs = np.array([each.xsec or 0 for each in stage.datasets])[sample_of >= 0]
        by_sample = tally(xsecs, (sample_of[sample_of >= 0], count))
        edges, first = mass_edges(settings.limit)
        unseen = {
            name: Unseen.of(stage, sums, name, edges[first:-1])
            for name in fit_variables(settings.legs)
        }
        return cls(settings, masses, by_sample, sums, by_side, unseen)

    @property
    def names(self) -> list[str]:
        """The samples."""
        return [*map(pole_name, self.poles), *self.settings.processes.backgrounds]

    def signal(self, estimator: str, pole: int) -> Template:
        """Return the fit's bins of a resonance for a cross-section of 1 fb."""
        cells = np.s_[pole : pole + 1]
        template = self._template(estimator, cells, self._fit_range, self._per_fb(pole))
        shifts = _shifts(self.varied_signal(estimator, pole), self._fit_range)
        return replace(template, variations=shifts)

    def signals(self, estimator: str, starts: list[int]) -> dict[str, Template]:
        """Return the merged bins of the resonances that have events in them."""
        merged = {
            pole_name(pole): self.signal(estimator, index).merged(starts)
            for index, pole in enumerate(self.poles)
        }
        return {pole: signal for pole, signal in merged.items() if signal.events.sum() > 0}

    def varied_signal(self, estimator: str, pole: int) -> dict[Side, Bins]:
        """Return a resonance of 1 fb by side. A normalised variation leaves its total as it is."""
        produced = {side: sums["generated"][pole].sum() for side, sums in self.varied.items()}
        scaled = {}
        for side, bins in self._varied(estimator, np.s_[pole : pole + 1]).items():
            scale = self._per_fb(pole) * ratio(produced[NOMINAL], produced[side])
            scaled[side] = Bins(
                scale * np.asarray(bins.events), scale**2 * np.asarray(bins.variance)
            )
        return scaled

    def varied_background(self, estimator: str) -> dict[Side, Bins]:
        """Return the summed background by side."""
        return self._varied(estimator, np.s_[len(self.poles) :])

    def backgrounds(self, estimator: str, bins: slice | None = None) -> dict[str, Template]:
        """Return the backgrounds with true taus and with fakes, by default in the fit's bins."""
        samples, bins = np.s_[len(self.poles) :], bins or self._fit_range
        fake_rate = self.settings.limit.fake_uncertainty
        fakes = self._template(estimator, np.s_[samples, :1], bins, fake_rate=fake_rate)
        if (error := self.sums["rate_error", estimator][samples].sum(axis=0)[1, bins]).any():
            shifts = paired({NOMINAL: fakes.events, ("few_tagged_jets", UP): fakes.events + error})
            fakes = replace(fakes, variations={**fakes.variations, **shifts})
        return {
            "true taus": self._template(estimator, np.s_[samples, 1:], bins),
            "fake taus": fakes,
        }

    def fit_starts(self, estimator: str) -> list[int]:
        """Return where the merged bins start, or raise if the simulation supports none."""
        backgrounds, unseen = list(self.backgrounds(estimator).values()), self.unseen[estimator]
        supported = populated_bins(backgrounds)
        try:
            return populated_bins(backgrounds, unseen.variance_in)
        except StatsError:
            variance = unseen.by_dataset(supported[-1], len(unseen.edges))
            events = sum(part.events[supported[-1] :].sum() for part in backgrounds)
            raise StatsError(
                f"Dataset {unseen.names[variance.argmax()]!r} has too few selected events to show "
                f"its part of the background: above {unseen.edges[supported[-1]]:,.0f} GeV it can "
                f"hide {variance.max() ** 0.5:.3g} events, beside the {events:.3g} that are "
                "simulated. Give more events of it, without a preselection on the tau tag, or "
                "leave it out if it cannot reach that mass."
            ) from None

    def fitted_backgrounds(self, estimator: str, starts: list[int]) -> dict[str, Template]:
        """Return them in merged bins, with the error of the datasets that have few events there."""
        merged = {name: part.merged(starts) for name, part in self.backgrounds(estimator).items()}
        # The samples share one parameter in each bin, so either can carry it.
        name = max(merged, key=lambda name: merged[name].events.sum())
        variance = merged[name].variance + self.unseen_variance(estimator, starts).sum(axis=0)
        return merged | {name: replace(merged[name], variance=variance)}

    def unseen_variance(self, estimator: str, starts: list[int]) -> Vector:
        """Return by [background dataset, merged bin] what its selected events leave out."""
        unseen = self.unseen[estimator]
        spans = pairwise([*starts, len(unseen.edges)])
        return np.column_stack([unseen.by_dataset(*span) for span in spans])

    def fake_share(self, estimator: str, starts: list[int]) -> float:
        """Return the share of the fitted background that has a fake tau."""
        real, fake = (
            each.merged(starts).events.sum() for each in self.backgrounds(estimator).values()
        )
        return float(fake / (real + fake))

    def is_coarse(self, estimator: str, starts: list[int]) -> bool:
        """Return whether too few simulated events, and not the estimator, have set the bins."""
        last = sum(each.merged(starts).events[-1] for each in self.backgrounds(estimator).values())
        widest = self.settings.limit.bin_ratio ** np.diff(starts).max(initial=0)
        return bool(last > _MOST_IN_LAST_BIN or widest > _WIDEST_BIN)

    def by_group(self, estimator: str, starts: list[int]) -> Vector:
        """Return the fit's merged bins by [jackknife group, sample, bin]."""
        first = mass_edges(self.settings.limit)[1]
        return np.add.reduceat(self.sums["by_group", estimator][:, :, 1, first:], starts, axis=-1)

    def observed(self, estimator: str, bins: slice | None = None) -> Vector:
        """Return the signal region's data of an unblinded run, by default in the fit's bins."""
        none = np.zeros((2, len(mass_edges(self.settings.limit)[0]) - 1))
        return np.asarray(self.sums.get(("data", estimator), none)[1, bins or self._fit_range])

    def describe(self, estimator: str, cuts: str) -> dict[str, Any]:
        """Return all bins of each sample and of the data, with their variances.

        Blinded data show only in the control region, and there below the fit's range.
        """
        regions = np.s_[..., CUTS[cuts], :]
        events, variance = (
            self.sums[key, estimator][:, :, Shift.NOMINAL][regions].sum(axis=(1, 2))
            for key in ("events", "variance")
        )
        data = data_variance = None
        if ("data", estimator) in self.sums and (self.settings.unblind or cuts == "control"):
            sums = np.array([self.sums[key, estimator] for key in ("data", "data_variance")])
            sums = sums[regions].sum(axis=1)
            if not self.settings.unblind:
                sums[:, self._fit_range] = np.nan
            data, data_variance = sums.tolist()
        return {
            "samples": dict(zip(self.names, events.tolist(), strict=True)),
            "variances": dict(zip(self.names, variance.tolist(), strict=True)),
            "error": np.sqrt(variance[len(self.poles) :].sum(axis=0)).tolist(),
            "data": data,
            "data_variance": data_variance,
        }

    def yields(self) -> dict[str, dict[str, float]]:
        """Return by sample the events produced and selected, and the check of the weighting."""
        selected = self.sums["events", FEATURED][:, :, Shift.NOMINAL].sum(axis=-1)
        columns = {
            "xsec": self.xsecs,
            "produced": self.xsecs * self.settings.limit.luminosity,
            "true_taus": selected[:, 1].sum(axis=-1),
            "fake_taus": selected[:, 0].sum(axis=-1),
            "in_region": selected[..., 1].sum(axis=-1),
            **{key: self.sums[key] for key in ("predicted_tags", "counted_tags", "tag_variance")},
        }
        rows = {
            name: {key: float(column[index]) for key, column in columns.items()}
            for index, name in enumerate(self.names)
        }
        for pole, spectrum in zip(self.poles, self.sums["generated"], strict=True):
            resonant = spectrum[GENERATED_EDGES[:-1] >= PEAK * pole].sum()
            rows[pole_name(pole)] |= {
                "resonant_share": resonant / spectrum.sum(),
                "least_mass": float(GENERATED_EDGES[np.flatnonzero(spectrum)[0]]),
            }
        return rows

    def _per_fb(self, pole: int) -> float:
        return float(1 / (FB_PER_PB * self.xsecs[pole]))

    @property
    def _fit_range(self) -> slice:
        return slice(mass_edges(self.settings.limit)[1], None)

    def _varied(self, estimator: str, cells: Any) -> dict[Side, Bins]:
        return {
            side: Bins(
                *(
                    sums[key, estimator][cells].sum(axis=(0, 1))[Shift.NOMINAL, 1]
                    for key in Bins._fields
                )
            )
            for side, sums in self.varied.items()
        }

    def _template(
        self, estimator: str, cells: Any, bins: slice, scale: float = 1, **scales: float
    ) -> Template:
        limit = self.settings.limit
        events, variance = (
            self.sums[key, estimator][cells].sum(axis=(0, 1))[:, 1, bins]
            for key in ("events", "variance")
        )
        nominal, up, down = scale * events
        return Template(
            nominal,
            scale**2 * variance[Shift.NOMINAL],
            {"tau_energy_scale": (up, down)} if self.settings.taus.energy_scale else {},
            {"luminosity": limit.luminosity_uncertainty, **scales},
            _shifts(self._varied(estimator, cells), bins),
        )


def _shifts(by_side: Mapping[Side, Bins], bins: slice) -> Shifts:
    return paired({side: np.asarray(sums.events)[bins] for side, sums in by_side.items()})
