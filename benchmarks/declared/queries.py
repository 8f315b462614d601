"""Time the ADL benchmark queries beside coffea, RDataFrame and uproot's bare read.

python -m benchmarks.declared.queries [--rounds N] [--compression lzma] [q1 ... q8]
"""

import argparse
import os
import statistics
import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import hist
import numpy as np
import uproot

from . import coffea_queries, rdataframe, runs
from .event_files import COMPRESSIONS, FOLDER, two_sizes

EXAMPLES = Path(__file__).parents[2] / "examples"
_LEPTONS = "(Muon|Electron)"
BRANCHES = {
    "q1": "MET_pt",
    "q2": "Jet_pt",
    "q3": "Jet_(pt|eta)",
    "q4": "Jet_pt|MET_pt",
    "q5": "Muon_.*|MET_pt",
    "q6": "Jet_.*",
    "q7": f"(Jet|{_LEPTONS})_(pt|eta|phi)",
    "q8": f"{_LEPTONS}_.*|MET_.*",
    "dimuon": "Muon_.*",
}
"""Those that each query needs."""
PEERS = ("coffea", "RDataFrame")


def bare_read(query: str, files: Sequence[Path]) -> None:
    """Read a query's branches with uproot, and do nothing with them."""
    wanted = f"/^({BRANCHES[query]})$/"
    for path in files:
        with uproot.open(path, array_cache=None) as file:
            for _ in file["Events"].iterate(
                filter_name=wanted, step_size=coffea_queries.CHUNK_SIZE
            ):
                pass


def axes_of(search: Path) -> dict[str, hist.axis.Regular]:
    """Return the axes of a search's variables, for the coffea peer."""
    variables = tomllib.loads(search.read_text("utf-8"))["variables"]
    return {
        name: hist.axis.Regular(
            *variable["bins"], transform=hist.axis.transform.log if variable.get("log") else None
        )
        for name, variable in variables.items()
    }


def compare(query: str, search: Path, *sizes: object) -> float:
    """Check and print a query's times, and return how many times as fast it is as the best peer.

    ``sizes`` are the later arguments of :func:`.further_microseconds`.
    """
    filled: dict[str, dict[str, np.ndarray]] = {peer: {} for peer in PEERS}

    def in_coffea(files: Sequence[Path]) -> None:
        histograms = coffea_queries.fill(getattr(coffea_queries, query), axes_of(search), files)
        filled["coffea"] = {name: bins.values(flow=True) for name, bins in histograms.items()}

    works = {"rarefind": partial(runs.fill, search), "coffea": partial(runs.seconds, in_coffea)}
    if rdataframe.is_installed():
        works["RDataFrame"] = partial(rdataframe.fill, query, histograms=filled["RDataFrame"])
    works["uproot's read"] = partial(runs.seconds, bare_read, query)
    times = runs.further_microseconds(works, *sizes)
    peers = [peer for peer in PEERS if peer in works]
    for name, histogram in runs.last_filled().histograms.items():
        for peer in peers:
            ours = histogram.values(flow=True)[0, 0, 0]
            runs.check_equal(ours, filled[peer][name], f"{name} of {query} in {peer}")
    ratio = min(times[peer] for peer in peers) / times["rarefind"]
    listed = ", ".join(f"{name} {microseconds:.3f}" for name, microseconds in times.items())
    print(f"{query}, µs an event: {listed}; {ratio:.2f}x", flush=True)
    return ratio


def time_duplicates(*sizes: object) -> None:
    """Print the time of the first query with the default search for duplicates."""
    text, search = (EXAMPLES / "adl" / "q1.toml").read_text("utf-8"), FOLDER / "duplicates.toml"
    search.write_text(text.partition("[events]")[0], "utf-8")
    (time,) = runs.further_microseconds({"": partial(runs.fill, search)}, *sizes).values()
    print(f"q1 with remove_duplicates = true, µs an event: {time:.3f}", flush=True)


def compare_on_real_data(path: Path, rounds: int) -> None:
    """Time the dimuon spectrum. The time of the file's first events is subtracted."""
    first, start = FOLDER / "first-dimuons.root", 1000
    with uproot.open(path) as whole, uproot.recreate(first) as file:
        muons = whole["Events"].arrays(filter_name="Muon_*", entry_stop=start, how="zip").Muon
        file.mktree("Events", {"Muon": muons.type.content}).extend({"Muon": muons})
        events = whole["Events"].num_entries - start
    compare("dimuon", EXAMPLES / "cms-dimuon.toml", [first], [path], events, rounds)


def main() -> None:
    """Print a row for each query, and the geometric mean."""
    parser = argparse.ArgumentParser()
    parser.add_argument("queries", nargs="*", default=[f"q{number}" for number in range(1, 9)])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, default=2, help="of a million events each")
    parser.add_argument("--compression", choices=COMPRESSIONS, default="zlib")
    options = parser.parse_args()
    if rdataframe.is_installed():
        rdataframe.build()
    else:
        print(f"RDataFrame is left out, since {rdataframe.PREFIX} holds no ROOT.")
    sizes = *two_sizes(options.files, options.compression), options.rounds
    ratios = [compare(name, EXAMPLES / "adl" / f"{name}.toml", *sizes) for name in options.queries]
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}x; least: {min(ratios):.2f}x")
    time_duplicates(*sizes)
    if folder := os.environ.get("RAREFIND_TEST_DATA"):
        compare_on_real_data(Path(folder, "cms-dimuon-2012.root"), 3 * options.rounds)


if __name__ == "__main__":
    main()
