"""Reads the source and the side of a systematic variation from its name."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..processors.side_words import SEPARATORS, WORDS, plain_side, without_word
from ..stats.variations import DOWN, UP, Side

_ENDINGS = (
    *(("plus", "minus"), ("+", "-"), ("pos", "neg"), ("p1", "m1")),
    *(("high", "low"), ("hi", "lo")),
)
_SIZE = r"(?:[_ ]?1?[_ ]?(?:sigma|sig|sd)?)"
_UNNAMED = "variation"


class _Reading(NamedTuple):
    source: str
    side: str
    words: str = UP
    """Only readings by words of one kind are two sides of one source."""

    @property
    def key(self) -> tuple[str, str, str]:
        return same_source(self.source), self.side, self.words

    @property
    def opposite(self) -> tuple[str, str, str]:
        return self._replace(side=DOWN if self.side == UP else UP).key


def sides_of(names: Collection[str]) -> dict[str, Side]:
    """Return the source and side of each name. One that says neither up nor down is up.

    A name alone cannot show whether its "up" is a side, so the others decide.

    >>> list(sides_of(["scaleup", "scaledown", "pileup"]).values())
    [('scale', 'up'), ('scale', 'down'), ('pileup', 'up')]
    """
    readings = {name: list(_readings(name)) for name in names}
    offered = {reading.key for possible in readings.values() for reading in possible}
    chosen = {
        name: next((reading for reading in possible if reading.opposite in offered), _alone(name))
        for name, possible in readings.items()
    }
    sources = sorted((reading.source for reading in chosen.values()), reverse=True)
    spelling = {same_source(source): source for source in sources}
    return {
        name: (spelling[same_source(reading.source)], reading.side)
        for name, reading in chosen.items()
    }


def same_source(name: str) -> str:
    """Return what all spellings of a source have in common."""
    return re.sub(f"[{re.escape(SEPARATORS)}]+", "_", name.casefold())


def _alone(name: str) -> _Reading:
    source, side = plain_side(name) or (name, UP)
    return _Reading(source or _UNNAMED, side)


def _readings(name: str) -> Iterator[_Reading]:
    """Yield every way to take a word of the name for its side, the last word first."""
    for match in reversed(list(re.finditer("|".join(WORDS), name, re.IGNORECASE))):
        yield _Reading(without_word(name, match) or _UNNAMED, WORDS[match[0].lower()])
    for pair in () if plain_side(name) else _ENDINGS:
        for word, side in zip(pair, (UP, DOWN), strict=True):
            if ending := re.search(f"{re.escape(word)}{_SIZE}$", name, re.IGNORECASE):
                yield _Reading(without_word(name, ending) or _UNNAMED, side, pair[0])
