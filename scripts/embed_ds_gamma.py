"""Rebuild the embedded data of the ds-gamma search from its standard samples.

    rarefind simulate ds-gamma --preset standard --out samples
    rarefind simulate ds-gamma --samples ds_gamma --events 12 --keep-delphes --out stock
    python scripts/embed_ds_gamma.py samples/datasets.json stock/delphes/ds_gamma/*.root

Each sample keeps one event in its prescale, with that weight. Backgrounds have a lower prescale
for events with a photon; dijets keep them all, so that the demo knows every fake photon.
"""

import json
import shutil
import sys
from pathlib import Path

import awkward as ak
import numpy as np

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file

PRESCALES = {  # Without a photon, and with one.
    "ds_gamma": (22, 22),
    "qq": (14, 1),
    "gg": (12, 1),
    "upsilon_gamma": (90, 90),
    "jpsi_gamma": (90, 90),
    "phi_gamma": (120, 120),
    "qq_holdout": (30, 1),
    "gg_holdout": (20, 1),
    "qcd_pt15": (50, 1),
    "qcd_pt20": (40, 1),
    "qcd_pt30": (40, 1),
    "qcd_pt40": (60, 1),
    "qcd_pt60": (100, 1),
    "qcd_pt100": (100, 1),
    "gamma_jet_pt15": (50, 1),
    "gamma_jet_pt25": (100, 7),
    "gamma_jet_pt60": (100, 20),
    "z_ee": (100, 3),
    "z_tautau": (100, 1),
}
PHOTON_PT = 24.0


def thinned(paths: list[Path], prescales: tuple[int, int]) -> bytes:
    """Return one skim with the thinned events of all files, and their joint normalisation."""
    files = [inspect(str(path), None) for path in paths]
    pieces = []
    for file in files:
        columns = read_file(file)
        has_photon = ak.to_numpy(ak.any(columns["photons_pt"] > PHOTON_PT, axis=1))
        pieces.append(skim.thin(columns, np.where(has_photon, prescales[1], prescales[0])))
    headers = [file.header for file in files]
    header = skim.SkimHeader(
        origin={**headers[0].origin, "batches": len(files), "prescales": prescales},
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
        content = thinned([listing.parent / path for path in entry["files"]], PRESCALES[name])
        entry["files"] = [f"{name}.root"]
        (folder / f"{name}.root").write_bytes(content)
    SEARCH.demo_datasets.write_text(json.dumps(datasets, indent=1) + "\n")
    shutil.copyfile(stock_file, folder / "delphes-ds-gamma.root")
    print(f"{sum(path.stat().st_size for path in folder.iterdir()) / 1e6:.1f} MB in {folder}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
