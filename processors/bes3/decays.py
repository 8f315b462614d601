"""Names the true decays of an event's D mesons, from a generator's list of particles."""

from enum import IntEnum

import numba
import numpy as np

from ..jagged import Vector


class Decay(IntEnum):
    """How a D meson decayed. A tag mode counts only with K_S -> pi+ pi- and pi0 -> gamma gamma."""

    K_PI_PI = 0
    KS_PI = 1
    K_PI_PI_PI0 = 2
    KS_PI_PI0 = 3
    KS_PI_PI_PI = 4
    K_K_PI = 5
    GAMMA_E_NU = 6
    PI0_E_NU = 7
    KL_E_NU = 8
    KS_E_NU = 9
    OTHER = 10
    """Any other decay of a charged D."""
    NEUTRAL_D = 11
    NO_D = 12


TAG_MODES = tuple(Decay)[:6]

# Final states of the D+, counted in the order of _KINDS. Resonances are looked through.
_KINDS = (211, -211, 321, -321, 111, 310, 130, -11, 12)
_FINAL_STATES = np.array(
    [
        (2, 0, 0, 1, 0, 0, 0, 0, 0),
        (1, 0, 0, 0, 0, 1, 0, 0, 0),
        (2, 0, 0, 1, 1, 0, 0, 0, 0),
        (1, 0, 0, 0, 1, 1, 0, 0, 0),
        (2, 1, 0, 0, 0, 1, 0, 0, 0),
        (1, 0, 1, 1, 0, 0, 0, 0, 0),
        (0, 0, 0, 0, 0, 0, 0, 1, 1),
        (0, 0, 0, 0, 1, 0, 0, 1, 1),
        (0, 0, 0, 0, 0, 0, 1, 1, 1),
        (0, 0, 0, 0, 0, 1, 0, 1, 1),
    ]
)
_SELF_CONJUGATE = (111, 310, 130)
_PHOTONS = (22, -22)
"""BESIII's generator gives final-state radiation the code -22."""


@numba.njit(cache=True)
def classify(pdg: Vector, mother: Vector, starts: Vector) -> tuple[Vector, Vector]:
    """Return each event's :class:`Decay` of the D+ and of the D-.

    ``starts[i]:starts[i + 1]`` are the particles of event ``i``, mothers before daughters.
    ``mother`` is a position within the event, negative for none.
    """
    plus = np.full(len(starts) - 1, Decay.NO_D.value, np.int8)
    minus = plus.copy()
    for event in range(len(plus)):
        codes = pdg[starts[event] : starts[event + 1]]
        mothers = mother[starts[event] : starts[event + 1]]
        for index, code in enumerate(codes):
            if abs(code) == 411:
                (plus if code > 0 else minus)[event] = _decay(codes, mothers, index)
            elif abs(code) == 421:
                (plus if code > 0 else minus)[event] = Decay.NEUTRAL_D.value
    return plus, minus


@numba.njit(cache=True)
def _decay(codes: Vector, mothers: Vector, meson: int) -> int:
    found = np.zeros(len(_KINDS), np.int64)
    is_open = np.zeros(len(codes), np.bool_)
    is_open[meson] = True
    visible = True
    for index in range(meson + 1, len(codes)):
        if mothers[index] < 0 or not is_open[mothers[index]]:
            continue
        code = codes[index]
        kind = _kind(code if code in _SELF_CONJUGATE or codes[meson] > 0 else -code)
        if code in _PHOTONS:
            # A photon is radiation unless it is half of a two-body decay, or comes from an eta.
            parent = mothers[index]
            if parent != meson and (codes[parent] in (221, 331) or _size(mothers, parent) == 2):
                return Decay.OTHER.value
        elif kind >= 0:
            found[kind] += 1
            visible &= _is_reconstructible(codes, mothers, index)
        elif _size(mothers, index) > 0:
            is_open[index] = True
        else:
            return Decay.OTHER.value
    for decay in range(len(_FINAL_STATES)):
        if (found == _FINAL_STATES[decay]).all() and (visible or decay >= Decay.GAMMA_E_NU.value):
            return decay
    return Decay.OTHER.value


@numba.njit(cache=True)
def _kind(code: int) -> int:
    for kind in range(len(_KINDS)):
        if _KINDS[kind] == code:
            return kind
    return -1


@numba.njit(cache=True)
def _size(mothers: Vector, parent: int) -> int:
    return int((mothers == parent).sum())


@numba.njit(cache=True)
def _is_reconstructible(codes: Vector, mothers: Vector, index: int) -> bool:
    """Return False for a K_S or pi0 with other daughters than the tags use."""
    if codes[index] not in (111, 310):
        return True
    daughters = np.abs(codes[mothers == index])
    charged = daughters[daughters != 22]
    return bool(len(charged) == 0 if codes[index] == 111 else (charged == 211).all())
