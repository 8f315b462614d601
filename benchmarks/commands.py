"""Time the commands that have no peer, start included, on a small and a large input.

They use a demo, which is run once into results/bench.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from limits import workspace
from samples import EVENTS, FOLDER, repeated, simulated
from svfit import REFERENCE
from timing import rarefind

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.workflow.search import installed_searches

DEMO = FOLDER / "demo"
Case = tuple[str, list[object]]


def without_delphes(folder: Path) -> Iterator[Case]:
    """Yield the commands that need no event files."""
    yield "--help", ["--help"]
    yield "config", ["config", "ds-gamma"]
    yield "demo, nothing changed", ["demo", "--out", DEMO]
    for search in installed_searches():
        yield f"{search}, nothing changed", [search, "--out", DEMO / search]
    for bins in (1, 200):
        (path := folder / f"{bins}.json").write_text(json.dumps(workspace(bins)))
        yield f"limit, {bins} bins", ["limit", path]
    header, *pairs = REFERENCE.read_text().splitlines(keepends=True)
    for copies in (1, 1000):
        (path := folder / "pairs.csv").write_text(header + "".join(pairs) * copies)
        yield f"svfit, {len(pairs) * copies:,} pairs", ["svfit", path, "--out", folder / "m.csv"]
    for search in ("wprime", "ds-gamma"):
        yield f"export, {search}", ["export", DEMO / search, "--out", folder / search]


def with_delphes(folder: Path) -> Iterator[Case]:
    """Yield the commands that read event files."""
    skims = simulated()
    embedded = SEARCH.demo_datasets.with_name("delphes-ds-gamma.root")
    for events, stock in ((12, [embedded]), (len(skims) * EVENTS, list(skims))):
        listing, out = folder / "sets.json", folder / f"skims-{events}"
        listing.write_text(json.dumps({"events": [str(each.absolute()) for each in stock]}))
        yield f"skim, {events:,} events", ["skim", "--datasets", listing, "--out", out]
    for events in (10_000, 200_000):
        files = [DEMO / "ds-gamma", *repeated(skims.values(), events)]
        yield f"apply, {events:,} events", ["apply", *files, "--out", folder / "scores.parquet"]


if __name__ == "__main__":
    rarefind("demo", "--out", DEMO)
    with tempfile.TemporaryDirectory() as name:
        for cases in (without_delphes, with_delphes):
            for title, words in cases(Path(name)):
                print(f"{title}: {rarefind(*words)}", flush=True)
