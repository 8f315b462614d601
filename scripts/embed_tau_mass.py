"""Rebuild the embedded data of the zprime and wprime searches from their standard samples.

    rarefind simulate zprime --out samples
    rarefind simulate wprime --out samples
    python scripts/embed_tau_mass.py samples/datasets.json

Each sample keeps about its quota of the events that matter to each search, and a few of all others,
with weights that make up for the rest. Momenta keep 16 significant bits.
"""

import json
import sys
from fnmatch import fnmatch
from pathlib import Path

import awkward as ak
import numpy as np
from embedding import embed

from rarefind.analyses.tau_mass import WPRIME, ZPRIME
from rarefind.analyses.tau_mass.region import in_region
from rarefind.analyses.tau_mass.settings import Region
from rarefind.processors import skim
from rarefind.processors.jagged import as_lists, counts, flat, offsets
from rarefind.processors.kinematics import nearest
from rarefind.processors.records import BOSON_IDS, Columns, to_records
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.processors.truth import JET_MATCH

QUOTAS = {  # For Z' and for W'.
    "zprime_continuum": (2100, 0),
    "wprime_continuum": (0, 1400),
    "zprime_*": (300, 0),
    "wprime_*": (0, 300),
    "qcd_m300": (60, 30),
    "qcd_*": (290, 10),
    "z_tautau_*": (40, 5),
    "w_taunu_jet_*": (100, 100),
    "w_taunu_*": (20, 170),
    "z_nunu_jet": (20, 1100),
}
FLATTENING = 5
"""The power of the mass that makes up for the backgrounds' fall."""


def thin(name: str, columns: Columns) -> Columns:
    """Return the thinned events."""
    records = to_records(columns)
    quotas = next(QUOTAS[pattern] for pattern in QUOTAS if fnmatch(name, pattern))
    chance = np.full(len(records), max(sum(quotas) / 8, 50) / len(records))
    for legs, quota in zip((2, 1), quotas, strict=True):
        importance = _importance(records, legs, is_signal="prime" in name)
        chance = np.maximum(chance, quota * importance / max(importance.sum(), 1e-300))
    used = _used_particles(records)
    slim = {key: each[used] for key, each in columns.items() if key.startswith("particles_")}
    thinned = skim.thin(columns | slim, np.maximum(np.round(1 / chance), 1))
    return {key: ak.transform(_shorten, each) for key, each in thinned.items()}


def _importance(records: ak.Array, legs: int, *, is_signal: bool) -> np.ndarray:
    """Favour selected signal events, and background events that weigh on the fit's tail."""
    rows = TauCandidates(legs).rows(records)
    lists = rows["candidates"]
    if is_signal:
        return (counts(lists) > 0).astype(float)
    event = np.repeat(np.arange(len(rows)), counts(lists))
    table = {name: flat(lists[name]) for name in lists.fields}
    inside = in_region(table | {"pt_along_met": ak.to_numpy(rows["pt_along_met"])[event]}, Region())
    # The regressors take a forward tau for a heavier boson's.
    mass = table["mvismet"] if legs == 2 else table["mt"] * np.cosh(table["eta1"] / 2)
    return ak.to_numpy(rows["weight"]) * np.bincount(event, inside * mass**FLATTENING, len(rows))


def _shorten(layout: ak.contents.Content, **_: object) -> ak.contents.Content | None:
    """Round 32-bit floats to 16 significant bits, which compress better."""
    if layout.is_numpy and layout.dtype == np.float32:
        fraction, exponent = np.frexp(layout.data)
        return ak.contents.NumpyArray(np.ldexp(np.round(fraction * 2**16), exponent - 16))
    return None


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
