"""Jet images: 20 x 20 pixels in eta and phi around the axis, in three channels.

The channels hold track pT, EM ET and hadronic ET, in GeV. Since about ten of the 1200 cells are
filled, images are stored as lists of deposits.
"""

import math

import awkward as ak
import numba
import numpy as np

from .flat_jets import flatten_jets
from .jagged import Vector, as_lists, counts, flat, offsets
from .lazy import partitionwise

PIXELS = 20
HALF_WIDTH = 0.2
CHANNELS = ("track pT", "EM ET", "hadronic ET")
IMAGE_SHAPE = (PIXELS, PIXELS, len(CHANNELS))


@partitionwise
def jet_deposits(jets: ak.Array) -> ak.Array:
    """Return each jet's deposits: a ``value`` and its ``cell`` in the flattened image."""
    view = flatten_jets(jets)
    starts, cell, value = _deposits(
        view.starts, view.pt, view.d_eta, view.d_phi, view.charge, view.em_fraction
    )
    return as_lists(as_lists(ak.zip({"cell": cell, "value": value}), starts), offsets(jets))


@partitionwise
def jet_images(jets: ak.Array) -> ak.Array:
    """Return each jet's image, indexed by eta, phi and channel."""
    return as_lists(to_images(ak.flatten(jet_deposits(jets))), offsets(jets))


def to_images(deposits: ak.Array) -> Vector:
    """Return an array of images from a list of deposits per jet."""
    images = np.zeros((len(deposits), math.prod(IMAGE_SHAPE)), np.float32)
    jet = np.repeat(np.arange(len(deposits)), counts(deposits))
    np.add.at(images, (jet, flat(deposits["cell"])), flat(deposits["value"]))
    return images.reshape(-1, *IMAGE_SHAPE)


@numba.njit(cache=True)
def _deposits(
    starts: Vector,
    pt: Vector,
    d_eta: Vector,
    d_phi: Vector,
    charge: Vector,
    em_fraction: Vector,
) -> tuple[Vector, Vector, Vector]:
    deposit_starts = np.zeros(len(starts), np.int64)
    cell, value = np.empty(2 * len(pt), np.int16), np.empty(2 * len(pt), np.float32)
    filled = 0
    for jet in range(len(starts) - 1):
        for i in range(starts[jet], starts[jet + 1]):
            row, column = _pixel(d_eta[i]), _pixel(d_phi[i])
            if not (0 <= row < PIXELS and 0 <= column < PIXELS):
                continue
            shares = (1.0, 0.0, 0.0) if charge[i] else (0.0, em_fraction[i], 1 - em_fraction[i])
            for channel, share in enumerate(shares):
                if share > 0:
                    cell[filled] = (row * PIXELS + column) * len(shares) + channel
                    value[filled] = pt[i] * share
                    filled += 1
        deposit_starts[jet + 1] = filled
    return deposit_starts, cell[:filled], value[:filled]


@numba.njit(cache=True)
def _pixel(offset: float) -> int:
    return math.floor(offset * (PIXELS / 2 / HALF_WIDTH)) + PIXELS // 2
