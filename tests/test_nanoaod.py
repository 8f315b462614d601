import json

import awkward as ak
import dask_awkward as dak
import nano_files as nano
import numpy as np
import pandas as pd
import pytest
import scalar_reference
import uproot
import vector
from coffea.nanoevents import BaseSchema, NanoAODSchema, NanoEventsFactory, PFNanoAODSchema

from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, process_chunk, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.layout import Layout
from rarefind.processors.observables import jet_observables
from rarefind.processors.photon_jet import PhotonJet
from rarefind.processors.readers import read_events
from rarefind.processors.records import branch_part, to_records
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.workflow.executors import Execution
from rarefind.workflow.features import feature_processor, write_features
from rarefind.workflow.skimming import skim_datasets
from rarefind.workflow.svfit import write_masses

COFFEA_WARNINGS = "ignore::Warning:(coffea|dask_awkward|uproot)"
TWO_PRONGS = [{"pt": 30.0, "phi": 0.01}, {"pt": 20.0, "phi": -0.01, "pdgId": 22}]
FORWARD = ({"eta": 1.0, "pt": 60.0}, [{"eta": 1.0, "pt": 60.0, "pdgId": -211}])
EVENTS = [
    nano.jet_event(({}, TWO_PRONGS), FORWARD, Photon=[{"phi": 3.0}]),
    {},
    nano.jet_event(FORWARD, Tau=[{"pt": 90.0}, {"pt": 200.0, "phi": 3.0, "decayMode": 10}]),
]


def records(path, parts, **choices):
    return to_records(read_file(inspect(str(path), parts, layout=Layout(nanoaod=choices))))


def rows(path, processor):
    file = inspect(str(path), processor.parts, layout=processor.layout)
    return ak.concatenate([process_chunk(processor, chunk) for chunk in file.chunks(7)])


