"""The files that match a pattern. Python's and fsspec's globs omit a folder that fails to list."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..processors.paths import is_on_the_web, locate
from ..processors.retries import is_missing, patiently

Listing = dict[str, bool]
"""The names in a folder, and whether each is a folder."""
_WILDCARD = re.compile(r"[*?[]")
_WEB_LISTINGS = 3


def local_matches(pattern: Path, folder: Path) -> list[Path]:
    """Return the files of a pattern relative to a folder, broken links included."""
    fixed, parts = _split(pattern.parts)
    start = str(folder.joinpath(*fixed))
    return list(map(Path, _matches(start, parts, _list_disk, str)))


def remote_matches(url: str) -> list[str]:
    """Return the URLs of a pattern's files."""
    filesystem, name = locate(url)
    fixed, parts = _split(name.split("/"))
    list_folder = functools.partial(_list_web if is_on_the_web(url) else _list_server, filesystem)
    names = _matches("/".join(fixed), parts, list_folder, filesystem.unstrip_protocol)
    return list(map(filesystem.unstrip_protocol, names))


def _split(parts: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Return the folders before the first wildcard, and the rest."""
    first = next((i for i, part in enumerate(parts) if _WILDCARD.search(part)), len(parts) - 1)
    return parts[:first], parts[first:]


def _matches(
    start: str,
    parts: Sequence[str],
    list_folder: Callable[[str], Listing],
    spelling: Callable[[str], str],
) -> list[str]:
    def request(folder: str) -> Listing:
        try:
            return list_folder(folder)
        except Exception as error:
            if folder == start and is_missing(error):
                return {}
            raise

    @functools.cache
    def listing(folder: str) -> Listing:
        return patiently(spelling(folder), lambda: request(folder))

    return sorted(set(_walk(start, parts, listing)))


def _walk(folder: str, parts: Sequence[str], listing: Callable[[str], Listing]) -> Iterator[str]:
    part, *rest = parts
    if part == "**":
        yield from _walk(folder, rest or ["*"], listing)
        part, rest = "*", list(parts)
    for name, is_folder in listing(folder).items():
        is_hidden = name.startswith(".") and not part.startswith(".")
        if is_folder == bool(rest) and fnmatchcase(name, part) and not is_hidden:
            path = f"{folder}/{name}"
            yield from _walk(path, rest, listing) if rest else [path]


def _list_disk(folder: str) -> Listing:
    with os.scandir(folder) as entries:
        return {entry.name: entry.is_dir() for entry in entries}


def _list_server(filesystem: Any, folder: str) -> Listing:
    listing = {}
    for entry in filesystem.ls(f"{folder}/", detail=True):
        if entry["name"] == f"{folder}/" and "root" in filesystem.protocol:
            # fsspec-xrootd answers with the folder itself if the server cannot open it.
            raise OSError("the server cannot list this folder")
        # A web page may link to files further down.
        name, _, below = entry["name"].removeprefix(folder).strip("/").partition("/")
        if name:
            listing[name] = bool(below) or entry["type"] == "directory"
    return listing


def _list_web(filesystem: Any, folder: str) -> Listing:
    """Join several answers: nothing tells a page that was cut short from a small folder."""
    listing: Listing = {}
    for _ in range(_WEB_LISTINGS):
        with suppress(FileNotFoundError):  # fsspec may say so of any page without links.
            listing |= _list_server(filesystem, folder)
    # The page of an empty folder names it, unlike an error page.
    name = unquote(urlsplit(folder).path)
    if not listing and name not in unquote(filesystem.cat_file(f"{folder}/")):
        raise OSError("the server sends a page that is no list of files")
    return listing
