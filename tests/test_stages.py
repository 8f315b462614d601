import importlib
import sys

import pytest

from rarefind.processors.errors import InputError
from rarefind.workflow import run_folder, sources
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.page import Page, Section, Table, render
from rarefind.workflow.search import Stage
from rarefind.workflow.settings import SearchSettings
from rarefind.workflow.stages import StageStore

STAGES = [
    Stage("first", "toy.first", settings=("seed",)),
    Stage("second", "toy.second", ("first",), ("unblind",), cross_sections=True),
]


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "toy"
    folder.mkdir()
    (folder / "__init__.py").write_text("ran = []")
    (folder / "helper.py").write_text("FACTOR = 2")
    body = "from . import ran\ndef run(stage):\n    ran.append(__name__[4:])\n"
    (folder / "first.py").write_text(body + "    stage.save(stage.settings.seed)\n")
    (folder / "second.py").write_text("from .helper import FACTOR\n" + body)
    monkeypatch.syspath_prepend(tmp_path)
    yield folder
    for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
        del sys.modules[name]


def stages_that_run(package, *, xsec=1.0, fingerprint="a", stages=STAGES, **settings):
    import toy  # noqa: PLC0415

    toy.ran.clear()
    sources._read.cache_clear()  # noqa: SLF001
    datasets = [Dataset("x", (), "x", xsec=xsec)]
    store = StageStore(
        package.parent / "stages", SearchSettings(**settings), datasets, {"x": [fingerprint]}
    )
    for stage in stages:
        store.ensure(stage, lambda: None)
    return toy.ran


def test_a_change_redoes_exactly_the_stages_that_depend_on_it(package):
    assert stages_that_run(package) == ["first", "second"]
    assert stages_that_run(package, device="cpu") == []
    assert stages_that_run(package, unblind=True) == ["second"]
    assert stages_that_run(package, xsec=2.0) == ["second"]
    assert stages_that_run(package, seed=1) == ["first", "second"]
    assert stages_that_run(package, fingerprint="b") == ["first", "second"]
    (package / "helper.py").write_text("FACTOR = 3")
    assert stages_that_run(package) == ["second"]


def test_a_file_that_the_settings_name_is_part_of_the_key(package, tmp_path):
    stages, mask = (
        [Stage("first", "toy.first", settings=("seed", "events"))],
        tmp_path / "mask.json",
    )
    for text, redone in (("{}", ["first"]), (None, []), ('{"1": []}', ["first"])):
        if text:
            mask.write_text(text)
        assert stages_that_run(package, stages=stages, events={"luminosity_mask": mask}) == redone


def test_the_key_holds_all_code_and_data_that_a_stage_can_reach(package, tmp_path):
    (package / "first.py").write_text(
        "import pathlib, toy.deep.leaf\nfrom . import ran\n"
        "def run(stage):\n"
        "    import beside\n"
        "    (pathlib.Path(__file__).parent / 'tables' / f'{2018}.json').read_text()\n"
        "    ran.append('first')\n"
    )
    reached = ["toy/deep/__init__.py", "toy/deep/leaf.py", "toy/tables/2018.json", "beside.py"]
    for name in reached:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1")
    importlib.invalidate_caches()
    assert stages_that_run(package, stages=STAGES[:1]) == ["first"]
    (package / "notes.txt").write_text("Nothing reads this.")
    assert stages_that_run(package, stages=STAGES[:1]) == []
    for name in reached:
        (tmp_path / name).write_text("22")
        assert stages_that_run(package, stages=STAGES[:1]) == ["first"], name


def test_the_key_holds_the_versions_of_the_libraries_that_a_stage_imports(package, monkeypatch):
    (package / "helper.py").write_text("FACTOR = 2\ndef later():\n    import xgboost")
    assert stages_that_run(package) == ["first", "second"]
    versions = sources._versions  # noqa: SLF001
    assert versions("xgboost")
    upgraded = {"xgboost": ["99"]}
    monkeypatch.setattr(sources, "_versions", lambda name: upgraded.get(name) or versions(name))
    assert stages_that_run(package) == ["second"]


def test_the_key_holds_the_code_and_the_files_of_the_settings(package, tmp_path):
    source = (
        "import pathlib, pydantic\n"
        "class Tables(pydantic.BaseModel):\n    by_year: dict[str, list[pathlib.Path]]\n"
    )
    (package / "schema.py").write_text(source)
    (table := tmp_path / "table.txt").write_text("1")
    section = importlib.import_module("toy.schema").Tables(by_year={"2018": [table]})
    settings = SearchSettings().model_copy(update={"events": section})

    def folder():
        sources._read.cache_clear()  # noqa: SLF001
        store = StageStore(tmp_path / "stages", settings, [], {})
        store.ensure(Stage("second", "toy.second", settings=("events",)), lambda: None)
        return store.finished["second"]

    folders = {folder(), folder()}
    table.write_text("22")
    folders.add(folder())
    (package / "schema.py").write_text(source + "    def factor(self): return 2\n")
    assert len(folders | {folder()}) == 3


def test_a_stage_cannot_see_settings_outside_its_key_and_a_failed_one_is_redone(package):
    for _ in range(2):
        with pytest.raises(AttributeError, match="seed"):
            stages_that_run(package, stages=[Stage("first", "toy.first")])


def test_publishing_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run_folder.publish(tmp_path, {"a.txt": "1", "deep/b.txt": "2"})
    run_folder.publish(tmp_path, {"a.txt": "3"})
    with pytest.raises(InputError, match=r"notes\.txt was not written by rarefind"):
        run_folder.publish(tmp_path, {"notes.txt": "theirs"})
    contents = {path.name: path.read_text() for path in tmp_path.rglob("*.txt")}
    assert contents == {"notes.txt": "mine", "a.txt": "3"}


def test_a_second_run_on_a_folder_is_refused(tmp_path):
    with run_folder.exclusive(tmp_path), pytest.raises(InputError, match="another run"):  # noqa: SIM117
        with run_folder.exclusive(tmp_path):
            pass


def test_names_stay_text_in_a_page():
    table = Table("<b>", ["<b>"], [["<b>", "<b>"]])
    html = render(Page("<b>", ["<b>"], [Section("<b>", ["<b>"], [table])]))
    assert "<b>" not in html
    assert html.count("&lt;b&gt;") == 9
