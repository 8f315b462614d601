"""Opens ROOT files and reads their branches, and names a file that cannot be read."""

import functools
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot
from uproot.source.chunk import Chunk, Source

from .branches import Branches
from .deferred_branches import CLASSES
from .errors import InputError, UnreachableFileError, UnreadableFileError
from .stored_files import OPEN_FILES, Range, StoredFile, forget_files, stored_file

_WHEN_CLOSING: list[Callable[[], None]] = []


class CheckedSource(Source):  # type: ignore[misc]
    """uproot's ``handler`` for a :class:`.StoredFile`, whose failed requests are repeated."""

    closed = False  # It holds no handle.

    def __init__(self, file_path: str, **_options: Any) -> None:
        super().__init__()
        self._stored = stored_file(file_path)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.file_path,)

    def __exit__(self, *_error: object) -> None:
        pass

    @property
    def file_path(self) -> str:
        """The path or URL."""
        return self._stored.path

    def chunk(self, start: int, stop: int) -> Chunk:
        """Return a range of bytes."""
        [content] = self._stored.read([(start, stop)])
        return Chunk.wrap(self, content, start)

    def chunks(self, ranges: list[Range], notifications: Any, **_options: Any) -> list[Chunk]:
        """Return ranges of bytes, and put them on uproot's queue."""
        contents = zip(self._stored.read(ranges), ranges, strict=True)
        chunks = [Chunk.wrap(self, content, start) for content, (start, _) in contents]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks


def open_file(path: str) -> uproot.ReadOnlyDirectory:
    """Return the file, which stays open for its next chunks."""
    return open_stored(stored_file(path))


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
        # tree.keys() would search all fields for the children of each one.
        fields = [field.path for field in tree.all_fields if field.path]
        keys = {key.replace(".", "_"): key for key in fields} | {key: key for key in fields}
    return Branches(keys, lambda key: tree[keys[key]].array(entry_start=start, entry_stop=stop))


def close_all() -> None:
    """Forget the files that this process keeps open."""
    open_stored.cache_clear()
    forget_files()
    for forget in _WHEN_CLOSING:
        forget()


def when_closing(forget: Callable[[], None]) -> None:
    """Have :func:`close_all` also call this function, which drops what refers to open files."""
    _WHEN_CLOSING.append(forget)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Put the file's name before the errors of reading it."""
    try:
        yield
    except InputError as error:
        if isinstance(error, UnreachableFileError):
            close_all()  # uproot may keep half of what it was reading.
        raise error.about(path) from None
    except (MemoryError, ImportError):
        raise
    except Exception as error:
        # Damaged bytes surface as any error of uproot or its codecs, so go by where it arose.
        frames = traceback.extract_tb(error.__traceback__)
        packages = {part for frame in frames for part in Path(frame.filename).parts}
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        # An error with a number comes from the system, as for a full disk, and not from the bytes.
        if "uproot" not in packages or getattr(error, "errno", None):
            raise
        message = f"{path}: the file is truncated or corrupt ({reason})."
        raise UnreadableFileError(message) from error


@functools.lru_cache(maxsize=OPEN_FILES)
def open_stored(stored: StoredFile) -> Any:
    """Return uproot's directory of a file."""
    if stored.is_parquet:
        raise UnreadableFileError("This is not a ROOT file. Only a declared search reads Parquet.")
    return uproot.open(
        {stored.path: None}, array_cache=None, custom_classes=CLASSES, handler=CheckedSource
    )
