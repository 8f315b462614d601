"""The pool of minimum-bias events that Delphes draws pileup from."""

import functools

from . import cards, programs
from .recipes import Batch, Collider, Pileup, Sample

_EMPTY_POOL = bytes(8)
"""A pileup file ends with its number of events."""


def pool_file(pileup: Pileup, *, energy: float, tune: int) -> bytes:
    """Return Delphes' pileup file, which each worker makes for itself.

    Its seed is fixed. A pool that differed between signal and background would be a label.
    """
    return _generate(pileup.processes, pileup.pool, energy, tune) if pileup.mean else _EMPTY_POOL


@functools.lru_cache(maxsize=1)
def _generate(processes: tuple[str, ...], events: int, energy: float, tune: int) -> bytes:
    sample = Sample(name="minimum_bias", events=events, hard_process=processes)
    collider = Collider(energy=energy, tune=tune)
    batch = Batch(sample=sample, collider=collider, index=0, events=events, run_seed=0)
    with programs.workplace() as place:
        programs.generate(batch, cards.MINIMUM_BIAS_CARD, place)
        programs.run(["root2pileup", cards.PILEUP_NAME, programs.DELPHES_FILE], batch, place)
        return (place.folder / cards.PILEUP_NAME).read_bytes()
