import awkward as ak
import dask
import dask_awkward as dak
import numpy as np
import pytest
import scalar_reference
import uproot
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema, DelphesSchema, NanoEventsFactory
from coffea.processor import IterativeExecutor, Runner

from rarefind.processors import delphes, skim
from rarefind.processors.errors import InputError, UnreadableFileError
from rarefind.processors.files import Chunk, inspect, process_chunk, read_chunk, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.observables import jet_observables
from rarefind.processors.photon_jet import PhotonJet
from rarefind.processors.readers import read_columns, read_events
from rarefind.processors.records import branch_part, to_records

COFFEA_WARNINGS = "ignore::Warning:(coffea|dask_awkward|uproot)"


def whole(path, parts=None):
    file = inspect(str(path), parts)
    return Chunk(file, 0, file.entries)


def columns_of(path):
    return read_chunk(whole(path))


def write_skim(path, columns):
    path.write_bytes(skim.to_bytes(columns, skim.uncut_header(columns, {})))
    return path


def branches_of(path):
    names = whole(path).file.branches
    with uproot.open(path) as file:
        return {name: file["Delphes"][name].array() for name in names}


def constituents_by_plain_loop(path):
    """Return the pT of each jet's constituents, by a dictionary look-up in each event."""
    with uproot.open(path) as file:
        tree = file["Delphes"]
        sources = {"EFlowTrack": "PT", "EFlowPhoton": "ET", "EFlowNeutralHadron": "ET"}
        known = [{} for _ in range(tree.num_entries)]
        for source, leaf in sources.items():
            numbers, pts = (tree[f"{source}.{x}"].array().tolist() for x in ("fUniqueID", leaf))
            for event, objects in enumerate(known):
                objects |= dict(zip(numbers[event], pts[event], strict=True))
        references = tree["Jet.Constituents"].array()["refs"].tolist()
    return [
        [[objects[number] for number in jet] for jet in jets]
        for objects, jets in zip(known, references, strict=True)
    ]


def assert_constituents_resolved(path):
    jets = to_records(columns_of(path))["jets"]
    assert jets.constituents.pt.tolist() == constituents_by_plain_loop(path)
    return jets


def test_each_jet_gets_its_own_constituents(stock_delphes):
    jets = assert_constituents_resolved(stock_delphes)
    with uproot.open(stock_delphes) as file:
        charged = file["Delphes/Jet.NCharged"].array()
    assert jet_observables(jets).n_charged.tolist() == charged.tolist()


def test_a_delphes_file_of_2020(reference_data):
    jets = assert_constituents_resolved(reference_data / "delphes-ttbar-2020.root")
    assert ak.sum(ak.num(jets)) == 60
    for jet, row in zip(ak.flatten(jets), ak.flatten(jet_observables(jets)), strict=True):
        expected = scalar_reference.observables(jet.tolist())
        assert row.tolist() == pytest.approx(expected, rel=1e-5, abs=1e-4)


def test_subjettiness_agrees_with_delphes(stock_delphes):
    ours = ak.flatten(jet_observables(to_records(columns_of(stock_delphes))["jets"]))
    with uproot.open(stock_delphes) as file:
        theirs = ak.flatten(file["Delphes/Jet.Tau[5]"].array()).to_numpy()[:, :3]
    differences = np.abs(np.column_stack([ours[f"tau{n}"].to_numpy() for n in (1, 2, 3)]) - theirs)
    # Delphes' rapidities use the true masses of the tracks, and ours the pion's.
    assert theirs.mean() > 0.05
    assert np.median(differences) < 5e-4
    assert differences.max() < 0.04


def test_a_process_number_in_the_top_byte_is_ignored(stock_delphes):
    branches = branches_of(stock_delphes)
    marked = {
        name: values + np.uint32(1 << 24) if name.endswith("fUniqueID") else values
        for name, values in branches.items()
    }
    assert (
        to_records(delphes.read(marked, ["jets"])).tolist()
        == to_records(delphes.read(branches, ["jets"])).tolist()
    )


