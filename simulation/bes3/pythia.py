"""Pythia 8 as a library that decays particles and fragments quark pairs, many in each call."""

import threading
from dataclasses import replace

import awkward as ak
import numpy as np
import pythia8mc

from ...processors.bes3.vectors import invariant_mass
from ...processors.jagged import Vector
from .channels import DecayTable
from .particles import D_PLUS, K_LONG, K_SHORT, KAON, PI0, PION, Particles

_LONG_LIVED = (PI0, K_SHORT, K_LONG, PION, KAON)
_PAIRS_AT_ONCE = 500
"""Tracing colours takes a time that grows with the square of the number of quarks."""
_thread = threading.local()


class Decayer:
    """Decays by Pythia's tables, down to pi0, K_S and the particles that reach a detector."""

    def __init__(self) -> None:
        self._pythia = pythia8mc.Pythia("", False)  # noqa: FBT003
        for setting in ("ProcessLevel:all = off", "Check:event = off", "Print:quiet = on"):
            self._pythia.readString(setting)
        self._pythia.init()
        entry = self._pythia.particleData.particleDataEntryPtr(D_PLUS)
        channels = (entry.channel(index) for index in range(entry.sizeChannels()))
        self._channels = {
            tuple(each.product(index) for index in range(each.multiplicity())): each
            for each in channels
        }
        self.hadronic_table: DecayTable = {
            products: channel.bRatio()
            for products, channel in self._channels.items()
            if abs(products[0]) > 100
        }

    @classmethod
    def seeded(cls, seed: int) -> "Decayer":
        """Return this thread's decayer, with its random numbers started afresh."""
        if not hasattr(_thread, "decayer"):
            _thread.decayer = cls()
        decayer: Decayer = _thread.decayer
        decayer._pythia.rndm.init(seed)
        return decayer

    def use_table(self, table: DecayTable) -> None:
        """Let the D+ decay through these channels only."""
        for products, share in (dict.fromkeys(self._channels, 0.0) | table).items():
            self._channels[products].bRatio(share)

    def decay(self, particles: Particles, species: int) -> Particles:
        """Replace this species and its antiparticle by their products, at the same vertex."""
        chosen = particles.of_kind(species)
        if not chosen.any():
            return particles
        parents, event = particles[chosen], self._start(species)
        rows = np.column_stack([parents.momentum, invariant_mass(parents.momentum)]).tolist()
        for pdg, (x, y, z, energy, mass) in zip(parents.pdg.tolist(), rows, strict=True):
            event.append(pdg, 1, 0, 0, x, y, z, energy, mass)
        products = self._finish()
        products = replace(products, vertex=parents.vertex[products.owner])
        return Particles.join([particles[~chosen], products.handed_to(parents.owner)])

    def fragment(self, flavours: Vector, momenta: Vector) -> Particles:
        """Return the hadrons of each quark, whose antiquark has the opposite momentum."""
        parts = []
        for start in range(0, len(flavours), _PAIRS_AT_ONCE):
            pairs = np.arange(start, min(start + _PAIRS_AT_ONCE, len(flavours)))
            event = self._start(None)
            for colour, pair in enumerate(pairs, 101):
                flavour, (x, y, z, energy) = int(flavours[pair]), momenta[pair]
                event.append(flavour, 23, colour, 0, x, y, z, energy, 0.0)
                event.append(-flavour, 23, 0, colour, -x, -y, -z, energy, 0.0)
            parts.append(self._finish().handed_to(np.repeat(pairs, 2)))
        return Particles.join(parts)

    def _start(self, decaying: int | None) -> pythia8mc.Event:
        for species in _LONG_LIVED:
            self._pythia.particleData.mayDecay(species, species == decaying)
        self._pythia.event.reset()
        return self._pythia.event

    def _finish(self) -> Particles:
        """Return the final particles, each owned by the appended particle that it comes from."""
        record = self._pythia.nextBatch(1, "fail")["prt"][0]
        mother = ak.to_numpy(record["mother1"])
        ancestor = np.where(mother > 0, mother, np.arange(len(mother)))
        while not np.array_equal(older := ancestor[ancestor], ancestor):
            ancestor = older
        final = np.flatnonzero(ak.to_numpy(record["status"]) > 0)
        axes = [ak.to_numpy(record["p"][axis])[final] for axis in ("px", "py", "pz", "e")]
        pdg = ak.to_numpy(record["id"])[final]
        return Particles.at_origin(pdg, np.column_stack(axes), ancestor[final] - 1)
