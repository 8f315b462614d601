"""``rarefind features``: a Parquet row for each selected jet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..processors.cuts import JetCuts, Section
from ..processors.errors import InputError
from ..processors.files import Chunk
from ..processors.images import to_images
from ..processors.jagged import counts
from ..processors.jet_features import JetFeatures
from ..processors.tasks import atomically
from . import executors
from .executors import Execution
from .processing import inspect_all, process
from .search import DEMO_PRESET, installed_searches, load_search
from .settings import override, read_toml


class _FeatureSettings(Section):
    jets: JetCuts = JetCuts()


def jet_cuts(config: Path | None) -> JetCuts:
    """Return the ``[jets]`` of a config file, which may be a whole search's."""
    content = read_toml(config)
    if set(content) - {"jets"}:
        for name in installed_searches():
            known = type(load_search(name).preset(DEMO_PRESET).settings).model_fields
            content = {key: content[key] for key in content if key == "jets" or key not in known}
    return override(_FeatureSettings(), content, str(config)).jets


def write_features(
    paths: Sequence[str], out: Path, processor: JetFeatures, execution: Execution, *, images: bool
) -> int:
    """Write the jets of the files in their order, and return how many there are."""
    if out.suffix.lower() not in {".parquet", ".pq"}:
        raise InputError(f"--out {out}: the name must end in .parquet.")
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)} is listed twice.")
    with executors.start(execution) as pool, atomically(out) as temporary:
        files = inspect_all(pool, [(path, None) for path in paths], processor.parts)
        chunks = [chunk for path in paths for chunk in files[path].chunks(execution.chunk_size)]
        results = _in_order(chunks, process(pool, processor, chunks))
        tables = (_table(chunk, jets, images=images) for chunk, jets in results)
        first = next(tables)
        with pq.ParquetWriter(temporary, first.schema, use_dictionary=["file"]) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        return int(pq.read_metadata(temporary).num_rows)


def _in_order(
    chunks: list[Chunk], results: Iterator[tuple[Chunk, ak.Array]]
) -> Iterator[tuple[Chunk, ak.Array]]:
    arrived: dict[tuple[str, int], ak.Array] = {}
    for chunk in chunks:
        while (chunk.file.path, chunk.start) not in arrived:
            finished, rows = next(results)
            arrived[finished.file.path, finished.start] = rows
        yield chunk, arrived.pop((chunk.file.path, chunk.start))
    next(results, None)  # Lets the progress bar finish.


def _table(chunk: Chunk, by_event: ak.Array, *, images: bool) -> pa.Table:
    jets = ak.flatten(by_event)
    columns = {
        "file": pa.repeat(chunk.file.path, len(jets)),
        "event": np.repeat(np.arange(chunk.start, chunk.stop), counts(by_event)),
        "jet": ak.to_numpy(jets["index"]),
        **{name: ak.to_numpy(jets[name]) for name in ("pt", "eta", "phi")},
    }
    for group, prefix in (("observables", ""), ("truth", "truth_")):
        for name in jets[group].fields if group in jets.fields else ():
            columns[prefix + name] = ak.to_numpy(jets[group, name])
    if images:
        pixels = to_images(jets["deposits"])
        columns["image"] = pa.FixedSizeListArray.from_arrays(
            pixels.ravel(), np.prod(pixels.shape[1:])
        )
    return pa.table(columns)
