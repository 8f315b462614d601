"""What the first bytes of a file say about it."""

import struct
from dataclasses import dataclass

HEAD_BYTES = 32_768
_HEADER_BYTES = 100
"""ROOT's header holds the file's UUID, its length and the places of its indices."""
_LARGE_FILE_VERSION = 1_000_000


@dataclass(frozen=True)
class FileStart:
    """A file's size and first bytes, and what its server says of it."""

    size: int
    head: bytes
    stamps: tuple[str, ...] = ()
    """Times and tags that change with the file, but also differ between its replicas."""
    has_ranges: bool = True
    """Whether the server sends parts of the file."""


def is_root(head: bytes) -> bool:
    """Return whether a file that starts like this claims to be a ROOT file."""
    return head.startswith(b"root")


def is_parquet(head: bytes) -> bool:
    """Return whether a file that starts like this claims to be a Parquet file."""
    return head.startswith(b"PAR1")


def is_event_file(head: bytes) -> bool:
    """Return whether a file that starts like this is in a format that holds events."""
    return is_root(head) or is_parquet(head)


def written_size(head: bytes) -> int | None:
    """Return the size that a ROOT file had when it was closed, or None without a whole header."""
    if not is_root(head) or len(head) < _HEADER_BYTES:
        return None
    [version] = struct.unpack_from(">i", head, 4)
    [size] = struct.unpack_from(">q" if version >= _LARGE_FILE_VERSION else ">i", head, 12)
    return int(size)
