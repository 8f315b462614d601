"""Notices a variable whose bins miss nearly all its entries, as they do with a wrong unit."""

from collections.abc import Sequence

import numpy as np

from ..filled import DATA
from ..yields import Yields
from .spectra import Spectra, edges_of, regions_of, shows_data

_NEARLY_ALL = 0.99
_FEWEST_ENTRIES = 10
"""Fewer effective entries may lie outside the bins by chance."""


def range_warnings(yields: Yields) -> list[str]:
    """Return a sentence for each variable whose bins suit no region."""
    regions, warnings = regions_of(yields), []
    for variable in yields.comparable:
        verdicts = (range_warning(yields, variable, [region]) for region in regions)
        if (warning := range_warning(yields, variable, regions)) and "" not in verdicts:
            warnings.append(warning)
    return warnings


def range_warning(yields: Yields, variable: str, regions: Sequence[str]) -> str | None:
    """Return where the entries of these regions lie if the bins miss nearly all of them.

    The sentence is empty if the bins do not, and None if there are too few entries to tell.
    """
    histogram = yields.comparable[variable]
    spectra, (low, high) = Spectra(histogram), edges_of(histogram)[[0, -1]]
    simulated = yields.backgrounds or list(yields.signals)
    kinds = {
        "simulation": [spectra.nominal(simulated, region) for region in regions],
        "data": [spectra.nominal([DATA], r) for r in regions if shows_data(yields, r)],
    }
    flows = {}
    for kind, parts in kinds.items():
        events, squares = np.sum(parts, axis=0) if parts else np.zeros((2, 1))
        if events.sum() > 0 and events.sum() ** 2 >= _FEWEST_ENTRIES * squares.sum():
            flows[kind] = events[[0, -1]] / events.sum()
    missed = {kind: shares for kind, shares in flows.items() if shares.sum() >= _NEARLY_ALL}
    if not missed:
        return "" if flows else None
    below, above = np.min(list(missed.values()), axis=0)
    amount = "All" if np.isclose(max(below, above), 1, rtol=1e-9) else "Nearly all"
    subject = variable if len(missed) == len(flows) else f"{variable} in the {next(iter(missed))}"
    if above >= _NEARLY_ALL:
        return f"{amount} of {subject} lies above {high:g}, beyond its bins. Is the file in MeV?"
    place = f"below {low:g}" if below >= _NEARLY_ALL else f"outside {low:g} to {high:g}"
    return f"{amount} of {subject} lies {place}, beyond its bins. Check them and its unit."
