"""The identified objects of each format, against plain loops and the readers of skims."""

import math
import pickle

import awkward as ak
import nano_files
import numpy as np
import pytest
import uproot
from coffea.nanoevents import BaseSchema, DelphesSchema, NanoAODSchema, NanoEventsFactory
from memory_source import evaluate
from read_inputs import Whole

from rarefind.analyses.tau_mass.estimators import svfit_masses
from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.processors.expressions.catalogue import Field
from rarefind.processors.files import inspect, read_file
from rarefind.processors.inputs import check_objects_agree, events_source, lazy_branches
from rarefind.processors.layout import STOCK, Layout
from rarefind.processors.met_resolution import MetResolution, jet_sums
from rarefind.processors.observables import jet_observables
from rarefind.processors.records import to_records
from rarefind.processors.svfit import DEFAULT_KAPPA

EVENTS = [
    {
        "Muon": [{"pt": 30, "looseId": False}, {"pt": 20, "phi": 3.1}, {"pfRelIso04_all": 0.3}],
        "Jet": [{"pt": 90, "jetId": 1}, {"pt": 80, "phi": -3.1}, {"pt": 70, "btagDeepFlavB": 0.9}],
        "Tau": [{"decayMode": 5}, {"pt": 60, "decayMode": 10}],
    },
    {},
    {
        "Electron": [{"cutBased": 0}, {"pt": 8}],
        "Photon": [{"cutBased": 1}, {"pt": 45, "eta": 2}],
        "Jet": [{"pt": 60}, {"eta": 2.1}],
    },
]


def nano(path, events=EVENTS, *, without=(), kind="TTree", **options):
    content = nano_files.branches(events, **options)
    for collection, _, leaf in (name.partition("_") for name in without):
        content[collection] = ak.without_field(content[collection], leaf)
    return nano_files.write(path, content, kind=kind)


def skim_of(path, out, layout=STOCK, keep=()):
    columns = read_file(inspect(str(path), None, None, layout, keep=keep))
    out.write_bytes(skim.to_bytes(columns, skim.uncut_header(columns, {})))
    return out


@pytest.mark.parametrize(
    ("kind", "version"), [("TTree", 9), ("TTree", 15), ("RNTuple", 12), ("flat RNTuple", 9)]
)
def test_nanoaod_gives_the_objects_that_pass(tmp_path, kind, version):
    whole = Whole(nano(tmp_path / "a.root", kind=kind, version=version), size=2)
    assert (whole["muons.pt"], whole["muons.index"]) == ([[20], [], []], [[1], [], []])
    assert whole["muons.looseId"] == [[True], [], []]
    assert (whole["jets.pt"], whole["jets.index"]) == ([[70], [], [60]], [[2], [], [0]])
    assert whole["jets.btag"] == [[True], [], [False]]
    assert (whole["taus.pt"], whole["taus.decay_mode"]) == ([[60], [], []], [[10], [], []])
    assert (whole["electrons.pt"], whole["photons.mass"]) == ([[], [], [8]], [[], [], [0]])
    assert (whole["met.pt"], whole["met.cov_yy"]) == ([150] * 3, [250] * 3)
    assert whole.weight().tolist() == [-2] * 3
    assert whole.file.unidentified == {}


def test_a_slimmed_file_is_never_identified_in_part(tmp_path):
    full = Whole(nano(tmp_path / "full.root"))
    half = Whole(nano(tmp_path / "half.root", without=["Muon_looseId"]))
    assert "Muon_looseId" in half.catalogue.absent["muons"]
    bare = Whole(nano(tmp_path / "bare.root", without=["Muon_looseId", "Muon_pfRelIso04_all"]))
    assert bare["muons.pt"] == [[30, 20, 40], [], []]
    assert bare["jets.pt"][0] == [80, 70]  # Muons that may lie in a jet do not remove it.
    check_objects_agree([full.file, bare.file], [Field("events.Muon", "pt"), Field("taus", "pt")])
    for name in ("muons", "jets"):
        with pytest.raises(InputError, match=f"bare.root lacks the branches .* its {name}"):
            check_objects_agree([full.file, bare.file], [Field(name, "")])


def test_a_nan_stops_only_an_accepted_event(tmp_path):
    events = [{"Muon": [{}]}, {"Muon": [{"pt": math.nan}]}, {"Muon": [{"pt": math.nan}]}]
    events[2]["Muon"][0]["looseId"] = False
    path = nano(tmp_path / "a.root", events)
    with pytest.raises(InputError, match=r"a\.root: muons\.pt holds a NaN"):
        Whole(path)["muons.pt"]
    whole = Whole(path)
    whole.sources[0].accept_only(np.array([0, 2]))
    assert [len(muons) for muons in whole["muons.pt"]] == [1, 1, 0]


def test_momenta_in_mev_are_refused(tmp_path):
    with pytest.raises(InputError, match="seems to be in MeV"):
        Whole(nano(tmp_path / "a.root", [{"Muon": [{"pt": 40_000}]}] * 5))["muons.pt"]


