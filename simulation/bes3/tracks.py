"""The drift chamber and the TOF: which particles give tracks, and what is measured of them."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from ...processors.bes3.vectors import norm
from ...processors.jagged import Vector
from ...processors.records import CORRELATED_FIELDS, HELIX_FIELDS
from .particles import ELECTRON, KAON, PION, Particles, mass_of
from .recipes import Detector
from .transport import (
    EMC_HALF_LENGTH,
    EMC_RADIUS,
    FIRST_WIRE,
    INNER_WALL,
    LAST_WIRE,
    RADIUS_PER_GEV,
    Paths,
)

_HYPOTHESES = {"e": ELECTRON, "pi": PION, "k": KAON}
_SPEED_OF_LIGHT = 29.9792458
_TAIL_SHARE, _TAIL_WIDTH = 0.11, 4.0
"""Tracks whose fit is worse than its errors say, after a hard scatter or with wrong hits."""
_TOF_MATCHING = 0.96
_TOF_TAIL_SHARE, _TOF_TAIL_WIDTH = 0.03, 6.0
"""Times that a second particle in the counter, or a poor extrapolation, has spoilt."""


def find_tracks(particles: Particles, paths: Paths, detector: Detector, rng: Generator) -> Vector:
    """Return the rows of the particles that give a track.

    The chance falls for tracks that are short, that start far out, or that curl and scatter much.
    """
    rows = np.flatnonzero(paths.reach > FIRST_WIRE)
    start, momentum = paths.start[rows], paths.start_momentum[rows]
    first, beta = np.hypot(start[:, 0], start[:, 1]), norm(momentum) / momentum[:, 3]
    chance = (
        detector.track_efficiency
        * expit((paths.reach[rows] - np.maximum(first, FIRST_WIRE) - 25) / 5)
        * expit((30 - first) / 5)
        * expit((np.hypot(momentum[:, 0], momentum[:, 1]) * np.sqrt(beta) - 0.058) / 0.04)
    )
    return np.asarray(rows[(rng.random(len(rows)) < chance) & (particles.charge[rows] != 0)])


def measure_tracks(
    particles: Particles, paths: Paths, upgraded: Vector, detector: Detector, rng: Generator
) -> dict[str, Vector]:
    """Return the tracks' columns. ``upgraded`` tells which met the newer end-cap TOF."""
    true = helix_through(paths.start, paths.start_momentum, particles.charge)
    size = norm(paths.start_momentum)
    beta_gamma = size / particles.mass
    first = np.maximum(np.hypot(paths.start[:, 0], paths.start[:, 1]), INNER_WALL)
    span = (paths.reach - np.maximum(first, FIRST_WIRE)) / (LAST_WIRE - FIRST_WIRE)
    span = np.maximum(span, 0.15)

    effects = _error_sources(true, _velocity(beta_gamma), first, span, detector)
    width = np.where(rng.random((len(true), 1)) < _TAIL_SHARE, _TAIL_WIDTH, 1)
    pulls = rng.standard_normal((len(true), effects.shape[2])) * width
    helix = true + np.einsum("ijk,ik->ij", effects, pulls)
    helix[:, 1] %= 2 * np.pi
    measured = np.hypot(1, helix[:, 4]) / np.abs(helix[:, 2])
    return {
        **dict(zip(HELIX_FIELDS, helix.T, strict=True)),
        **_errors(effects @ effects.transpose(0, 2, 1)),
        # Each fit corrects for its own energy loss, so the fits agree.
        "kappa_e": helix[:, 2],
        "kappa_k": helix[:, 2],
        **_dedx(beta_gamma, measured, span * np.hypot(1, true[:, 4]), detector, rng),
        **_tof(particles, paths, measured, _tof_resolution(paths, upgraded, detector), rng),
        **dict(zip(("emc_x", "emc_y", "emc_z"), _at_calorimeter(helix).T, strict=True)),
    }


def helix_through(point: Vector, momentum: Vector, charge: Vector) -> Vector:
    """Return the rows of (drho, phi0, kappa, dz, tanl), about the detector's origin."""
    pt = np.hypot(momentum[:, 0], momentum[:, 1])
    radius = -RADIUS_PER_GEV * pt * charge
    phi = np.arctan2(momentum[:, 1], momentum[:, 0]) - np.pi / 2
    centre = point[:, 0] + 1j * point[:, 1] + radius * np.exp(1j * phi)
    phi0 = np.angle(-charge * centre)
    turn = (phi - phi0 + np.pi) % (2 * np.pi) - np.pi
    tanl = momentum[:, 2] / pt
    drho = -charge * np.abs(centre) - radius
    return np.column_stack([drho, phi0, charge / pt, point[:, 2] + radius * tanl * turn, tanl])


def _velocity(beta_gamma: Vector) -> Vector:
    return np.asarray(beta_gamma / np.hypot(1, beta_gamma))


