"""``rarefind skim``: each file of a dataset JSON as skims, with a dataset JSON of its own."""

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ..processors import ntuple, skim
from ..processors.cuts import Section
from ..processors.event_settings import EventSettings, Variations
from ..processors.files import Chunk, choices_of, read_chunk
from ..processors.layout import Layout
from ..processors.paths import fingerprint
from ..processors.tasks import as_finished, remove_leftovers, write_atomically
from .config_sections import read_sections
from .datasets import Dataset, load_datasets
from .executors import Execution
from .processing import Source, inspect_all, opened
from .progress import track
from .run_folder import DATASETS, exclusive, publish, refuse_foreign, refuse_inputs
from .sources import source_hash


class _SkimSettings(Section):
    files: Layout = Layout()
    events: EventSettings = EventSettings()
    variations: Variations = Variations()


def skim_datasets(
    listed: Path, out: Path, execution: Execution, config: Path | None = None
) -> Path:
    """Write the skims that the folder lacks, and return their dataset JSON."""
    datasets, settings = load_datasets(listed), read_sections(_SkimSettings(), config)
    refuse_foreign(out, [DATASETS])
    refuse_inputs(out, [listed])
    sources = [file for dataset in datasets for file in dataset.files]
    keep = (*settings.events.branches, *settings.variations.branches)
    with (
        exclusive(out),
        opened(execution, sources, None, settings.files.unweighted(), keep=keep) as (pool, files),
    ):
        # Only an ntuple is read differently if it is simulation.
        simulated = [
            source for dataset in datasets if not dataset.is_data for source in dataset.files
        ]
        ntuples = [source for source in simulated if files[source].detector.format == ntuple.FORMAT]
        if ntuples:
            files.update(inspect_all(pool, ntuples, None, settings.files, keep=keep))
        remove_leftovers(out / "skims")
        # A skim's header covers its whole file, so a skim is copied in one piece.
        chunks = {
            source: [Chunk(file, 0, file.entries)]
            if file.header
            else file.chunks(execution.fixed_chunk_size)
            for source, file in files.items()
        }
        pending = [
            each for own in chunks.values() for each in own if not (out / _name(each)).exists()
        ]
        with track("skimming", len(pending)) as advance:
            for chunk, content in as_finished(pool.executor, _skim, pending, pool.in_flight):
                pool.check_unchanged(chunk.file.path)
                write_atomically(out / _name(chunk), content)
                advance(1)
        earlier = json.loads((out / DATASETS).read_bytes()) if (out / DATASETS).exists() else {}
        listing = earlier | {dataset.name: _entry(dataset, chunks) for dataset in datasets}
        publish(out, {DATASETS: json.dumps(listing, indent=1)}, keep_others=True)
    return out / DATASETS


def _name(chunk: Chunk) -> str:
    file = chunk.file
    events = [file.path, fingerprint(file.path), file.tree, chunk.start, chunk.stop]
    layout = file.layout.model_dump(exclude={"mix_detectors"})
    reading = [sorted(file.parts), layout, file.layout.is_data, _readers_hash()]
    return f"skims/{hashlib.sha256(to_json([events, reading])).hexdigest()[:16]}.root"


@functools.cache
def _readers_hash() -> str:
    return source_hash(__name__)


def _skim(chunk: Chunk) -> bytes:
    file, columns = chunk.file, read_chunk(chunk)
    if file.header:
        return skim.to_bytes(columns, file.header)
    origin = {
        "format": file.detector.format,
        "jets": file.detector.jets,
        "file": Path(file.path).name,
        "tree": file.tree,
        "range": [chunk.start, chunk.stop],
    }
    header = skim.uncut_header(columns, origin)
    header.choices, header.generated = choices_of(chunk), _generated(chunk)
    header.is_preselected = file.is_preselected
    if file.generated_weights is not None:
        share = (chunk.stop - chunk.start) / file.entries if file.entries else 1
        header.generated_weights = file.generated_weights * share
    return skim.to_bytes(columns, header)


def _generated(chunk: Chunk) -> int | None:
    """Share out the file's generated events, so that its skims add up to them."""
    total, entries = chunk.file.generated, chunk.file.entries
    if total is None or not entries:
        return total
    return total * chunk.stop // entries - total * chunk.start // entries


def _entry(dataset: Dataset, chunks: dict[Source, list[Chunk]]) -> dict[str, Any]:
    return {
        "files": [_name(chunk) for source in dataset.files for chunk in chunks[source]],
        "treename": skim.TREE,
        "metadata": dataset.metadata(),
    }
