"""The manual: its examples and commands run, and its links lead somewhere."""

import gzip
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import nano_files
import pytest
import toy_lhe
from workspaces import one_bin, patch_set

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.workflow.analysis.running.reading import read_declaration
from rarefind.workflow.datasets import load_datasets
from rarefind.workflow.embedded import read_listing
from rarefind.workflow.search import installed_searches, load_search
from rarefind.workflow.settings import configured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DECLARED_PAGES = sorted((ROOT / "docs" / "declared").glob("*.md"))
RUN_ELSEWHERE = {
    "dimuon.toml": "declared/test_run_command.py",
    "z-jpsi-gamma.toml": "test_retarget.py",
    "hard-core": "test_tutorial.py",
    "--scheduler": "test_ds_gamma.py",
}


def blocks(language, pages=PAGES):
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in pages
        for index, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        )
    ]


COMMANDS = sorted(
    {
        shlex.join(shlex.split(line, comments=True)[1:])
        for block in blocks("sh")
        for line in block.values[0].splitlines()
        if line.startswith("rarefind ") and not any(name in line for name in RUN_ELSEWHERE)
    }
)


def write_stand_ins(search, demo_folder, stock_delphes, folder):
    """Write a small file for each name that the manual's commands use."""
    simulated = demo_folder / "d-radiative" / "samples" / "datasets.json"
    datasets = read_listing(simulated if search == "d-radiative" else SEARCH.demo_datasets)
    for study in ("rates", "tunes", "pileup") if search == "ds-gamma" else ():
        copy = shutil.copy(stock_delphes, folder / f"{study}.root")
        datasets[study] = {"files": [str(copy)], "metadata": {"study": study}}
    signals = patch_set(background := one_bin(1, 30, 30), "m500")
    contents = {
        **dict.fromkeys(("my-files.json", "datasets.json"), datasets),
        "workspace.json": one_bin(1, 30, 30),
        "other.json": one_bin(1, 35, 30),
        "background.json": background,
        "signals.json": signals,
    }
    if search != "simulate":
        (folder / "samples").mkdir()
        contents["samples/datasets.json"] = datasets
    for name, content in contents.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "settings.toml").write_text("jets.min_pt = 30")
    (folder / "table.csv").write_text(blocks("csv")[0].values[0])
    shutil.copy(ROOT / "tests" / "reference" / "svfit-kappa0.csv", folder / "events.csv")
    pair = {"Tau": [{"pt": 50, "phi": 0}, {"pt": 40, "phi": 2}]}
    nano_files.write(folder / "nanoaod.root", nano_files.branches([pair]))
    for name in ("events.root", "more.root"):
        shutil.copy(stock_delphes, folder / name)
    for name in ("taus.root", "more-taus.root"):
        shutil.copy(
            load_search("wprime").demo_datasets.with_name("wprime_3000.root"), folder / name
        )
    if search in {"apply", "export"}:
        shutil.copytree(demo_folder / "wprime", folder / "results" / "wprime")


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_run(
    command, rarefind, demo_folder, stock_delphes, tmp_path, monkeypatch, request
):
    """A search stops after a few events of its first stage; other tests run each one whole."""
    words = shlex.split(command)
    if words[0] in installed_searches():
        words += ["--preset", "demo", "--until", "select", "--max-chunks", 1, "--chunk-size", 200]
    elif words[:2] == ["simulate", "ds-gamma"]:
        request.getfixturevalue("delphes")
        words += ["--samples", "qq", "--events", 3]
    elif "--lhe" in words:
        request.getfixturevalue("delphes")
        decay = toy_lhe.event(pdg=32, mass=2500, products=(15, -15))
        text = toy_lhe.file_text([decay] * 3, beams="2212 2212 6500 6500")
        (tmp_path / words[words.index("--lhe") + 1]).write_bytes(gzip.compress(text.encode()))
    elif words[0] == "simulate":
        words += ["--samples", load_search(words[1]).preset("demo").samples[0].name, "--events", 20]
    write_stand_ins(words[0], demo_folder, stock_delphes, tmp_path)
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    assert rarefind(*words).stdout or set(tmp_path.rglob("*")) > before


@pytest.mark.parametrize("text", blocks("toml", [p for p in PAGES if p.stem != "adding-a-search"]))
def test_configs_suit_a_search(text, tmp_path, request):
    """The tutorial's are excerpts of its examples, which its own tests run."""
    search = "d-radiative" if "d-radiative" in request.node.name else "wprime"
    (tmp_path / "config.toml").write_text(text, "utf-8")
    defaults = load_search(search).preset("standard").settings
    assert configured(defaults, tmp_path / "config.toml") != defaults


@pytest.mark.parametrize("text", blocks("toml", DECLARED_PAGES))
def test_declarations_are_valid(text):
    """Most are excerpts, which need a variable beside them."""
    content = {"variables": {"mass": {"value": "1", "bins": [1, 0, 1]}}} | tomllib.loads(text)
    assert read_declaration(content).model_fields_set >= content.keys()


@pytest.mark.parametrize("text", blocks("json", [*PAGES, *DECLARED_PAGES]))
def test_dataset_lists_load(text, tmp_path):
    for name in re.findall(r'"([^"]*\.root)"', text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name.replace("*", "a")).touch()
    (tmp_path / "datasets.json").write_text(text)
    names = {
        dataset.name.partition("__")[0] for dataset in load_datasets(tmp_path / "datasets.json")
    }
    assert names == set(json.loads(text))


@pytest.mark.filterwarnings("ignore::Warning:(coffea|uproot)")
@pytest.mark.parametrize("code", blocks("python", [*PAGES, *DECLARED_PAGES]))
def test_python_examples_run_and_print(code, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [*PAGES, *DECLARED_PAGES], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