def test_tower_jets_share_their_energy_between_em_and_hadronic():
    leaves = {"fUniqueID": [7, 9], "ET": [4.0, 6.0], "Eta": [0.0] * 2, "Phi": [0.0] * 2}
    leaves |= {"Eem": [1.0, 6.0], "Ehad": [3.0, 0.0]}
    branches = {f"Tower.{leaf}": ak.Array([values]) for leaf, values in leaves.items()}
    branches |= {f"Jet.{leaf}": ak.Array([[0]]) for leaf in ("PT", "Eta", "Phi", "Mass", "BTag")}
    branches["Jet.Constituents"] = ak.Array([[{"refs": [9, 7]}]])
    [[row]] = jet_observables(to_records(delphes.read(branches, ["jets"]))["jets"]).tolist()
    assert (row["f_em"], row["n_neutral"]) == (pytest.approx(0.7), 2)


def test_references_to_an_unsaved_collection_say_what_to_add(stock_delphes):
    branches = branches_of(stock_delphes)
    branches = {name: each for name, each in branches.items() if "EFlowPhoton" not in name}
    with pytest.raises(InputError, match=r"missing branches: EFlowPhoton\).*TreeWriter"):
        delphes.read(branches, ["jets"])


def test_inputs_read_no_truth(stock_delphes):
    read = whole(stock_delphes, JetFeatures().parts).file.branches
    assert not [name for name in read if name.startswith(("Particle", "GenJet"))]
    assert not {"EFlowTrack.PID", "EFlowTrack.Mass", "EFlowTrack.D0", "Jet.Flavor"} & set(read)
    plain, labelled = (
        process_chunk(JetFeatures(truth=truth), whole(stock_delphes)) for truth in (False, True)
    )
    assert plain.tolist() == labelled[plain.fields].tolist()


def test_unsmeared_impact_parameters_are_dropped(stock_delphes):
    branches = branches_of(stock_delphes)
    assert ak.any(delphes.read(branches, ["jets", "impact"])["constituents_d0"] != 0)
    branches["EFlowTrack.ErrorD0"] = branches["EFlowTrack.ErrorD0"] * 0
    assert ak.all(delphes.read(branches, ["jets", "impact"])["constituents_d0"] == 0)


def test_a_skim_gives_the_rows_of_its_delphes_file_in_any_chunks(stock_delphes, tmp_path):
    path = write_skim(tmp_path / "skim.root", columns_of(stock_delphes))
    expected = process_chunk(PhotonJet(), whole(stock_delphes))
    assert len(set(expected.identity.tolist())) == len(expected)
    for source in (path, stock_delphes):
        pieces = [process_chunk(PhotonJet(), each) for each in whole(source).file.chunks(5)]
        assert ak.concatenate(pieces).tolist() == expected.tolist()


def test_empty_chunks_and_empty_skims_give_no_rows(stock_delphes, tmp_path):
    nothing = {name: column[:0] for name, column in columns_of(stock_delphes).items()}
    empty_skim = whole(write_skim(tmp_path / "empty.root", nothing))
    for chunk in (Chunk(whole(stock_delphes).file, 3, 3), empty_skim):
        rows = process_chunk(PhotonJet(), chunk)
        assert len(rows) == 0
        assert "pair" in rows.fields


def test_thinning_keeps_the_exempt_events_and_the_sum_of_weights():
    size = 40_000
    columns = {
        "identity": ak.Array(np.arange(size, dtype=np.uint64)),
        "weight": ak.Array(np.ones(size)),
    }
    thinned = skim.thin(columns, np.where(np.arange(size) < 100, 1, 10))
    assert thinned["weight"][:100].tolist() == [1] * 100
    assert ak.sum(thinned["weight"]) == pytest.approx(size, rel=0.05)
    assert len(thinned["weight"]) < size / 8


def test_a_merged_or_newer_skim_is_refused(stock_delphes, tmp_path):
    columns = columns_of(stock_delphes)
    for change, message in (
        ({"entries": 1}, "cannot be merged"),
        ({"format_version": 9}, "Upgrade"),
    ):
        path = write_skim(tmp_path / f"{message}.root", columns)
        with uproot.update(path) as file:
            file["rarefind"] = (
                skim.uncut_header(columns, {}).model_copy(update=change).model_dump_json()
            )
        with pytest.raises(InputError, match=message):
            inspect(str(path), None)


@pytest.mark.filterwarnings(COFFEA_WARNINGS)
@pytest.mark.parametrize("schema", [BaseSchema, DelphesSchema])
def test_the_processor_runs_under_coffeas_runner_and_apply_to_fileset(stock_delphes, schema):
    expected = process_chunk(PhotonJet(), whole(stock_delphes)).tolist()
    fileset = {"signal": {"files": {str(stock_delphes): "Delphes"}}}
    runner = Runner(IterativeExecutor(status=False), schema=schema, chunksize=7)
    assert ak.concatenate(runner(fileset, PhotonJet())["signal"]).tolist() == expected
    [computed] = dask.compute(apply_to_fileset(PhotonJet(), fileset, schema), scheduler="sync")
    assert computed["signal"]["signal"][0].tolist() == expected


