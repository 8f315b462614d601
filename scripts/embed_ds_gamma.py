"""Rebuild the embedded data of the ds-gamma search from its standard samples.

    rarefind simulate ds-gamma --preset standard --out samples
    rarefind simulate ds-gamma --samples ds_gamma --events 12 --keep-delphes --out stock
    python scripts/embed_ds_gamma.py samples/datasets.json stock/delphes/ds_gamma/*.root

Each sample keeps one event in its prescale, with that weight. Dijet samples also keep every event
with a photon, so that the demo knows the rare fake photons as well as the full samples do.
"""

import json
import shutil
import sys
from pathlib import Path

import awkward as ak

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file

PRESCALES = {
    "ds_gamma": 22,
    "qq": 14,
    "gg": 12,
    "upsilon_gamma": 70,
    "jpsi_gamma": 70,
    "phi_gamma": 100,
    "qq_holdout": 25,
    "gg_holdout": 14,
    "qcd_pt60": 100,
    "qcd_pt100": 100,
    "gamma_jet_pt25": 20,
}
OTHER_PRESCALES = 50
DIJETS = {"qq", "gg", "qcd"}
EXEMPT_PHOTON_PT = 20.0


def thinned(paths: list[Path], prescale: int, *, keep_photons: bool) -> bytes:
    """Return one skim with the thinned events of all files, and their joint normalisation."""
    files = [inspect(str(path), None) for path in paths]
    pieces = []
    for file in files:
        columns = read_file(file)
        exempt = ak.any(columns["photons_pt"] > EXEMPT_PHOTON_PT, axis=1) & keep_photons
        pieces.append(skim.thin(columns, prescale, exempt=exempt))
    headers = [file.header for file in files]
    header = skim.SkimHeader(
        origin={**headers[0].origin, "batches": len(files), "prescale": prescale},
        events=sum(each.events for each in headers),
        sum_weights=sum(each.sum_weights for each in headers),
        entries=0,
    )
    joined = {name: ak.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return skim.to_bytes(joined, header)


def main(listing: Path, stock_file: Path) -> None:
    """Replace the embedded files."""
    folder = SEARCH.demo_datasets.parent
    datasets = json.loads(listing.read_bytes())
    for name, entry in datasets.items():
        content = thinned(
            [listing.parent / path for path in entry["files"]],
            PRESCALES.get(name, OTHER_PRESCALES),
            keep_photons=entry["metadata"]["process"] in DIJETS,
        )
        entry["files"] = [f"{name}.root"]
        (folder / f"{name}.root").write_bytes(content)
    SEARCH.demo_datasets.write_text(json.dumps(datasets, indent=1) + "\n")
    shutil.copyfile(stock_file, folder / "delphes-ds-gamma.root")
    print(f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e6:.1f} MB in {folder}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
