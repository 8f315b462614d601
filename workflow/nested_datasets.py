"""The dataset JSON of the Analysis Grand Challenge: ``{process: {variation: {files: [...]}}}``."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..processors.errors import InputError
from .dataset_metadata import NOMINAL

_ENTRY_KEYS = ("files", "treename", "nevts_total")
_OF_ONE_SAMPLE = ("sum_genweights", "nevts_total")
"""What a process says under these keys is not true of its variations' files."""


def has_variations(content: object) -> bool:
    """Return whether a process's entry lists its files by variation."""
    return (
        isinstance(content, dict)
        and not _lists_files(content)
        and any(map(_lists_files, content.values()))
    )


def by_variation(process: str, content: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name of each variation's dataset, and its entry as coffea would have it.

    Keys beside the variations hold for all of them, unless a variation has its own.

    >>> dict(by_variation("tt", {"xsec": 730, "ME_var": {"files": ["a.root"]}}))["tt__ME_var"]
    {'files': ['a.root'], 'metadata': {'process': 'tt', 'xsec': 730, 'variation': 'ME_var'}}
    """
    variations = {name: entry for name, entry in content.items() if _lists_files(entry)}
    common = _flat({key: value for key, value in content.items() if key not in variations})
    for key, value in common.items():
        if isinstance(value, dict | list) and key != "parameters":
            raise InputError(f"The variation {key!r} needs its 'files'.")
    for variation, entry in variations.items():
        is_nominal = _plain(variation) == NOMINAL
        inherited = {
            key: value for key, value in common.items() if is_nominal or key not in _OF_ONE_SAMPLE
        }
        stated = {"process": process} | inherited | _flat(entry)
        if _plain(str(stated.setdefault("variation", variation))) != _plain(variation):
            raise InputError(f"The variation {variation!r} has another name in its metadata.")
        listing = {key: stated.pop(key) for key in _ENTRY_KEYS if key in stated}
        yield process if is_nominal else f"{process}__{variation}", listing | {"metadata": stated}


def _lists_files(content: object) -> bool:
    return isinstance(content, dict) and "files" in map(_plain, content)


def _flat(content: Mapping[str, Any]) -> dict[str, Any]:
    """Join the keys of ``metadata`` to those that stand beside it."""
    joined: dict[str, Any] = {}
    for key, value in content.items():
        is_nested = _plain(key) == "metadata" and isinstance(value, dict)
        for name, item in value.items() if is_nested else [(key, value)]:
            # Other keys keep their capitals, which show the words in them.
            known = _plain(name) in {*_ENTRY_KEYS, *_OF_ONE_SAMPLE, "process", "variation", "xsec"}
            spelling = _plain(name) if known else name
            if spelling in joined:
                raise InputError(f"The key {spelling!r} stands twice.")
            joined[spelling] = item
    return joined


def _plain(key: str) -> str:
    return key.strip().lower()
