"""Reads a TTree branch of plain numbers straight from its baskets.

uproot builds an array and a table of offsets for each basket, and joins them. Here the numbers are
copied once, and the lengths of lists are left to their counter.
"""

import lzma
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import deflate
import numpy as np
import uproot
from uproot.source.chunk import Chunk

from ...errors import UnreadableFileError
from ...jagged import Vector
from ...stored_files import Range, StoredFile

_KEY = struct.Struct(">ihiIh")
"""A key's fNbytes, version, fObjlen, fDatime and fKeylen."""
_KEY_END = struct.Struct(">iix")
"""A basket's fNevBuf and fLast, with which its key ends."""
_POSITION = struct.Struct(">i")
_BLOCK_HEADER = 9
_ZLIB, _LZMA = b"ZL", b"XZ"
_END = bytes(64) + b"end"
"""The zeros keep it from standing as it is in its packed form."""
_PACKED_END = lzma.compress(_END, preset=0)


class _Basket(NamedTuple):
    """An unpacked basket: the numbers up to ``border``, then where each entry starts."""

    content: bytes | bytearray | memoryview
    border: int
    entries: int
    key_length: int

    def position(self, entry: int, itemsize: int | None) -> int | None:
        """Return the byte at which an entry starts. Lists have no ``itemsize`` of an entry."""
        if entry in (0, self.entries):
            return entry and self.border
        if itemsize:
            return entry * itemsize
        place = self.border + _POSITION.size * (1 + entry)
        if place + _POSITION.size > len(self.content):
            return None
        return int(_POSITION.unpack_from(self.content, place)[0]) - self.key_length


class Baskets:
    """Those of one branch. The last one that was read in part is kept for the next chunk."""

    def __init__(
        self,
        file: StoredFile,
        first_entries: Sequence[int],
        ranges: Sequence[Range],
        dtype: np.dtype[Any],
        *,
        is_list: bool,
    ) -> None:
        self._file, self._first_entries, self._ranges = file, first_entries, ranges
        self._dtype = dtype.newbyteorder(">")
        self._itemsize = None if is_list else dtype.itemsize
        self._kept: dict[int, _Basket] = {}

    def read(self, start: int, stop: int) -> Vector | None:
        """Return the numbers of these entries, or None if it takes uproot to find them."""
        edges = self._first_entries
        if stop > edges[-1]:  # The last basket of a tree that was not closed lies in its header.
            return None
        numbers = range(bisect_right(edges, start) - 1, bisect_left(edges, stop))
        pieces = []
        for number, basket in zip(numbers, self._fetch(numbers), strict=True):
            first, end = edges[number], edges[number + 1]
            if basket.entries != end - first:
                raise corrupt("a basket has the wrong number of entries")
            low = basket.position(max(start, first) - first, self._itemsize)
            high = basket.position(min(stop, end) - first, self._itemsize)
            if low is None or high is None:
                return None
            if not 0 <= low <= high <= basket.border or (high - low) % self._dtype.itemsize:
                raise corrupt("a basket's entries lie outside it")
            pieces.append(np.frombuffer(memoryview(basket.content)[low:high], self._dtype))
            self._kept = {number: basket} if end > stop else {}
        native = self._dtype.newbyteorder("=")
        return np.concatenate(pieces, dtype=native) if pieces else np.empty(0, native)

    def _fetch(self, numbers: range) -> list[_Basket]:
        kept = self._kept
        wanted = [self._ranges[number] for number in numbers if number not in kept]
        records = iter(self._file.read(wanted) if wanted else ())
        return [kept[number] if number in kept else _unpack(next(records)) for number in numbers]


def corrupt(reason: str) -> UnreadableFileError:
    """Return the error for damaged bytes."""
    return UnreadableFileError(f"the file is truncated or corrupt ({reason}).")


def _unpack(record: bytes) -> _Basket:
    try:
        size, _, unpacked_size, _, key_length = _KEY.unpack_from(record)
        entries, last = _KEY_END.unpack_from(record, key_length - _KEY_END.size)
    except struct.error:
        raise corrupt("a basket has no whole key") from None
    if size != len(record) or not 0 <= last - key_length <= unpacked_size:
        raise corrupt("a basket's key is damaged")
    content = decompressed(memoryview(record)[key_length:], unpacked_size)
    return _Basket(content, last - key_length, entries, key_length)


def decompressed(packed: memoryview, size: int) -> bytes | bytearray | memoryview:
    """Return the content of a ROOT record, with its checksum verified."""
    if len(packed) == size:
        return packed
    block_size = int.from_bytes(packed[3:6], "little")
    if packed[:2] not in (_ZLIB, _LZMA) or _BLOCK_HEADER + block_size != len(packed):
        chunk = Chunk.wrap(_NO_SOURCE, np.frombuffer(packed, np.uint8))
        whole = uproot.compression.decompress(chunk, uproot.Cursor(0), {}, len(packed), size)
        content: bytes | bytearray | memoryview = memoryview(whole.raw_data)
    elif size != int.from_bytes(packed[6:9], "little"):
        raise corrupt("a basket's sizes contradict each other")
    elif packed[:2] == _LZMA:
        content = _from_xz(packed[_BLOCK_HEADER:], size)
    else:
        try:  # libdeflate is two to three times as fast as zlib.
            content = deflate.zlib_decompress(packed[_BLOCK_HEADER:], size)
        except (deflate.DeflateError, ValueError):
            raise corrupt("a basket cannot be decompressed") from None
    if len(content) != size:
        raise corrupt("a basket is shorter than its key says")
    return content


def _from_xz(stream: memoryview, size: int) -> memoryview:
    """Decode with the liblzma of imagecodecs, which is newer and faster than that of most systems.

    It stops without an error, and before the checksum, if its input ends or its output is full.
    So a second stream follows, which it reaches only past the checksum.
    """
    import imagecodecs  # noqa: PLC0415 - Most files do not need it.

    try:
        content = imagecodecs.lzma_decode(b"".join([stream, _PACKED_END]), out=size + len(_END))
    except imagecodecs.LzmaError:
        raise corrupt("a basket cannot be decompressed") from None
    if content[size:] != _END:
        raise corrupt("a basket does not end where its key says")
    return memoryview(content)[:size]


class _NoSource:
    """uproot's errors name the file of a chunk, which the caller does here."""

    file_path = ""


_NO_SOURCE = _NoSource()
