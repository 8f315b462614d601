"""The error for input that the user can mend."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, branch or setting is wrong. The message names it and says what would mend it."""


class UnreadableFileError(InputError):
    """A file is truncated, empty, corrupt or not ROOT, or it lacks the tree."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """Return a sentence with the valid name nearest to ``name``, or with all of them.

    >>> suggest("xsex", ["process", "xsec"])
    "Did you mean 'xsec'?"
    """
    by_lower_case = {each.lower(): each for each in valid}
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Valid names: {', '.join(by_lower_case.values())}."
