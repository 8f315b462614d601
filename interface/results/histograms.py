"""Joins the TH1 and TH2 of a run's ROOT files into one ``Hist`` for each region and variable."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import hist
import numpy as np
import uproot

from ..processors.errors import InputError
from ..workflow.analysis.filled import NOMINAL, PROCESS, VALUE, VARIATION, Hist

Item = TypeVar("Item")
_Readers = dict[str, Callable[[], Any]]
"""By process, what reads its TH1 or TH2."""
_DECLARED = "run"


class Named(Mapping[str, Item]):
    """A mapping that makes each item when it is first asked for, and lists its keys on a miss."""

    def __init__(self, makers: Mapping[str, Callable[[], Item]]) -> None:
        self._makers = {name: cache(make) for name, make in makers.items()}

    def __getitem__(self, name: str) -> Item:
        if name not in self._makers:
            raise KeyError(f"{name!r} is not among {list(self._makers)}")
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __repr__(self) -> str:
        return f"<histograms of {list(self._makers)}>"


def read_histograms(search: str, files: Mapping[Path, bytes | None]) -> Named[Named[Hist]]:
    """Return the histograms, given the content of histograms.root and of variations.root."""
    nominal, varied = (_listing(search, path, content) for path, content in files.items())
    regions: dict[str, dict[str, Callable[[], Hist]]] = defaultdict(dict)
    for (region, variable), readers in nominal.items():
        variations = varied.get((region, variable), {}) if search == _DECLARED else {}
        regions[region][variable] = partial(_joined, readers | variations)
    if search != _DECLARED:
        # These searches vary only the sum of their backgrounds, which is no process of the others.
        for (_, variable), readers in varied.items():
            regions["variations"][variable] = partial(_joined, readers)
    return Named({region: partial(Named, makers) for region, makers in regions.items()})


def _listing(search: str, path: Path, content: bytes | None) -> dict[tuple[str, str], _Readers]:
    if content is None:
        return {}
    try:
        file = uproot.open(io.BytesIO(content), object_cache=None)
        keys = file.keys(cycle=False, filter_classname="TH*")
    except (OSError, ValueError, uproot.DeserializationError):
        raise InputError(f"{path} is damaged. Run the search into this folder again.") from None
    listing: dict[tuple[str, str], _Readers] = defaultdict(dict)
    for key in keys:
        region, variable, process = _place(search, [unquote(part) for part in key.split("/")])
        listing[region, variable][process] = partial(file.__getitem__, key)
    return listing


def _place(search: str, parts: list[str]) -> tuple[str, str, str]:
    """Return the region, the variable and the process of a key."""
    match search, parts:
        case (("zprime" | "wprime"), [estimator, sample]):
            return "signal", estimator, sample
        case "d-radiative", ["mbc", mode]:
            return "tags", f"mbc_{mode}", "tags"
        case "d-radiative", [observable, step, sample]:
            return step, observable, sample
        case "ds-gamma", ["mass", "backgrounds", process]:
            return "backgrounds", "mass", process
        case "ds-gamma", [process]:  # In variations.root.
            return "all", "mass", process
    region, *variable = parts[:-1] if len(parts) > 2 else ("all", parts[0])
    return region, "/".join(variable), parts[-1]


def _joined(readers: _Readers) -> Hist:
    """Return the processes as one histogram. One without variations is the same in all."""
    stored = {process: read() for process, read in readers.items()}
    varied = [histogram for histogram in stored.values() if len(histogram.axes) == 2]
    names = [name for histogram in varied for name in histogram.axis(0).labels()]
    variations = list(dict.fromkeys([NOMINAL, *names]))
    joined = hist.Hist(
        hist.axis.StrCategory(list(stored), name=PROCESS, overflow=False),
        hist.axis.StrCategory(variations, name=VARIATION, overflow=False),
        _value_axis(next(iter(stored.values())).axis(-1)),
        storage=hist.storage.Weight(),
    )
    cells = np.asarray(joined.view(flow=True))
    for row, histogram in enumerate(stored.values()):
        sums = np.array([histogram.values(flow=True), _squares(histogram)])
        if len(histogram.axes) == 2:
            labels = histogram.axis(0).labels()
            places = [labels.index(name if name in labels else NOMINAL) for name in variations]
            sums = sums[:, np.add(places, 1)]
        cells["value"][row], cells["variance"][row] = sums
    return joined


def _squares(histogram: Any) -> Any:
    """Release 0.1.0 stored no sums of squared weights, and the content cannot stand for them."""
    if len(histogram.member("fSumw2")):
        return histogram.variances(flow=True)
    return np.full(histogram.values(flow=True).shape, np.nan)


def _value_axis(axis: Any) -> hist.axis.Regular | hist.axis.Variable:
    label = str(axis.member("fTitle"))
    if len(axis.member("fXbins")):
        return hist.axis.Variable(axis.edges(), name=VALUE, label=label)
    return hist.axis.Regular(len(axis), axis.low, axis.high, name=VALUE, label=label)
