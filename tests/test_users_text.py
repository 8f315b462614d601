"""A user's names stay text, wherever they are shown or stored, and settings stay values."""

import gzip
import html
import io
import json

import matplotlib.text
import numpy as np
import pytest
import uproot
import yaml
from pydantic import ValidationError
from rich.console import Console
from workspaces import modifier, sample, signal, workspace

from rarefind.analyses.ds_gamma.decay import Signal
from rarefind.processors.errors import InputError
from rarefind.simulation import cards, lhe
from rarefind.simulation.recipes import Batch, Collider, Sample
from rarefind.workflow import limit, progress
from rarefind.workflow.executors import Execution
from rarefind.workflow.figures import new_figure, plain
from rarefind.workflow.page import Page, Section, Table, render
from rarefind.workflow.wording import root_key

NAMES = [
    "<b>",
    "$x^$",
    r"\$x^$",
    "../up",
    "_hidden",
    "a/b",
    "a;1",
    "a:b",
    "[/red]",
    "{{1/0}}",
    "- x: #",
]


def test_a_page_shows_every_name_as_it_is():
    table = Table("<b>", NAMES, [NAMES])
    page = render(Page("<b>", NAMES, [Section(name, NAMES, [table], link=name) for name in NAMES]))
    assert "<b>" not in page
    assert all(f">{name}</p>" in html.unescape(page) for name in NAMES)


def test_a_legend_shows_every_name_as_it_is():
    axes = new_figure().subplots()
    for name in NAMES:
        axes.plot([], [], label=plain(name))
    shown = [each._preprocess_math(each.get_text()) for each in axes.legend().get_texts()]  # noqa: SLF001
    assert [(text.strip(), is_math) for text, is_math in shown] == [(name, False) for name in NAMES]


def test_each_name_has_a_histogram_of_its_own(tmp_path):
    names = [*NAMES, "a", "a%2Fb", "..", "τ"]
    with uproot.recreate(tmp_path / "a.root") as file:
        for index, name in enumerate(names):
            file[f"mass/{root_key(name)}"] = (np.array([float(index)]), np.array([0.0, 1]))
    with uproot.open(tmp_path / "a.root") as file:
        assert len(file["mass"].keys()) == len(names)
        found = [file[f"mass/{root_key(name)}"].values()[0] for name in names]
    assert found == list(range(len(names)))


def test_a_terminal_reads_no_markup(monkeypatch):
    terminal = Console(file=io.StringIO(), force_terminal=True, width=200)
    monkeypatch.setattr(progress, "console", terminal)
    with progress.track("[/red]", 1):
        pass
    assert "[/red]" in terminal.file.getvalue()


def test_the_report_of_a_workspace_with_such_names(tmp_path, monkeypatch):
    drawn, draw = set(), matplotlib.text.Text.draw
    monkeypatch.setattr(
        matplotlib.text.Text,
        "draw",
        lambda text, renderer: (drawn.add(text.get_text().strip()), draw(text, renderer)),
    )
    error = modifier("$y^$", "normsys", {"hi": 1.1, "lo": 0.9})
    backgrounds = [sample("_hidden", [50, 20], error), sample("<b>$x^$", [30, 30])]
    model = workspace({"../<b>$x^$": ([80, 50], signal([1, 9]), *backgrounds)})
    poi = "../<b> $z^$: #"
    (tmp_path / "in.json").write_text(json.dumps(model).replace('"mu"', json.dumps(poi)))
    test = limit.Test("cls", 0.95, 100, 0, limit.parse_smearing((), "gaussian"))
    out = tmp_path / "deep" / "out"
    source = limit.Source([tmp_path / "in.json"])
    limit.run_limit(source, test, out, Execution("iterative"), as_json=False)
    assert {"_hidden", r"<b>\$x^\$", r"\$y^\$"} <= drawn
    assert "<b>" not in (out / "index.html").read_text("utf-8")
    assert [each.name for each in out.parent.iterdir()] == ["out"]
    assert not any("<" in each.name for each in out.rglob("*"))
    table = yaml.safe_load((out / "hepdata" / "limit.yaml").read_text("utf-8"))
    assert table["dependent_variables"][0]["header"]["name"] == poi


@pytest.mark.parametrize(
    "end", ["\n", "\nRandom:seed = 1", "\r", "; x", "[pwd]", "$x", "{", '"', " ! x", "/../x", "é"]
)
def test_a_setting_cannot_leave_its_place_in_a_card(end):
    assert Signal(pythia=["431:onMode = off"])
    for build in (
        lambda: Signal(pythia=[f"431:onMode = off{end}"]),
        lambda: Collider(card=f"card{end}"),
        lambda: Collider(track_resolution=f"card{end}"),
        lambda: Collider(jet_algorithm=f"kt{end}"),
        lambda: Sample(name=f"a{end}", events=1, hard_process=()),
    ):
        with pytest.raises(ValidationError):
            build()


def test_no_path_and_no_label_enters_a_card(tmp_path):
    text = "<init>\n</init>\n<event>\n</event>\n"
    (path := tmp_path / "my [run] $x.lhe.gz").write_bytes(gzip.compress(text.encode()))
    [(events, content)] = lhe.split(path, 5, None)
    own = Sample(name="a", events=1, hard_process=(), metadata={"process": "[run] $x"})
    batch = Batch(sample=own, collider=Collider(), index=0, events=events, run_seed=0, lhe=content)
    assert "[run]" not in cards.pythia_card(batch) + cards.delphes_card(batch, stock_output=False)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        list(lhe.split(path, 5, None))
