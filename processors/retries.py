"""Repeats a request that a server or a disk has failed, and never blames the file for it."""

import errno
import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from .errors import DISK_FULL, InputError, UnreachableFileError

Answer = TypeVar("Answer")

_PAUSES: tuple[float, ...] = (0.1, 0.4, 1, 2, 4, 8, 16)
"""The seconds before each further attempt."""
_LONGEST_PAUSE = 30
"""The most that a busy server's ``Retry-After`` is granted."""
_LONGEST_OUTAGE = 300
"""Ends the attempts early if each one waits for a timeout."""
_PASSING_STATUSES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS}
_LASTING_ERRNOS = {errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG}
# fsspec-xrootd gives the codes of the XRootD protocol only in its messages.
_XROOTD_MISSING = re.compile(r"\[3011\]")
_XROOTD_REFUSED = re.compile(r"\[3010\]|Auth failed")


def patiently(path: str, request: Callable[[], Answer]) -> Answer:
    """Return the answer to a request about this path, or raise once a failure has lasted."""
    pauses, deadline = iter(_PAUSES), float("inf")
    while True:
        try:
            return request()
        except Exception as error:
            if isinstance(error, InputError | MemoryError) or _is_disk_full(error):
                raise
            failure = error
        # Outside the handler, because aiohttp's errors cannot be pickled as a context.
        reason = _reason(failure)
        if is_missing(failure):
            detail = f" ({reason})" if "://" in path else ""
            raise UnreachableFileError(f"{path}: there is no such file{detail}.")
        if _is_refusal(failure):
            raise UnreachableFileError(
                f"{path}: it cannot be opened ({reason}). Check the name, and your rights to it."
            )
        deadline = min(deadline, time.monotonic() + _LONGEST_OUTAGE)
        if (pause := next(pauses, None)) is None or time.monotonic() > deadline:
            raise UnreachableFileError(
                f"{path}: it cannot be reached, even after several attempts ({reason}). Run the "
                "command again once its server or disk works; finished work is kept."
            )
        time.sleep(max(pause, _requested_pause(failure)))


def is_missing(error: Exception) -> bool:
    """Return whether the server or the disk has said that there is no such file."""
    return (
        isinstance(error, FileNotFoundError)
        or getattr(error, "status", None) in {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}
        or bool(_XROOTD_MISSING.search(str(error)))
    )


def _is_disk_full(error: Exception) -> bool:
    return getattr(error, "errno", None) in DISK_FULL


def _is_refusal(error: Exception) -> bool:
    """Return whether the request itself is at fault, so that repeating it cannot help."""
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return 400 <= status < 500 and status not in _PASSING_STATUSES
    return (
        isinstance(error, PermissionError | ValueError | TypeError)
        or getattr(error, "errno", None) in _LASTING_ERRNOS
        or bool(_XROOTD_REFUSED.search(str(error)))
    )


def _requested_pause(error: Exception) -> float:
    seconds = (getattr(error, "headers", None) or {}).get("Retry-After", "")
    return min(int(seconds), _LONGEST_PAUSE) if seconds.isdecimal() else 0


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
