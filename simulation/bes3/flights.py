"""Transports particles, and then those that they make on their way."""

from dataclasses import replace

import numpy as np

from .decays import DecaySource
from .kinematics import on_shell
from .particles import ELECTRON, K_LONG, KAON, NEUTRINOS, PHOTON, PION, Particles
from .recipes import Detector
from .transport import Fate, Paths, transport

_GENERATIONS = 3
_UNSTABLE = (PION, KAON, K_LONG)


def fly(particles: Particles, detector: Detector, source: DecaySource) -> tuple[Particles, Paths]:
    """Return the visible particles of all generations, in the order of their events."""
    generations, paths = [], []
    for _ in range(_GENERATIONS):
        particles = particles[~particles.of_kind(*NEUTRINOS)]
        decay_length = np.where(particles.of_kind(*_UNSTABLE), particles.decay_length, np.inf)
        properties = (particles.pdg, particles.mass, particles.charge, decay_length)
        motion = (particles.vertex, particles.momentum)
        generations.append(particles)
        paths.append(transport(*properties, *motion, detector.inner_material, source.rng))
        particles = Particles.join(
            [_emitted(particles, paths[-1]), _decay_products(particles, paths[-1], source)]
        )
    everything = Particles.join(generations)
    order = np.argsort(everything.owner, kind="stable")
    fields = (np.concatenate(field).take(order, axis=0) for field in zip(*paths, strict=True))
    return everything[order], Paths(*fields)


def _emitted(particles: Particles, paths: Paths) -> Particles:
    """Return the bremsstrahlung photons and the conversion pairs."""
    row, slot = np.nonzero(paths.emitted[:, :, 0])
    pdg = np.where(particles.pdg[row] == PHOTON, ELECTRON * (1 - 2 * slot), PHOTON)
    made = Particles(particles.owner[row], pdg, paths.emitted[row, slot], paths.start[row])
    # Just beyond the wall, so that they do not cross it again.
    vertex = made.vertex * [1.01, 1.01, 1, 1]
    return replace(made, momentum=on_shell(made.momentum, made.mass), vertex=vertex)


def _decay_products(particles: Particles, paths: Paths, source: DecaySource) -> Particles:
    ended = replace(particles, momentum=paths.end_momentum, vertex=paths.end)
    parents = ended[paths.fate == Fate.DECAYS]
    parents = replace(parents, momentum=on_shell(parents.momentum, parents.mass))
    products = (source.decayer.decay(parents[parents.of_kind(each)], each) for each in _UNSTABLE)
    return source.finish(Particles.join(products))
