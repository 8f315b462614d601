"""Time the jet kernels, and stock Delphes files to arrays, each beside its peer.

    python benchmarks/jets.py [DELPHES_FILE...]

Without files it takes the embedded one and, if Delphes is installed, 5,000 simulated dijet and
signal events each, which it keeps in results/bench.
"""

import sys
from pathlib import Path

import awkward as ak
import awkward_observables
import numpy as np
import uproot
from timing import best_times

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors import files, trees
from rarefind.processors.errors import InputError
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.observables import jet_observables
from rarefind.processors.records import to_records
from rarefind.workflow.executors import Execution
from rarefind.workflow.simulate import Order, simulate

CACHE = Path("results/bench")


def default_files() -> list[Path]:
    """Return the embedded Delphes file, and two larger ones if they can be simulated."""
    try:
        order = Order("ds-gamma", CACHE, samples=("ds_gamma", "qq"), events=5000, keep_delphes=True)
        simulate(order, Execution())
    except InputError as error:
        print(f"Only the small file is timed. {error}")
    embedded = SEARCH.demo_datasets.with_name("delphes-ds-gamma.root")
    return [embedded, *sorted(CACHE.glob("delphes/*/*.root"))]


def whole_file(path: Path) -> files.Chunk:
    """Open the file anew, as a first run does."""
    trees.close_all()
    file = files.inspect(str(path), JetFeatures().parts)
    return files.Chunk(file, 0, file.entries)


def time_kernels(path: Path) -> None:
    """Print the time for the 25 observables of all jets in memory."""
    jets = to_records(files.read_chunk(whole_file(path)))["jets"]
    ours = ak.flatten(jet_observables(jets))
    for name, values in awkward_observables.observables(jets).items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-4, atol=1e-4, err_msg=name)
    times = best_times(lambda: jet_observables(jets), lambda: awkward_observables.observables(jets))
    own, peer = (1e6 * each / len(jets) for each in times)
    print(f"  kernels {own:.1f} us/event, awkward + fastjet {peer:.1f}: {peer / own:.1f}x faster")


def time_file(path: Path) -> None:
    """Print the time from the file's name to observables and images, and that of reading alone."""
    chunk = whole_file(path)
    # Tower is listed for tower jets, but not read here, so the peer does not read it either.
    branches = [name for name in chunk.file.branches if not name.startswith("Tower")]

    def read_only() -> None:
        with uproot.open(path) as file:
            file["Delphes"].arrays(branches)

    def process() -> None:
        files.process_chunk(JetFeatures(), whole_file(path))

    process()
    own, peer = (1e6 * each / chunk.stop for each in best_times(process, read_only))
    print(f"  file to arrays {own:.1f} us/event, uproot alone {peer:.1f}: ratio {own / peer:.2f}")


if __name__ == "__main__":
    for each in [Path(name) for name in sys.argv[1:]] or default_files():
        print(f"{each.parent.name}/{each.name}: {whole_file(each).stop:,} events")
        time_kernels(each)
        time_file(each)
