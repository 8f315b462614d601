"""Input files by path or URL, before they are opened."""

import hashlib
from typing import Any

import fsspec

from .errors import InputError

_STAMPS = ("mtime", "ETag", "Last-Modified", "LastModified", "Content-MD5", "Digest")
"""What file systems and servers say of a file that changes with it."""
_ROOT_HEADER = 512
"""A ROOT file's first bytes hold its UUID and the time of writing."""


def locate(path: str) -> tuple[Any, str]:
    """Return the file system of a path or URL, and the name of the file in it."""
    try:
        filesystem, name = fsspec.core.url_to_fs(path)
    except ImportError as error:
        is_xrootd = "xrootd" in f"{error}{error.__cause__}".lower()
        remedy = "pip install 'rarefind[xrootd]'" if is_xrootd else error
        raise InputError(f"{path}: this kind of URL needs another package: {remedy}") from None
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"{path}: this URL cannot be opened ({error}).") from None
    return filesystem, name


def fingerprint(path: str) -> str:
    """Return a token that changes when the file does, or raise if there is no such file."""
    filesystem, name = locate(path)
    try:
        info = filesystem.info(name)
    except OSError as error:
        reason = f", or it cannot be reached ({error.__cause__ or error})" if "://" in path else ""
        raise InputError(f"{path}: there is no such file{reason}.") from None
    if info["type"] == "directory":
        raise InputError(f"{path}: this is a folder. Name its files, as in {path}/*.root.")
    stamps = [str(info[key]) for key in _STAMPS if key in info]
    return "/".join(
        [str(info["size"]), *(stamps or [_digest(filesystem.head(name, _ROOT_HEADER))])]
    )


def seekable(path: str) -> str:
    """Return the path for uproot: that of a temporary copy, if a server sends only whole files.

    uproot would take such a server's answers for the ranges of bytes that it asked for.
    """
    if not path.startswith(("http://", "https://")):
        return path
    filesystem, name = locate(path)
    try:
        with filesystem.open(name, cache_type="none") as file:
            file.seek(1)
            file.read(1)
    except ValueError:
        # The fragment never reaches the server, and gives a changed file a copy of its own.
        return f"simplecache::{path}#{_digest(fingerprint(path).encode())}"
    return path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
