"""What the systematic variations do to the jet-photon mass and to the counting experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...stats.jackknife import Sums, Vector, ratio
from ...stats.variations import Side, relative_changes
from ...workflow.histogram_files import Bins
from .categories import Regions
from .settings import Settings
from .tallies import in_sidebands, in_window, mass_edges
from .yields import Yields


@dataclass(frozen=True)
class Varied:
    """The test events' total sums and spectra, nominal and for each side of each variation."""

    settings: Settings
    by_side: Mapping[Side, tuple[Sums, Sums]]

    def spectra(self, cut: int) -> dict[str, dict[Side, Vector]]:
        """Return the mass of the signal and of the summed background."""
        found: dict[str, dict[Side, Vector]] = {"signal": {}, "background": {}}
        for side, (sums, spectra) in self.by_side.items():
            signal, backgrounds = Yields(sums, self.settings).spectra(spectra, cut)
            found["signal"][side] = signal[1:-1]
            found["background"][side] = backgrounds.sum(axis=0)[1:-1]
        return found

    def histograms(self, cut: int, dijets: Mapping[Side, Vector]) -> dict[str, dict[Side, Bins]]:
        """Return the same with the sums of squared weights, given those of the dijets."""
        events = self.spectra(cut)
        bins: dict[str, dict[Side, Bins]] = {name: {} for name in events}
        for side, (sums, spectra) in self.by_side.items():
            yields = Yields(sums, self.settings)
            signal, backgrounds = yields.spectra_squared(spectra, dijets[side], cut)
            for name, squares in (("signal", signal), ("background", backgrounds.sum(axis=0))):
                bins[name][side] = Bins(events[name][side], squares[1:-1])
        return bins

    def changes(self, cut: int) -> dict[str, Any]:
        """Return the relative changes in the window.

        The sidebands measure the background's size, so ``background`` is its ratio to them.
        """
        edges, spectra = mass_edges(self.settings), self.spectra(cut)
        centres = (edges[1:] + edges[:-1]) / 2
        window, outside = (each(centres, self.settings) for each in (in_window, in_sidebands))
        signal, background = spectra["signal"].items(), spectra["background"].items()
        return {
            "signal": relative_changes({side: each @ window for side, each in signal}),
            "background": relative_changes(
                {side: ratio(each @ window, each @ outside) for side, each in background}
            ),
            "background_size": relative_changes({side: each @ window for side, each in background}),
        }

    def regions(self, cuts: list[int]) -> dict[Side, Regions]:
        """Return the regions of the mass fit."""
        return {
            side: Regions(Yields(sums, self.settings), spectra, cuts)
            for side, (sums, spectra) in self.by_side.items()
        }
