"""Files that Delphes writes with its stock cards, and that ROOT's hadd merges."""

import subprocess

import awkward as ak
import numpy as np
import pytest
import uproot

from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, process_chunk, read_file
from rarefind.processors.layout import Layout
from rarefind.processors.photon_jet import PhotonJet
from rarefind.processors.records import to_records
from rarefind.processors.tau_candidates import TauCandidates

TOP_PAIRS = "Beams:eCM = 13000\nTop:gg2ttbar = on\nPartonLevel:MPI = off\n"
HIGGS_FACTORY = "Beams:idA = 11\nBeams:idB = -11\nBeams:eCM = 240\nHiggsSM:ffbar2HZ = on\n"
CANDIDATES = "add TreeWriter::Branch EFlowMerger/eflow ParticleFlowCandidate ParticleFlowCandidate"


@pytest.fixture(scope="module")
def simulate(delphes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    (folder / "cards").symlink_to(delphes.cards)
    for include in delphes.cards.glob("trackResolution*"):
        (folder / include.name).symlink_to(include)

    def run(program, *arguments):
        command = [delphes.program.with_name(program), *arguments]
        subprocess.run(
            command, cwd=folder, env=delphes.environment(), capture_output=True, check=True
        )

    def make(name, card, changes="", process=TOP_PAIRS, events=4):
        stock = f"cards/delphes_card_{card}.tcl"
        (folder / f"{name}.tcl").write_text(f"source {stock}\nset RandomSeed 1\n{changes}\n")
        (folder / f"{name}.cmnd").write_text(f"Main:numberOfEvents = {events}\n{process}")
        run("DelphesPythia8", f"{name}.tcl", f"{name}.cmnd", f"{name}.root")
        return str(folder / f"{name}.root")

    make.run = run
    return make


@pytest.fixture(scope="module")
def cms(simulate):
    return simulate("cms", "CMS", CANDIDATES)


def records(path, parts=None, **names):
    return to_records(read_file(inspect(path, parts, layout=Layout(delphes=names))))


def assert_constituents_make_the_jets(jets):
    """Energy scales and pileup corrections change a jet's pT, but hardly its direction."""
    members = jets.constituents
    total = ak.sum(members.pt * np.exp(1j * (members.phi - jets.phi)), axis=-1)
    assert ak.count(total) > 5
    assert ak.max(abs(np.angle(total))) < 0.03
    assert np.median(ak.flatten(abs(total) / jets.pt)) == pytest.approx(1, abs=0.15)


def test_tower_jets_and_a_lepton_collider(simulate, cms):
    atlas, idea = simulate("atlas", "ATLAS"), simulate("idea", "IDEA", process=HIGGS_FACTORY)
    for path, kind in ((atlas, "tower"), (idea, "particle-flow"), (cms, "particle-flow")):
        assert inspect(path, ()).detector.jets == kind
        assert_constituents_make_the_jets(records(path).jets)


def test_flow_candidates_give_what_the_three_collections_do(cms):
    hidden = dict.fromkeys(("eflow_tracks", "eflow_photons", "eflow_neutral_hadrons"), "Absent")
    expected = ak.ravel(records(cms, ["jets"]).jets)
    np.testing.assert_allclose(ak.ravel(records(cms, ["jets"], **hidden).jets), expected, atol=1e-5)


def test_a_collection_under_another_name(cms):
    with uproot.open(cms) as file:
        expected = file["Delphes/FatJet.PT"].array()
    assert records(cms, ["jets"], jets="FatJet").jets.pt.tolist() == expected.tolist()
    assert expected.tolist() != records(cms, ["jets"]).jets.pt.tolist()
    with pytest.raises(InputError, match=r"no branch MuonTight\.PT.*\[files\.delphes\]"):
        records(cms, ["leptons"], muons="MuonTight")


def test_a_pileup_card_serves_taus_and_says_what_jets_need(simulate, cms):
    simulate.run("root2pileup", "pool.pileup", cms)
    pileup = "set PileUpMerger::PileUpFile pool.pileup\nset PileUpMerger::MeanPileUp 0.1\n"
    stock = simulate("pileup", "CMS_PileUp", pileup)
    [chunk] = inspect(stock, TauCandidates(1).parts).chunks(10)
    assert len(process_chunk(TauCandidates(1), chunk)) == 4
    assert {"taus", "jets", "impact"} & set(inspect(stock, None).parts) == {"taus"}
    with pytest.raises(InputError, match="add Branch EFlowMerger/eflow ParticleFlowCandidate"):
        inspect(stock, ["jets"])
    mended = simulate("mended", "CMS_PileUp", pileup + CANDIDATES)
    assert_constituents_make_the_jets(records(mended).jets)


def test_files_merged_by_hadd_keep_their_events_and_one_may_be_empty(simulate, cms):
    other = simulate("other", "CMS", CANDIDATES, TOP_PAIRS + "Random:setSeed = on\nRandom:seed = 5")
    parts = [cms, simulate("empty", "CMS", CANDIDATES, events=0), other]
    simulate.run("hadd", merged := cms.replace("cms.root", "merged.root"), *parts)
    rows = [
        [process_chunk(PhotonJet(), chunk) for chunk in inspect(path, None).chunks(3)]
        for path in (merged, *parts)
    ]
    whole, *pieces = (ak.concatenate(each).tolist() for each in rows)
    assert [len(each) for each in pieces] == [4, 0, 4]
    assert whole == pieces[0] + pieces[2]
    assert len({row["identity"] for row in whole}) == 8