def test_constituents_belong_to_the_identified_jets(tmp_path):
    members = [{"pt": 30, "phi": 0.1}, {"pt": 20, "phi": -0.1, "pdgId": 22}]
    event = nano_files.jet_event(({"jetId": 0}, [{"pt": 7}]), ({}, members))
    whole = Whole(nano(tmp_path / "a.root", [{}, event]))
    assert whole["constituents.pt"] == [[], [30, 20]]
    assert whole["constituents.jet"] == [[], [1, 1]]
    assert whole["jets.n_charged"] == [[], [1]]
    assert whole["jets.width"][1] == pytest.approx([0.1 / 0.4])
    incomplete = nano_files.jet_event(({}, members[:1]))
    widths = Whole(nano(tmp_path / "b.root", [incomplete, {"Jet": [{}]}, event]))["jets.width"]
    assert np.isnan(widths).tolist() == [[True], [True], [False]]
    with pytest.raises(InputError, match="6 of 6 jets miss their momentum"):
        Whole(nano(tmp_path / "c.root", [incomplete] * 6))["constituents.pt"]


def test_a_skim_gives_what_its_source_does(tmp_path):
    path = nano(tmp_path / "a.root")
    kept = ["HLT_Tau", "PSWeight", "Tau_charge"]
    source, copy = Whole(path), Whole(skim_of(path, tmp_path / "skim.root", keep=kept))
    names = ["jets.pt", "jets.btag", "jets.index", "muons.charge", "photons.index", "met.cov_xy"]
    names += ["taus.decay_mode", "taus.charge", "events.HLT.Tau", "events.PSWeight", "events.run"]
    for name in names:
        assert copy[name] == source[name], name
    assert copy.identity().tolist() == source.identity().tolist()
    assert copy.catalogue.has_event_numbers


def test_delphes_equals_the_reader_of_skims(stock_delphes, tmp_path):
    records = to_records(read_file(inspect(str(stock_delphes), None)))
    observables = jet_observables(records.jets, 0.4)
    for path in (stock_delphes, skim_of(stock_delphes, tmp_path / "skim.root")):
        whole = Whole(path, size=5)
        for name in ("jets.mass", "photons.pt", "muons.charge", "met.phi"):
            assert whole[name] == records[tuple(name.split("."))].tolist()
        assert whole["taus.pt"] == records.taus.pt[records.taus.tag == 1].tolist()
        assert whole["jets.tau2"] == observables.tau2.tolist()
        assert whole["constituents.eta"] == ak.flatten(records.jets.constituents.eta, 2).tolist()
        charges = ak.sum(records.jets.constituents.charge, axis=-1)
        assert whole["taus.charge"] == charges[records.taus.tag == 1].tolist()
        assert whole.identity().tolist() == records.identity.tolist()
        assert whole.weight().tolist() == records.weight.tolist()
        assert not whole.catalogue.has_event_numbers


def test_svfit_on_delphes_is_that_of_the_tau_search(stock_delphes, tmp_path):
    records = to_records(read_file(inspect(str(stock_delphes), None)))
    met = records.met
    table = {"met_x": met.pt * np.cos(met.phi), "met_y": met.pt * np.sin(met.phi), "mvismet": 0}
    for leg in (1, 2):
        jet = ak.pad_none(records.taus, 2)[:, leg - 1]
        table |= {f"{name}{leg}": jet[name] for name in ("pt", "eta", "phi")}
        table[f"m{leg}"] = jet["mass"]
    masses = svfit_masses(MetResolution(), table, jet_sums(records.taus), DEFAULT_KAPPA)["mass"]
    assert np.count_nonzero(masses) > 2
    taus = "objects(pt=jets.pt, eta=jets.eta, phi=jets.phi, mass=jets.mass, pdg_id=15)"
    for path in (stock_delphes, skim_of(stock_delphes, tmp_path / "skim.root")):
        [source] = Whole(path).sources
        ours = evaluate(source, "default(svfit(legs[0], legs[1]), 0)", legs=taus)
        assert ours == pytest.approx(masses, rel=1e-4)


def test_delphes_objects_hold_no_truth(stock_delphes):
    whole = Whole(stock_delphes)
    for name in ("jets.Charge", "jets.Flavor", "taus.TauWeight", "muons.D0", "photons.Status"):
        collection, leaf = name.split(".")
        assert leaf not in whole.catalogue.collections[collection].fields
        assert "no measurement" in whole.catalogue.absent[name]
    with uproot.open(stock_delphes) as file:
        assert whole["events.Jet.Flavor"] == file["Delphes/Jet.Flavor"].array().tolist()
        assert whole["events.ScalarHT.HT"] == file["Delphes/ScalarHT.HT"].array()[:, 0].tolist()


