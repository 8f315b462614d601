"""The bytes of an event file on a disk or a server, which arrive whole or not at all."""

import functools
import os
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from fsspec.implementations.local import LocalFileSystem

from .errors import UnreadableFileError
from .file_start import is_event_file, is_parquet, written_size
from .paths import check_unchanged, fingerprint, is_on_the_web, locate, read_start
from .retries import patiently

Range = tuple[int, int]
OPEN_FILES = 4


class StoredFile:
    """A Parquet file, or a ROOT file that is as long as its header says."""

    def __init__(self, path: str, version: str) -> None:
        self.path, self._version = path, version
        self._filesystem, self._name = locate(path)
        self._options: dict[str, Any] = {}
        self._copy: IO[bytes] | None = None
        start = read_start(path)
        self.size, self.is_parquet = start.size, is_parquet(start.head)
        _check_header(start.head, start.size)
        if is_on_the_web(path):
            from . import web  # noqa: PLC0415 - aiohttp is slow to import.

            self._options = web.range_options(self._filesystem)
            if not start.has_ranges:
                copy = self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, copy.close)
                patiently(path, lambda: web.download(self._filesystem, self._name, start, copy))

    def read(self, ranges: Sequence[Range]) -> list[bytes]:
        """Return these ranges of bytes, as far as they lie within the file."""
        inside = [(self._clip(start), self._clip(max(start, stop))) for start, stop in ranges]
        if self._copy:
            return [os.pread(self._copy.fileno(), stop - start, start) for start, stop in inside]
        answers: list[Any] = [None] * len(inside)
        with suppress(Exception):  # What is missing is asked for again, which names the failure.
            answers = self._fetch_together(inside)
        return [
            answer if _is_whole(answer, span) else self._fetch_again(span)
            for answer, span in zip(answers, inside, strict=True)
        ]

    def _clip(self, position: int) -> int:
        return min(max(int(position), 0), self.size)

    def _fetch_together(self, ranges: Sequence[Range]) -> list[Any]:
        if len(ranges) == 1:
            return [self._fetch(ranges[0])]
        if isinstance(self._filesystem, LocalFileSystem):  # fsspec would open it for each range.
            with self._filesystem.open(self._name) as file:
                return [os.pread(file.fileno(), stop - start, start) for start, stop in ranges]
        starts, stops = map(list, zip(*ranges, strict=True))
        names = [self._name] * len(ranges)
        return list(self._filesystem.cat_ranges(names, starts, stops, **self._options))

    def _fetch(self, span: Range) -> bytes:
        start, stop = span
        if start == stop:
            return b""
        content: bytes = self._filesystem.cat_file(self._name, start, stop, **self._options)
        if not _is_whole(content, span):
            raise OSError(f"{len(content):,} bytes arrived in place of {stop - start:,}")
        return content

    def _fetch_again(self, span: Range) -> bytes:
        def request() -> bytes:
            with suppress(OSError):  # XRootD would keep its handle on the server that failed.
                self._filesystem.invalidate_cache(self._name)
            return self._fetch(span)

        check_unchanged(self.path, self._version)
        return patiently(self.path, request)


def stored_file(path: str) -> StoredFile:
    """Return the file as it is now. A process remembers the last few."""
    return _stored_file(path, fingerprint(path))


def forget_files() -> None:
    """Drop the files that this process remembers, and their temporary copies."""
    _stored_file.cache_clear()


_stored_file = functools.lru_cache(maxsize=OPEN_FILES)(StoredFile)


def _is_whole(answer: object, span: Range) -> bool:
    return isinstance(answer, bytes | bytearray | memoryview) and len(answer) == span[1] - span[0]


def _check_header(head: bytes, size: int) -> None:
    if size == 0:
        raise UnreadableFileError("The file is empty.")
    if not is_event_file(head):
        raise UnreadableFileError("This is not a ROOT file.")
    if size < (written := written_size(head) or 0):
        raise UnreadableFileError(
            f"The file is truncated: it has {size:,} of its {written:,} bytes."
        )