def _error_sources(
    helix: Vector, beta: Vector, first: Vector, span: Vector, detector: Detector
) -> Vector:
    """Return the shift of each helix parameter by one sigma of each independent source.

    Scattering turns a track about its first point, and straggling blurs a slow one's curvature.
    The wires' resolution counts for more on a track that covers a smaller ``span`` of the chamber.
    The sizes follow the errors in DST files.
    """
    secant = np.hypot(1, helix[:, 4])
    scattering = np.abs(helix[:, 2]) * np.sqrt(secant) / beta
    kink, curvature = 0.00138 * scattering, detector.momentum_resolution / np.sqrt(2)
    lever = 1 + (first - INNER_WALL) / 25
    effects = np.zeros((len(helix), 5, 7))
    effects[:, 0, 0], effects[:, 1, 0] = kink * first, kink
    effects[:, 3, 1], effects[:, 4, 1] = -kink * secant * first, kink * secant
    effects[:, 0, 2], effects[:, 1, 2] = -0.008 * lever**2, -0.0005 * lever / span
    effects[:, 2, 2] = curvature / span**2
    effects[:, 2, 3] = np.hypot(curvature * scattering / np.sqrt(span), 0.001 * helix[:, 2] ** 2)
    effects[:, 3, 4], effects[:, 4, 4] = -0.12 * lever, 0.0026 / span
    effects[:, 0, 5], effects[:, 3, 6] = 0.004, 0.055
    return effects


def _errors(covariance: Vector) -> dict[str, Vector]:
    error = np.sqrt(np.einsum("ijj->ji", covariance))
    columns = {f"{name}_error": error[row] for row, name in enumerate(HELIX_FIELDS)}
    for first, second in CORRELATED_FIELDS:
        i, j = HELIX_FIELDS.index(first), HELIX_FIELDS.index(second)
        columns[f"{first}_{second}_corr"] = covariance[:, i, j] / (error[i] * error[j])
    return columns


def ionisation(beta_gamma: Vector) -> Vector:
    """Return Bethe's dE/dx in the helium mixture, relative to the electrons' plateau."""
    squared = _velocity(beta_gamma) ** 2
    return np.asarray((9.5 - np.log(beta_gamma**-2 + 90.0**-2) - squared) / squared / 17.5)


def _dedx(
    beta_gamma: Vector, measured: Vector, length: Vector, detector: Detector, rng: Generator
) -> dict[str, Vector]:
    """``length`` is the path among the wires, in units of the chamber's radial depth."""
    resolution = detector.dedx_resolution * (1.2 / length) ** 0.3
    signal = ionisation(beta_gamma) * rng.lognormal(0, resolution)
    return {"has_dedx": np.ones(len(signal), bool)} | {
        f"dedx_chi_{name}": (signal / ionisation(measured / mass_of(pdg)) - 1) / resolution
        for name, pdg in _HYPOTHESES.items()
    }


def _tof_resolution(paths: Paths, upgraded: Vector, detector: Detector) -> Vector:
    before, after = detector.tof_end_cap_resolutions
    end_cap = np.where(upgraded, after, before)
    return np.where(paths.tof_end_cap, end_cap, detector.tof_barrel_resolution)


def _tof(
    particles: Particles, paths: Paths, measured: Vector, resolution: Vector, rng: Generator
) -> dict[str, Vector]:
    count = len(measured)
    matched = (paths.tof_path > 0) & (rng.random(count) < _TOF_MATCHING)
    beta_gamma = norm(paths.start_momentum) / particles.mass
    flown = particles.vertex[:, 3] + paths.tof_path / _velocity(beta_gamma)
    # Slow particles scatter and lose energy, which blurs their expected time.
    resolution = resolution * np.hypot(1, 0.25 / measured)
    width = np.where(rng.random(count) < _TOF_TAIL_SHARE, _TOF_TAIL_WIDTH, 1)
    time = rng.normal(flown / _SPEED_OF_LIGHT, resolution * width)
    # A track is taken to come from the beam line.
    before = np.hypot(particles.vertex[:, 0], particles.vertex[:, 1])
    light = (paths.tof_path + np.where(before > 1, norm(particles.vertex), 0)) / _SPEED_OF_LIGHT
    gain = np.where(paths.tof_end_cap, 260, 1200) * rng.lognormal(0, 0.25, count)
    columns = {
        f"tof_chi_{name}": (time - light / _velocity(measured / mass_of(pdg))) / resolution
        for name, pdg in _HYPOTHESES.items()
    }
    columns |= {"tof_beta": light / time, "tof_ph": gain / _velocity(beta_gamma) ** 1.7}
    return {"has_tof": matched} | {
        name: np.where(matched, each, 0) for name, each in columns.items()
    }


def _at_calorimeter(helix: Vector) -> Vector:
    """Return where each helix meets the calorimeter's front within a turn, or zeros."""
    drho, phi0, kappa, dz, tanl = helix.T
    radius = -RADIUS_PER_GEV / kappa
    centre = drho + radius
    cosine = (centre**2 + radius**2 - EMC_RADIUS**2) / (2 * centre * radius)
    to_barrel = np.where(np.abs(cosine) < 1, np.arccos(np.clip(cosine, -1, 1)), np.inf)
    to_end_cap = (EMC_HALF_LENGTH - dz * np.sign(tanl)) / np.abs(radius * tanl)
    turn = np.minimum(to_barrel, to_end_cap) * np.sign(kappa)
    across = centre * np.exp(1j * phi0) - radius * np.exp(1j * (phi0 + turn))
    point = np.column_stack([across.real, across.imag, dz - radius * tanl * turn])
    return np.asarray(point * ((np.abs(turn) < 2 * np.pi) & (np.abs(across) > 50))[:, None])
