"""The cross-section of a whole LHE file, under each meaning that IDWTUP gives its weights."""

import math
from typing import NamedTuple

import numpy as np

from ..processors.errors import InputError
from ..processors.jagged import Vector
from .lhe_survey import Subprocess, Survey

_SIGMAS = 5
_ROUNDING = 0.05
_UNSEEN_NEGATIVE_EVENTS = 3
"""A file without a negative weight may come from a generator that gives this many on average."""


class CrossSection(NamedTuple):
    """That of a file before matching and forced decays, in pb."""

    value: float
    error: float
    factors: dict[int, float]
    """For the weights of each subprocess, if the file does not mix them in proportion."""


def cross_section(file: Survey) -> CrossSection:
    """Return the cross-section. It is the header's, unless that leaves it to the weights."""
    strategy, factors = abs(file.strategy), {}
    if strategy > 2 or len(file.subprocesses) == 1:
        stated = Subprocess(
            sum(line.xsec for line in file.subprocesses.values()),
            math.hypot(*(line.error for line in file.subprocesses.values())),
        )
        parts = [_checked(file, stated, np.concatenate(list(file.weights.values())))]
    else:
        # Under 1 and 2 the file is a store, from which the shower is to draw each subprocess.
        _require_events_of_all(file)
        parts = []
        for number, weights in file.weights.items():
            parts.append(_checked(file, file.subprocesses[number], np.array(weights)))
            factors[number] = parts[-1].xsec / math.fsum(weights)
    value = sum(part.xsec for part in parts)
    if not 0 < value < math.inf:
        raise InputError(
            f"{file.path}: its cross-section is {value:g} pb, so it cannot be normalised. Give "
            "each subprocess's in the <init> block, or generate the whole process."
        )
    return CrossSection(value, math.hypot(*(part.error for part in parts)), factors)


def _require_events_of_all(file: Survey) -> None:
    needed = {number for number, line in file.subprocesses.items() if line.xsec}
    weighted = {number for number, weights in file.weights.items() if math.fsum(weights)}
    for number in (needed | set(file.weights)) - (weighted & set(file.subprocesses)):
        raise InputError(
            f"{file.path}: under IDWTUP = {file.strategy}, subprocess {number} needs both a line "
            "in <init> and events with a weight. Generate more events."
        )


def _checked(file: Survey, stated: Subprocess, weights: Vector) -> Subprocess:
    """Return the stated cross-section if the weights bear it out, and else theirs."""
    if abs(file.strategy) in {2, 3}:
        sizes = (np.abs(weights).mean(), weights.sum())
        if stated.xsec == 1 and not any(math.isclose(size, 1, rel_tol=0.1) for size in sizes):
            raise InputError(
                f"{file.path}: its <init> block states 1 pb, which beside a mean weight of "
                f"{weights.mean():g} looks like a placeholder. Write the cross-section there."
            )
        return stated
    size = float(np.abs(weights).mean())
    mean = Subprocess(float(weights.mean()), float(weights.std()) / math.sqrt(len(weights)))
    margin = _SIGMAS * mean.error + _ROUNDING * abs(stated.xsec)
    unseen = 2 * size * _UNSEEN_NEGATIVE_EVENTS / len(weights) * (file.strategy < 0)
    # MadGraph can scale the weights to add up to the cross-section, or to be 1.
    if (
        file.run_card.get("event_norm") in {"sum", "unity"}
        or math.isclose(weights.sum(), stated.xsec, rel_tol=_ROUNDING)
        or np.all(np.abs(weights) == 1)
    ):
        return stated
    # Generators that do not know the cross-section when they start write -1, 0 or 1.
    excess, is_one = mean.xsec - stated.xsec, stated.xsec in {1, len(file.subprocesses)}
    if stated.xsec <= 0 or (is_one and abs(excess) > min(margin, stated.xsec)):
        return mean
    if -margin <= excess <= margin + unseen:
        return stated
    if file.is_powheg:  # With a suppression factor, its header has the suppressed integral.
        return mean
    raise InputError(
        f"{file.path}: its <init> block states {stated.xsec:g} pb, but under IDWTUP = "
        f"{file.strategy} the cross-section is the mean weight, which is {mean.xsec:g}. Correct "
        "the stated one, or set IDWTUP to 3 if the weights are not in pb."
    )