def test_a_file_without_event_weights_takes_the_nominal_variation_or_one(stock_delphes):
    branches = branches_of(stock_delphes)
    identity = delphes.read(branches, ["event"])["identity"].tolist()
    del branches["Event.Weight"]
    branches["Weight.Weight"] = ak.Array([[-3.0, 5.0]] * 12)
    assert read_columns(branches, ["event"])["weight"].tolist() == [-3] * 12
    del branches["Weight.Weight"]
    columns = read_columns(branches, ["event"])
    assert (columns["weight"].tolist(), columns["identity"].tolist()) == ([1] * 12, identity)


@pytest.mark.filterwarnings(COFFEA_WARNINGS)
def test_a_skim_serves_the_raw_branches_of_delphes(stock_delphes, tmp_path):
    names = ["Weight.Weight", "Jet.NCharged"]
    with uproot.open(stock_delphes) as file:
        expected = {name: file["Delphes"][name].array().tolist() for name in names}
    path = write_skim(tmp_path / "s.root", read_file(inspect(str(stock_delphes), None, keep=names)))
    parts = [branch_part(name) for name in names]
    events = NanoEventsFactory.from_root({path: "Skim"}, schemaclass=BaseSchema, mode="dask")
    found = [to_records(read_chunk(whole(each, parts))) for each in (stock_delphes, path)]
    for records in (*found, read_events(events.events(), parts).compute(scheduler="sync")):
        assert {name: records["branches", name].tolist() for name in names} == expected


@pytest.mark.filterwarnings(COFFEA_WARNINGS)
@pytest.mark.parametrize("schema", [BaseSchema, DelphesSchema])
def test_dask_mode_reads_only_what_the_observables_need(stock_delphes, schema):
    source = {str(stock_delphes): "Delphes"}
    events = NanoEventsFactory.from_root(source, schemaclass=schema, mode="dask").events()
    widths = jet_observables(read_events(events).jets).width
    [read] = dak.report_necessary_columns(widths).values()
    read = {name.rpartition("/")[2] for name in read if not name.endswith("_size")}
    assert read == set(whole(stock_delphes, ["jets"]).file.branches)
    assert len(read) < 30
    expected = jet_observables(to_records(columns_of(stock_delphes)).jets).width
    assert widths.compute(scheduler="sync").tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "is empty"),
        (lambda _: b"text", "(not a ROOT file|truncated)"),
        (lambda _: b"pt,eta\n" * 999, "not a ROOT file"),
        (lambda content: content[:200], "truncated"),
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: content[:-1], "truncated"),
    ],
)
def test_a_damaged_file_is_named(stock_delphes, tmp_path, damage, message):
    (path := tmp_path / "bad.root").write_bytes(damage(stock_delphes.read_bytes()))
    with pytest.raises(UnreadableFileError, match=rf"bad\.root: .*{message}"):
        inspect(str(path), ["jets"])


@pytest.mark.parametrize("offset", [0, 12, 200])
@pytest.mark.parametrize("is_skim", [False, True])
def test_a_corrupt_basket_is_named(stock_delphes, tmp_path, offset, is_skim):
    source, branch = stock_delphes, "Delphes/EFlowTrack.PT"
    if is_skim:
        columns = columns_of(stock_delphes.with_name("z_ee.root"))
        source, branch = write_skim(tmp_path / "s.root", columns), "Skim/jets_pt"
    with uproot.open(source) as file:
        start = file[branch].basket_key(0).data_cursor.index + offset
    content = bytearray(source.read_bytes())
    content[start : start + 40] = b"\xff" * 40
    (path := tmp_path / "bad.root").write_bytes(content)
    with pytest.raises(UnreadableFileError, match=r"bad\.root: .*corrupt"):
        process_chunk(JetFeatures(), whole(path, ["jets"]))


def test_a_mistake_in_a_sound_file_is_not_taken_for_damage(stock_delphes):
    with pytest.raises(InputError) as raised:
        inspect(str(stock_delphes), [branch_part("Jet.Pt")])
    assert not isinstance(raised.value, UnreadableFileError)
    assert "Did you mean 'Jet.PT'" in str(raised.value)
