"""``rarefind skim``: each file of a dataset JSON as skims, with a dataset JSON of its own."""

import hashlib
import json
from pathlib import Path
from typing import Any

from ..processors import skim
from ..processors.cuts import Section
from ..processors.event_settings import EventSettings, Variations
from ..processors.files import Chunk, choices_of, read_chunk
from ..processors.layout import Layout
from ..processors.paths import fingerprint
from ..processors.tasks import as_finished, remove_leftovers, write_atomically
from .config_sections import read_sections
from .datasets import Dataset, load_datasets
from .executors import Execution
from .processing import Source, opened
from .progress import track
from .run_folder import DATASETS, exclusive, publish, refuse_foreign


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
    sources = [file for dataset in datasets for file in dataset.files]
    keep = (*settings.events.branches, *settings.variations.branches)
    with (
        exclusive(out),
        opened(execution, sources, None, settings.files, keep=keep) as (pool, files),
    ):
        remove_leftovers(out / "skims")
        # A skim's header covers its whole file, so a skim is copied in one piece.
        chunks = {
            source: [Chunk(file, 0, file.entries)]
            if file.header
            else file.chunks(execution.chunk_size)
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
    content = f"{sorted(file.parts)}/{file.layout.model_dump_json(exclude={'mix_detectors'})}"
    key = f"{file.path}/{fingerprint(file.path)}/{chunk.start}/{chunk.stop}/{content}"
    return f"skims/{hashlib.sha256(key.encode()).hexdigest()[:16]}.root"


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
