"""``rarefind inspect``: what a file offers to expressions. It shows no event's content."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..processors.errors import InputError
from ..processors.expressions.catalogue import EVENTS, OBJECTS, Catalogue, Collection, Kind
from ..processors.files import Chunk, EventFile
from ..processors.inputs import chunk_source, open_input
from ..processors.layout import Layout
from .config_sections import read_layout
from .file_lists import expand, split_tree
from .settings import read_toml

_WIDTH = 100
_MOST_NAMES = 100
"""Of one type in one collection, unless the user has asked for a match."""


def describe_file(item: str, config: Path | None = None, match: str = "") -> str:
    """Return the format, objects, collections and flags of a file.

    Parameters
    ----------
    item
        A path or a URL, with ``:tree`` after it if the file has several.
    config
        A config or a declared search, whose ``[files]`` says how the file is read.
    match
        Only the names that contain this text, in any letter case, are listed.

    """
    pattern, tree = split_tree(item)
    path, *others = expand(pattern, Path.cwd())
    if others:
        raise InputError(f"{pattern} stands for {len(others) + 1} files. Name one, such as {path}.")
    file = open_input(path, tree, _layout(config))
    catalogue = chunk_source(Chunk(file, 0, 0)).catalogue
    listing = _Listing(catalogue, match)
    sections = {
        "Identified objects": listing.identified(),
        "Collections": listing.collections(are_flags=False),
        "Flags": listing.collections(are_flags=True),
        "Other branches": listing.other_branches(),
        "Not available": listing.unavailable(),
    }
    blocks = ["\n".join(_summary(file, catalogue))]
    blocks += ["\n".join([title, *lines]) for title, own in sections.items() if (lines := [*own])]
    if match and len(blocks) == 1:
        blocks.append(f"No name contains {match!r}.")
    # A name in a file must not steer the terminal.
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in "\n\n".join(blocks))


def _layout(config: Path | None) -> Layout:
    if config and "variables" in (key.strip().lower() for key in read_toml(config)):
        from .analysis.running.reading import read_declaration  # noqa: PLC0415 - It is slow.

        return read_declaration(config, python=True).files
    return read_layout(config)


def _summary(file: EventFile, catalogue: Catalogue) -> Iterator[str]:
    kind = str(file.detector)
    weight = "none, so each event counts once"
    if catalogue.weight:
        names = [name for name, column in catalogue.branches.items() if column == catalogue.weight]
        weight = f"{EVENTS}.{names[0]}" if names else "as the file or the config gives it"
    rows = {
        "File": file.path,
        "Format": f"skim of {kind}" if file.header and kind else kind or catalogue.format,
        "Tree": file.tree or "none, since it is Parquet",
        "Events": f"{file.entries:,}",
        "Weight": f"{catalogue.weight_doubt or f'{weight}.'} Collision data always count once.",
        "Numbers": "It has run and event numbers, so collisions that stand twice count once."
        if catalogue.has_event_numbers
        else "It has no unique event numbers, so collisions that stand twice are not found.",
    }
    for label, text in rows.items():
        yield f"{label:<9}{text}" if label == "File" else _wrapped(f"{label:<9}", text)


class _Listing:
    """The lines of each section, for the names that match."""

    def __init__(self, catalogue: Catalogue, match: str) -> None:
        self._catalogue, self._match = catalogue, match.lower()

    def identified(self) -> Iterator[str]:
        for name, collection in self._catalogue.collections.items():
            if not name.startswith(EVENTS) and (fields := self._fields(name, collection)):
                yield _heading(name, collection)
                if steps := self._catalogue.identification.get(name):
                    if steps.applied:
                        yield _wrapped("    identification: ", "; ".join(steps.applied))
                    if steps.omitted:
                        yield _wrapped("    NOT applied: ", "; ".join(steps.omitted))
                yield from self._by_kind(fields)

    def collections(self, *, are_flags: bool) -> Iterator[str]:
        for name, collection in self._catalogue.collections.items():
            is_flags = not collection.is_list and set(collection.fields.values()) == {"bool"}
            fields = self._fields(name, collection)
            if name.startswith(f"{EVENTS}.") and is_flags == are_flags and fields:
                yield _heading(name, collection)
                yield from self._by_kind(fields)

    def other_branches(self) -> Iterator[str]:
        numbers: dict[str, Kind] = {}
        lists: dict[str, Kind] = {}
        for name, collection in self._catalogue.collections.items():
            if name == EVENTS or name.startswith(f"{EVENTS}["):
                spelt = {
                    f"{EVENTS}.{leaf}": kind
                    for leaf, kind in collection.fields.items()
                    if leaf in self._catalogue.branches and self._matches(f"{EVENTS}.{leaf}")
                }
                (lists if collection.is_list else numbers).update(spelt)
        yield from self._by_kind(numbers, indent=2)
        yield from self._by_kind(lists, indent=2, label="list of {}")

    def unavailable(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in sorted(self._catalogue.absent.items()):
            is_listed = self._matches(name) if self._match else name in OBJECTS
            if is_listed:
                by_reason.setdefault(reason, []).append(name)
        for reason, names in by_reason.items():
            yield _wrapped("  ", f"{', '.join(names)}: {reason}")

    def _fields(self, name: str, collection: Collection) -> dict[str, Kind]:
        return {
            leaf: kind
            for leaf, kind in collection.fields.items()
            if self._matches(f"{name}.{leaf}") or self._matches(f"{name}_{leaf}")
        }

    def _matches(self, name: str) -> bool:
        return self._match in name.lower()

    def _by_kind(
        self, fields: Mapping[str, Kind], indent: int = 4, label: str = "{}"
    ) -> Iterator[str]:
        for kind in ("float", "int", "bool"):
            if names := [name for name, own in fields.items() if own == kind]:
                yield _wrapped(f"{' ' * indent}{label.format(kind)}: ", self._joined(names))

    def _joined(self, names: Sequence[str]) -> str:
        if self._match or len(names) <= _MOST_NAMES:
            return ", ".join(names)
        shown = _MOST_NAMES // 10
        return f"{', '.join(names[:shown])} and {len(names) - shown:,} more; see --match TEXT"


def _heading(name: str, collection: Collection) -> str:
    origin = f", from {collection.origin}" if collection.origin else ""
    return f"  {name}: {'a list' if collection.is_list else 'one'} in each event{origin}"


def _wrapped(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )
