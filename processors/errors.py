"""The error for input that the user can mend."""

import difflib
import errno
from collections.abc import Iterable
from typing import Self

DISK_FULL = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG})
"""The numbers of an ``OSError`` that comes of writing, so that no input is to blame."""
_MOST_LISTED = 100


class InputError(ValueError):
    """A file, branch or setting is wrong. The message names it and says what would mend it."""

    def about(self, path: str) -> Self:
        """Return the error with the name of the event file in which it arose."""
        message = str(self)
        is_named = message.startswith((f"{path}: ", f"{path} changed"))
        return type(self)(message if is_named else f"{path}: {message}")


class UnreadableFileError(InputError):
    """A file is truncated, empty, corrupt or not ROOT, or it lacks the tree."""


class UnreachableFileError(InputError):
    """A server or a disk does not deliver a file. The file may be sound, so it is never skipped."""


def suggest(name: str, valid: Iterable[str], *, most: int = 1) -> str:
    """Return a sentence with the valid name nearest to ``name``, or with all of them.

    >>> suggest("xsex", ["process", "xsec"])
    "Did you mean 'xsec'?"
    """
    by_lower_case = {each.lower(): each for each in valid}
    longer = [key for key in by_lower_case if len(name) > 2 and key.startswith(name.lower())]
    if nearest := difflib.get_close_matches(name.lower(), by_lower_case, n=most) or longer[:most]:
        return f"Did you mean {' or '.join(repr(by_lower_case[each]) for each in nearest)}?"
    if len(by_lower_case) > _MOST_LISTED:
        return "No valid name resembles it."
    return f"Valid names: {', '.join(by_lower_case.values())}."
