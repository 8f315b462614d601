"""Flat lists of particles.

Four-vectors are rows of (x, y, z, t). Positions are in cm, with the time as c t.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from particle import Particle

from ...processors.jagged import Vector

ELECTRON, PHOTON, PI0, K_LONG, PION, K_SHORT, KAON, D_PLUS, D_ZERO = (
    11, 22, 111, 130, 211, 310, 321, 411, 421,
)  # fmt: skip
NEUTRINOS = (12, 14, 16)


@dataclass(frozen=True)
class Particles:
    """Particles in any order. ``owner`` numbers the decay or the event that each belongs to."""

    owner: Vector
    pdg: Vector
    momentum: Vector
    vertex: Vector

    @classmethod
    def at_origin(cls, pdg: int | Vector, momentum: Vector, owner: Vector | None = None) -> Self:
        """Return particles that start at the origin, by default each its own owner."""
        count = len(momentum)
        owner = np.arange(count) if owner is None else owner
        return cls(owner, np.full(count, pdg, np.int64), momentum, np.zeros((count, 4)))

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """Return the particles of all parts."""
        fields = zip(*((p.owner, p.pdg, p.momentum, p.vertex) for p in parts), strict=True)
        return cls(*(np.concatenate(field) for field in fields))

    def __len__(self) -> int:
        return len(self.pdg)

    def __getitem__(self, rows: Vector) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        fields = (self.owner, self.pdg, self.momentum, self.vertex)
        return type(self)(*(field.take(rows, axis=0) for field in fields))

    def handed_to(self, owners: Vector) -> Self:
        """Give the particles of owner ``i`` to ``owners[i]``, or drop them where that is -1."""
        owner = owners[self.owner]
        return replace(self, owner=owner)[owner >= 0]

    def of_kind(self, *codes: int) -> Vector:
        """Return which particles have one of these codes, or are their antiparticles."""
        return np.isin(np.abs(self.pdg), codes)

    def count(self, chosen: Vector, owners: int) -> Vector:
        """Return how many of the chosen particles each owner has."""
        return np.bincount(self.owner[chosen], minlength=owners)

    @property
    def mass(self) -> Vector:
        """The nominal masses."""
        return _look_up(self.pdg, 0)

    @property
    def charge(self) -> Vector:
        """The charges."""
        return _look_up(self.pdg, 1)

    @property
    def decay_length(self) -> Vector:
        """The mean c tau, which is infinite for stable particles."""
        return _look_up(self.pdg, 2)


def mass_of(pdg: int) -> float:
    """Return a particle's mass."""
    return _properties(pdg)[0]


@functools.cache
def _properties(pdg: int) -> tuple[float, float, float]:
    particle = Particle.from_pdgid(pdg)
    return (particle.mass or 0) / 1000, float(particle.charge or 0), (particle.ctau or np.inf) / 10


def _look_up(pdg: Vector, column: int) -> Vector:
    lowest = pdg.min(initial=0)
    table = np.bincount(pdg - lowest).astype(float)
    for code in np.flatnonzero(table):
        table[code] = _properties(int(code + lowest))[column]
    return np.asarray(table[pdg - lowest])
