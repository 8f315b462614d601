"""Picks the few particles of a generator's record that the labels need."""

import numpy as np

from .jagged import Vector, as_lists, flat, offsets
from .records import (
    BOSON_IDS,
    HARD_PARTON_STATUS,
    PARTON_IDS,
    TRUTH_IDS,
    Columns,
    zip_collections,
)
from .truth import is_meson, radiative_decays

MIN_TRUTH_PT = 5.0
"""Softer mesons and taus are left out of the truth record, in GeV."""


def kept_particles(particles: Columns, status: Vector) -> Columns:
    """Keep each boson's last copy, the hard partons, the listed kinds, and a decay's meson."""
    starts, pdg = offsets(particles["particles_pdg"]), flat(particles["particles_pdg"])
    kind = np.abs(pdg)
    boson = np.isin(kind, BOSON_IDS)
    hard = flat(particles["particles_pt"]) > MIN_TRUTH_PT
    keep = np.isin(kind, TRUTH_IDS) & ~boson & hard
    keep |= np.isin(kind, PARTON_IDS) & (status == HARD_PARTON_STATUS)

    backwards = np.flatnonzero(boson)[::-1]
    species = np.stack([np.searchsorted(starts, backwards, side="right"), pdg[backwards]])
    keep[backwards[np.unique(species, axis=1, return_index=True)[1]]] = True

    keep[_decay_mesons(particles, np.flatnonzero(keep | (hard & is_meson(kind))))] = True
    return _at(particles, np.flatnonzero(keep))


def _decay_mesons(particles: Columns, rows: Vector) -> Vector:
    """Return those of the rows that hold the meson of a radiative decay."""
    columns = _at(particles, rows)
    columns["particles_row"] = as_lists(rows, offsets(columns["particles_pdg"]))
    return flat(radiative_decays(zip_collections(columns)["particles"])["meson", "row"])


def _at(particles: Columns, rows: Vector) -> Columns:
    starts = np.searchsorted(rows, offsets(particles["particles_pdg"]))
    return {name: as_lists(flat(column)[rows], starts) for name, column in particles.items()}
