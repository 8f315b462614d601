"""Yields with given bin contents, and the fit of them."""

from types import SimpleNamespace

import hist
import numpy as np

from rarefind.workflow.analysis.declaration import Declaration
from rarefind.workflow.analysis.fitting.checks import check_fit
from rarefind.workflow.analysis.fitting.fitter import fit_search
from rarefind.workflow.analysis.yields import SignalPoint, Yields
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.executors import Execution, start
from rarefind.workflow.stages import Run
from rarefind.workflow.variation_names import sides_of

XSEC = 0.02


def histogram(events, weight, varied=None, flow=None):
    """`events` is by process and region, and `varied` the same by variation.

    The bins are 100 wide from 0. A process's simulated events all have one weight.
    """
    varied = varied or {}
    regions = list(dict.fromkeys(region for own in events.values() for region in own))
    bins = max(len(values) for own in events.values() for values in own.values())
    named = {"process": list(events), "region": regions, "variation": ["nominal", *varied]}
    axes = [hist.axis.StrCategory(names, name=name) for name, names in named.items()]
    filled = hist.Hist(
        *axes, hist.axis.Regular(bins, 0, 100 * bins, name="value"), storage="weight"
    )
    view = filled.view(flow=True)
    for p, (process, by_region) in enumerate(events.items()):
        for region, nominal in by_region.items():
            for v, changed in enumerate([{}, *varied.values()]):
                under, over = (flow or {}).get((process, region), (0, 0))
                values = np.array([under, *changed.get(process, {}).get(region, nominal), over])
                view["value"][p, regions.index(region), v] = values
                view["variance"][p, regions.index(region), v] = np.abs(values) * weight(process)
    return filled


def search(events, fit, *, weights=None, varied=None, flow=None, points=None, **options):
    """Return a declaration, datasets and yields. Regions that start with "sr" are signal regions.

    Processes that start with "z" are signal points, with the mass that follows.
    """
    weights = {"data": 1, **(weights or {})}
    filled = histogram(events, lambda process: weights.get(process, 1e-6), varied, flow)
    regions, edges = list(filled.axes["region"]), filled.axes["value"].edges
    unblind = options.pop("unblind", False)
    declaration = Declaration(
        luminosity=1000,
        variables={"mass": {"value": "m", "edges": edges.tolist(), "unit": "GeV"}},
        regions={name: {"control": not name.startswith("sr")} for name in regions},
        processes={"signal": "zprime"},
        fit={"method": "cls", **fit},
        unblind=unblind,
    )
    signals = points or {
        name: SignalPoint(XSEC, float(name[1:]), {"mass": float(name[1:])})
        for name in events
        if name.startswith("z")
    }
    datasets = [
        Dataset(name, (), "zprime" if name in signals else name, name == "data", xsec=XSEC, era="A")
        for name in events
    ]
    yields = Yields(
        {"mass": filled},
        {"mass": filled},
        filled.project("process", "region", "variation"),
        {},
        tuple(name for name in events if name not in (*signals, "data")),
        signals,
        "data" in events,
        declaration.blind_regions,
        sides_of(varied or {}),
        luminosity=1000,
        **options,
    )
    return declaration, datasets, yields


def fitted(folder, events, fit, **options):
    """Return the result of the fit, whose files lie in `folder / "public"`."""
    return fit_of(folder, *search(events, fit, **options))


def fit_of(folder, declaration, datasets, yields):
    check_fit(declaration, datasets)
    folder.mkdir(exist_ok=True)
    with start(Execution("iterative")) as pool:
        return fit_search(Run(SimpleNamespace(), datasets, pool, folder, {}), declaration, yields)