def test_the_jet_radius_is_checked(stock_delphes):
    with pytest.raises(InputError, match=r"files\.jet_radius is 0\.1"):
        Whole(stock_delphes, Layout(jet_radius=0.1))["jets.tau1"]
    usual, wider = Whole(stock_delphes), Whole(stock_delphes, Layout(jet_radius=0.42))
    assert ak.almost_equal(ak.Array(wider["jets.width"]) * 1.05, usual["jets.width"], rtol=1e-5)


def test_a_mapped_ntuple_needs_only_what_is_used(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        jets = ak.Array([[{"pt": 5e4, "eta": 1.0, "phi": 4.0}], []])
        file.mktree("nominal", {"j": jets, "et": np.array([2e4, 3e4]), "w": np.array([2.0, 3.0])})
    columns = {f"jets_{leaf}": f"j_{leaf}" for leaf in jets.fields}
    columns |= {"jets_mass": 0, "met_pt": "et", "met_phi": 0, "weight": "w"}
    whole = Whole(tmp_path / "a.root", Layout(ntuple={"columns": columns, "energy_unit": "MeV"}))
    assert (whole["jets.pt"], whole["jets.mass"]) == ([[50], []], [[0], []])
    assert whole["jets.phi"][0] == pytest.approx([4 - 2 * math.pi])
    assert (whole["met.pt"], whole["events.et"]) == ([20, 30], [2e4, 3e4])
    assert whole.weight().tolist() == [2, 3]
    assert "[files.ntuple.columns]" in whole.catalogue.absent["jets.tau1"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("mode", ["virtual", "dask"])
@pytest.mark.parametrize("schema", [BaseSchema, NanoAODSchema, DelphesSchema])
def test_coffeas_events_give_the_same(tmp_path, stock_delphes, schema, mode):
    if schema is DelphesSchema:
        path, reads = stock_delphes, [Field("jets", "tau1"), Field("met", "pt")]
    else:
        path = nano(tmp_path / "a.root", version=12)
        reads = [Field("jets", "pt"), Field("taus", "pt"), Field("events", "nJet")]
    whole = Whole(path)
    file = {str(path): whole.file.tree}
    events = NanoEventsFactory.from_root(file, schemaclass=schema, mode=mode).events()
    if mode == "dask":
        needed, to_source = lazy_branches(events, STOCK, lambda _: reads, identity=True)
        assert not {"Tau_mass", "Muon.PT"} & set(needed.fields)
        source = pickle.loads(pickle.dumps(to_source))(needed.compute(scheduler="sync"))
    else:
        source = events_source(events, STOCK)
    for column in reads:
        assert source.column(column).tolist() == whole.sources[0].column(column).tolist()
    assert source.identity().tolist() == whole.identity().tolist()
    assert source.weight().tolist() == whole.weight().tolist()


def test_a_mapping_of_branches_is_a_source():
    source = events_source({"el_pt": ak.Array([[1.0], []]), "x": np.array([3, 4])}, STOCK)
    assert source.offsets("events.el").tolist() == [0, 1, 1]
    assert source.column(Field("events", "x")).tolist() == [3, 4]


def test_real_jets_agree_with_a_plain_loop(reference_data):
    whole = Whole(reference_data / "cms-nanoaod-dy.root", size=15)
    isolated = [
        zip(*(whole[f"{name}.{leaf}"] for leaf in ("pt", "eta", "phi")), strict=True)
        for name in ("photons", "electrons", "muons")
    ]
    jets = zip(*(whole[f"events.Jet_{leaf}"] for leaf in ("jetId", "eta", "phi")), strict=True)
    expected = []
    for event_jets, *kinds in zip(jets, *isolated, strict=True):
        hard = [place for kind in kinds for pt, *place in zip(*kind, strict=True) if pt > 10]
        expected.append(
            [
                index
                for index, (bits, eta, phi) in enumerate(zip(*event_jets, strict=True))
                if bits & 2
                and all(
                    math.hypot(eta - y, math.remainder(phi - f, math.tau)) >= 0.4 for y, f in hard
                )
            ]
        )
    assert whole["jets.index"] == expected
    assert 0 < sum(map(len, expected)) < sum(whole["events.nJet"])


def test_real_pfnano_equals_the_reader_of_skims(reference_data):
    path = reference_data / "cms-pfnano.root"
    jets = to_records(read_file(inspect(str(path), ["jets"]))).jets
    assert (
        Whole(path, size=4)["jets.lha"] == jet_observables(jets[jets.clean == 1], 0.4).lha.tolist()
    )


def test_open_data_without_identification(reference_data):
    dimuon = Whole(reference_data / "cms-dimuon-2012.root", STOCK.unweighted())
    assert dimuon["muons.pt"] == dimuon["events.Muon_pt"]
    assert dimuon.catalogue.identification["muons"].omitted
    atlas = Whole(reference_data / "atlas-4lep-b.root", STOCK.unweighted())
    assert (set(atlas["events.mcWeight"]), set(atlas.weight())) == ({0}, {1})
    assert len(set(atlas.identity())) == atlas.file.entries
    assert [len(pt) for pt in atlas["events.lep.pt"]] == atlas["events.lep_n"]
