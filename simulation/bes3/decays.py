"""Decays of D mesons at rest, through chosen channels, down to what enters the detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ...processors.bes3.decays import Decay
from ...processors.jagged import Vector
from . import leptonic
from .channels import FRACTIONS, LEPTONIC_TABLES, TAG_PRODUCTS, TAGS, Channel
from .form_factors import FormFactors
from .particles import D_PLUS, D_ZERO, K_LONG, K_SHORT, KAON, PI0, PION, Particles, mass_of
from .pythia import Decayer
from .radiation import radiate

_HADRONIC = (*TAGS, Channel.OTHER_HADRONS)
_RECOILS = {Channel.PI0_E_NU: PI0, Channel.KL_E_NU: K_LONG, Channel.KS_E_NU: K_SHORT}
_SMALLEST_POOL = 1000


@dataclass(frozen=True)
class Decays:
    """The products of some decays, and each decay's :class:`Decay`."""

    products: Particles
    truth: Vector


@dataclass(frozen=True)
class DecaySource:
    """Draws the decays of D+ and D0 mesons at rest."""

    decayer: Decayer
    form_factors: FormFactors
    rng: Generator

    def neutral(self, count: int) -> Decays:
        """Return decays of the D0, by Pythia's own table."""
        products = radiate(self._at_rest(D_ZERO, count), mass_of(D_ZERO), self.rng)
        return Decays(self.finish(products), np.full(count, Decay.NEUTRAL_D, np.int8))

    def charged(self, channels: Sequence[Channel], count: int) -> Decays:
        """Return decays of the D+, shared among these channels as their branching fractions are."""
        shares = np.array([FRACTIONS[channel] for channel in channels])
        drawn = self.rng.choice(len(channels), count, p=shares / shares.sum())
        places = {each: np.flatnonzero(drawn == index) for index, each in enumerate(channels)}
        parts = [
            self._leptonic(channel, len(rows)).handed_to(rows)
            for channel, rows in places.items()
            if channel not in _HADRONIC and len(rows)
        ]
        parts += self._hadronic({each: places[each] for each in _HADRONIC if each in places})
        products = self.finish(radiate(Particles.join(parts), mass_of(D_PLUS), self.rng))
        return Decays(products, _truth(products, places, count))

    def finish(self, particles: Particles) -> Particles:
        """Let each K_S fly and decay, and then each pi0."""
        flying = particles.of_kind(K_SHORT)
        vertex = particles.vertex.copy()
        vertex[flying] += flight(particles[flying], self.rng)
        return self.decayer.decay(
            self.decayer.decay(replace(particles, vertex=vertex), K_SHORT), PI0
        )

    def _leptonic(self, channel: Channel, count: int) -> Particles:
        if channel == Channel.GAMMA_E_NU:
            return leptonic.radiative(self.form_factors, count, self.rng)
        if channel in _RECOILS:
            return leptonic.semileptonic(_RECOILS[channel], count, self.rng)
        self.decayer.use_table(LEPTONIC_TABLES[channel])
        return self._at_rest(D_PLUS, count)

    def _hadronic(self, places: dict[Channel, Vector]) -> Iterator[Particles]:
        """Fill the places from Pythia's decays, sorted by their final state.

        So a channel has Pythia's mixture of resonances, but its own branching fraction.
        """
        self.decayer.use_table(self.decayer.hadronic_table)
        while missing := sum(len(rows) for rows in places.values()):
            size = max(2 * missing, _SMALLEST_POOL)
            pool = self._at_rest(D_PLUS, size)
            found, owners = _hadronic_channel(pool, size), np.full(size, -1)
            for channel, rows in places.items():
                taken = np.flatnonzero(found == _HADRONIC.index(channel))[: len(rows)]
                owners[taken], places[channel] = np.split(rows, [len(taken)])
            yield pool.handed_to(owners)

    def _at_rest(self, meson: int, count: int) -> Particles:
        momentum = np.tile([0, 0, 0, mass_of(meson)], (count, 1))
        return self.decayer.decay(Particles.at_origin(meson, momentum), meson)


def flight(particles: Particles, rng: Generator) -> Vector:
    """Draw the straight paths of particles from their production to their decay."""
    proper = rng.exponential(particles.decay_length)
    return np.asarray(particles.momentum * (proper / particles.mass)[:, None])


def _hadronic_channel(products: Particles, count: int) -> Vector:
    """Return each decay's position in ``_HADRONIC``."""
    kinds = sorted({pdg for tag in TAG_PRODUCTS.values() for pdg in tag})
    tallies = {pdg: products.count(products.pdg == pdg, count) for pdg in kinds}
    sizes = np.bincount(products.owner, minlength=count)
    matches = [
        np.all([sizes == len(tag), *(tallies[pdg] == tag.count(pdg) for pdg in tag)], axis=0)
        for tag in TAG_PRODUCTS.values()
    ]
    return np.select(matches, list(range(len(TAGS))), len(TAGS))


def _truth(products: Particles, places: dict[Channel, Vector], count: int) -> Vector:
    """Name the decays. A tag whose K_S or pi0 decays in another way than it is sought is none."""
    truth = np.full(count, Decay.OTHER, np.int8)
    hadrons = products.count(products.of_kind(PION, KAON), count)
    prongs = products.count(products.charge != 0, count)
    for channel, rows in places.items():
        if tag := TAG_PRODUCTS.get(channel):
            sought = len(tag) + tag.count(K_SHORT) - tag.count(PI0)
            truth[rows[(hadrons[rows] == sought) & (prongs[rows] == sought)]] = Decay[channel.name]
        elif channel.name in Decay.__members__:
            truth[rows] = Decay[channel.name]
    return truth
