"""Adds up the tallies of all shards, for one tagger's scores."""

from collections import defaultdict
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...stats.jackknife import Vector, total
from ...stats.variations import NOMINAL, Side
from ...workflow.events import COLLISIONS, SIMULATION, all_kinds, shard_count, varied
from ...workflow.progress import track
from ...workflow.stages import Run
from .events import read_scored_shards
from .measurement import SIDEBANDS
from .settings import Settings
from .tallies import Sums, Tallier, mass_edges
from .varied import Varied
from .yields import Yields


class Tallies(NamedTuple):
    """The sums by group of the tuning events and of the test events, and the latter's spectra."""

    tuning: Sums
    test: Sums
    spectra: Sums
    varied: Varied


def add_tallies(stage: Run[Settings], tagger: str, *, sidebands: bool) -> Tallies:
    """Return the sums of a stage that comes after ``score``."""
    tuning: Sums = {}
    by_side: dict[Side, tuple[Sums, Sums]] = defaultdict(lambda: ({}, {}))
    (test, spectra), kinds = by_side[NOMINAL], all_kinds(stage)
    counts = {SIMULATION: Tallier.simulation, COLLISIONS: Tallier.collisions}
    with track("weighting events", sum(shard_count(stage, kind) for kind in kinds)) as advance:
        for kind in kinds:
            for events, scores in read_scored_shards(stage, tagger, kind):
                if count := counts.get(kind):
                    tallier = partial(Tallier, events, scores, stage.settings)
                    _add(tuning, count(tallier(test=False))[0])
                    for totals, more in zip(
                        (test, spectra), count(tallier(test=True)), strict=True
                    ):
                        _add(totals, more)
                    if sidebands:
                        _add(test, count(tallier(test=True, sidebands=True))[0], SIDEBANDS)
                for side, own in varied(stage, kind, events):
                    sums, shapes = Tallier(own, scores, stage.settings, test=True).simulation()
                    _add(by_side[side][0], total(sums))
                    _add(by_side[side][1], shapes)
                advance(1)
    every_side = {**by_side, NOMINAL: (total(test), spectra)}
    return Tallies(tuning, test, spectra, Varied(stage.settings, every_side))


def dijet_squares(stage: Run[Settings], tagger: str, sums: Varied, cut: int) -> dict[Side, Vector]:
    """Read the events again, for the dijets' squared weights need the rates of all shards."""
    yields = {side: Yields(summed, stage.settings) for side, (summed, _) in sums.by_side.items()}
    squares = {side: np.zeros(len(mass_edges(stage.settings)) + 1) for side in yields}
    for kind in (kind for kind in all_kinds(stage) if kind != COLLISIONS):
        for events, scores in read_scored_shards(stage, tagger, kind):
            nominal = [(NOMINAL, events)] if kind == SIMULATION else []
            for side, weighted in chain(nominal, varied(stage, kind, events)):
                rates = yields[side].fake_rate, yields[side].tag_rate[0, :, cut]
                tallier = Tallier(weighted, scores, stage.settings, test=True)
                squares[side] += tallier.dijet_squares(*rates)
    return squares


def _add(totals: Sums, more: Sums, prefix: str = "") -> None:
    for name, each in more.items():
        totals[prefix + name] = totals.get(prefix + name, 0) + each
