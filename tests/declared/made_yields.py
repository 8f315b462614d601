"""Yields made by hand, and a run folder written from them."""

import json
from types import SimpleNamespace

import hist
import numpy as np

from rarefind.workflow.analysis.declaration import Declaration
from rarefind.workflow.analysis.reporting.outputs import write_outputs
from rarefind.workflow.analysis.yields import CutYield, SignalPoint, Yields
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.executors import Execution, start
from rarefind.workflow.stages import Run
from rarefind.workflow.totals import Totals

SIDES = {"jes_up": ("jes", "up"), "jes_down": ("jes", "down"), "tune_up": ("tune", "up")}
FACTORS = {"nominal": 1, "jes_up": 1.1, "jes_down": 0.94, "tune_up": 1.25}
MASS = {"value": "z.mass", "bins": [20, 200, 2200], "label": "m(μμ)", "unit": "GeV"}


def masses(process, region):
    """The entries of a process in a region, and their one weight."""
    rng = np.random.default_rng(list(f"{process}{region}".encode()))
    if process.startswith("zprime"):
        return rng.normal(int(process[7:]), 60, 500), 0.02
    if process == "data":
        return 190 + rng.exponential(300, 3000), 1.0
    return 190 + rng.exponential(300, 6000), 0.25


def made_yields(
    backgrounds=("dy", "ttbar"),
    signals=("zprime_1000",),
    regions=("signal", "top"),
    blind=("signal",),
    has_data=True,
    varied=True,
    variables=None,
):
    """Every variable holds `masses`, and each variation scales the simulation by its factor."""
    processes = [*backgrounds, *signals, *["data"] * has_data]
    variations = list(FACTORS) if varied else ["nominal"]
    named = {"process": processes, "region": regions, "variation": variations}
    axes = [hist.axis.StrCategory(names, name=name) for name, names in named.items()]
    variables = variables or {"mass": hist.axis.Regular(20, 200, 2200, name="value")}
    histograms = {
        name: hist.Hist(*axes, axis, storage="weight") for name, axis in variables.items()
    }
    counts, cutflow = hist.Hist(*axes, storage="weight"), {}
    for process in processes:
        for region in regions:
            values, weight = masses(process, region)
            for variation in () if process == "data" and region in blind else variations:
                weights = np.full(len(values), weight * (process == "data" or FACTORS[variation]))
                counts.fill([process] * len(values), region, variation, weight=weights)
                for histogram in histograms.values():
                    histogram.fill(process, region, variation, values, weight=weights)
        cutflow[process] = {
            cut: CutYield(events, events * weight, events**0.5 * weight)
            for cut, events in (("all events", 40_000), ("two <muons>", 12_100))
        }
    return Yields(
        histograms,
        histograms,
        counts,
        cutflow,
        tuple(backgrounds),
        {name: SignalPoint(0.1, int(name[7:]), {"mass": int(name[7:])}) for name in signals},
        has_data,
        tuple(blind),
        SIDES if varied else {},
        luminosity=138_000.0,
        totals={name: Totals(40_000, 40_000.0, 40_000) for name in processes},
    )


def write_run(folder, yields, **settings):
    """Write the report of some yields, and return the folder of its published files."""
    declaration = Declaration(
        **{"variables": dict.fromkeys(yields.histograms, MASS), "title": "Z′ → μμ", **settings}
    )
    datasets = [Dataset(name, (), name, is_data=name == "data") for name in yields.cutflow]
    with start(Execution("iterative")) as pool:
        stage = Run(SimpleNamespace(), datasets, pool, folder, {})
        write_outputs(stage, declaration, yields)
    (stage.public / "provenance.json").write_text(json.dumps({"search": "run", "preset": None}))
    return stage.public
