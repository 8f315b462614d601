"""Generates the events of a sample, and their cross-section."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ...processors.bes3.decays import Decay
from ...processors.errors import InputError
from ...processors.jagged import Vector
from . import beams
from .channels import fraction
from .decays import Decays, DecaySource, flight
from .kinematics import boost
from .particles import D_PLUS, D_ZERO, K_LONG, K_SHORT, PHOTON, PI0, Particles
from .recipes import CharmSample, StorageRing

CROSS_SECTIONS = {"charged": 2830.0, "neutral": 3615.0, "light_quarks": 13_400.0}
"""In pb at 3.773 GeV. That of light quarks is R = 2.2 times the muon pairs'."""
_SMALLEST_TRIAL = 2000


@dataclass(frozen=True)
class Events:
    """Particles in the laboratory, owned by their event, and the decays of each D and anti-D."""

    particles: Particles
    plus: Vector
    minus: Vector
    xsec: float
    xsec_error: float = 0.0


def generate(sample: CharmSample, ring: StorageRing, count: int, source: DecaySource) -> Events:
    """Return events of equal weight."""
    rng = source.rng
    if sample.pair == "light_quarks":
        hadrons = source.finish(source.decayer.fragment(*beams.quark_pairs(ring, count, rng)))
        truth = np.full(count, Decay.NO_D, np.int8)
        events = Events(hadrons, truth, truth, CROSS_SECTIONS[sample.pair])
    elif sample.pair == "neutral":
        both = source.neutral(count), source.neutral(count)
        events = Events(*_produce(ring, D_ZERO, *both, rng), CROSS_SECTIONS[sample.pair])
    else:
        first = source.charged(sample.first, count)
        second, share, error = _with_prongs(source, sample, count)
        xsec = channels_cross_section(sample)
        events = Events(*_produce(ring, D_PLUS, first, second, rng), xsec * share, xsec * error)
    return replace(events, particles=beams.to_laboratory(ring, events.particles, count, rng))


def channels_cross_section(sample: CharmSample) -> float:
    """Return the cross-section of a charged pair's channels, for any number of prongs."""
    orders = 1 if set(sample.first) == set(sample.second) else 2
    return CROSS_SECTIONS["charged"] * orders * fraction(sample.first) * fraction(sample.second)


def _with_prongs(
    source: DecaySource, sample: CharmSample, count: int
) -> tuple[Decays, float, float]:
    """Return the second meson's decays, and the share that has their prongs with its error."""
    if sample.prongs == "any":
        return source.charged(sample.second, count), 1.0, 0.0
    parts, truths, passed, trials = [], [], 0, 0
    while passed < count:
        size = max(count - passed, _SMALLEST_TRIAL)
        decays = source.charged(sample.second, size)
        prongs = decays.products.count(decays.products.charge != 0, size)
        wanted = (prongs == 1) == (sample.prongs == "one")
        if not wanted.any():
            raise InputError(f"Hardly any decay of {sample.name} has {sample.prongs} prongs.")
        place = passed + np.cumsum(wanted) - 1
        parts.append(decays.products.handed_to(np.where(wanted & (place < count), place, -1)))
        truths.append(decays.truth[wanted])
        passed, trials = passed + int(wanted.sum()), trials + size
    share = passed / trials
    decays = Decays(Particles.join(parts), np.concatenate(truths)[:count])
    return decays, share, (share * (1 - share) / trials) ** 0.5


def _produce(
    ring: StorageRing, meson: int, first: Decays, second: Decays, rng: Generator
) -> tuple[Particles, Vector, Vector]:
    """Put decays at rest into produced pairs, of which the first has either charge."""
    count = len(first.truth)
    one, other, photons = beams.meson_pairs(ring, meson, count, rng)
    first_is_anti = rng.random(count) < 0.5
    sides = (
        _in_flight(first.products, Particles.at_origin(meson, one), first_is_anti, rng),
        _in_flight(second.products, Particles.at_origin(meson, other), ~first_is_anti, rng),
    )
    return (
        Particles.join([*sides, photons]),
        np.where(first_is_anti, second.truth, first.truth),
        np.where(first_is_anti, first.truth, second.truth),
    )


def _in_flight(products: Particles, mesons: Particles, anti: Vector, rng: Generator) -> Particles:
    owner, frame = products.owner, mesons.momentum[products.owner]
    conjugate = anti[owner] & ~products.of_kind(PHOTON, PI0, K_LONG, K_SHORT)
    return Particles(
        owner,
        np.where(conjugate, -products.pdg, products.pdg),
        boost(products.momentum, frame),
        boost(products.vertex, frame) + flight(mesons, rng)[owner],
    )
