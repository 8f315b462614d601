"""Time the six-mode double-tag reconstruction, in memory and from a skim."""

import tempfile
from functools import partial
from pathlib import Path

from timing import best_times

from rarefind.analyses.d_radiative.samples import COLLIDER, SAMPLES
from rarefind.processors.bes3.double_tag import DoubleTag
from rarefind.processors.files import inspect, process_chunk, read_file
from rarefind.processors.records import to_records
from rarefind.simulation.bes3.batch import run_batch
from rarefind.simulation.bes3.recipes import CharmBatch

EVENTS = 20_000
TIMED = ("charged_pairs", "signal")

if __name__ == "__main__":
    processor = DoubleTag()
    for sample in (each for each in SAMPLES["demo"] if each.name in TIMED):
        batch = CharmBatch(sample=sample, collider=COLLIDER, index=0, events=EVENTS, run_seed=0)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "skim.root"
            path.write_bytes(run_batch(batch))
            file = inspect(str(path), processor.parts)
            in_memory, from_file = best_times(
                partial(processor.rows, to_records(read_file(file))),
                partial(process_chunk, processor, *file.chunks(EVENTS)),
            )
        print(
            f"{sample.name}: {EVENTS / in_memory:,.0f} events/s in memory, "
            f"{EVENTS / from_file:,.0f} from a skim"
        )
