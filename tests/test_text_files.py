"""Tables and configs as people save them, and the limits on their size."""

import gzip
import json
import time

import numpy as np
import pytest
from workspaces import modifier, one_bin, sample, signal, workspace

from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.processors.cuts import JetCuts, Section
from rarefind.processors.errors import InputError
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood
from rarefind.workflow.config_sections import read_sections
from rarefind.workflow.csv_table import TextTable
from rarefind.workflow.settings import configured
from rarefind.workflow.validation import read_json, read_user_file


@pytest.fixture
def write(tmp_path):
    def run(text, name="file", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding, newline="")
        return tmp_path / name

    return run


def numbers(path):
    table = TextTable.read(path, ["x", "y"])
    return np.column_stack([table.numbers("x"), table.numbers("y")]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.234,-0.5\n20,3e-2\n",
        "\ufeff X , Y \r\n 1.234 , -0.5 \r\n20,3E-02",
        'y,note,x\r-0.5,"a, b",1.234\r0.03,1;2,20\r',
        "sep=;\nx;y\n1,234;-0,5\n20;3,0E-02\n",
        "x;y\n1.234;-0.5\n20;0.03\n",
        'Fit of x, 12" apart;;\n\n;;\n;x;y;\n;1,234;-0,5;\n; ;;\n;20;0,03;\n;;;\n',
        "x\ty\n1,234\t-0,5\n\n20\t0,03\n",
        '"x", "y"\n"1,234", "-0,5"\n"20", "0,03"\n',
    ],
)
def test_every_dialect_gives_the_same_numbers(write, text):
    assert numbers(write(text)) == [[1.234, -0.5], [20, 0.03]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('x,y\n0.5,"1,234"\n', "Line 2 has y = '1,234', where ',' may mark decimals or thousands"),
        ("x\ty\n5\t1,234\n", "',' may mark decimals or thousands"),
        ("title\n\nx;y\n0,5;1.234\n", r"Line 4 has y = '1.234', where '\.' may mark"),
        ("x;y\n0,5;1.234,5\n", "'1.234,5', which must be a number"),
        ("x,y\n0,5,1,5\n", "do not fit the header"),
        ("x,y\nGeV,GeV\n", "Line 2 has x = 'GeV'"),
        ("x,z\n1,2\n", "needs the columns y"),
        ("x,y,X\n1,2,3\n", "'x' stands twice"),
        ("1,2\n", "must name the columns x,y"),
        ("", "must name the columns x,y"),
    ],
)
def test_a_doubtful_table_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        numbers(write(text))


def test_a_table_in_another_encoding_is_refused(write):
    with pytest.raises(InputError, match="Save it as CSV UTF-8"):
        numbers(write("x,y\n1,2\n", encoding="utf-16"))


class OnlyJets(Section):
    jets: JetCuts = JetCuts()


def test_a_config_in_any_letter_case(write):
    clean = '[jets]\nalgorithm = "kt"\nranges = [{variable = "m_jet", min = 1}]\n'
    clean += '[processes]\nquarks = "Light"\n[transformer.sizes]\nheads = 2\n'
    typed = '\ufeff[Jets]\r\nALGORITHM = " kT"\r\nRanges = [{Variable = "M_jet", Min = "1"}]\r\n'
    typed += '[Processes]\r\nQuarks = "Light"\r\n[Transformer.Sizes]\r\nHeads = 2'
    settings = configured(Settings(), write(typed))
    assert settings == configured(Settings(), write(clean))
    assert (settings.processes.quarks, settings.transformer.sizes.expansion) == ("Light", 2)
    assert read_sections(OnlyJets(), write(typed)).jets == settings.jets


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\nSeed = 2", "'seed' stands twice"),
        ("[jets]\nmin_pt = 25,5", "line 2.*decimal points"),
        ("unblind = True", "line 1.*true and false in lower case"),
        ("[jets]\nranges = [{variable = 'm_jet', mni = 1}]", "Did you mean 'min'"),
        ("[trial]\nchunk = 1", "Did you mean 'chunks'"),
        ("[limit]\ntoys = 1_000_001", "limit.toys.*1000000"),
        ("histograms = [{variable = 'm_jet', min = 0, max = 1, bins = 10_001}]", "bins.*10000"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
    ],
)
def test_a_doubtful_config_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        configured(Settings(), write(text))


def test_files_past_the_limit_are_refused_unread(tmp_path):
    with (tmp_path / "sparse.json").open("wb") as file:
        file.truncate(500_000_001)
    with pytest.raises(InputError, match=r"sparse\.json: .* limit of 500 MB"):
        read_json(tmp_path / "sparse.json")
    (packed := tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * 1_000_001))
    assert len(read_user_file(packed, megabytes=2)) == 1_000_001
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_user_file(packed, megabytes=1)
    packed.write_bytes(packed.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        read_json(packed)


def test_too_many_bins_or_toys_are_refused_at_once(refusal, write):
    ones = np.ones(6000)
    large = workspace({name: (ones, signal(ones), sample("b", ones)) for name in "ab"})
    started = time.process_time()
    with pytest.raises(StatsError, match="12,000 bins, and the limit is 10,000"):
        Likelihood(large)
    assert time.process_time() - started < 0.1
    path = write(json.dumps(one_bin(1, 1, 1)))
    assert "1,000,000" in refusal("limit", path, "--method", "toys", "--toys", 10**9)


def test_namesakes_and_nans_in_a_workspace_are_refused():
    twice = workspace({"a": ([9], signal([1]), sample("b", [4]), sample("b", [5]))})
    with pytest.raises(StatsError, match="2 samples of 'a' are named 'b'"):
        Likelihood(twice)
    twice = one_bin(1, 9, 9)
    twice["observations"].append({"name": "region", "data": [20]})
    with pytest.raises(StatsError, match="2 observations are named 'region'"):
        Likelihood(twice)
    lumi = {"name": "lumi", "auxdata": [1], "sigmas": [np.nan], "inits": [1], "bounds": [[0, 2]]}
    channel = ([9], signal([1]), sample("b", [9], modifier("lumi", "lumi")))
    with pytest.raises(StatsError, match="sigmas of 'lumi' hold a NaN"):
        Likelihood(workspace({"a": channel}, [lumi]))
