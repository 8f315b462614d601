import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from spreading import cluster, toy  # noqa: F401

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors.errors import InputError
from rarefind.simulation.installation import find_delphes
from rarefind.workflow.embedded import read_listing

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def stock_delphes():
    return SEARCH.demo_datasets.with_name("delphes-ds-gamma.root")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's event files, which are not part of this repository."""
    folder = os.environ.get("RAREFIND_TEST_DATA")
    if not folder:
        pytest.skip("RAREFIND_TEST_DATA does not name a folder with third-party event files")
    return Path(folder)


@pytest.fixture(scope="session")
def delphes():
    try:
        return find_delphes()
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def rarefind():
    """Run `python run.py` as a user does, and check its exit code."""

    def run(*arguments, code=0, env=None):
        finished = subprocess.run(
            [sys.executable, ROOT / "run.py", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env={**os.environ, **(env or {})},
            check=False,
        )
        assert finished.returncode == code, finished.stderr
        assert "Traceback" not in finished.stderr
        return finished

    return run


@pytest.fixture(scope="session")
def demo_folder(rarefind, tmp_path_factory):
    """The output of `rarefind demo`, with a run folder for each search."""
    folder = tmp_path_factory.mktemp("demo")
    rarefind("demo", "--out", folder)
    return folder


@pytest.fixture(scope="session")
def quick_ds_run(rarefind, tmp_path_factory):
    """Run studies of ds-gamma in one folder, so that its one-epoch taggers are trained once."""
    folder = tmp_path_factory.mktemp("studies")
    embedded = read_listing(SEARCH.demo_datasets)
    quick = "[training]\nepochs = 1\ntrees = 20\n[transformer.training]\nepochs = 1\ntrees = 20\n"

    def run(*studies, datasets=None, config=""):
        (folder / "sets.json").write_text(json.dumps(embedded | (datasets or {})))
        (folder / "quick.toml").write_text(f"studies = {list(studies)}\n{quick}{config}")
        files = ["--datasets", folder / "sets.json", "--config", folder / "quick.toml"]
        rarefind("ds-gamma", *files, "--executor", "iterative", "--out", folder / "run")
        return folder / "run"

    return run


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Run the command line in this process, and return the one paragraph that it ends with."""
    from rarefind.workflow.cli import main  # noqa: PLC0415

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rarefind", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        assert ending.value.code == 2
        message = capsys.readouterr().err.splitlines()[-1]
        assert message.startswith("rarefind: ")
        return message

    return run
