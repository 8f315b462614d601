"""``[samples]``: what is simulated, at which cross-section, and what Pythia would pass over."""

import gzip
import json
import math
from pathlib import Path

import pytest
import toy_lhe
import uproot

import rarefind as package
from rarefind.simulation import hepmc

HEAD = '[variables]\nmuons = {value = "count(muons)", bins = [3, 0, 3]}\n[samples.s]\n'
Z = '"WeakSingleBoson:ffbar2gmZ = on", "PhaseSpace:mHatMin = 60"'
Z_PRIME = '"NewGaugeBoson:ffbar2gmZZprime = on", "Zprime:gmZmode = 3"'


def pythia(*lines, more=""):
    return f"events = 5\n{more}\npythia = [\n" + ",\n".join(lines) + "]\n"


def muon_pairs(version, events, *, beam=6800, xsec=lambda number: 10 + number):
    """Return a HepMC file whose n-th event has the weight n + 1 and two muons of 100 GeV."""
    kind = {2: "IO_GenEvent", 3: "Asciiv3"}[version]
    lines = [f"HepMC::Version {version}.02.00", f"HepMC::{kind}-START_EVENT_LISTING"]
    for number in range(events):
        px, py = 100 * math.cos(number), 100 * math.sin(number)
        rows = [(2212, f"0 0 {sign * beam} {beam} 0.938 4") for sign in (1, -1)]
        rows += [(13 * sign, f"{sign * px} {sign * py} 0 100.0001 0.106 1") for sign in (1, -1)]
        if version == 2:
            lines += [f"E {number} -1 -1 -1 -1 0 0 1 1 2 0 1 {number + 1}", "U GEV MM"]
            lines += [f"C {xsec(number)} 0.1"] if xsec else []
            lines += ["V -1 0 0 0 0 0 2 2 0"]
            lines += [
                f"P {place} {code} {row} 0 0 {-(place < 3)} 0"
                for place, (code, row) in enumerate(rows, 1)
            ]
        else:
            lines += [f"E {number} 1 4", "U GEV MM", f"W {number + 1}"]
            lines += [f"A 0 GenCrossSection {xsec(number)} 0.1 -1 -1"] if xsec else []
            particles = [
                f"P {place} {-(place > 2)} {code} {row}"
                for place, (code, row) in enumerate(rows, 1)
            ]
            lines += [*particles[:2], "V -1 0 [1,2]", *particles[2:]]
    return "\n".join([*lines, f"HepMC::{kind}-END_EVENT_LISTING", ""])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.lhe").write_text(toy_lhe.file_text([toy_lhe.event(y=y / 9) for y in range(9)]))
    (tmp_path / "mu.hepmc").write_text(muon_pairs(2, 5))
    return tmp_path


@pytest.mark.parametrize(
    ("sample", "line", "message"),
    [
        (pythia('"HardQCD:al = on"'), 7, "Did you mean 'HardQCD:all'"),
        (pythia(Z, '"PartonLevel:MPI = of"'), 8, "Expected on or off"),
        (pythia(Z, '"PhaseSpace:mHatMax = 1 TeV"'), 8, "Expected a number"),
        (pythia(Z, '"SigmaProcess:alphaSvalue = 1.3"'), 8, "nothing above 0.25"),
        (pythia(Z, '"23:onIfAny = mu"'), 8, "Expected numbers"),
        (pythia(Z, '"99:m0 = 1"'), 8, "no such particle"),
        (pythia(Z, '"Beams:eCM = 8000"'), 8, "energy under [simulation]"),
        (pythia(Z, '"PhaseSpace:pTHatMin = 50"'), 8, "ignores this"),
        (pythia(Z, '"15:offIfAny = 11 13"'), 8, "Give the sample an xsec"),
        (pythia(Z, '"23:addChannel = 1 0.001 100 443 22"'), 8, "Give the sample an xsec"),
        (pythia(Z_PRIME, '"32:m0 = 5"'), 8, "Set 32:mMin too"),
        (pythia(Z_PRIME, '"32:mWidth = 1"'), 8, "doForceWidth"),
        (pythia('"23:onMode = off"'), 3, "no process"),
        (pythia(Z_PRIME, '"32:m0 = 900"', more="mass = 1000"), 5, "another mass"),
        (pythia(Z_PRIME, more="mass = [1, 2]"), 5, "same events"),
        (pythia(Z) + "[samples.t]\nprocess = 's'\n" + pythia(Z), 8, "count twice"),
        (pythia('"HardQCD:all = on"', more='lhe = "z.lhe"'), 7, "has the hard process"),
        (pythia('"24:onMode = off"', more='lhe = "z.lhe"'), 7, "no effect"),
        (pythia('"15:offIfAny = 11 13"', more='lhe = "z.lhe"'), 7, "Give the sample an xsec"),
        ('lhe = "absent.lhe"', 4, "There is no file"),
        ('hepmc = "z.lhe"', 3, "not HepMC"),
        ('hepmc = "mu.hepmc"\n[simulation]\nenergy = 8000', 3, "collide at 13600 GeV"),
    ],
)
def test_a_sample_that_would_not_be_what_it_says_is_refused(sample, line, message, folder, refusal):
    (folder / "a.toml").write_text(HEAD + sample)
    said = refusal("simulate", "a.toml")
    assert f"a.toml, line {line}: " in said
    assert message in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (muon_pairs(3, 5)[:-60], "not a whole HepMC file"),
        (muon_pairs(3, 2) * 2, "several files in one"),
        (muon_pairs(3, 2, xsec=None), "states no cross-section"),
        (muon_pairs(3, 2).replace(" -13 ", " 21 "), "do not end in hadrons"),
    ],
)
def test_an_unusable_hepmc_file_is_refused(text, message, folder, refusal):
    (folder / "mu.hepmc").write_text(text)
    (folder / "a.toml").write_text(HEAD + 'hepmc = "mu.hepmc"')
    assert message in refusal("simulate", "a.toml")


