"""Time an event file's way to jet arrays, beside a compiled loop and beside awkward + fastjet."""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import awkward as ak
import awkward_observables
import numpy as np
from samples import EVENTS, simulated
from timing import best_times

from rarefind.processors import files, trees
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.jet_variables import OBSERVABLES
from rarefind.processors.observables import jet_observables
from rarefind.processors.records import to_records
from rarefind.simulation.installation import find_delphes
from rarefind.workflow.startup import tune_process


def whole_file(path: Path) -> files.Chunk:
    """Open the file anew, as a first run does."""
    trees.close_all()
    file = files.inspect(str(path), JetFeatures().parts)
    return files.Chunk(file, 0, file.entries)


def to_arrays(path: Path) -> np.ndarray:
    """Compute the selected jets' images and observables, and return the latter."""
    rows = ak.flatten(files.process_chunk(JetFeatures(), whole_file(path))["observables"])
    return np.stack([ak.to_numpy(rows[name]) for name in OBSERVABLES], axis=1)


def compile_loop(folder: Path) -> Path:
    """Build the C++ peer with the compiler and the ROOT that come with Delphes."""
    delphes, program = find_delphes(), folder / "delphes_loop"
    run = functools.partial(subprocess.check_output, env=delphes.environment(), text=True)
    compiler = run(["root-config", "--cxx"]).strip()
    flags = run(["root-config", "--cflags", "--libs"]).split()
    source = Path(__file__).with_name("delphes_loop.cpp")
    run([compiler, "-O2", source, "-o", program, *flags, "-lDelphes", "-lEG"])
    return program


def time_loop(program: Path, path: Path, branches: str) -> float:
    """Return the compiled loop's seconds, if it agrees with us."""
    out, delphes = program.with_name("rows"), find_delphes()
    environment = delphes.environment() | {
        "ROOT_INCLUDE_PATH": os.fspath(delphes.prefix / "include")
    }
    printed = subprocess.check_output([program, path, out, branches], env=environment)
    theirs = np.fromfile(out).reshape(-1, len(OBSERVABLES))
    np.testing.assert_allclose(to_arrays(path), theirs, rtol=1e-4, atol=1e-4)
    return float(printed.split()[-1])


def time_kernels(path: Path) -> list[float]:
    """Return our seconds and the peer's for the observables of all jets in memory."""
    jets = to_records(files.read_chunk(whole_file(path)))["jets"]
    ours = ak.flatten(jet_observables(jets))
    for name, values in awkward_observables.observables(jets).items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-4, atol=1e-4, err_msg=name)
    return best_times(lambda: jet_observables(jets), lambda: awkward_observables.observables(jets))


def compare(work: str, own: float, peer_name: str, peer: float) -> None:
    """Print both times for an event."""
    own, peer = 1e6 * own / EVENTS, 1e6 * peer / EVENTS
    print(f"  {work} {own:.1f} us/event, {peer_name} {peer:.1f}: {peer / own:.2f}x", flush=True)


def profile(title: str, path: Path) -> None:
    """Print where the time goes."""
    steps = whole_file, lambda path: files.read_chunk(whole_file(path)), to_arrays
    totals = best_times(*(functools.partial(step, path) for step in steps))
    opening, reading, computing = 1e6 * np.diff([0, *totals]) / EVENTS
    print(f"  {title}: opening {opening:.1f}, reading {reading:.1f}, computing {computing:.1f}")


def time_files(program: Path, stock: Path, skim: Path) -> None:
    """Print the times for a Delphes file and its skim."""
    np.testing.assert_array_equal(to_arrays(skim), to_arrays(stock))
    from_stock, from_skim = best_times(lambda: to_arrays(stock), lambda: to_arrays(skim))
    for branches in ("all", "pruned"):
        loop = time_loop(program, stock, branches)
        compare("stock file", from_stock, f"compiled loop, {branches}", loop)
    compare("skim", from_skim, "stock file", from_stock)
    profile("stock file", stock)
    profile("skim", skim)
    own, peer = time_kernels(skim)
    compare("kernels", own, "awkward + fastjet", peer)


if __name__ == "__main__":
    tune_process()
    samples = simulated()
    with tempfile.TemporaryDirectory() as name:
        loop_program = compile_loop(Path(name))
        for pair in samples.items():
            print(f"{pair[0].parent.name}, {EVENTS:,} events")
            time_files(loop_program, *pair)
