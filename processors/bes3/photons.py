"""Calorimeter showers: the photon candidates, and the pi0 that pairs of them make."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..jagged import Vector
from .frame import PI0_MASS, Frame
from .groups import Table, least, pairs, pick
from .selection import ShowerCuts
from .tracks import Tracks
from .vectors import dot, norm, unit

_ITERATIONS = 4


@dataclass(frozen=True)
class Showers:
    """All showers, as photons from the interaction point."""

    table: Table
    direction: Vector
    """In the laboratory."""
    momentum: Vector
    """In the collision's rest frame."""
    track_angle: Vector
    """Degrees to the nearest track at the calorimeter."""
    in_end_cap: Vector
    is_isolated: Vector
    """Whether no track claims it."""
    in_time: Vector
    is_photon: Vector

    @classmethod
    def of(cls, table: Table, tracks: Tracks, frame: Frame, cuts: ShowerCuts) -> Self:
        """Apply the cuts on energy, angle, isolation and time."""
        position, energy = table.stack("x", "y", "z"), table["energy"]
        direction = unit(position - frame.point[table.event])
        cos_theta = abs(unit(position)[:, 2])
        end_cap = cos_theta >= cuts.barrel_cos_theta
        low, high = cuts.end_cap_cos_theta
        in_end_cap = (cos_theta > low) & (cos_theta < high) & (energy > cuts.end_cap_energy)
        accepted = np.where(end_cap, in_end_cap, energy > cuts.barrel_energy)
        isolated = np.ones(len(energy), bool)
        isolated[tracks.shower[tracks.shower >= 0]] = False
        in_time = (table["time"] >= cuts.time[0]) & (table["time"] <= cuts.time[1])
        angle = _track_angle(table.event, direction, tracks.table, frame)
        is_photon = accepted & isolated & in_time & (angle > cuts.min_track_angle)
        momentum = frame.at_rest(direction * energy[:, None])
        return cls(table, direction, momentum, angle, end_cap, isolated, in_time, is_photon)


@dataclass(frozen=True)
class Pi0s:
    """Candidates: the rows of their two ``showers``, and their fitted rest-frame momenta."""

    event: Vector
    showers: Vector
    momentum: Vector
    chi2: Vector
    raw_mass: Vector


def find_pi0s(showers: Showers, frame: Frame, cuts: ShowerCuts) -> Pi0s:
    """Fit the pairs of photons near the pi0's mass, unless both are in the end caps."""
    table, photons = showers.table, np.flatnonzero(showers.is_photon)
    first, second = pairs(table.event[photons], table.event[photons])
    rows = np.column_stack([photons[first], photons[second]])[first < second]
    opening = 1 - dot(showers.direction[rows[:, 0]], showers.direction[rows[:, 1]])
    raw_mass = np.sqrt(2 * table["energy"][rows].prod(axis=1) * np.maximum(opening, 0))
    kept = (raw_mass > cuts.pi0_mass[0]) & (raw_mass < cuts.pi0_mass[1])
    kept &= ~showers.in_end_cap[rows].all(axis=1)
    rows = rows[kept]

    energy = table["energy"][rows]
    stochastic, constant = cuts.energy_resolution
    relative = np.hypot(stochastic / np.sqrt(energy), constant) * (1 + showers.in_end_cap[rows])
    angular = cuts.position_resolution / np.sqrt(energy) / norm(table.stack("x", "y", "z"))[rows]
    momentum, chi2 = fit_mass(energy, showers.direction[rows], relative, angular)
    at_rest = frame.at_rest(momentum, PI0_MASS)
    return Pi0s(table.event[rows[:, 0]], rows, at_rest, chi2, raw_mass[kept])


def fit_mass(
    energy: Vector, direction: Vector, relative_error: Vector, angular_error: Vector
) -> tuple[Vector, Vector]:
    """Constrain pairs of photons to the pi0's mass; return the pairs' momenta and chi^2.

    The fit varies ln E of each photon, and its direction within the pair's plane, under
    ``ln E1 + ln E2 + 2 ln sin(angle / 2) = 2 ln(m / 2)``.
    """
    cos_angle = dot(direction[:, 0], direction[:, 1])
    measured = angle = np.arccos(cos_angle)
    offset = np.log(energy).sum(axis=1) - 2 * np.log(PI0_MASS / 2)
    energy_variance, angle_variance = (
        np.square(each).sum(axis=1) for each in (relative_error, angular_error)
    )
    for _ in range(_ITERATIONS):
        slope = 1 / np.tan(angle / 2)
        excess = offset + 2 * np.log(np.sin(angle / 2)) + slope * (measured - angle)
        force = excess / (energy_variance + slope**2 * angle_variance)
        angle = measured - force * slope * angle_variance
    fitted = energy * np.exp(-force[:, None] * relative_error**2)
    apart = (-(force * slope)[:, None] * angular_error**2)[:, :, None]
    away = (direction * cos_angle[:, None, None] - direction[:, ::-1]) / np.sin(measured)[
        :, None, None
    ]
    turned = direction * np.cos(apart) + away * np.sin(apart)
    return (fitted[:, :, None] * turned).sum(axis=1), force * excess


def _track_angle(event: Vector, direction: Vector, tracks: Table, frame: Frame) -> Vector:
    impact = tracks.stack("emc_x", "emc_y", "emc_z")
    arrives = impact.any(axis=1)
    towards = unit(impact - frame.point[tracks.event])[arrives]
    shower, track = pairs(event, tracks.event[arrives])
    cosine = dot(direction[shower], towards[track])
    nearest = pick(cosine, least(-cosine, shower, len(event)), -1)
    return np.asarray(np.degrees(np.arccos(np.clip(nearest, -1, 1))))
