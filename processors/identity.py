"""An event's 64-bit identity, and the decisions that follow from it.

It decides the split, the shard, the jackknife group and thinning, so that none of them depends on
file names, file order or chunks.
"""

from enum import IntEnum

import awkward as ak
import numpy as np

from .jagged import Vector, flat, offsets
from .kernels import kernel


class Purpose(IntEnum):
    """What a random group of events is for; groups for different purposes are independent."""

    THINNING = 1
    SHARD = 2
    JACKKNIFE = 3
    SAMPLE = 4
    SIGNAL_POINT = 5


def hash_events(number: Vector, *raw_values: ak.Array) -> Vector:
    """Hash each event's number and the bits of its lists of 32-bit floats."""
    identity = _mix(number.astype(np.uint64))
    for values in raw_values:
        lists = values if values.ndim > 1 else ak.singletons(values)  # DelphesSchema unwraps MET.
        _absorb(identity, flat(lists, np.float32).view(np.uint32), offsets(lists))
    return np.asarray(identity)


def hash_numbers(*numbers: Vector) -> Vector:
    """Hash each event's integers, such as its run, luminosity block and event number."""
    identity = np.zeros(len(numbers[0]), np.uint64)
    for number in numbers:
        identity = _mix(identity ^ number.astype(np.int64).view(np.uint64))
    return identity


def split_position(identity: Vector) -> Vector:
    """Return a number that is uniform in [0, 1), to be cut into train, validation and test."""
    return np.asarray((identity >> np.uint64(32)) / 2.0**32)


def draw_group(identity: Vector, groups: int, purpose: Purpose) -> Vector:
    """Return a group in ``range(groups)``, independent of the split."""
    return np.asarray(_mix(identity + np.uint64(purpose)) % np.uint64(groups), dtype=np.int64)


def _mix(state: Vector) -> Vector:
    """Return the output of the SplitMix64 generator for this state."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state ^= state >> np.uint64(30)
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state ^= state >> np.uint64(27)
    state *= np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return state


@kernel(_mix)
def _absorb(identity: Vector, words: Vector, starts: Vector) -> None:
    for event in range(len(identity)):
        for word in words[starts[event] : starts[event + 1]]:
            identity[event] = _mix(identity[event] ^ np.uint64(word))
