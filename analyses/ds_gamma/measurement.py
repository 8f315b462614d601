"""The efficiencies, backgrounds and checks of the test events, with their statistical errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...stats.errors import StatsError
from ...stats.jackknife import Vector, jackknife, total
from ...stats.toys import Toys
from .counting import expected_limit, sensitivity, workspace
from .settings import Settings
from .tallies import CUTS, DATA, DIJETS, PHOTON_JET, STEPS, W_MINUS, W_PLUS, Sums, mass_edges
from .yields import Yields

MIN_FAKES = 10
"""With fewer fake photons in the test events, the dijet background is not known well enough."""


class Measurement:
    """Everything that is read from the test events. Figures are pairs of value and error."""

    def __init__(self, settings: Settings, by_group: Sums, *, has_data: bool) -> None:
        self.settings = settings
        self.has_data = has_data
        self.is_unblinded = has_data and settings.unblind
        self._by_group = by_group
        self._yields = Yields(total(by_group), settings.limit)

    def check(self, processes: set[str]) -> None:
        """Raise if a leading background or a W charge is absent, or too thinly simulated."""
        wanted, sums = self.settings.processes, self._yields.sums
        if missing := {wanted.dijets, wanted.photon_jet} - processes:
            raise StatsError(
                f"No dataset has the process {' or '.join(map(repr, sorted(missing)))}."
            )
        if (fakes := round(float(sums["hard_fakes_g"]))) < MIN_FAKES:
            raise StatsError(
                f"The test events hold {fakes} jets that fake the photon, and the dijet "
                f"background needs {MIN_FAKES}. Simulate more events."
            )
        for kind, name, produced in zip(
            (W_PLUS, W_MINUS), ("plus", "minus"), self._yields.w_bosons, strict=True
        ):
            if produced > 0 and sums["cutflow_gks"][kind, 0] <= 0:
                raise StatsError(
                    f"The signal has no W {name} events. Add some, or set limit.xsec_w_{name} = 0."
                )

    def working_point(self, cut: int, toys: Toys) -> dict[str, Any]:
        """Return the efficiencies, backgrounds and expected limits at one cut."""
        yields, limit = self._yields, self.settings.limit
        signal, background = float(yields.signal[cut]), self._at(cut, Yields.background)
        without_qg = self._at(cut, lambda each: each.background(quark_gluon=False))
        expected = expected_limit(limit, toys, signal, background[0])
        best, spread = self._at(cut, sensitivity)
        return {
            "cut": float(CUTS[cut]),
            "efficiency_w_plus": self._at(cut, lambda each: each.signal_efficiency[0]),
            "efficiency_w_minus": self._at(cut, lambda each: each.signal_efficiency[1]),
            "background": background,
            "background_without_qg": without_qg,
            "by_process": dict(
                zip(
                    self.settings.processes.backgrounds,
                    self._at(cut, Yields.by_process),
                    strict=True,
                )
            ),
            "effective_tags": float(yields.effective_tags[cut]),
            "expected": [expected, expected * spread / best],
            "expected_without_qg": expected_limit(limit, toys, signal, without_qg[0]),
            "expected_with_simulation_error": expected_limit(
                limit, toys, signal, background[0], background_error=background[1]
            ),
        }

    def workspace(self, cut: int) -> dict[str, Any]:
        """Return the workspace of the result.

        Collision data are compared with the simulated background itself, so there the
        simulation's statistical error belongs in the likelihood.
        """
        background, error = self._at(cut, Yields.background)
        observed = float(self._yields.sums["counted_gkc"][DATA, cut])
        return workspace(
            self.settings.limit,
            float(self._yields.signal[cut]),
            background,
            background_error=error if self.has_data else 0,
            observed=observed if self.is_unblinded else None,
        )

    def checks(self, cut: int) -> dict[str, Any]:
        """Return the weighted backgrounds beside the counts that they replace."""
        entries = self._yields.sums["entries_gkc"]

        def check(at: int, weighted: Callable[[Yields], Vector], kind: int) -> dict[str, Any]:
            direct = self._at(at, lambda each: each.counted[kind])
            return {
                "weighted": self._at(at, weighted),
                "direct": direct,
                "entries": int(entries[kind, at]),
            }

        tags = {
            "weighted": self._at(cut, Yields.dijets),
            "direct": self._at(cut, lambda each: each.dijets_own_tags),
            "entries": None,
        }
        return {
            "hard_fakes": round(float(self._yields.sums["hard_fakes_g"])),
            "dijets_untagged": check(0, Yields.dijets, DIJETS),
            "dijets_own_tags": tags,
            "dijets": check(cut, Yields.dijets, DIJETS),
            "photon_jet": check(cut, lambda each: each.photon_jet, PHOTON_JET),
        }

    def mass_spectra(self, spectra: Sums, cut: int) -> dict[str, Any]:
        """Return the tagged events' jet-photon mass; blinded bins of the data are ``None``."""
        signal, backgrounds = self._yields.spectra(spectra, cut)
        edges, limit = mass_edges(self.settings), self.settings.limit
        inside = np.abs((edges[1:] + edges[:-1]) / 2 - limit.mass) < limit.half_window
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
        sums = self._yields.sums
        steps = np.column_stack([sums["cutflow_gks"], sums["counted_gkc"][:, cut]])
        backgrounds = (self.settings.limit.luminosity * steps[DIJETS:]).tolist()
        shown = steps.shape[1] if self.is_unblinded else len(STEPS) - 1
        return {
            "steps": [*STEPS, f"score ≥ {CUTS[cut]:.4g}"],
            "signal": {
                name: (steps[kind] / steps[kind, 0]).tolist()
                for kind, name in ((W_PLUS, "W+"), (W_MINUS, "W−"))
                if steps[kind, 0] > 0
            },
            "backgrounds": dict(zip(self.settings.processes.backgrounds, backgrounds, strict=True)),
            "data": steps[DATA, :shown].tolist() if self.has_data else None,
        }

    def _at(self, cut: int, quantity: Callable[[Yields], Vector]) -> list[Any]:
        value, error = jackknife(
            lambda sums: quantity(Yields(sums, self.settings.limit))[..., cut], self._by_group
        )
        return list(np.stack([value, error], axis=-1).tolist())
