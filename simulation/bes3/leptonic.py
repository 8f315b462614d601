"""D+ -> gamma e+ nu and D+ -> P e+ nu in the D's frame, from their form factors.

The positron's mass is left out of the rates, and given back when it radiates.
"""

import numpy as np
from numpy.random import Generator

from ...processors.jagged import Vector
from .form_factors import PHOTON_ENERGIES, FormFactors
from .kinematics import (
    boost,
    break_up_momentum,
    draw_from,
    isotropic,
    on_shell,
    sine_squared_cosines,
    tilted,
)
from .particles import D_PLUS, ELECTRON, PHOTON, PI0, Particles, mass_of

_GRID = 2000
_PION_POLE, _KAON_POLE = (2.010, 0.281), (2.112, 0.303)
"""The mass M and the parameter alpha of the modified pole."""


def radiative(form_factors: FormFactors, count: int, rng: Generator) -> Particles:
    """Return decays with dG/dE ~ (F_V^2 + F_A^2) E^3 (1 - 2 E / m), the paper's Eq. 1.

    At given E, the rate is (F_V + F_A)^2 (1 - x_nu)^2 + (F_V - F_A)^2 (1 - x_e)^2, with x twice
    a particle's energy over m. In the lepton pair's frame, its two terms are (1 -+ cos)^2 in the
    angle between positron and photon.
    """
    mass = mass_of(D_PLUS)
    grid = np.geomspace(PHOTON_ENERGIES[0], mass / 2 * (1 - 1e-6), _GRID)
    vector, axial = form_factors.at(grid)
    rate = (vector**2 + axial**2) * grid**3 * (1 - 2 * grid / mass)
    energy = draw_from(grid, rate, count, rng)
    vector, axial = form_factors.at(energy)
    opposed = rng.random(count) * 2 * (vector**2 + axial**2) < (vector + axial) ** 2
    cosine = (2 * np.cbrt(rng.random(count)) - 1) * np.where(opposed, -1, 1)
    return _with_leptons(PHOTON, energy, cosine, rng)


def semileptonic(meson: int, count: int, rng: Generator) -> Particles:
    """Return decays to a pi0 or a neutral kaon, with dG/dq^2 ~ p^3 f+^2 and sin^2 in the W's frame.

    The form factor is the modified pole, f+ = 1 / ((1 - q^2/M^2) (1 - alpha q^2/M^2)).
    """
    pole, alpha = _PION_POLE if meson == PI0 else _KAON_POLE
    parent, daughter = mass_of(D_PLUS), mass_of(meson)
    grid = np.linspace(1e-6, (parent - daughter) ** 2, _GRID)
    form_factor = 1 / ((1 - grid / pole**2) * (1 - alpha * grid / pole**2))
    rate = break_up_momentum(parent, np.sqrt(grid), daughter) ** 3 * form_factor**2
    momentum = break_up_momentum(parent, np.sqrt(draw_from(grid, rate, count, rng)), daughter)
    return _with_leptons(meson, momentum, sine_squared_cosines(count, rng), rng)


def _with_leptons(recoil: int, momentum: Vector, cosine: Vector, rng: Generator) -> Particles:
    """Add a positron, at this angle to the recoil in the lepton pair's frame, and a neutrino."""
    axis = isotropic(len(momentum), rng)
    against = on_shell(axis * momentum[:, None], mass_of(recoil))
    pair = np.array([0, 0, 0, mass_of(D_PLUS)]) - against
    half = np.sqrt(pair[:, 3] ** 2 - momentum**2) / 2
    positron = boost(on_shell(tilted(axis, cosine, rng) * half[:, None], 0), pair)
    products = ((recoil, against), (-ELECTRON, positron), (ELECTRON + 1, pair - positron))
    return Particles.join(Particles.at_origin(*product) for product in products)