def test_a_wrong_expression_is_found_before_anything_is_simulated(folder, rarefind):
    (folder / "a.toml").write_text(HEAD.replace("count(muons)", "jets.tau11") + pythia(Z))
    said = rarefind("run", "a.toml", code=2).stderr
    assert "a.toml, line 2: " in said
    assert "'tau1'" in said
    assert not list(folder.rglob("*.root"))


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("name", ["examples/h-z-a.toml", "docs/declared/samples.md"])
def test_the_examples_pass_every_check_before_their_simulation(name, refusal, monkeypatch):
    text = (Path(__file__).parents[2] / name).read_text("utf-8")
    search = text.split("```")[1].removeprefix("toml") if "```" in text else text
    assert len(search.splitlines()) <= 50
    Path("a.toml").write_text(search, "utf-8")
    monkeypatch.setenv("RAREFIND_DELPHES", "nowhere")
    assert "Simulating needs Delphes" in refusal("run", "a.toml", "--executor", "iterative")


@pytest.mark.usefixtures("delphes")
@pytest.mark.parametrize("version", [2, 3])
def test_hepmc_events_keep_their_weights_and_cross_section(version, folder, rarefind, monkeypatch):
    monkeypatch.setattr(hepmc, "BATCH_SIZE", 4)
    monkeypatch.setattr(hepmc, "_BLOCK", 301)
    (folder / "mu.hepmc.gz").write_bytes(gzip.compress(muon_pairs(version, 7).encode()))
    (folder / "a.toml").write_text(HEAD + 'hepmc = "mu.hepmc.gz"\nevents = 6')
    rarefind("simulate", "a.toml", "--out", "made")
    entry = json.loads((folder / "made" / "datasets.json").read_text())["s"]
    events = uproot.concatenate([f"made/{file}:Skim" for file in entry["files"]])
    assert (len(entry["files"]), entry["metadata"]["xsec"]) == (2, 16)
    assert events.weight.to_list() == [1, 2, 3, 4, 5, 6]
    assert [pt for muons in events.muons_pt for pt in muons][:8] == pytest.approx(
        [100] * 8, rel=0.2
    )


@pytest.mark.usefixtures("delphes")
def test_a_run_simulates_once_and_only_what_its_datasets_lack(folder, rarefind):
    forced = 'lhe = "z.lhe"\nkfactor = 2\npythia = ["23:onMode = off", "23:onIfAny = 13"]\n'
    scan = pythia(Z_PRIME, '"32:m0 = {mass}"', more="mass = [500, 900.5]\nxsec = [3, 4]")
    parts = '[processes]\nsignal = "heavy"\nbackgrounds = ["s"]\n'
    text = f"luminosity = 10\n{parts}{HEAD}{forced}[samples.heavy]\n{scan}"
    (folder / "a.toml").write_text(text)

    def yields(*options, simulates):
        said = rarefind("run", "a.toml", *options).stderr
        assert ("events to go" in said) == simulates
        cutflow = package.open("results/a").results["cutflow"]
        return {process: rows["all events"]["yield"] for process, rows in cutflow.items()}

    # 3.37% of the Z bosons decay to muons.
    expected = {"s": 10 * 2 * 100 * 0.0337, "heavy_500": 30, "heavy_900p5": 40}
    assert yields(simulates=True) == pytest.approx(expected, rel=0.01)
    (folder / "a.toml").write_text(text.replace("[3, 4]", "5"))
    expected |= {"heavy_500": 50, "heavy_900p5": 50}
    assert yields(simulates=False) == pytest.approx(expected, rel=0.01)
    own = {"files": ["results/a/samples/skims/s/*.root"], "metadata": {"process": "s", "xsec": 7}}
    (folder / "own.json").write_text(json.dumps({"own": own}))
    mixed = yields("--datasets", "own.json", simulates=False)
    assert mixed == pytest.approx(expected | {"s": 70})