@pytest.fixture
def written(tmp_path):
    def write(events, version=9, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.root"
        return nano.write(path, nano.branches(events, version=version), **options)

    return write


def skimmed(source, folder, config=None):
    (folder / "in.json").write_text(json.dumps({"sample": [str(source)]}))
    (folder / "skim.toml").write_text(config or "")
    execution = Execution("iterative", chunk_size=2)
    listing = skim_datasets(folder / "in.json", folder / "out", execution, folder / "skim.toml")
    files = json.loads(listing.read_text())["sample"]["files"]
    return [str(listing.parent / each) for each in files]


@pytest.mark.parametrize("kind", ["RNTuple", "flat RNTuple"])
def test_an_rntuple_gives_the_records_of_a_ttree(written, kind):
    tree, other = (
        inspect(written(EVENTS, kind=each, generated=[3]), None) for each in ("TTree", kind)
    )
    assert (other.parts, other.generated, other.detector) == (tree.parts, 3, tree.detector)
    assert to_records(read_file(other)).tolist() == to_records(read_file(tree)).tolist()
    pieces = [process_chunk(PhotonJet(), chunk) for chunk in other.chunks(1)]
    assert ak.concatenate(pieces).tolist() == rows(tree.path, PhotonJet()).tolist()


def test_a_file_without_events_gives_no_rows(written):
    path = written([])
    assert [len(rows(path, each)) for each in (PhotonJet(), TauCandidates(2))] == [0, 0]


@pytest.mark.parametrize(
    ("version", "name", "loose", "medium"),
    [(9, "idDeepTau2017v2p1VS", 15, 31), (12, "idDeepTau2018v2p5VS", 4, 5)],
)
def test_taus_keep_their_order_and_are_tagged_at_the_working_point(
    written, version, name, loose, medium
):
    taus = [{f"{name}jet": loose}, {f"{name}jet": medium}, {f"{name}e": 1}, {f"{name}mu": 0}]
    taus += [{"decayMode": 5}, {"dz": -0.3}]
    path = written([{"Tau": [each | {"pt": 20 + n} for n, each in enumerate(taus)]}], version)
    found = records(path, ["taus"]).taus[0]
    assert found.pt.tolist() == [20, 21, 22, 23, 24, 25]
    assert found.tag.tolist() == [0, 1, 0, 0, 0, 0]
    looser = records(path, ["taus"], tau_vs_jet="Loose", tau_vs_muon="none")
    assert looser.taus.tag.tolist() == [[1, 1, 0, 1, 0, 0]]


def test_numbered_working_points_are_not_taken_for_a_bit_mask(written):
    with pytest.raises(InputError, match="no bit mask"):
        records(written([{"Tau": [{"idDeepTau2017v2p1VSjet": 6}]}]), ["taus"])


def test_the_met_is_found_under_each_name(written):
    assert [records(written([{}], each), ["met"]).met.pt[0] for each in (9, 15)] == [150, 150]
    assert records(written([{}]), ["met"], met="PuppiMET").met.pt[0] == 77
    with pytest.raises(InputError, match="no branch PFMET_pt"):
        records(written([{}]), ["met"], met="PFMET")


def test_collision_data_weigh_one_and_share_the_identity_of_their_numbers(written, tmp_path):
    path = nano.write(tmp_path / "data.root", nano.branches([{}] * 3, data=True))
    data, simulation = records(path, ["event"]), records(written(EVENTS), ["event"])
    assert (data.weight.tolist(), simulation.weight.tolist()) == ([1] * 3, [-2] * 3)
    assert data.identity.tolist() == simulation.identity.tolist()
    assert len(set(data.identity.tolist())) == 3
    with pytest.raises(InputError, match=r'GenPart_pt.*"isMC": false'):
        records(path, ["truth"])


def test_only_identified_photons_and_leptons_count_and_they_are_no_jets(written):
    jets = [({"phi": phi}, [{"phi": phi}]) for phi in (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0)]
    jets.append(({"eta": 1.5, "jetId": 0}, [{"eta": 1.5}]))
    event = nano.jet_event(
        *jets,
        Photon=[{"phi": -3.0}, {"phi": -2.0, "cutBased": 1}, {"phi": -2.0, "electronVeto": False}],
        Electron=[{"phi": -1.0}, {"phi": 0.0, "cutBased": 0}],
        Muon=[{"phi": 1.0}, {"phi": 2.0, "pfRelIso04_all": 0.5}, {"phi": 2.0, "pt": 4.0}],
    )
    path = written([event])
    [found] = records(path, ["photons", "leptons"])
    assert [found[each].phi.tolist() for each in found.fields] == [[-3], [-1], [1, 2]]
    assert rows(path, JetFeatures())["index"].tolist() == [[1, 3, 5]]


def test_a_jet_that_is_no_tau_candidate_still_counts_along_the_met(written):
    event = nano.jet_event(({"pt": 400.0, "phi": 1.1}, []), Tau=[{"phi": -2.0}])
    [row] = rows(written([event]), TauCandidates(1, truth=False))
    assert (row.pt_along_met, row.candidates.pt1.tolist()) == (400, [100])


def test_puppi_weights_apply_to_puppi_jets_only(written):
    members = [{"pt": 40.0}, {"pt": 40.0, "pdgId": 130, "puppiWeight": 0.25}]
    members.append({"pt": 5.0, "pdgId": 22, "puppiWeight": 0.0})
    chs, puppi = (written([nano.jet_event(({}, members))], version) for version in (9, 12))
    assert records(chs, ["jets"]).jets.constituents.pt.tolist() == [[[40, 40, 5]]]
    assert records(puppi, ["jets"]).jets.constituents.pt.tolist() == [[[40, 10]]]
    assert rows(puppi, JetFeatures()).observables.n_neutral.tolist() == [[1]]
    with pytest.raises(InputError, match=r"50 GeV.*do not add up.*pileup"):
        rows(chs, JetFeatures())


def test_the_newer_names_and_fat_jets_give_the_same_constituents(written, tmp_path):
    content = nano.branches(EVENTS, version=15)
    links, candidates = content.pop("JetPFCands"), content.pop("PFCands")
    content |= {"FatJet": content["Jet"], "PFCand": candidates[["pt", "eta", "phi", "pdgId"]]}
    content["FatJetPFCand"] = ak.zip({"jetIdx": links.jetIdx, "pfCandIdx": links.pFCandsIdx})
    path = nano.write(tmp_path / "new.root", content)
    found = records(path, ["jets"], jets="FatJet").jets.constituents
    assert found.tolist() == records(written(EVENTS), ["jets"]).jets.constituents.tolist()
    assert found[0].pt.tolist() == [[30, 20], [60]]
    assert (found[0].charge.tolist(), found[0, 0].em_fraction.tolist()) == ([[1, 0], [-1]], [0, 1])
    with pytest.raises(InputError, match=r"no constituents.*FatJet"):
        records(path, ["jets"])


def test_a_link_beyond_the_candidates_is_refused(written):
    event = {"Jet": [{}], "PFCands": [{}], "JetPFCands": [{"pFCandsIdx": 1}]}
    with pytest.raises(InputError, match="pFCandsIdx points beyond"):
        records(written([event, event]), ["jets"])


def test_impact_parameters_have_delphes_sign_and_unit(written):
    """A track from 2 mm along the jet, with dxy as CMSSW's TrackBase defines it."""
    x, y, phi = 0.2, 0.0, 0.05
    dxy = -x * np.sin(phi) + y * np.cos(phi)
    track = {"phi": phi, "d0": dxy, "d0Err": 0.002, "dz": 0.01, "dzErr": 0.003}
    event = nano.jet_event(({}, [track, {"pt": 0.3}, track | {"d0Err": np.inf, "pt": 0.4}]))
    members = records(written([event]), ["jets", "impact"]).jets.constituents[0, 0]
    assert members.d0.tolist() == pytest.approx([2 * np.sin(phi), 0, 0])
    assert members.d0_error.tolist() == pytest.approx([0.02, 0, 0])
    assert members.dz.tolist() == pytest.approx([0.1, 0, 0.1])


def test_the_signal_is_labelled_despite_the_rounded_truth_record(written):
    def stored(momentum, **fields):
        values = {name: getattr(momentum, name) for name in ("pt", "eta", "phi", "mass")}
        rounded = np.float32(list(values.values())).view(np.uint32) & 0xFFFF8000
        return dict(zip(values, rounded.view(np.float32), strict=True)) | fields

    rng, events = np.random.default_rng(0), []
    for eta in rng.uniform(-2, 2, 20):
        meson = vector.obj(pt=rng.uniform(30, 50), eta=eta, phi=0.3, mass=1.968)
        photon = vector.obj(pt=rng.uniform(30, 50), eta=eta + 0.4, phi=-2.7, mass=0)
        particles = [
            stored(meson + photon, pdgId=24),
            stored(meson, pdgId=431, genPartIdxMother=0),
            stored(photon, genPartIdxMother=0, mass=0.0),
        ]
        place = {"eta": eta, "phi": 0.3}
        truth = {"GenPart": particles, "GenJet": [place | {"partonFlavour": -4}]}
        events.append(nano.jet_event((place, [place]), **truth))
    labels = ak.flatten(rows(written(events), JetFeatures(truth=True)).truth)
    assert (labels.meson.tolist(), labels.flavor.tolist()) == ([431] * 20, [4] * 20)


def test_inputs_read_no_truth(written):
    for processor in (JetFeatures(impact=True), TauCandidates(2, truth=False)):
        read = inspect(written(EVENTS), processor.parts).branches
        assert {name for name in read if "gen" in name.lower()} <= {"genWeight"}


def test_a_skim_gives_the_same_rows_and_keeps_the_configs_branches(written, tmp_path):
    source = written(EVENTS, generated=[4, 6])
    config = '[events]\ntriggers = ["HLT_Tau", "HLT_Absent"]\n[taus]\nmin_pt = 1\n'
    config += '[variations]\nweights = [{name = "fsr", up = "PSWeight[1]"}]\n'
    bare, skims = skimmed(source, tmp_path), skimmed(source, tmp_path, config)
    for processor in (PhotonJet(), TauCandidates(2)):
        joined = ak.concatenate([rows(each, processor) for each in skims])
        assert joined.tolist() == rows(source, processor).tolist()
    parts = [*map(branch_part, ("HLT_Tau", "PSWeight", "run", "luminosityBlock", "Tau_decayMode"))]
    kept = ak.concatenate([records(each, parts) for each in skims]).branches
    assert kept.tolist() == records(source, parts).branches.tolist()
    assert kept[2].tolist() == dict(zip(kept.fields, (True, [0.5, 2], 1, 7, [1, 10]), strict=True))
    assert sum(inspect(each, ()).generated for each in skims) == 10
    assert inspect(skims[0], ()).detector == inspect(source, ()).detector
    with pytest.raises(InputError, match=r"not kept the branch HLT_Tau.*--config"):
        records(bare[0], parts)
    with pytest.raises(InputError, match=r"no branch HLT_tau\. Did you mean 'HLT_Tau'"):
        records(source, [branch_part("HLT_tau")])
    with pytest.raises(InputError, match=r"tau_vs_jet = 'Medium', but the settings have 'Tight'"):
        records(skims[0], ["taus"], tau_vs_jet="Tight")


def test_the_commands_follow_the_config(written, tmp_path):
    taus = [{"pt": 300.0, "idDeepTau2017v2p1VSjet": 1}, {"phi": 1.0}, {"pt": 90.0, "phi": 2.0}]
    path = written([nano.jet_event(({"btagDeepFlavB": 0.5}, TWO_PRONGS), Tau=taus)])
    config = tmp_path / "config.toml"
    config.write_text('[files.nanoaod]\ntau_vs_jet = "Tight"\nbtag_cut = 0.7\n')
    for settings, pt, btag in ((None, 300, 1), (config, 100, 0)):
        write_masses(path, tmp_path / f"{pt}.csv", 6, settings)
        assert pd.read_csv(tmp_path / f"{pt}.csv").pt1.tolist() == [pt]
        out, processor = tmp_path / f"{pt}.parquet", feature_processor(settings, truth=False)
        write_features([path], out, processor, Execution("iterative"), images=False)
        assert pd.read_parquet(out).btag.tolist() == [btag]


@pytest.mark.parametrize(
    ("event", "column"),
    [
        ({"MET_pt": np.nan}, "met_pt"),
        ({"genWeight": np.inf}, "weight"),
        ({"Tau": [{"eta": np.nan}]}, "taus_eta"),
        ({"Photon": [{"pt": -np.inf}]}, "photons_pt"),
    ],
)
def test_a_nan_or_an_infinity_is_named(written, event, column):
    with pytest.raises(InputError, match=rf"0\.root: {column} holds a NaN or an infinity"):
        records(written([{}, event]), ["event", "met", "taus", "photons"])


@pytest.mark.filterwarnings(COFFEA_WARNINGS)
@pytest.mark.parametrize(
    ("schema", "kind"),
    [
        (BaseSchema, "TTree"),
        (BaseSchema, "flat RNTuple"),
        (NanoAODSchema, "TTree"),
        (PFNanoAODSchema, "TTree"),
    ],
)
def test_dask_mode_reads_only_what_the_observables_need(written, schema, kind):
    path, parts = written(EVENTS, kind=kind), ["jets", branch_part("HLT_Tau")]
    events = NanoEventsFactory.from_root({path: "Events"}, schemaclass=schema, mode="dask").events()
    found = read_events(events[events.event != 2**40 + 1], parts)
    ours = ak.zip({"jets": jet_observables(found.jets), "bit": found.branches}, depth_limit=1)
    [read] = dak.report_necessary_columns(ours).values()
    read = {name.replace(".", "_") for name in read if not name.startswith("n")}
    assert read == {*inspect(path, parts).branches, "event"}
    assert not [name for name in read if name.startswith(("Tau", "Gen", "MET", "PFCands_d"))]
    computed = ours.compute(scheduler="sync")
    assert computed.jets.tolist() == jet_observables(records(path, parts).jets[::2]).tolist()
    assert computed.bit.HLT_Tau.tolist() == [True, True]


@pytest.mark.filterwarnings(COFFEA_WARNINGS)
def test_a_cms_pfnano_file_against_coffeas_links(reference_data):
    path = reference_data / "cms-pfnano.root"
    jets = records(path, ["jets", "impact"]).jets
    events = NanoEventsFactory.from_root({path: "Events"}, schemaclass=PFNanoAODSchema).events()
    links = events.Jet.constituents
    assert jets.constituents.pt.tolist() == links.pf.pt.tolist()
    assert jets.constituents.charge.tolist() == links.pf.charge.tolist()
    assert ak.all(jets.complete)
    assert read_events(events, ["jets", "impact"]).jets.tolist() == jets.tolist()
    for jet, row in zip(jets[:, -1].tolist(), jet_observables(jets)[:, -1].tolist(), strict=True):
        assert row == pytest.approx(scalar_reference.observables(jet), rel=1e-4, abs=1e-4)

    # CMS signs its b-tagging impact parameters positive for a flight along the jet.
    members = jets.constituents
    across = (abs(members.d0) > 3 * members.d0_error) & (abs(members.dz) < abs(members.d0))
    ahead = members.d0 * np.sin(members.phi - jets.phi) > 0
    assert ak.mean((ahead == (links.btagSip3dVal > 0))[across]) > 0.9


def test_a_cms_nanoaod_file(reference_data):
    path = reference_data / "cms-nanoaod-dy.root"
    file = inspect(str(path), None)
    assert (file.generated, str(file.detector)) == (850098, "NanoAOD (AK4 CHS jets)")
    found = to_records(read_file(file))
    with uproot.open(path) as opened:
        raw = opened["Events"].arrays(filter_name=["Tau_*", "genWeight"])
    assert found.weight.tolist() == raw.genWeight.tolist()
    passed = (raw.Tau_idDeepTau2017v2p1VSjet & 16 > 0) & (raw.Tau_idDeepTau2017v2p1VSe & 2 > 0)
    passed = passed & (raw.Tau_idDeepTau2017v2p1VSmu & 1 > 0) & (abs(raw.Tau_dz) < 0.2)
    passed = passed & (raw.Tau_decayMode != 5) & (raw.Tau_decayMode != 6)
    assert (found.taus.tag > 0).tolist() == passed.tolist()
    masses = rows(path, TauCandidates(2)).truth.mass
    assert np.median(masses[masses > 0]) == pytest.approx(91, abs=2)
