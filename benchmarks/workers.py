"""Time ``rarefind features`` on two workers beside one. It needs two idle cores."""

import pyarrow.parquet as pq
from samples import FOLDER, repeated, simulated
from timing import compare_commands, rarefind

EVENTS = 1_000_000

if __name__ == "__main__":
    files = repeated(simulated(), EVENTS)
    outputs = {workers: FOLDER / f"jets-{workers}.parquet" for workers in (1, 2)}
    for executor in ("futures", "dask"):
        one, two = (
            rarefind("features", *files, "--out", out, "--executor", executor, "--workers", workers)
            for workers, out in outputs.items()
        )
        assert pq.read_table(outputs[1]).equals(pq.read_table(outputs[2]))
        compare_commands(f"{EVENTS:,} events, {executor}, two workers", two, "one", one)
