"""The words for up and down in the names of systematic variations."""

import re

WORDS = {"up": "up"} | dict.fromkeys(("down", "dn", "dwn", "dw", "do"), "down")
SEPARATORS = "_-. :/"
_PLAIN_SIDE = re.compile(
    r"(?i:down$|(?<![a-z])(?:up|down|dn)(?![a-z]))|(?:Up|Down|Dn)(?![a-z])|(?<=[a-z])UP$"
    r"|(?<=[A-Z]{2})up$"
)
_PILEUP = re.compile(r"pile[_ -]?up", re.IGNORECASE)


def plain_side(name: str) -> tuple[str, str] | None:
    """Return the source and side of a name that says up or down beyond doubt.

    >>> plain_side("stat1_dm0_up"), plain_side("PileUp")
    (('stat1_dm0', 'up'), None)
    """
    matches = list(_PLAIN_SIDE.finditer(_PILEUP.sub(lambda word: "x" * len(word[0]), name)))
    if not matches:
        return None
    return without_word(name, matches[-1]), WORDS[matches[-1][0].lower()]


def without_word(name: str, word: re.Match[str]) -> str:
    """Return a name without one of its words."""
    before = name[: word.start()].removesuffix("__1")  # ATLAS writes JES__1up.
    pieces = (piece.strip(SEPARATORS) for piece in (before, name[word.end() :]))
    return "_".join(filter(None, pieces))
