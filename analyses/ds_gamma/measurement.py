"""The efficiencies and backgrounds of the test events, with their statistical errors."""

from collections.abc import Callable, Sequence
from functools import partial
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
from .varied import Varied
from .yields import Yields

SIDEBANDS = "sidebands/"
"""The prefix of the sums in which the sidebands take the place of the window."""
_WORST_NORMALISATION = 10
MIN_FAKES = 10
"""With fewer fake photons in the test events, the dijet background is not known well enough."""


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
        """Raise if a leading background or a charge state is absent, or too thinly simulated."""
        wanted = self.settings.processes
        processes = {dataset.process for dataset in datasets if not dataset.is_data}
        if missing := {wanted.dijets, wanted.photon_jet} - processes:
            raise StatsError(
                f"No dataset has the process {' or '.join(map(repr, sorted(missing)))}."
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

    def working_point(self, cut: int, toys: Toys) -> dict[str, Any]:
        """Return the efficiencies, backgrounds and expected limits at one cut."""
        yields, limit = self.yields, self.settings.limit
        signal, background = float(yields.signal[cut]), self.at(cut, Yields.background)
        without_qg = self.at(cut, lambda each: each.background(quark_gluon=False))
        limit_for = partial(expected_limit, limit, toys, signal, changes=self.changes(cut))
        expected = limit_for(background[0])
        best, spread = self.at(cut, sensitivity)
        return {
            "cut": float(CUTS[cut]),
            "signal": signal,
            "efficiency": self._by_state(cut, lambda each: each.signal_efficiency),
            "efficiency_at_any_mass": self._by_state(cut, lambda each: each.efficiency_at_any_mass),
            "background": background,
            "background_without_qg": without_qg,
            "by_process": dict(
                zip(
                    self.settings.processes.backgrounds,
                    self.at(cut, Yields.by_process),
                    strict=True,
                )
            ),
            "effective_fakes": yields.effective_fakes,
            "effective_tags": float(yields.effective_tags[cut]),
            "expected": [expected, expected * spread / best],
            "expected_without_qg": limit_for(without_qg[0]),
            "expected_with_simulation_error": limit_for(
                background[0], background_error=background[1]
            ),
            "variations": self.changes(cut),
        }

    def changes(self, cut: int) -> dict[str, Any]:
        """Return what each systematic variation does to the yields."""
        return self._varied.changes(cut) if self._varied else {}

    def workspace(self, cut: int) -> dict[str, Any]:
        """Return the workspace of the expected limit, which knows no data."""
        events = float(self.yields.signal[cut]), float(self.yields.background()[cut])
        return workspace(self.settings.limit, *events, changes=self.changes(cut))

    def sidebands(self, cut: int) -> dict[str, Any]:
        """Return the data in the sidebands, and the predicted background with its error."""
        observed = _in_sidebands(self.yields).sums["counted_gkc"][DATA, cut]
        return {
            "observed": float(observed),
            "predicted": self.at(cut, lambda each: _in_sidebands(each).background()),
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
        return workspace(
            self.settings.limit,
            float(yields.signal[cut]),
            transfer * predicted,
            background_error=error * predicted,
            observed=float(yields.sums["counted_gkc"][DATA, cut]),
            sidebands=Sidebands(float(outside.signal[cut]) * UNIT, predicted, observed),
            changes=self.changes(cut),
        )

    def mass_spectra(self, spectra: Sums, cut: int) -> dict[str, Any]:
        """Return the tagged events' jet-photon mass; blinded bins of the data are ``None``."""
        signal, backgrounds = self.yields.spectra(spectra, cut)
        edges = mass_edges(self.settings)
        inside = in_window((edges[1:] + edges[:-1]) / 2, self.settings)
        data = spectra["counted_kmc"][DATA, 1:-1, cut]
        return {
            "edges": edges.tolist(),
            "signal": signal[1:-1].tolist(),
            "backgrounds": dict(
                zip(self.settings.processes.backgrounds, backgrounds[:, 1:-1].tolist(), strict=True)
            ),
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

    def _by_state(self, cut: int, quantity: Callable[[Yields], Vector]) -> dict[str, Any]:
        return dict(zip(self._states, self.at(cut, quantity), strict=True))


def check_normalisation(where: str, observed: float, predicted: float) -> None:
    """Raise if data and simulation differ by more than leading-order cross-sections can."""
    if not predicted / _WORST_NORMALISATION < observed < predicted * _WORST_NORMALISATION:
        raise StatsError(
            f"{where} hold {observed:,.0f} events, where the simulation predicts "
            f"{predicted:,.0f}. Check limit.luminosity (pb^-1) and the cross-sections."
        )


def _in_sidebands(yields: Yields) -> Yields:
    own = {
        name.removeprefix(SIDEBANDS): each
        for name, each in yields.sums.items()
        if SIDEBANDS in name
    }
    return Yields(own, yields.settings)
