import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from spreading import cluster, toy  # noqa: F401
from threadpoolctl import threadpool_limits

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.processors.errors import InputError
from rarefind.simulation.installation import find_delphes
from rarefind.workflow.cli import main
from rarefind.workflow.embedded import read_listing

ROOT = Path(__file__).parents[1]
SHARED_FIXTURES = ("demo_folder", "quick_ds_run", "cluster")
NO_EXECUTOR = {"config", "demo", "export", "inspect", "new", "svfit"}
EXECUTOR_OPTIONS = {"--executor", "--workers", "--scheduler"}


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share a costly fixture in one process, and start the longest first."""
    for item in items:
        shared = [name for name in SHARED_FIXTURES if name in item.fixturenames]
        item.add_marker(pytest.mark.xdist_group([*shared, item.path.stem][0]))
    items.sort(key=lambda item: [name not in item.fixturenames for name in SHARED_FIXTURES])


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the compiled expressions of the tests out of the user's cache."""
    with mock.patch.dict(os.environ, RAREFIND_CACHE=str(tmp_path_factory.mktemp("compiled"))):
        yield


@pytest.fixture(scope="session", autouse=True)
def _one_core():
    with threadpool_limits(1):
        yield


def in_this_process(arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["rarefind", *arguments]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return subprocess.CompletedProcess(arguments, ending.value.code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def rarefind():
    """Run a command and check its exit code.

    Starting Python takes seconds, so the command runs in this process, and without workers unless
    it asks for them. With an `env`, even an empty one, it is `python run.py` just as typed.
    """

    def run(*arguments, code=0, env=None):
        words = list(map(str, arguments))
        if env is None:
            spreads = words[0] not in NO_EXECUTOR and not EXECUTOR_OPTIONS & set(words)
            finished = in_this_process(words + ["--executor", "iterative"] * spreads)
        else:
            finished = subprocess.run(
                [sys.executable, ROOT / "run.py", *words],
                capture_output=True,
                encoding="utf-8",
                env={**os.environ, **env},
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
    # The other core runs other tests, and a second worker would compile every kernel again.
    rarefind("demo", "--out", folder, "--workers", 1, env={})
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
        rarefind("ds-gamma", *files, "--out", folder / "run")
        return folder / "run"

    return run


@pytest.fixture
def refusal():
    """Run the command line in this process, and return the one paragraph that it ends with."""

    def run(*arguments):
        finished = in_this_process(list(map(str, arguments)))
        assert finished.returncode == 2
        message = finished.stderr.splitlines()[-1]
        assert message.startswith("rarefind: ")
        return message

    return run
