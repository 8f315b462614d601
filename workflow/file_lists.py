"""The files that an item of a dataset's list stands for."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from urllib.parse import unquote

from ..processors.errors import InputError
from ..processors.paths import locate
from .globs import local_matches, remote_matches

_WITH_TREE = re.compile(r"(.+\.root(?:\.\d+)?) *:([^:]+)", re.IGNORECASE)
_FILE_URL = re.compile(r"^file:(//(localhost(?=/))?)?", re.IGNORECASE)


def split_tree(item: str) -> tuple[str, str | None]:
    """Return the path and the tree of uproot's spelling.

    >>> split_tree("root://host:1094//a.root:Events"), split_tree("a.root")
    (('root://host:1094//a.root', 'Events'), ('a.root', None))
    """
    match = _WITH_TREE.fullmatch(item.strip())
    return (match[1], match[2].strip()) if match else (item.strip(), None)


def expand(pattern: str, folder: Path) -> list[str]:
    """Return the files of a path, glob or URL. Local ones are absolute, with links followed."""
    if _FILE_URL.match(pattern):
        pattern = unquote(_FILE_URL.sub("", pattern))
    if not pattern.isprintable():
        raise InputError(f"there is no file {pattern!r}. Write paths with / in place of \\.")
    try:
        return _remote(pattern) if "://" in pattern else _local(pattern, folder)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{pattern} cannot be listed ({error}).") from None


def refuse_repeats(
    listed: Iterable[tuple[str, str, str | None]], identity: Callable[[str], Hashable] | None = None
) -> None:
    """Raise if two of these datasets, paths and trees are the same events.

    By default a file has one ``identity`` under whatever names.
    """
    seen: dict[Hashable, list[tuple[str, str, str | None]]] = defaultdict(list)
    for dataset, path, tree in listed:
        for first_dataset, first_path, first_tree in (
            earlier := seen[(identity or _identity)(path)]
        ):
            # A tree that is not named may turn out to be the other one.
            if None in {tree, first_tree} or _bare(tree) == _bare(first_tree):
                alias = "" if first_path == path else f" as {first_path}"
                raise InputError(
                    f"{path} is listed twice, in {first_dataset!r}{alias} and in {dataset!r}, so "
                    "its events would count twice."
                )
        earlier.append((dataset, path, tree))


def _bare(tree: str | None) -> str:
    """Return a tree's name without its leading slash and its cycle."""
    return str(tree).strip("/").partition(";")[0]


def _remote(url: str) -> list[str]:
    locate(url)  # A missing package shows here.
    if not (files := remote_matches(url) if "*" in url else [url]):
        raise InputError(f"there is no file {url}.")
    return files


def _local(pattern: str, folder: Path) -> list[str]:
    path = Path(pattern.replace("\\", "/")).expanduser()
    if (folder / path).is_dir():
        raise InputError(f"{pattern!r} is a folder. Name its files, as in {path / '*.root'}.")
    if (folder / path).exists():
        return [str((folder / path).resolve())]
    if files := [str(match.resolve()) for match in local_matches(path, folder)]:
        return files
    raise InputError(f"there is no file {pattern} (relative to {folder.resolve()}).")


def _identity(path: str) -> Hashable:
    """Return what hard links, and the spellings of one URL, have in common."""
    if "://" in path:
        return os.path.normpath(unquote(path.rpartition("://")[2]))
    status = Path(path).stat() if Path(path).exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path
