"""Rebuild the embedded data of the ds-gamma search from its standard samples.

    rarefind simulate ds-gamma --preset standard --out samples
    rarefind simulate ds-gamma --samples ds_gamma --events 12 --keep-delphes --out stock
    python scripts/embed_ds_gamma.py samples/datasets.json stock/delphes/ds_gamma/*.root

Each sample keeps one event in its prescale, with that weight. Backgrounds have a lower prescale
for events with a photon; dijets keep them all, so that the demo knows every fake photon.
"""

import shutil
import sys
from pathlib import Path

import awkward as ak
import numpy as np
from embedding import embed

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import skim
from rarefind.processors.records import Columns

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


def thin(name: str, columns: Columns) -> Columns:
    """Return the thinned events."""
    has_photon = ak.to_numpy(ak.any(columns["photons_pt"] > PHOTON_PT, axis=1))
    return skim.thin(columns, np.where(has_photon, *reversed(PRESCALES[name])))


def main(listing: Path, stock_file: Path) -> None:
    """Replace the embedded files."""
    shutil.copyfile(stock_file, SEARCH.demo_datasets.with_name("delphes-ds-gamma.root"))
    embed(listing, SEARCH.demo_datasets, thin)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
