"""Input files by path or URL, before they are opened."""

import fsspec

from .errors import InputError


def fingerprint(path: str) -> str:
    """Return a token that changes when the file does, or raise if there is no such file."""
    filesystem, name = fsspec.core.url_to_fs(path)
    if not filesystem.isfile(name):
        raise InputError(f"{path}: there is no such file.")
    info = filesystem.info(name)
    return "/".join(str(info.get(key)) for key in ("size", "mtime", "ETag"))
