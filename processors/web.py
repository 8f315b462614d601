"""Requests to web servers, which raise unless the answer is the file that was asked for.

fsspec alone would hand on an error page as the file's bytes.
"""

from http import HTTPStatus
from typing import IO, Any

import aiohttp
from fsspec.asyn import sync

from .file_start import HEAD_BYTES, FileStart, is_event_file, written_size

_SILENT_SECONDS: float = 60
_STAMPS = ("ETag", "Last-Modified", "Content-MD5", "Digest")
_MESSAGES = ("text/", "application/json", "application/problem")


def timeout() -> aiohttp.ClientTimeout:
    """Return a limit on a server's silence, in place of aiohttp's five minutes for a download."""
    return aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)


def read_start(filesystem: Any, url: str) -> FileStart:
    """Return the size and the first bytes, from one answer so that they belong together."""
    start: FileStart = sync(filesystem.loop, _read_start, filesystem, url)
    return start


def range_options(filesystem: Any) -> dict[str, Any]:
    """Return the options with which fsspec gets a part of a file, or else raises."""
    return {"headers": _headers(filesystem), "raise_for_status": _require_range}


def download(filesystem: Any, url: str, start: FileStart, copy: IO[bytes]) -> None:
    """Fill an open file with the whole of the file that has this start."""
    copy.seek(0)
    copy.truncate()
    filesystem.get_file(url, copy)
    size = copy.tell()
    copy.seek(0)
    if size < start.size or copy.read(len(start.head)) != start.head:
        raise OSError(f"the server sent {size:,} bytes that are not the whole file")


def _headers(filesystem: Any) -> dict[str, str]:
    """Keep the user's headers. A server that compresses its answers would ignore ranges."""
    return {**filesystem.kwargs.get("headers", {}), "Accept-Encoding": "identity"}


async def _require_range(response: aiohttp.ClientResponse) -> None:
    response.raise_for_status()
    if response.status != HTTPStatus.PARTIAL_CONTENT:
        response.close()
        raise OSError("the server sent something other than the bytes that were asked for")


async def _read_start(filesystem: Any, url: str) -> FileStart:
    headers = _headers(filesystem) | {"Range": f"bytes=0-{HEAD_BYTES - 1}"}
    options = filesystem.kwargs | {"headers": headers}
    session = await filesystem.set_session()
    async with session.get(filesystem.encode_url(url), **options) as response:
        if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return FileStart(0, b"")
        response.raise_for_status()
        head = b""
        while len(head) < HEAD_BYTES and (more := await response.content.read(HEAD_BYTES)):
            head = (head + more)[:HEAD_BYTES]
    has_ranges = response.status == HTTPStatus.PARTIAL_CONTENT
    stamps = tuple(response.headers[name] for name in _STAMPS if name in response.headers)
    # A stored file has a time or a tag, or is served in ranges. A generated page has neither.
    is_stored = has_ranges or (stamps and not response.content_type.startswith(_MESSAGES))
    if not is_event_file(head) and (head.lstrip().startswith(b"<") or not is_stored):
        raise OSError(f"the server sends a page, and not a ROOT file: {head[:80]!r}")
    size = _stated_size(response)
    if size is None:  # Only the header can then tell the file's end from a cut connection.
        size = written_size(head) or len(head)
    if len(head) != min(size, HEAD_BYTES):
        raise OSError(f"the server sent {len(head):,} bytes of a file of {size:,}")
    return FileStart(size, head, stamps, has_ranges)


def _stated_size(response: aiohttp.ClientResponse) -> int | None:
    if response.status == HTTPStatus.PARTIAL_CONTENT:
        total = response.headers.get("Content-Range", "").rpartition("/")[2]
        return int(total) if total.isdecimal() else None
    is_packed = response.headers.get("Content-Encoding", "identity") != "identity"
    return None if is_packed else response.content_length
