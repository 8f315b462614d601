"""Generates and detects one batch, and returns its skim."""

import awkward as ak
import numpy as np

from ...processors import skim
from ...processors.jagged import Vector
from ...processors.records import Columns
from .decays import DecaySource
from .detector import detect
from .generator import generate
from .pythia import Decayer
from .recipes import CharmBatch, StorageRing

_LEAST_TRACKS = 4
_LARGEST_CHI_SQUARED = 20
"""For dE/dx and TOF together this is L(e) = 0.00005, where the paper asks for 0.001."""


def run_batch(batch: CharmBatch) -> bytes:
    """Return the batch's skim. Its header counts the events from before the filter."""
    columns, header = simulate_batch(batch)
    if batch.sample.positron_filter:
        kept = may_hold_double_tag(columns)
        columns = {name: column[kept] for name, column in columns.items()}
    return skim.to_bytes(columns, header)


def simulate_batch(batch: CharmBatch) -> tuple[Columns, skim.SkimHeader]:
    """Return the columns of all the batch's events, and their header."""
    sample, count, rng = batch.sample, batch.events, np.random.default_rng(batch.seed)
    source = DecaySource(Decayer.seeded(batch.seed), sample.form_factors, rng)
    events = generate(sample, batch.collider, count, source)
    numbers = {
        "identity": rng.integers(2**64, size=count, dtype=np.uint64),
        "weight": np.ones(count),
        **_beam(batch.collider, count),
        "decays_plus": events.plus,
        "decays_minus": events.minus,
    }
    columns = {name: ak.Array(column) for name, column in numbers.items()}
    columns |= detect(events.particles, count, sample.detector, source)
    header = skim.uncut_header(
        columns, {"format": "parameterised BESIII", "batch": batch.describe()}
    )
    header.xsec, header.xsec_error = events.xsec, events.xsec_error
    return columns, header


def may_hold_double_tag(columns: Columns) -> Vector:
    """Return which events have a tag's three tracks and a very loose positron of either charge."""
    chi_squared = columns["tracks_dedx_chi_e"] ** 2 + columns["tracks_tof_chi_e"] ** 2
    electron_like = ak.any(chi_squared < _LARGEST_CHI_SQUARED, axis=1)
    return np.asarray(electron_like & (ak.num(chi_squared) >= _LEAST_TRACKS))


def _beam(ring: StorageRing, count: int) -> dict[str, Vector]:
    """Return what a calibration knows: the nominal energy and the centre of the spot."""
    values = {"energy": ring.energy / 2} | dict(zip("xyz", ring.spot, strict=True))
    return {"beam_run": np.zeros(count, np.int32)} | {
        f"beam_{name}": np.full(count, value, np.float32) for name, value in values.items()
    }
