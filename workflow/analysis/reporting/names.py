"""Users' names as parts of file names."""

import re
from collections.abc import Iterable
from itertools import chain, count

_MOST_BYTES = 80


def file_stem(name: str) -> str:
    """Return a name without what a file system could misread. Two names may give the same stem.

    >>> file_stem("4μ"), file_stem("../ee: m > 50")
    ('4μ', '_ee_m_50')
    """
    return re.sub(r"[^\w+-]+", "_", name).encode()[:_MOST_BYTES].decode(errors="ignore")


def distinct(stems: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the stems with a number on each repeat, even on a disk that ignores letter case.

    >>> distinct(["SR", "sr", "top"], taken=["top"])
    ['SR', 'sr-2', 'top-2']
    """
    used, names = {name.casefold() for name in taken}, []
    for stem in stems:
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        names.append(next(name for name in candidates if name.casefold() not in used))
        used.add(names[-1].casefold())
    return names
