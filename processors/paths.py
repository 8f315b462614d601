"""Input files by path or URL, before they are opened."""

import functools
import hashlib
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from .errors import InputError
from .file_start import HEAD_BYTES, FileStart, is_event_file, written_size
from .retries import patiently

_WEB = ("http", "https")
_STAMPS = ("mtime", "ETag", "Last-Modified", "LastModified", "Content-MD5", "Digest")
"""What file systems say of a file that changes with it."""


def locate(path: str) -> tuple[Any, str]:
    """Return the file system of a path or URL, and the name of the file in it."""
    # A remembered listing would hide a file's change.
    options: dict[str, Any] = {"use_listings_cache": False} if "://" in path else {}
    for protocol in {link.partition("://")[0] for link in path.split("::")}.intersection(_WEB):
        from . import web  # noqa: PLC0415 - aiohttp is slow to import.

        options[protocol] = {"timeout": web.timeout()}
    try:
        filesystem, name = fsspec.core.url_to_fs(path, **options)
    except ImportError as error:
        is_xrootd = "xrootd" in f"{error}{error.__cause__}".lower()
        remedy = "pip install 'rarefind[xrootd]'" if is_xrootd else error
        raise InputError(f"{path}: this kind of URL needs another package: {remedy}") from None
    except (ValueError, TypeError, OSError) as error:
        raise InputError(f"{path}: this URL cannot be opened ({error}).") from None
    return filesystem, name


def is_on_the_web(path: str) -> bool:
    """Return whether this is the URL of a web server."""
    return path.partition("://")[0] in _WEB


def fingerprint(path: str) -> str:
    """Return a token that changes when the file does, or raise if there is no such file.

    On a disk it is the size and the time. Replicas behind one URL have different times, so a
    remote ROOT file goes by its first bytes, which ROOT changes whenever it writes.
    """
    if isinstance(locate(path)[0], LocalFileSystem):
        size, stamps = patiently(path, lambda: _status(path))
        return "/".join([str(size), *stamps])
    start = read_start(path)
    stamps = start.stamps if written_size(start.head) is None else ()
    return "/".join([str(start.size), *stamps, hashlib.sha256(start.head).hexdigest()[:16]])


def check_unchanged(path: str, version: str) -> None:
    """Raise unless the file still has this fingerprint."""
    if fingerprint(path) != version:
        raise InputError(f"{path} changed during the run. Run again once it is complete.")


def read_start(path: str) -> FileStart:
    """Return a file's size and first bytes."""
    request = functools.partial(_web_start if is_on_the_web(path) else _stored_start, path)
    start = patiently(path, request)
    # A server's passing message may look like a file, so it has to be sent twice.
    return start if is_event_file(start.head) else patiently(path, request)


def _web_start(url: str) -> FileStart:
    from . import web  # noqa: PLC0415

    return web.read_start(*locate(url))


def _stored_start(path: str) -> FileStart:
    size, stamps = _status(path)
    if stamps and "://" in path and is_event_file(head := _remembered_head(path, size, stamps)):
        return FileStart(size, head, stamps)
    return FileStart(size, _head(path, size), stamps)


def _status(path: str) -> tuple[int, tuple[str, ...]]:
    filesystem, name = locate(path)
    info = filesystem.info(name)
    if info["type"] == "directory":
        raise InputError(f"{path}: this is a folder. Name its files, as in {path}/*.root.")
    return info["size"], tuple(str(info[key]) for key in _STAMPS if key in info)


def _head(path: str, size: int) -> bytes:
    filesystem, name = locate(path)
    with filesystem.open(name, cache_type="none") as file:
        head: bytes = file.read(HEAD_BYTES)
    if len(head) != min(size, HEAD_BYTES):
        raise OSError(f"{len(head):,} bytes arrived of a file of {size:,}")
    return head


@functools.lru_cache(maxsize=256)
def _remembered_head(path: str, size: int, _stamps: tuple[str, ...]) -> bytes:
    """Spare the check after every chunk an opening, which takes XRootD far longer than a status."""
    return _head(path, size)
