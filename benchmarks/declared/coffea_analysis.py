"""The search of analysis.toml in plain coffea, with Weights, PackedSelection and hist."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import awkward as ak
import correctionlib
import hist
import numpy as np
from coffea import processor
from coffea.analysis_tools import PackedSelection, Weights

from .coffea_queries import Schema

SIDES = ("nominal", "up", "down")
THEORY = {
    "isr": ("PSWeight", 0, 2),
    "fsr": ("PSWeight", 1, 3),
    "mu_r": ("LHEScaleWeight", 7, 1),
    "mu_f": ("LHEScaleWeight", 5, 3),
    "mu_rf": ("LHEScaleWeight", 8, 0),
}
SCALES = {"jes": ("Jet", 0.03), "muon_scale": ("Muon", 0.01)}
REGIONS = {
    "signal": {"tagged": True, "high_met": True},
    "top": {"tagged": True, "high_met": False},
    "light": {"tagged": False},
}


class Analysis(processor.ProcessorABC):
    """Fills a histogram for each variable, with axes for the region and the variation."""

    def __init__(self, axes: dict[str, hist.axis.Regular], corrections: Path) -> None:
        self.axes = axes
        self.corrections = correctionlib.CorrectionSet.from_file(str(corrections))

    def process(self, events: ak.Array) -> dict[str, hist.Hist]:
        """Select the events once for each energy variation."""
        histograms = {
            name: hist.Hist(
                hist.axis.StrCategory(list(REGIONS), name="region"),
                hist.axis.StrCategory([], name="variation", growth=True),
                axis,
                storage=hist.storage.Weight(),
            )
            for name, axis in self.axes.items()
        }
        for shift, objects in shifted(events):
            self.process_shift(events, objects, shift, histograms)
        return histograms

    def process_shift(
        self, events: ak.Array, objects: dict, shift: str | None, histograms: dict[str, hist.Hist]
    ) -> None:
        """Fill one energy variation, or the nominal one with all its weight variations."""
        muons, jets = objects["Muon"], objects["Jet"]
        muons = muons[(muons.pt > 25) & (abs(muons.eta) < 2.4)]
        jets = jets[(jets.pt > 30) & (abs(jets.eta) < 2.4)]
        jets = jets[ak.all(jets.metric_table(muons) >= 0.4, axis=2)]
        passing = (ak.num(muons) >= 1) & (ak.num(jets) >= 2)
        events, muons, jets, met = (
            array[passing] for array in (events, muons, jets, objects["MET"])
        )
        bjets = jets[jets.btag > 0.6]

        selection = PackedSelection()
        selection.add_multiple({"tagged": ak.num(bjets) >= 1, "high_met": met.pt > 30})
        weights = self.weights(events, muons, bjets, varied=shift is None)
        labels = {shift or "nominal": None} | {name: name for name in weights.variations}
        by_label = {label: weights.weight(modifier) for label, modifier in labels.items()}
        columns = variables(muons, jets, met)
        for region, cuts in REGIONS.items():
            inside = selection.require(**cuts)
            in_region = {label: weight[inside] for label, weight in by_label.items()}
            for name, column in columns.items():
                values = column[inside]
                repeats = ak.to_numpy(ak.num(values)) if values.ndim > 1 else None
                values = ak.to_numpy(ak.ravel(values))
                for label, weight in in_region.items():
                    each_entry = weight if repeats is None else np.repeat(weight, repeats)
                    histograms[name].fill(
                        region,
                        label.replace("Up", "_up").replace("Down", "_down"),
                        values,
                        weight=each_entry,
                    )

    def weights(
        self, events: ak.Array, muons: ak.Array, bjets: ak.Array, *, varied: bool
    ) -> Weights:
        """Return the weights of the passing events. Only what is used is computed."""
        pileup, muon_id = self.corrections["pileup"], self.corrections["muon_id"]
        weights, ones = Weights(len(events)), np.ones(len(events))
        weights.add("generator", events.genWeight)
        sides = SIDES if varied else SIDES[:1]
        signs = (0, 1, -1)[: len(sides)]
        weights.add("pileup", *(pileup.evaluate(events.Pileup.nTrueInt, side) for side in sides))
        weights.add(
            "muon_id", *(ak.prod(muon_id.evaluate(muons.pt, side), axis=1) for side in sides)
        )
        prefiring = ("Nom", "Up", "Dn")[: len(sides)]
        weights.add("prefiring", *(events.L1PreFiringWeight[side] for side in prefiring))
        btag_error, trigger_error = 0.02 + 0.0002 * bjets.pt, 0.5 / muons.pt[:, 0]
        weights.add("btag", *(ak.prod(0.95 + sign * btag_error, axis=1) for sign in signs))
        weights.add("trigger", *(0.98 + sign * trigger_error for sign in signs))
        for name, (branch, up, down) in THEORY.items() if varied else ():
            weights.add(name, ones, events[branch][:, up], events[branch][:, down])
        return weights

    def postprocess(self, accumulator: dict) -> dict:
        """Return the histograms as they are."""
        return accumulator


def shifted(events: ak.Array) -> Iterator[tuple[str | None, dict[str, ak.Array]]]:
    """Yield the objects of each energy variation. The MET makes up for the shift."""
    nominal = {name: events[name] for name in ("Jet", "Muon", "MET")}
    yield None, nominal
    met = events.MET
    for name, (collection, size) in SCALES.items():
        objects = nominal[collection]
        sum_x, sum_y = ak.sum(objects.x, axis=1), ak.sum(objects.y, axis=1)
        for side, change in (("up", size), ("down", -size)):
            scaled = ak.with_field(objects, objects.pt * (1 + change), "pt")
            scaled = ak.with_field(scaled, objects.mass * (1 + change), "mass")
            x, y = met.x - change * sum_x, met.y - change * sum_y
            moved = ak.zip({"pt": np.hypot(x, y), "phi": np.arctan2(y, x)})
            yield f"{name}_{side}", nominal | {collection: scaled, "MET": moved}


def variables(muons: ak.Array, jets: ak.Array, met: ak.Array) -> dict[str, ak.Array]:
    """Return the ten variables of the passing events."""
    muon, leading = muons[:, 0], jets[:, 0]
    return {
        "muon_pt": muon.pt,
        "muon_eta": muon.eta,
        "jet_pt": jets.pt,
        "leading_pt": leading.pt,
        "n_jets": ak.num(jets),
        "ht": ak.sum(jets.pt, axis=1),
        "missing_pt": met.pt,
        "transverse_mass": np.sqrt(2 * muon.pt * met.pt * (1 - np.cos(muon.phi - met.phi))),
        "dijet_mass": (leading + jets[:, 1]).mass,
        "distance": muon.delta_r(leading),
    }


def fill(analysis: Analysis, files: Sequence[Path], chunk_size: int) -> dict[str, hist.Hist]:
    """Run the analysis in this process."""
    runner = processor.Runner(
        processor.IterativeExecutor(status=False), schema=Schema, chunksize=chunk_size
    )
    return runner({"events": [*map(str, files)]}, analysis, treename="Events")
