"""Reading a search's file: the lines of mistakes, overlays, and the copy in the run folder."""

import random
import re
import tomllib

import pytest

from rarefind.processors.errors import InputError
from rarefind.workflow.analysis.running.example import EXAMPLE_TEXT
from rarefind.workflow.analysis.running.key_lines import key_lines
from rarefind.workflow.analysis.running.reading import read_declaration
from rarefind.workflow.analysis.running.writing import declaration_toml

LEAST = '[variables]\nmet = {value = "met.pt", bins = [4, 0, 100]}\n'
AWKWARD = '''# [not.a.table] "open quote
a = """
b = 1 ""
[c] \\""" """" # comment
"quoted.key" . 'x y' = 1979-05-27 07:32:00
list = [ # ]
  1.5e3, "]",

  {deep.er = [{k = '#'}]},
]
[[rows]]
n = \'\'\'
it's\'\'\'
[[rows]]
[rows.inner]
n = 2
[ last ]
"\\u00e9" = {}
'''


def test_keys_are_found_behind_every_kind_of_value():
    assert key_lines(AWKWARD.replace("\n", "\r\n")) == (lines := key_lines(AWKWARD))
    assert lines["quoted.key", "x y"] == 5
    assert [lines["list", index] for index in range(3)] == [7, 7, 9]
    assert lines["list", 2, "deep", "er", 0, "k"] == 9
    assert (lines["rows", 0, "n"], lines["rows", 1], lines["rows", 1, "inner", "n"]) == (12, 14, 16)
    assert lines["last", "é"] == 18
    assert set(lines) == set(places(tomllib.loads(AWKWARD)))


def places(value, place=()):
    items = value.items() if isinstance(value, dict) else ()
    for step, item in enumerate(value) if isinstance(value, list) else items:
        yield (*place, step)
        yield from places(item, (*place, step))


