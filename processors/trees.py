"""Opens ROOT files and reads their branches, and names a file that cannot be read."""

import functools
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot
from fsspec.implementations.local import LocalFileSystem
from uproot.source.fsspec import FSSpecSource

from .branches import Branches
from .deferred_branches import CLASSES
from .errors import DISK_FULL, InputError, UnreadableFileError
from .paths import fingerprint, locate, seekable

# libdeflate is twice as fast as zlib. The documented `uproot.ZLIB.library` changes only writing.
uproot.compression._DecompressZLIB.library = "deflate"  # noqa: SLF001


class _LocalSource(FSSpecSource):  # type: ignore[misc]
    """Reads in the calling thread: handing a request to another costs more than a local read."""

    def chunks(self, ranges: list[tuple[int, int]], notifications: Any) -> list[Any]:
        chunks = [self.chunk(start, stop) for start, stop in ranges]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks


def open_file(path: str) -> uproot.ReadOnlyDirectory:
    """Return the file, which stays open for its next chunks."""
    return _open(path, fingerprint(path))


def find_tree(path: str, names: Collection[str]) -> str:
    """Return the first of these names that is a TTree or an RNTuple in the file."""
    file = open_file(path)
    for name in names:
        if name in file and hasattr(file[name], "num_entries"):
            return name
    raise UnreadableFileError(
        f"There is no tree named {' or '.join(names)}. "
        f"The file holds: {', '.join(file.keys(cycle=False)) or 'nothing'}."
    )


def tree_branches(path: str, name: str, start: int = 0, stop: int | None = None) -> Branches:
    """Return a range of a tree's branches.

    It stands in for coffea's events, which read a branch twice and interpret every branch of the
    tree first, which takes longer than the reading.
    """
    tree = open_file(path)[name]
    if isinstance(tree, uproot.TTree):
        keys = {key: key for key in tree.iterkeys(full_paths=False)}
    else:  # An RNTuple's collections are records, where NanoAOD's TTree has Jet_pt.
        fields = tree.keys()
        keys = {key.replace(".", "_"): key for key in fields} | {key: key for key in fields}
    return Branches(keys, lambda key: tree[keys[key]].array(entry_start=start, entry_stop=stop))


def close_all() -> None:
    """Forget the files that this process keeps open."""
    _open.cache_clear()


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put the file's name before the errors of reading it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        # Damaged bytes surface as any error of uproot or its codecs, so go by where it arose.
        frames = traceback.extract_tb(error.__traceback__)
        packages = {part for frame in frames for part in Path(frame.filename).parts}
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        if "uproot" not in packages or getattr(error, "errno", None) in DISK_FULL:
            raise
        if "fsspec" in packages:
            raise InputError(f"{path}: the file cannot be reached ({reason}).") from error
        message = f"{path}: the file is truncated or corrupt ({reason})."
        raise UnreadableFileError(message) from error


@functools.lru_cache(maxsize=4)
def _open(path: str, _fingerprint: str) -> Any:
    filesystem, name = locate(path)
    if (size := filesystem.size(name)) == 0:
        raise UnreadableFileError("The file is empty.")
    try:
        file = uproot.open(
            {seekable(path): None},
            array_cache=None,
            custom_classes=CLASSES,
            handler=_LocalSource if isinstance(filesystem, LocalFileSystem) else None,
        )
    except ValueError as error:
        raise UnreadableFileError("This is not a ROOT file.") from error
    if size and size < file.file.fEND:
        file.close()
        raise UnreadableFileError(
            f"The file is truncated: it has {size:,} of its {file.file.fEND:,} bytes."
        )
    return file
