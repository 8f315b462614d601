"""``rarefind new``, ``rarefind run`` and their Python forms, as a user calls them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import uproot
from spreading import environment

import rarefind as package
from rarefind.workflow.analysis.running.example import EXAMPLE_DATASETS
from rarefind.workflow.analysis.running.reading import read_declaration

MANUAL = Path(__file__).parents[2] / "docs" / "declared"
SEARCH = '[variables]\nx = {value = "events.x", bins = [2, 0, 100]}\n'
QUICK = ("--datasets", "files.json", "--until", "check")
SCRIPT = """
import sys
from pathlib import Path
import rarefind

with open("starts", "a") as starts:
    starts.write("once ")
factor = 2
search = {"variables": {"x": {"value": lambda events: factor * events.x, "bins": [2, 0, 100]}}}
run = rarefind.run(
    search, {"data": [Path("x.root")]}, "out", executor=sys.argv[1], workers=1, chunk_size=30
)
assert __spec__ is None
print(*run.histograms["all"]["x"]["data", "nominal", :].values())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with uproot.recreate("x.root") as file:
        file.mktree("Events", {"x": np.float64}).extend({"x": np.arange(80.0)})
    Path("files.json").write_text('{"data": ["x.root"]}')
    Path("a.toml").write_text(SEARCH)
    return tmp_path


def test_the_example_runs_to_a_limit_and_says_whose_data_it_has(folder, rarefind, refusal):
    rarefind("new", "dimuon.toml")
    assert "exists already" in refusal("new", "a.toml")
    assert Path("a.toml").read_text() == SEARCH
    assert "example data" in rarefind("run", "dimuon.toml").stderr
    run = package.open(folder / "results" / "dimuon")
    assert "example data" in run.results["title"]
    assert "example data" in (run.folder / "index.html").read_text("utf-8")
    limits = run.results["limits"]
    assert {limit["method"] for limit in limits.values()} == {"asymptotic"}
    assert limits["zprime_600"]["observed"] is None
    # Counting in the peak's bin excludes about two standard deviations of its background.
    peak = run.histograms["signal"]["mass"][:, "nominal", 600j]
    counted = 2 * peak["dy"].value ** 0.5 / peak["zprime_600"].value * limits["zprime_600"]["xsec"]
    assert 0.9 < limits["zprime_600"]["expected"][2] / counted < 1.6


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (MANUAL / page).read_text("utf-8"), re.DOTALL)[1]


@pytest.mark.usefixtures("folder")
def test_the_tutorial_reaches_an_observed_limit(rarefind):
    Path("mine.toml").write_text(block("tutorial.md", "toml"), "utf-8")
    Path("files.json").write_text(listing := block("tutorial.md", "json"))
    sources = ("pseudo_data", "dy_350", "dy_700", "ttbar_600", "zprime_500", "zprime_700")
    for entry, name in zip(json.loads(listing).values(), sources, strict=True):
        (path := Path(entry["files"][0].replace("*", "a"))).parent.mkdir(exist_ok=True)
        shutil.copy(EXAMPLE_DATASETS.with_name(f"{name}.root"), path)
    rarefind("run", "mine.toml", "--datasets", "files.json", "--unblind")
    limits = package.open("results/mine").limits
    assert list(limits.mass) == [500, 700]
    assert (limits.observed / limits.expected).between(0.3, 3).all()


@pytest.mark.usefixtures("folder")
def test_the_manuals_program_runs(capsys):
    exec(block("python.md", "python"), {})
    assert "ttbar" in capsys.readouterr().out


def test_the_example_data_replace_no_real_result(folder, rarefind, refusal):
    rarefind("run", "a.toml", "--datasets", "files.json")
    Path("a.toml").write_text(f'datasets = "example"\n{SEARCH}')
    assert "holds the results of a full run" in refusal("run", "a.toml")
    assert "example" not in package.open(folder / "results" / "a").results["title"]


@pytest.mark.usefixtures("folder")
def test_a_run_folder_belongs_to_one_search_and_runs_again(rarefind, refusal, monkeypatch):
    rarefind("run", "a.toml", "--datasets", "files.json", "--out", ".", "--seed", 3)
    assert json.loads(Path("provenance.json").read_text())["search"] == "run"
    Path("b.toml").write_text(SEARCH.replace("x =", "y ="))
    assert "another search" in refusal("run", "b.toml", *QUICK, "--out", ".")
    Path("b.toml").write_text(SEARCH)
    assert "will replace" in rarefind("run", "b.toml", *QUICK, "--out", ".").stderr
    settings = Path("settings.toml").read_bytes()
    monkeypatch.chdir("stages")
    assert " ...\n" not in rarefind("run", "../settings.toml").stderr
    assert Path("../settings.toml").read_bytes() == settings
    assert read_declaration("../settings.toml").seed == 3


@pytest.mark.usefixtures("folder")
def test_only_the_option_unblinds(rarefind):
    Path("a.toml").write_text(f'unblind = true\n{SEARCH}[regions]\nlow = "x < 10"')
    assert "unblind is ignored" in rarefind("run", "a.toml", "--datasets", "files.json").stderr
    assert "low" not in package.open("results/a").histograms
    assert not package.processor("a.toml").declaration.unblind
    with pytest.raises(package.InputError, match="True or False"):
        package.run("a.toml", "files.json", unblind="no")
    run = package.run("a.toml", "files.json", unblind=True)
    assert run.histograms["low"]["x"]["data", "nominal", :].sum().value == 10
    assert not package.processor(run.folder).declaration.unblind


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--datasets"),
        (("--preset", "demo"), "--preset is for the installed searches"),
        (("--study", "rates"), "--study is for the installed searches"),
        (("--until", "fil"), "Did you mean 'fill'"),
        ((*QUICK, "--unblind", "--max-chunks", 1), "cannot be unblinded"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, message, refusal):
    assert message in refusal("run", "a.toml", *options)


@pytest.mark.usefixtures("folder")
def test_a_mistake_that_a_worker_finds_has_its_line(rarefind):
    Path("a.toml").write_text(SEARCH + '[cuts]\n\n"high x" = """\n1 < events.xx"""')
    said = rarefind("run", "a.toml", *QUICK, "--workers", 1, code=2).stderr
    assert "a.toml, line 5: cuts.high x: " in said
    assert re.search(r"1 < events\.xx\n +\^", said)
    assert "'x'" in said


@pytest.mark.parametrize("executor", ["futures", "dask"])
def test_a_plain_script_with_a_lambda_runs_once(executor, folder, refusal):
    Path("script.py").write_text(SCRIPT)
    finished = subprocess.run(
        [sys.executable, "script.py", executor],
        env=environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines()[-1] == "25.0 25.0"
    assert (folder / "starts").read_text() == "once "
    assert "had a Python function" in refusal("run", "out/settings.toml")


def test_importing_the_package_loads_nothing():
    program = "import sys, rarefind; assert not {'numpy', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert all(getattr(package, name) for name in package.__all__)
