"""Takes events in memory to a search's Yields, without the stages around it."""

import json
import tomllib
from itertools import count

import awkward as ak
import numpy as np
import uproot

from rarefind.processors.inputs import chunk_source, open_input
from rarefind.workflow.analysis.dataset_checks import check_datasets
from rarefind.workflow.analysis.declaration import Declaration
from rarefind.workflow.analysis.filled import FilledDataset
from rarefind.workflow.analysis.normalisation import normalise
from rarefind.workflow.analysis.passes.opened import layout_of
from rarefind.workflow.analysis.passes.steps import Step
from rarefind.workflow.analysis.sample import Sample
from rarefind.workflow.analysis.selection.processor import SearchProcessor
from rarefind.workflow.datasets import listed_datasets
from rarefind.workflow.totals import add_up
from rarefind.workflow.validation import validate

_FILE_NUMBERS = count()


def generate(seed, size=60, *, data=False, scales=9):
    """Return events with NanoAOD's names, as plain dictionaries."""
    rng = np.random.default_rng(seed)

    def objects(mean, **more):
        return [
            {"pt": 12 + rng.exponential(40), "eta": rng.uniform(-2.4, 2.4)}
            | {"phi": rng.uniform(-3.1, 3.1), "mass": 1.0}
            | {name: rng.uniform(*limits) for name, limits in more.items()}
            for _ in range(rng.poisson(mean))
        ]

    shares = {"muonSubtrFactor": (0, 0.3), "area": (0.4, 0.6)}
    events = []
    for number in range(size):
        event = {"run": 1 + number % 2, "luminosityBlock": 1 + number // 10, "event": number}
        event["Muon"] = objects(1.5, pfRelIso04_all=(0, 0.35), looseId=(1, 1))
        event["Jet"] = objects(2, rawFactor=(0, 0.2), chEmEF=(0, 0.6), neEmEF=(0, 0.6), **shares)
        soft = objects(1.5, rawPt=(10, 16), **shares)
        event["CorrT1METJet"] = [{k: j[k] for k in j.keys() - {"pt", "mass"}} for j in soft]
        for name in ("MET", "RawMET", "PuppiMET"):
            event |= {f"{name}_pt": rng.exponential(40), f"{name}_phi": rng.uniform(-3, 3)}
        event |= {"fixedGridRhoFastjetAll": rng.uniform(5, 30), "x": rng.uniform(0, 3)}
        event |= {name: bool(rng.random() < 0.7) for name in ("HLT_A", "HLT_B", "Flag_good")}
        if not data:
            event["genWeight"] = float(rng.choice([2, 3, -1], p=[0.5, 0.4, 0.1]))
            event["Pileup_nTrueInt"] = rng.uniform(0, 60)
            event |= {f"puWeight{side}": rng.uniform(0.5, 1.5) for side in ("", "Up", "Down")}
            lengths = {"PSWeight": 4, "LHEScaleWeight": scales, "LHEPdfWeight": 13}
            event |= {name: rng.uniform(0.7, 1.4, n).tolist() for name, n in lengths.items()}
        events.append(event)
    return events


def without(events, *names):
    return [{key: value for key, value in event.items() if key not in names} for event in events]


def write(folder, events):
    array, path = ak.Array(events), folder / f"events-{next(_FILE_NUMBERS)}.root"
    with uproot.recreate(path) as file:
        tree = file.mktree("Events", {name: array[name].type.content for name in array.fields})
        tree.extend({name: array[name] for name in array.fields})
    return str(path)


def write_corrections(path, *corrections, compounds=()):
    content = {"schema_version": 2, "corrections": corrections, "compound_corrections": compounds}
    path.write_text(json.dumps(content))


def correction(name, data, **inputs):
    """Return a correction's JSON; ``inputs`` give each input's type."""
    listed = [{"name": key, "type": kind} for key, kind in inputs.items()]
    output = {"name": "factor", "type": "real"}
    return {"name": name, "version": 1, "inputs": listed, "output": output, "data": data}


def formula(expression, *variables):
    node = {"nodetype": "formula", "parser": "TFormula"}
    return node | {"expression": expression, "variables": variables}


def category(name, content):
    items = [{"key": key, "value": value} for key, value in content.items()]
    return {"nodetype": "category", "input": name, "content": items}


def declared(text, folder):
    return validate(Declaration, tomllib.loads(text), "The search", folder)


def listing(folder, datasets):
    """Write the files. Each dataset is its events, or a path, and its metadata."""
    return {
        name: {
            "files": [write(folder, events) if isinstance(events, list) else str(events)],
            "metadata": metadata,
        }
        for name, (events, metadata) in datasets.items()
    }


def yields_of(folder, text, **datasets):
    """Return the Yields, with each file read in several chunks."""
    declaration = declared(text, folder)
    checked = check_datasets(declaration, listed_datasets(listing(folder, datasets), folder))
    processor, filled = SearchProcessor(declaration, tracks_overlaps=True), {}
    for dataset in checked:
        file = open_input(*dataset.files[0], layout_of(dataset, declaration.files))
        chunks = file.chunks(35)
        results = [processor.run(Step(chunk_source(c), Sample.of(dataset))) for c in chunks]
        total = results[0][0]
        for part, _ in results[1:]:
            total += part
        sums = [(chunk, result[1]) for chunk, result in zip(chunks, results, strict=True)]
        filled[dataset.name] = FilledDataset(total, add_up(dataset, [file], sums, {}))
    return normalise(declaration, checked, filled)


def bins(yields, process, variation="nominal", variable="x", region="all", *, of="histograms"):
    """Return a histogram's values and variances, with the overflow bins."""
    histogram = getattr(yields, of)[variable][process, region, variation, :]
    return np.array([histogram.values(flow=True), histogram.variances(flow=True)])


def loop(events, weight, value=lambda event: event["x"], edges=(0, 1, 2, 3)):
    """Return the same of a plain loop. ``value`` may give a list, and None skips an event."""
    sums = np.zeros((2, len(edges) + 1))
    for event in events:
        values = value(event)
        for item in values if isinstance(values, list) else [] if values is None else [values]:
            sums[:, np.searchsorted(edges, item, "right")] += weight(event), weight(event) ** 2
    return sums


def scaled(sums, factor):
    return sums * np.array([[factor], [factor**2]])


def total(events):
    return sum(event["genWeight"] for event in events)


def generator(event):
    return event["genWeight"]


def assert_equal(actual, expected):
    assert np.any(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)
