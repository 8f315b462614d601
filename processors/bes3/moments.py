"""The four moments of a calorimeter shower, as BESIII's reconstruction defines them."""

import numba
import numpy as np

from ..jagged import Vector

MOMENTS = ("second_moment", "lateral_moment", "a20_moment", "a42_moment")
CRYSTAL_PITCH = 5.2
"""cm: the r0 of the lateral moment."""
ZERNIKE_RADIUS = 15.6
"""cm: the R0 of the Zernike moments."""


@numba.njit(cache=True)
def shower_moments(energy: Vector, front: Vector, starts: Vector, position: Vector) -> Vector:
    """Return a row of :data:`MOMENTS` for each shower.

    Shower ``i`` lies at ``position[i]``, and ``starts[i]:starts[i + 1]`` are its crystals within
    the 5 x 5 block: its share of their ``energy``, and the centres of their ``front`` faces in cm.
    With d a crystal's displacement from the shower, r the part of d across the shower's direction,
    phi the azimuth of r about the beam, x = r / R0 and w the crystal's share of the energy:

    - second moment: sum w d^2
    - lateral moment: S / (S + (w1 + w2) r0^2), where S = sum w r^2 without the two largest w
    - A20: abs(sum w (2 x^2 - 1))
    - A42: abs(sum w (4 x^4 - 3 x^2) exp(2 i phi))
    """
    moments = np.zeros((len(position), 4))
    for shower in range(len(position)):
        block = slice(starts[shower], starts[shower + 1])
        if energy[block].sum() > 0:
            _fill_moments(energy[block], front[block], position[shower], moments[shower])
    return moments


@numba.njit(cache=True)
def _fill_moments(energy: Vector, front: Vector, position: Vector, moments: Vector) -> None:
    x, y, z = position[0], position[1], position[2]
    total, largest = energy.sum(), _two_largest(energy)
    second, outer, core, a20, a42 = 0.0, 0.0, 0.0, 0.0, 0j
    for crystal in range(len(energy)):
        share = energy[crystal] / total
        dx, dy, dz = front[crystal, 0] - x, front[crystal, 1] - y, front[crystal, 2] - z
        along = (dx * x + dy * y + dz * z) / (x * x + y * y + z * z)
        rx, ry, rz = dx - along * x, dy - along * y, dz - along * z
        r_squared = rx * rx + ry * ry + rz * rz
        second += share * (dx * dx + dy * dy + dz * dz)
        if crystal in largest:
            core += share * CRYSTAL_PITCH**2
        else:
            outer += share * r_squared
        scaled = r_squared / ZERNIKE_RADIUS**2
        a20 += share * (2 * scaled - 1)
        a42 += share * (4 * scaled**2 - 3 * scaled) * np.exp(2j * np.arctan2(ry, rx))
    moments[0], moments[1] = second, outer / (outer + core)
    moments[2], moments[3] = abs(a20), abs(a42)


@numba.njit(cache=True)
def _two_largest(energy: Vector) -> tuple[int, int]:
    first, second = int(np.argmax(energy)), -1
    for crystal in range(len(energy)):
        if crystal != first and (second < 0 or energy[crystal] > energy[second]):
            second = crystal
    return first, second
