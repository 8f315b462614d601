"""The parameterised BESIII detector: particles in, the columns of tracks and showers out.

It sees particles only, and nothing of the sample or the decay that they come from.
"""

import numpy as np
from numpy.random import Generator

from ...processors.bes3.moments import MOMENTS, shower_moments
from ...processors.jagged import Vector, as_lists, offsets_from
from ...processors.records import Columns
from .clusters import SUMMARY, find_clusters, match_showers
from .crystals import crystals
from .decays import DecaySource
from .deposits import deposit
from .flights import fly
from .particles import Particles
from .recipes import Detector
from .showers import energy_sources
from .tracks import find_tracks, measure_tracks
from .transport import Paths

_MATCHING_DISTANCE = 18.0
_CONTAINED = 0.968
"""The usual share of a photon's energy that its 5 x 5 block shows."""
_INTEGERS = ("hits", "time", "shower", "has_dedx", "has_tof")

Table = dict[str, Vector]


def detect(particles: Particles, events: int, detector: Detector, source: DecaySource) -> Columns:
    """Return the tracks and showers of the events that own these particles."""
    particles, paths = fly(particles, detector, source)
    tracks = _tracks(particles, paths, events, detector, source.rng)
    showers = _showers(particles, paths, events, detector, source.rng)
    tracks["shower"] = match_showers(
        tracks["event"],
        np.column_stack([tracks[f"emc_{axis}"] for axis in "xyz"]),
        _starts(showers, events),
        np.column_stack([showers[axis] for axis in "xyz"]),
        _MATCHING_DISTANCE,
    )
    return _columns("tracks", tracks, events) | _columns("showers", showers, events)


def _tracks(
    particles: Particles, paths: Paths, events: int, detector: Detector, rng: Generator
) -> Table:
    rows = find_tracks(particles, paths, detector, rng)
    # The generator's order would tell which meson a track comes from.
    rows = rows[np.argsort(particles.owner[rows] + rng.random(len(rows)) / 2)]
    found, paths = particles[rows], Paths(*(field.take(rows, axis=0) for field in paths))
    upgraded = (rng.random(events) < detector.upgraded_share)[found.owner]
    return {"event": found.owner} | measure_tracks(found, paths, upgraded, detector, rng)


def _showers(
    particles: Particles, paths: Paths, events: int, detector: Detector, rng: Generator
) -> Table:
    layout = crystals()
    sources = energy_sources(particles, paths, events, detector, rng)
    sources = sources._replace(energy=sources.energy * detector.energy_scale)
    hits = deposit(
        sources, events, layout.rings, detector.shower_width, detector.crystal_noise, rng
    )
    found = find_clusters(*hits, layout.front, layout.block)
    position = np.ascontiguousarray(found.summary[:, 1:4])
    moments = shower_moments(found.energy, layout.front[found.crystal], found.starts, position)
    table = dict(zip((*SUMMARY, *MOMENTS), (*found.summary.T, *moments.T), strict=True))
    jitter = np.hypot(0.7, 0.02 / table["e_seed"])
    table |= {
        "event": table["event"].astype(int),
        "energy": table["e5x5"] / _CONTAINED,
        "time": np.rint(rng.normal(table["time"], jitter)),
    }
    order = np.lexsort((-table["energy"], table["event"]))
    return {name: column[order] for name, column in table.items()}


def _starts(table: Table, events: int) -> Vector:
    return offsets_from(np.bincount(table["event"], minlength=events))


def _columns(collection: str, table: Table, events: int) -> Columns:
    starts = _starts(table, events)
    return {
        f"{collection}_{name}": as_lists(
            column.astype(np.int16 if name in _INTEGERS else np.float32), starts
        )
        for name, column in table.items()
        if name != "event"
    }
