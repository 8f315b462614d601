"""Single tags: the best D candidate of each hadronic mode and charge."""

from dataclasses import dataclass
from enum import IntEnum

import numba
import numpy as np

from ..jagged import Vector
from .decays import TAG_MODES, Decay
from .frame import KAON_MASS, PION_MASS, Frame
from .groups import starts_of
from .photons import Pi0s
from .selection import TagCuts
from .tracks import KShorts, Tracks
from .vectors import dot


class Kind(IntEnum):
    """What a tag is built from. Each event has one ``NOTHING``, which fills the short modes."""

    K_PLUS = 0
    K_MINUS = 1
    PI_PLUS = 2
    PI_MINUS = 3
    K_SHORT = 4
    PI0 = 5
    NOTHING = 6


_D_MINUS_MODES = {
    Decay.K_PI_PI: (Kind.K_PLUS, Kind.PI_MINUS, Kind.PI_MINUS, Kind.NOTHING),
    Decay.KS_PI: (Kind.K_SHORT, Kind.PI_MINUS, Kind.NOTHING, Kind.NOTHING),
    Decay.K_PI_PI_PI0: (Kind.K_PLUS, Kind.PI_MINUS, Kind.PI_MINUS, Kind.PI0),
    Decay.KS_PI_PI0: (Kind.K_SHORT, Kind.PI_MINUS, Kind.PI0, Kind.NOTHING),
    Decay.KS_PI_PI_PI: (Kind.K_SHORT, Kind.PI_PLUS, Kind.PI_MINUS, Kind.PI_MINUS),
    Decay.K_K_PI: (Kind.K_PLUS, Kind.K_MINUS, Kind.PI_MINUS, Kind.NOTHING),
}
_CONJUGATE = np.array([1, 0, 3, 2, 4, 5, 6])
_RECIPES = np.array([_D_MINUS_MODES[mode] for mode in TAG_MODES])
_RECIPES = np.concatenate([_RECIPES, _CONJUGATE[_RECIPES]])


@dataclass(frozen=True)
class Tags:
    """Tags by event. ``used`` holds rows of tracks, then of showers counted on from them, or -1."""

    event: Vector
    mode: Vector
    charge: Vector
    delta_e: Vector
    mbc: Vector
    momentum: Vector
    used: Vector

    def __getitem__(self, rows: Vector) -> "Tags":
        return Tags(**{name: values[rows] for name, values in vars(self).items()})


def find_tags(tracks: Tracks, k_shorts: KShorts, pi0s: Pi0s, frame: Frame, cuts: TagCuts) -> Tags:
    """Keep the combination with the least abs(Delta E) if that lies in its mode's window."""
    momenta, used, starts = _ingredients(tracks, k_shorts, pi0s, frame)
    best = _best_combinations(momenta, used, starts, _RECIPES, frame.energy)
    event, recipe = np.nonzero(best[:, :, 0] >= 0)
    chosen, mode = best[event, recipe], recipe % len(TAG_MODES)
    momentum, energy = momenta[chosen].sum(axis=1), frame.energy[event]
    tags = Tags(
        event=event,
        mode=mode,
        charge=np.where(recipe < len(TAG_MODES), -1, 1),
        delta_e=momentum[:, 3] - energy,
        mbc=np.sqrt(np.maximum(energy**2 - dot(momentum, momentum), 0)),
        momentum=momentum,
        used=used[chosen].reshape(-1, 2 * _RECIPES.shape[1]),
    )
    low, high = np.array(cuts.delta_e)[mode].T
    return tags[(tags.delta_e > low) & (tags.delta_e < high) & (tags.mbc > cuts.min_mbc)]


def _ingredients(
    tracks: Tracks, k_shorts: KShorts, pi0s: Pi0s, frame: Frame
) -> tuple[Vector, Vector, Vector]:
    """Return all momenta and what they use, by event and kind, and where each such run starts."""
    events, count = len(frame.energy), len(tracks.charge)
    kaons = frame.at_rest(tracks.momentum("kappa_k"), KAON_MASS), tracks.is_hadron("k", "pi")
    pions = frame.at_rest(tracks.momentum(), PION_MASS), tracks.is_hadron("pi", "k")
    groups = []
    for momentum, identified in (kaons, pions):
        for sign in (1, -1):
            rows = np.flatnonzero(identified & (tracks.charge == sign))
            groups.append((tracks.table.event[rows], momentum[rows], np.column_stack([rows, rows])))
    groups += [
        (k_shorts.event, k_shorts.momentum, k_shorts.tracks),
        (pi0s.event, pi0s.momentum, pi0s.showers + count),
        (np.arange(events), np.zeros((events, 4)), np.full((events, 2), -1)),
    ]
    key = np.concatenate([groups[kind][0] * len(Kind) + kind for kind in Kind])
    order = np.argsort(key, kind="stable")
    momenta, used = (np.concatenate([each[part] for each in groups])[order] for part in (1, 2))
    return momenta, used, starts_of(key[order], events * len(Kind))


@numba.njit(cache=True)
def _best_combinations(
    momenta: Vector, used: Vector, starts: Vector, recipes: Vector, beam_energy: Vector
) -> Vector:
    """Return the four rows of the best combination for each event and recipe, or -1."""
    best = np.full((len(beam_energy), len(recipes), 4), -1, np.int32)
    kinds = Kind.NOTHING.value + 1
    for event, energy in enumerate(beam_energy):
        first = starts[event * kinds : (event + 1) * kinds + 1]
        for recipe, (one, two, three, four) in enumerate(recipes):
            least = np.inf
            for a in range(first[one], first[one + 1]):
                for b in range(first[two], first[two + 1]):
                    for c in range(first[three], first[three + 1]):
                        for d in range(first[four], first[four + 1]):
                            summed = momenta[a, 3] + momenta[b, 3] + momenta[c, 3] + momenta[d, 3]
                            if abs(summed - energy) < least and _are_disjoint(used, (a, b, c, d)):
                                least, best[event, recipe] = abs(summed - energy), (a, b, c, d)
    return best


@numba.njit(cache=True)
def _are_disjoint(used: Vector, rows: tuple[int, int, int, int]) -> bool:
    for later in range(1, 4):
        for earlier in range(later):
            for item in used[rows[later]]:
                if item >= 0 and item in (used[rows[earlier], 0], used[rows[earlier], 1]):
                    return False
    return True
