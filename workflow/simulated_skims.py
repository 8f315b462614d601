"""Refuses settings and metadata that the header of a simulated skim contradicts."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..processors.errors import InputError
from ..simulation.recipes import Collider
from .datasets import Dataset
from .search import Search
from .settings import SearchSettings

_PER_PICOBARN = {"fb": 1e3, "nb": 1e-3, "µb": 1e-6, "mb": 1e-9}
_SAME_XSEC = 0.1


def check_headers(search: Search, settings: SearchSettings, datasets: Sequence[Dataset]) -> None:
    """Raise if a dataset's first file has another energy, or its xsec in another unit."""
    if not isinstance(search.collider, Collider):
        return
    from ..processors.files import read_skim_header  # noqa: PLC0415 - It loads uproot and numba.

    wanted = settings.simulation.energy or search.collider.energy
    for dataset in datasets:
        header = None
        with suppress(InputError):  # It is no skim, or a bad file, which is for select.
            header = read_skim_header(dataset.files[0][0])
        if header is None:
            continue
        if (energy := header.recipe("collider").get("energy", wanted)) != wanted:
            raise InputError(
                f"Dataset {dataset.name!r} was simulated at {energy:g} GeV, but the search is at "
                f"{wanted:g} GeV. Give all samples and the search one simulation.energy."
            )
        if header.xsec and dataset.stated_xsec:
            _check_unit(dataset.name, dataset.stated_xsec, header.xsec)


def _check_unit(name: str, stated: float, generated: float) -> None:
    # A better cross-section may replace the generator's, but not that very one in another unit.
    for unit, factor in _PER_PICOBARN.items():
        if math.isclose(stated, generated * factor, rel_tol=_SAME_XSEC):
            raise InputError(
                f"Dataset {name!r} has an xsec of {stated:g}, which is the {generated:.4g} pb of "
                f"its files in {unit}. Give it in pb."
            )
