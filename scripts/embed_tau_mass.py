"""Rebuild the embedded data of the zprime and wprime searches from their standard samples.

    rarefind simulate zprime --out samples
    rarefind simulate wprime --out samples
    python scripts/embed_tau_mass.py samples/datasets.json

Each sample keeps about its quota of the events with a candidate, and a tenth as many of the others,
with weights that make up for the rest.
"""

import json
import sys
from fnmatch import fnmatch
from pathlib import Path

import awkward as ak
import numpy as np
from embedding import embed

from rarefind.analyses.tau_mass import WPRIME, ZPRIME
from rarefind.processors import skim
from rarefind.processors.jagged import as_lists, counts, flat, offsets
from rarefind.processors.kinematics import nearest
from rarefind.processors.records import BOSON_IDS, Columns, to_records
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.processors.truth import JET_MATCH

QUOTAS = {
    "zprime_continuum": 4000,
    "wprime_continuum": 2500,
    "?prime_*": 450,
    "qcd_*": 600,
    "w_taunu_jet_*": 550,
    "z_nunu_jet": 600,
    "*": 200,
}


def thin(name: str, columns: Columns) -> Columns:
    """Return the thinned events."""
    records = to_records(columns)
    legs = 2 if name.startswith(("zprime", "z_tautau")) else 1
    passes = counts(TauCandidates(legs).rows(records)["candidates"]) > 0
    quota = next(QUOTAS[pattern] for pattern in QUOTAS if fnmatch(name, pattern))
    sparse, dense = (
        max(round(events / kept), 1)
        for events, kept in ((np.sum(~passes), quota / 10), (np.sum(passes), quota))
    )
    used = _used_particles(records)
    slim = {key: each[used] for key, each in columns.items() if key.startswith("particles_")}
    return skim.thin(columns | slim, np.where(passes, dense, sparse))


def _used_particles(records: ak.Array) -> ak.Array:
    """Mark the bosons, and the copy of a tau that each jet is matched to."""
    particles = records["truth", "particles"]
    kind = abs(flat(particles["pdg"]))
    used = np.isin(kind, BOSON_IDS)
    taus = particles[as_lists(kind == 15, offsets(particles))]
    matched = nearest(records["taus"], taus, JET_MATCH)
    used[np.flatnonzero(kind == 15)[matched[matched >= 0]]] = True
    return as_lists(used, offsets(particles))


def main(listing: Path) -> None:
    """Replace the embedded files, and list for each search those that it uses."""
    embed(listing, ZPRIME.demo_datasets, thin, TauCandidates(2).parts)
    datasets = json.loads(ZPRIME.demo_datasets.read_bytes())
    for search in (ZPRIME, WPRIME):
        own = {sample.name: datasets[sample.name] for sample in search.preset("standard").samples}
        search.demo_datasets.write_text(json.dumps(own, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
