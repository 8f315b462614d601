"""Rebuild the embedded data of the example that `rarefind new` writes.

    rarefind simulate scripts/example-samples.toml --out samples
    python scripts/embed_example.py samples/datasets.json

The skims keep the events with two muons of more than 400 GeV in mass, and of these only the muons,
electrons, jets without their constituents, and the missing momentum. The pseudo-data are a Poisson
number of independent background events, for the example's luminosity.
"""

import json
import sys
import tomllib
from pathlib import Path

import awkward as ak
import numpy as np
import vector
from embedding import embed

from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file
from rarefind.processors.records import Columns
from rarefind.workflow.analysis.running.example import EXAMPLE_DATASETS, EXAMPLE_TEXT

PARTS = ("event", "jets", "leptons", "met")
LEAST_MASS = 400
PSEUDO = "pseudo_"


def thin(_name: str, columns: Columns) -> Columns:
    """Return the events with a heavy pair, without constituents."""
    momenta = {field: columns[f"muons_{field}"] for field in ("pt", "eta", "phi")}
    muons = vector.zip(momenta | {"mass": momenta["pt"] * 0})
    first, second = ak.unzip(ak.combinations(muons, 2))
    is_heavy = ak.any((first + second).mass > LEAST_MASS, axis=1)
    kept = (name for name in columns if not name.startswith(("constituents_", "jets_size")))
    return {name: columns[name][is_heavy] for name in kept}


def pseudo_data(listing: Path) -> bytes:
    """Return a skim of unweighted background events."""
    luminosity = tomllib.loads(EXAMPLE_TEXT.read_text("utf-8"))["luminosity"]
    random, pieces = np.random.default_rng(0), []
    for name, entry in json.loads(listing.read_bytes()).items():
        if name.startswith(PSEUDO):
            wanted = random.poisson(entry["metadata"]["xsec"] * luminosity)
            for path in entry["files"]:
                file = inspect(str(listing.parent / path), PARTS)
                pieces.append(thin(name, {k: v[:wanted] for k, v in read_file(file).items()}))
                wanted = max(wanted - file.entries, 0)
            if wanted:
                sys.exit(f"{name} has too few events for this luminosity.")
    columns = {key: ak.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
    origin = {"format": "Delphes", "batch": {"collider": file.header.collider}}
    return skim.to_bytes(columns, skim.uncut_header(columns, origin))


def main(listing: Path) -> None:
    """Write the skims and their dataset JSON."""
    embed(listing, EXAMPLE_DATASETS, thin, PARTS)
    datasets = json.loads(EXAMPLE_DATASETS.read_bytes())
    for name in [name for name in datasets if name.startswith(PSEUDO)]:
        EXAMPLE_DATASETS.with_name(datasets.pop(name)["files"][0]).unlink()
    for entry in datasets.values():
        del entry["metadata"]["recipe"]
    EXAMPLE_DATASETS.with_name("pseudo_data.root").write_bytes(pseudo_data(listing))
    datasets["pseudo_data"] = {"files": ["pseudo_data.root"], "metadata": {"isMC": False}}
    EXAMPLE_DATASETS.write_text(json.dumps(datasets, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
