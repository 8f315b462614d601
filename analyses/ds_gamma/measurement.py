"""The efficiencies and backgrounds of the test events, with their statistical errors."""

from collections.abc import Callable, Sequence
from functools import partial
from math import hypot
from typing import Any

import numpy as np

from ...stats.counting import Sidebands
from ...stats.errors import StatsError
from ...stats.jackknife import Vector, jackknife, ratio, total
from ...stats.toys import Toys
from ...workflow.datasets import Dataset
from .counting import UNIT, expected_limit, sensitivity, workspace
from .settings import Settings
from .tallies import CUTS, DATA, DIJETS, STEPS, Sums, in_window, mass_edges
from .unseen import Unseen
from .varied import Varied
from .yields import Yields

SIDEBANDS = "sidebands/"
"""The prefix of the sums in which the sidebands take the place of the window."""
_WORST_NORMALISATION = 10
MIN_FAKES = 10
"""With fewer fake photons in the test events, the dijet background is not known well enough."""

_NEGLIGIBLE_EVENTS = 0.1


class Measurement:
    """Everything that is read from the test events. Figures are pairs of value and error."""

    def __init__(
        self, settings: Settings, by_group: Sums, varied: Varied | None = None, *, has_data: bool
    ) -> None:
        self._varied = varied
        self.settings = settings
        self.has_data = has_data
        self.is_unblinded = has_data and settings.unblind
        self._by_group = by_group
        self.yields = Yields(total(by_group), settings)
        self._states = settings.signal.parent.states

    def check(self, datasets: Sequence[Dataset]) -> None:
        """Raise if a background or a charge state is absent, or too thinly simulated."""
        self._check_datasets(datasets)
        if not self.yields.photon_jet[0] > 0:
            raise StatsError(
                f"No test event of {self.settings.processes.photon_jet!r}, a leading background, "
                "has a photon and a jet in the mass window. Check the triggers under [events] and "
                "any preselection, or simulate more events."
            )
        if (fakes := self.yields.effective_fakes) < MIN_FAKES:
            raise StatsError(
                f"The dijet background rests on {fakes:.1f} effective fake photons in the test "
                f"events, and needs {MIN_FAKES}. Simulate more events."
            )
        states = zip(self._states, self.yields.bosons, self.yields.generated[:, 0], strict=True)
        for state, produced, generated in states:
            if produced > 0 and generated <= 0:
                raise StatsError(
                    f"The signal has no {state} events. Add some, or check signal.boson and "
                    "signal.xsecs."
                )

    def check_bounded(self, cut: int) -> None:
        """Raise if more background could hide than is seen, which no expected limit would show."""
        unseen = Unseen(self.yields).variance()[:, cut]
        if (error := np.sqrt(unseen.sum())) > max(self.background(cut)[0], _NEGLIGIBLE_EVENTS):
            raise StatsError(
                f"A dataset of {self.settings.processes.backgrounds[unseen.argmax()]!r} has no "
                f"selected event, and could hide {error:.2g}, more than all simulated background. "
                "Simulate more of it."
            )

    def working_point(self, cut: int, toys: Toys) -> dict[str, Any]:
        """Return the efficiencies, backgrounds and expected limits at one cut."""
        yields, limit = self.yields, self.settings.limit
        signal, background = float(yields.signal[cut]), self.background(cut)
        without_qg = self.background(cut, quark_gluon=False)
        by_process = np.array(self.at(cut, Yields.by_process))
        by_process[:, 1] = np.sqrt(by_process[:, 1] ** 2 + Unseen(yields).variance()[:, cut])
        limit_for = partial(expected_limit, limit, toys, signal, changes=self.changes(cut))

        def with_spread(expected: float, simulation: float) -> list[float]:
            best, spread = self.at(cut, partial(sensitivity, simulation=simulation))
            return [expected, expected * spread / best]

        supported = limit_for(
            background[0], signal_error=self._signal_error(cut), background_error=background[1]
        )
        return {
            "cut": float(CUTS[cut]),
            "signal": signal,
            "efficiency": self._by_state(cut, lambda each: each.signal_efficiency),
            "efficiency_at_any_mass": self._by_state(cut, lambda each: each.efficiency_at_any_mass),
            "background": background,
            "background_without_qg": without_qg,
            "by_process": dict(
                zip(self.settings.processes.backgrounds, by_process.tolist(), strict=True)
            ),
            "effective_fakes": yields.effective_fakes,
            "effective_tags": float(yields.effective_tags[cut]),
            "expected": with_spread(supported, background[1] / background[0]),
            "expected_known_background": with_spread(limit_for(background[0]), 0),
            "expected_known_without_qg": limit_for(without_qg[0]),
            "variations": self.changes(cut),
        }

    def background(self, cut: int, *, quark_gluon: bool = True) -> list[float]:
        """Return all background, with an error that covers the samples without a selected event."""
        events, error = self.at(cut, partial(Yields.background, quark_gluon=quark_gluon))
        return [events, hypot(error, _unseen_error(self.yields, cut))]

    def changes(self, cut: int) -> dict[str, Any]:
        """Return what each systematic variation does to the yields."""
        return self._varied.changes(cut) if self._varied else {}

    def workspace(self, cut: int) -> dict[str, Any]:
        """Return the workspace of the expected limit, which knows no data."""
        background, error = self.background(cut)
        return workspace(
            self.settings.limit,
            float(self.yields.signal[cut]),
            background,
            signal_error=self._signal_error(cut),
            background_error=error,
            changes=self.changes(cut),
        )

    def sidebands(self, cut: int) -> dict[str, Any]:
        """Return the data in the sidebands, and the predicted background with its error."""
        outside = _in_sidebands(self.yields)
        predicted, error = self.at(cut, lambda each: _in_sidebands(each).background())
        return {
            "observed": float(outside.sums["counted_gkc"][DATA, cut]),
            "predicted": [predicted, hypot(error, _unseen_error(outside, cut))],
        }

    def workspace_with_data(self, cut: int) -> dict[str, Any]:
        """Return the workspace of the observed limit.

        The sidebands normalise the background, whose cross-section is of leading order. Simulation
        gives only the ratio of window to sidebands, and its statistical error enters the fit.
        """
        yields, outside = self.yields, _in_sidebands(self.yields)
        predicted, observed = (
            float(outside.background()[cut]),
            float(outside.sums["counted_gkc"][DATA, cut]),
        )
        check_normalisation("The sidebands", observed, predicted)
        transfer, error = self.at(
            cut, lambda each: ratio(each.background(), _in_sidebands(each).background())
        )
        unseen = _unseen_error(yields, cut), transfer * _unseen_error(outside, cut)
        return workspace(
            self.settings.limit,
            float(yields.signal[cut]),
            transfer * predicted,
            signal_error=self._signal_error(cut),
            background_error=hypot(error * predicted, *unseen),
            observed=float(yields.sums["counted_gkc"][DATA, cut]),
            sidebands=Sidebands(float(outside.signal[cut]) * UNIT, predicted, observed),
            changes=self.changes(cut),
        )

    def mass_spectra(self, spectra: Sums, dijet_squares: Vector, cut: int) -> dict[str, Any]:
        """Return the tagged events' jet-photon mass; blinded bins of the data are ``None``."""

        def named(signal: Vector, backgrounds: Vector) -> dict[str, Any]:
            by_name = zip(self.settings.processes.backgrounds, backgrounds[:, 1:-1], strict=True)
            return {
                "signal": signal[1:-1].tolist(),
                "backgrounds": {name: events.tolist() for name, events in by_name},
            }

        edges = mass_edges(self.settings)
        inside = in_window((edges[1:] + edges[:-1]) / 2, self.settings)
        data = spectra["counted_kmc"][DATA, 1:-1, cut]
        return {
            "edges": edges.tolist(),
            **named(*self.yields.spectra(spectra, cut)),
            "variances": named(*self.yields.spectra_squared(spectra, dijet_squares, cut)),
            "data": np.where(inside & (not self.is_unblinded), np.nan, data).tolist()
            if self.has_data
            else None,
        }

    def cutflow(self, cut: int) -> dict[str, Any]:
        """Return the direct counts: fractions of the signal, and events for the rest."""
        sums = self.yields.sums
        steps = np.column_stack([sums["cutflow_gks"], sums["counted_gkc"][:, cut]])
        backgrounds = (self.settings.limit.luminosity * steps[DIJETS:]).tolist()
        shown = steps.shape[1] if self.is_unblinded else len(STEPS) - 1
        return {
            "steps": [*STEPS, f"score ≥ {CUTS[cut]:.4g}"],
            "signal": {
                name: (steps[kind] / steps[kind, 0]).tolist()
                for kind, name in enumerate(self._states)
                if steps[kind, 0] > 0
            },
            "backgrounds": dict(zip(self.settings.processes.backgrounds, backgrounds, strict=True)),
            "data": steps[DATA, :shown].tolist() if self.has_data else None,
        }

    def at(self, cut: int, quantity: Callable[[Yields], Vector]) -> list[Any]:
        """Return a quantity's value and jackknife error at one cut."""
        value, error = jackknife(
            lambda sums: quantity(Yields(sums, self.settings))[..., cut], self._by_group
        )
        return list(np.stack([value, error], axis=-1).tolist())

    def _check_datasets(self, datasets: Sequence[Dataset]) -> None:
        wanted = self.settings.processes
        simulated = {dataset.process for dataset in datasets if not dataset.is_data}
        if missing := sorted(set(wanted.backgrounds) - simulated):
            message = f"No dataset has the process {' or '.join(map(repr, missing))}."
            if set(missing) <= set(wanted.counted):
                message += " Add one, or take it out of processes.counted if it is negligible."
            raise StatsError(message)
        for dataset, weight in zip(
            datasets, Unseen(self.yields).event_weights.sum(axis=0), strict=True
        ):
            if dataset.process in wanted.backgrounds and not dataset.is_data and not weight:
                raise StatsError(
                    f"Dataset {dataset.name!r} holds no event, so nothing bounds its background. "
                    "Loosen its preselection, or remove it if it is negligible."
                )

    def _signal_error(self, cut: int) -> float:
        return float(self.at(cut, lambda yields: yields.signal)[1])

    def _by_state(self, cut: int, quantity: Callable[[Yields], Vector]) -> dict[str, Any]:
        return dict(zip(self._states, self.at(cut, quantity), strict=True))


def check_normalisation(where: str, observed: float, predicted: float) -> None:
    """Raise if data and simulation differ by more than leading-order cross-sections can."""
    if not predicted / _WORST_NORMALISATION < observed < predicted * _WORST_NORMALISATION:
        raise StatsError(
            f"{where} hold {observed:,.0f} events, where the simulation predicts "
            f"{predicted:,.0f}. Check limit.luminosity (pb^-1) and the cross-sections."
        )


def _unseen_error(yields: Yields, cut: int) -> float:
    return float(np.sqrt(Unseen(yields).variance()[:, cut].sum()))


def _in_sidebands(yields: Yields) -> Yields:
    own = {
        name.removeprefix(SIDEBANDS): each
        for name, each in yields.sums.items()
        if SIDEBANDS in name
    }
    return Yields(own, yields.settings)
