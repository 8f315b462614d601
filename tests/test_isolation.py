"""Importing or running rarefind changes nothing in another library."""

import json
import subprocess
import sys

from spreading import environment
from workspaces import one_bin

PROGRAM = """
import ast, importlib, pkgutil, sys
from importlib.util import find_spec
from pathlib import Path

# What the libraries do to each other is not rarefind's doing, so they come first.
packages = [f"rarefind.{name}" for name in sys.argv[3:]]
ours = [
    module
    for package in packages
    for module in pkgutil.iter_modules(find_spec(package).submodule_search_locations, package + ".")
]
for folder in {module.module_finder.path for module in ours}:
    for source in Path(folder).rglob("*.py"):
        for node in ast.parse(source.read_bytes()).body:
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                exec(ast.unparse(node), {})
import numba
numba.njit(lambda: 0)()
import library_state
assert not [module.name for module in ours if module.name in sys.modules]
before = library_state.state()

for module in ours:
    importlib.import_module(module.name)
assert not (changes := library_state.changes(before)), changes

from rarefind.workflow.cli import app
app(["features", sys.argv[1], "--out", "jets.parquet"], standalone_mode=False)
app(["limit", sys.argv[2], "--out", "limit", "--executor", "iterative"], standalone_mode=False)
assert not (changes := library_state.changes(before)), changes

import rarefind, torch
with torch.random.fork_rng(devices=[]):
    of_torch = [torch.get_num_threads(), torch.backends.cudnn.deterministic, torch.rand(1)]
model = {"inputs": ["met.pt"], "folds": 3, "training": {"epochs": 1, "trees": 1}}
search = {
    "datasets": "example",
    "variables": {"met": {"value": lambda met: met.pt, "bins": [2, 0, 100]}},
    "models": {"score": model},
    "processes": {"signal": "zprime"},
    "luminosity": 1,
}
rarefind.run(search, executor="iterative", until="fill")
assert of_torch == [torch.get_num_threads(), torch.backends.cudnn.deterministic, torch.rand(1)]
assert not (changes := library_state.changes(before)), changes

import pickle
from rarefind.workflow import executors, worker
assert worker.run_task({}, pickle.dumps(int)) == 0
with executors.start(executors.Execution("dask", 1)):
    pass
assert not (changes := library_state.changes(before)), changes
"""
FOLDERS = ("analyses", "models", "processors", "simulation", "stats", "workflow")


def test_importing_and_running_change_no_library(stock_delphes, tmp_path):
    (tmp_path / "w.json").write_text(json.dumps(one_bin(1, 30, 30)))
    finished = subprocess.run(
        [sys.executable, "-c", PROGRAM, stock_delphes, "w.json", *FOLDERS],
        cwd=tmp_path,
        env=environment() | {"MPLBACKEND": "svg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