def test_the_walk_agrees_with_tomllib_on_damaged_files_that_stay_valid():
    draw, valid = random.Random(0), 0
    for _ in range(3000):
        at = draw.randrange(len(AWKWARD))
        text = (
            AWKWARD[:at] + draw.choice(["", *"\"'#\n[]{},. \\"]) + AWKWARD[at + draw.randrange(2) :]
        )
        try:
            content = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            continue
        valid += 1
        assert set(key_lines(text)) == set(places(content)), text
    assert valid > 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nwieght = 2\n" + LEAST, "line 2: wieght: Unknown key. Did you mean 'weight'?"),
        ('luminosity = "much"\n' + LEAST, "line 1: luminosity: Expected a number or a table"),
        ("[luminosity]\n2017 = 1\n2018 = -1\n" + LEAST, "line 3: luminosity.2018: This should"),
        (LEAST + "[cuts]\n'a b' = ['x']", "line 4: cuts.a b: Expected an expression in quotes;"),
        (LEAST + "[regions]\nsr.contrl = true", "line 4: regions.sr.contrl: Unknown key. Did you"),
        (LEAST + "[CUTS]\nx = []", "line 4: cuts.x: Expected"),
        (LEAST + "[variables.x]\nbins = [1, 0, 1]", "line 3: variables.x.value: This key is miss"),
        (LEAST + 'x = {value = "1", bins = [1, 0]}', "line 3: variables.x.bins: The list is too"),
        (LEAST + 'x = {value = "1", edges = [2, 1]}', "line 3: variables.x: The edges must rise"),
        (LEAST + 'x = "met.pt"', "line 3: variables.x: Expected a table, as in"),
        (LEAST + "luminosity = 3", "line 3: variables.luminosity: This key belongs at the top"),
        (LEAST + "[processes]\ntitle = 'x'", "line 4: processes.title: This key belongs at the"),
        (LEAST + '[define]\n"my jets" = "jets"', "line 4: define.my jets: Expressions must"),
        (LEAST + '[define]\nlambda = "jets"', "line 4: define.lambda: 'lambda' has a fixed"),
        (LEAST + '[define]\nevents = "jets"', "line 4: define.events: 'events' has a fixed"),
        (LEAST + '[models.2nd]\ninputs = ["met"]', "line 3: models.2nd: Expressions must"),
        (LEAST + '[models.a]\ninputs = [\n"met",\n[]]', "line 6: models.a.inputs.1: Expected an"),
        (LEAST + '[cuts]\nx = "<Python function f>"', "line 4: cuts.x: The run had a Python"),
        ("title = 'x'", "variables: This key is missing, as in"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line(text, message, tmp_path):
    (file := tmp_path / "search.toml").write_text(text)
    with pytest.raises(InputError, match=r"^\S*search.toml[,:] " + re.escape(message)) as error:
        read_declaration(file)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = “x”", "line 1.*straight quotes"),
        ('title =\xa0"x"', "line 1.*no-break spaces"),
        ('[cuts]\ntwo muons = "1"', "line 2.*key with spaces"),
        ('[define]\na = "1"\na = "2"\n', "line 3.*only once"),
        ('[variables]\nx = {value = "1",\nbins = [1, 0, 1]}', "line 2.*on one line"),
        ('title = "$\\mu$"', "line 1.*single quotes"),
    ],
)
def test_what_is_not_toml_is_explained(text, message, tmp_path):
    (file := tmp_path / "search.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read_declaration(file)


def test_a_file_saved_on_windows_is_the_same_search(tmp_path):
    text = EXAMPLE_TEXT.read_text("utf-8")
    (tmp_path / "a.toml").write_text(text, "utf-8")
    (tmp_path / "b.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert read_declaration(tmp_path / "a.toml") == read_declaration(tmp_path / "b.toml")


def test_the_written_settings_are_the_same_search_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "search.toml").write_text(
        'title = "a \\"b\\" \\\\ \\u007f\\n😀"\ndatasets = "files.json"\nluminosity.2018 = 1e-7\n'
        'events.luminosity_mask = "golden.json"\n'
        '[define]\nz = "jets"\ny = {data = "1", 2018 = "2"}\nx = "z"\n'
        '[cuts]\n"a.b μ" = true\n[regions]\nb = "1"\na = {}\n'
        f"[models.score]\ninputs = {[f'met.pt + {n}' for n in range(20)]}\ntraining.epochs = 2\n"
        '[samples.s]\npythia = """\nHardQCD:all = on\n"""\nevents = 1\n' + LEAST,
        "utf-8",
    )
    monkeypatch.chdir(tmp_path / "work")
    declaration = read_declaration("search.toml")
    (tmp_path / "copy.toml").write_text(declaration_toml(declaration), "utf-8")
    monkeypatch.chdir(tmp_path)
    copy = read_declaration("copy.toml")
    assert copy.model_dump_json() == declaration.model_dump_json()  # This holds the order too.
    assert copy.locate("sf.json") == tmp_path / "work" / "sf.json"
    assert copy.datasets == str(tmp_path / "work" / "files.json")


def test_an_overlay_changes_single_keys_and_is_blamed_for_its_own(tmp_path):
    search, overlay = tmp_path / "search.toml", tmp_path / "other" / "overlay.toml"
    search.write_text(LEAST + '[cuts]\na = "1"\nb = "2"')
    overlay.parent.mkdir()
    overlay.write_text(
        'datasets = "x.json"\nvariables.met.edges = [1, 2]\n[cuts]\nc = "4"\na = "3"'
    )
    changed = read_declaration(search, overlay)
    assert list(changed.cuts.items()) == [("a", "3"), ("b", "2"), ("c", "4")]
    assert changed.variables["met"].model_dump(exclude_defaults=True) == {
        "value": "met.pt",
        "edges": (1, 2),
    }
    assert (changed.datasets, changed.folder) == (str(overlay.with_name("x.json")), str(tmp_path))
    overlay.write_text("\n\nvariables.met.lable = 'x'")
    with pytest.raises(InputError, match=r"overlay.toml, line 3: .* Did you mean 'label'"):
        read_declaration(search, overlay)
