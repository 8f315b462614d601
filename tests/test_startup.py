"""What keeps the commands quick must change no result."""

import cProfile
import os
import pstats
import shutil
import subprocess
import sys
from pathlib import Path

import awkward as ak
import nano_files
import numpy as np
import pytest
import uproot

from rarefind.processors import identity, trees
from rarefind.processors.files import inspect
from rarefind.processors.inputs import open_input
from rarefind.processors.layout import STOCK
from rarefind.workflow import processing
from rarefind.workflow.executors import Execution

SLOW_IMPORTS = {"dask", "matplotlib", "pandas", "torch"}
FEATURES_THEN_LIBRARIES = f"""
import sys
from rarefind.workflow.cli import app
app(["features", sys.argv[1], "--out", sys.argv[2]], standalone_mode=False)
assert not (loaded := {SLOW_IMPORTS} & set(sys.modules)), loaded

import coffea.processor, numba, vector
from rarefind.processors.jet_features import JetFeatures
assert isinstance(JetFeatures(), coffea.processor.ProcessorABC)
assert numba.njit(lambda arrow: arrow.rho)(vector.obj(x=3.0, y=4.0)) == 5
"""


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *arguments]
    finished = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_features_skips_the_slow_imports_which_still_work_afterwards(stock_delphes, tmp_path):
    python(FEATURES_THEN_LIBRARIES, stock_delphes, tmp_path / "jets.parquet")


def assert_read_as_by_plain_uproot(path):
    ours = trees.tree_branches(str(path), "Delphes", 2, 9)
    with uproot.open(path) as file:
        tree = file["Delphes"]
        assert set(ours) == set(tree.keys(full_paths=False))
        wanted = [*inspect(str(path), None).branches, "Jet", "Jet_size", "Jet.Tau[5]"]
        for name in wanted:
            assert ak.array_equal(ours[name], tree[name].array(entry_start=2, entry_stop=9)), name


def test_deferred_branches_hold_what_plain_uproot_reads(stock_delphes):
    assert_read_as_by_plain_uproot(stock_delphes)


def test_deferred_branches_of_an_older_delphes(reference_data):
    assert_read_as_by_plain_uproot(reference_data / "delphes-ttbar-2020.root")


@pytest.mark.parametrize(("few", "used"), [(12, "iterative"), (11, "futures")])
def test_only_a_small_job_goes_without_workers(stock_delphes, monkeypatch, few, used):
    monkeypatch.setattr(processing, "_FEW_EVENTS", few)
    with processing.opened(Execution(), [(str(stock_delphes), None)], (), STOCK) as (pool, files):
        assert [file.entries for file in files.values()] == [12]
        assert pool.execution.name == used


def test_kernels_are_cached_where_the_package_cannot_be_written(tmp_path):
    (package := tmp_path / "installed").mkdir()
    for name in ("identity.py", "jagged.py", "kernels.py"):
        shutil.copy(Path(identity.__file__).with_name(name), package)
    (package / "__pycache__").touch()  # Unlike permissions, this also stops root.
    code = (
        "import numpy, awkward; from installed import identity, kernels;"
        "identity.hash_events(numpy.zeros(1), awkward.Array([[1.0]]));"
        "kernel = kernels.compiled(identity._absorb.__wrapped__, (identity._mix,));"
        "print(len(kernel.stats.cache_hits))"
    )
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    assert [python(code, cwd=tmp_path, env=environment) for _ in range(2)] == ["0\n", "1\n"]


def test_a_wide_file_opens_with_less_work_than_a_ttree_in_plain_uproot(tmp_path):
    triggers = {f"HLT_path{number}": np.zeros(5, bool) for number in range(700)}
    content, calls = nano_files.branches([{}] * 5) | triggers, {}
    for kind in ("RNTuple", "TTree"):
        path = nano_files.write(tmp_path / f"{kind}.root", content, kind=kind)
        with cProfile.Profile() as profile:
            assert {"Tau_pt", *triggers} <= set(trees.tree_branches(path, "Events"))
            assert open_input(path, None, STOCK).entries == 5
        calls[kind] = pstats.Stats(profile).total_calls
    with cProfile.Profile() as profile, uproot.open(path) as file:
        assert set(triggers) <= set(file["Events"].keys())
    assert max(calls.values()) < pstats.Stats(profile).total_calls
