"""Opens an event file of any format, and gives its chunks to expressions."""

import dataclasses
import functools
from collections.abc import Collection

import uproot

from .. import delphes, nanoaod, skim
from ..bes3 import dst
from ..cuts import JetCuts
from ..detector import Detector
from ..errors import InputError
from ..expressions.catalogue import Catalogue, Field
from ..files import GLANCE, SKIM_WEIGHT, Chunk, EventFile, generated_in, recorded_radius
from ..jet_radius import RADIUS_SETTING, measure_radius
from ..layout import Layout
from ..stored_files import OPEN_FILES, StoredFile, stored_file
from ..trees import blaming, find_tree, open_stored, when_closing
from .recipes import ChunkReader
from .schema import Schema, schema_of
from .source import BranchSource
from .storage import Store
from .storage.rntuple import rntuple_store
from .storage.ttree import TreeStore

_KNOWN_TREES = (delphes.TREE, skim.TREE, dst.TREE, nanoaod.TREE)
_BOOKKEEPING = {
    *("runs", "luminosityblocks", "metadata", "parametersets", "parentage"),
    *("sumweights", "sumpdfweights", "analysistracking"),
}
"""Trees beside the events, in lower case."""
_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple", "ROOT::Experimental::RNTuple")
_NO_TREE = ""
"""That of a Parquet file."""


class _OpenTree:
    """A tree that stays open for its next chunks."""

    def __init__(self, file: StoredFile, tree: str) -> None:
        self.store = _store(file, tree)
        self._schemas: list[tuple[Layout, Schema]] = []
        self._radii: dict[Catalogue, float] = {}

    def schema(self, layout: Layout) -> Schema:
        for known, schema in self._schemas:
            if known is layout or known == layout:
                return schema
        self._schemas.append((layout, schema_of(self.store.types, layout)))
        return self._schemas[-1][1]

    def reader(self, file: EventFile, start: int, stop: int) -> ChunkReader:
        return ChunkReader(self.store, start, stop, lambda: self.jet_radius(file))

    def jet_radius(self, file: EventFile) -> float:
        """Return the radius that the file records, or else the stated one, once it is checked."""
        if file.jet_radius.recorded:
            return file.jet_radius.recorded
        catalogue = self.schema(file.layout).catalogue
        if catalogue not in self._radii:
            radius = assumed_radius(file)
            first = self.reader(file, 0, min(GLANCE, file.entries))
            if jets := self.schema(file.layout).nested_jets:
                measure_radius(first.follow(jets)).check(radius, setting=RADIUS_SETTING)
            self._radii[catalogue] = radius
        return self._radii[catalogue]


_open_tree = functools.lru_cache(maxsize=OPEN_FILES)(_OpenTree)
when_closing(_open_tree.cache_clear)


def open_input(path: str, tree: str | None, layout: Layout) -> EventFile:
    """Open a ROOT or Parquet file, and return what is known of it before its events are read.

    Parameters
    ----------
    path
        A path or a URL.
    tree
        The name of the TTree or RNTuple. Without one, it is found in the file.
    layout
        The config's ``[files]``; for collision data its ``unweighted()`` form.

    """
    with blaming(path):
        stored = stored_file(path)
        tree = (
            _NO_TREE if stored.is_parquet else _find_tree(stored, tree or layout.ntuple.tree, tree)
        )
        opened = _open_tree(stored, tree)
        catalogue = opened.schema(layout).catalogue
        header = None
        if catalogue.format == skim.FORMAT:
            if stored.is_parquet:
                raise InputError("A skim cannot be Parquet, which has no place for its header.")
            header = skim.read_header(open_stored(stored))
            header.check_choices(layout)
        generated = (None, None) if stored.is_parquet else generated_in(path, header)
        file = EventFile(
            path,
            tree,
            opened.store.entries,
            parts=(),
            branches=(),
            header=header,
            generated=generated[0],
            layout=layout,
            generated_weights=generated[1],
            is_preselected=header.is_preselected if header else SKIM_WEIGHT in opened.store.types,
            jet_radius=recorded_radius(catalogue.format, header, layout),
            unidentified={
                name: steps.omitted
                for name, steps in catalogue.identification.items()
                if steps.omitted
            },
        )
        detector = header.detector if header else _detector(catalogue.format, opened, file)
        return dataclasses.replace(file, detector=detector)


def chunk_source(chunk: Chunk) -> BranchSource:
    """Return the events of a chunk of a file that :func:`open_input` has opened."""
    file = chunk.file
    with blaming(file.path):
        opened = _open_tree(stored_file(file.path), file.tree)
        reader = opened.reader(file, chunk.start, chunk.stop)
        return BranchSource(opened.schema(file.layout), reader, file.path)


def assumed_radius(file: EventFile) -> float:
    """Return the jets' radius by the file, or else by the config, or else the usual one."""
    return file.jet_radius.recorded or file.layout.jet_radius or JetCuts().radius


def jet_radius_in(file: EventFile) -> float:
    """Return the radius of a file's jets, or raise if their constituents contradict it."""
    with blaming(file.path):
        return _open_tree(stored_file(file.path), file.tree).jet_radius(file)


def bytes_per_event(file: EventFile, reads: Collection[Field]) -> float:
    """Return the uncompressed bytes that these columns and the weight read for each event."""
    with blaming(file.path):
        opened = _open_tree(stored_file(file.path), file.tree)
        branches = opened.schema(file.layout).branches_for(reads, identity=False)
        return sum(map(opened.store.size, branches)) / max(file.entries, 1)


def _store(file: StoredFile, tree: str) -> Store:
    if file.is_parquet:
        from .storage.parquet import parquet_store  # noqa: PLC0415 - pyarrow is slow to import.

        return parquet_store(file)
    content = open_stored(file)[tree]
    return TreeStore(file, content) if isinstance(content, uproot.TTree) else rntuple_store(content)


def _find_tree(file: StoredFile, preferred: str, stated: str | None) -> str:
    classes = open_stored(file).classnames(cycle=False)
    trees: list[str] = [name for name, kind in classes.items() if kind in _TREE_CLASSES]
    if stated:
        return stated if stated in trees else find_tree(file.path, [stated])
    if known := [name for name in (preferred, *_KNOWN_TREES) if name in trees]:
        return known[0]
    trees = [name for name in trees if name.rpartition("/")[2].lower() not in _BOOKKEEPING]
    if not trees or preferred:
        return find_tree(file.path, [preferred] if preferred else _KNOWN_TREES)
    if len(trees) > 1:
        raise InputError(
            f"The file has several trees: {', '.join(trees)}. Name one after the path, as in "
            f"FILE.root:{trees[0]}, or by tree under [files.ntuple] in the config."
        )
    return trees[0]


def _detector(format_name: str, opened: _OpenTree, file: EventFile) -> Detector:
    kinds = {delphes.FORMAT: delphes.kind_of_jets, nanoaod.FORMAT: nanoaod.kind_of_jets}
    kind = kinds.get(format_name)
    first = opened.reader(file, 0, min(GLANCE, file.entries)).arrays()
    return Detector(format_name, jets=kind(first, file.layout) if kind else "")
