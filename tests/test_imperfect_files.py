"""What real files do: absent triggers, NaNs, objects without a scale factor, and other units."""

import json

import awkward as ak
import nano_files as nano
import numpy as np
import pandas as pd
import pytest
from test_event_weights import XSEC, data, selected, shards, simulation
from test_variation_mistakes import TRUE_TAU, category, write_correction, write_taus

from rarefind.processors import skim
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, read_file
from rarefind.processors.layout import Layout
from rarefind.processors.photon_jet import PhotonJet
from rarefind.processors.prepared import Prepared
from rarefind.processors.records import PHOTON_PLACE, to_records
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.workflow import executors
from rarefind.workflow.embedded import read_listing
from rarefind.workflow.events import COLLISIONS
from rarefind.workflow.processing import process
from rarefind.workflow.skimming import skim_datasets

TRIGGERS = '[events]\ntriggers = ["HLT_A", "HLT_B"]\n'
FLAG = '[events]\nflags = ["Flag_good"]\n'
MASK = 'luminosity_mask = "golden.json"\n'
TAU = {"Tau": [{"pt": 500.0}], "GenPart": [TRUE_TAU | {"pt": 600.0}], "genWeight": 1}


def write(path, events, *, run=1, is_data=False, **more):
    content = nano.branches(events, data=is_data) | {"run": np.full(len(events), run, np.uint32)}
    return nano.write(path, content | {name: np.array(values) for name, values in more.items()})


def skimmed(folder, datasets, config):
    (folder / "sources.json").write_text(json.dumps(datasets))
    (folder / "skim.toml").write_text(config)
    execution = executors.Execution("iterative")
    return read_listing(
        skim_datasets(folder / "sources.json", folder / "skims", execution, folder / "skim.toml")
    )


@pytest.fixture(params=["sources", "skims"])
def select(request, tmp_path):
    """Select events from the files themselves, or from their skims."""

    def run(datasets, config, **options):
        if request.param == "skims":
            datasets = skimmed(tmp_path, datasets, config)
        return selected(tmp_path, datasets, config, **options)

    return run


def corrections(stage):
    return sorted(shards(stage)[0].column("correction"))


@pytest.fixture
def eras(tmp_path):
    """Three files of four events: before both triggers, with the first, and with both."""
    first, second = [True, True, False, False], [False, False, False, True]
    bits = ({}, {"HLT_A": first}, {"HLT_A": [False] * 4, "HLT_B": second})
    return [
        write(tmp_path / f"{run}.root", [{}] * 4, run=run, is_data=True, **more)
        for run, more in enumerate(bits, 1)
    ]


def test_a_trigger_has_not_fired_in_a_file_that_lacks_it(select, eras):
    assert len(shards(select({"run": data(*eras[1:])}, TRIGGERS), COLLISIONS)[0].rows) == 3


def test_a_trigger_that_no_file_has_is_misspelt(select, eras):
    with pytest.raises(InputError, match="No file has the trigger HLT_b"):
        select({"run": data(*eras[1:])}, TRIGGERS.replace("HLT_B", "HLT_b"))


def test_a_file_without_any_of_the_triggers_must_lie_outside_the_mask(select, eras, tmp_path):
    with pytest.raises(InputError, match=r"\.root: The file has none of the triggers"):
        select({"run": data(*eras)}, TRIGGERS)
    (tmp_path / "golden.json").write_text('{"2": [[1, 9]], "3": [[1, 9]]}')
    assert len(shards(select({"run": data(*eras)}, TRIGGERS + MASK), COLLISIONS)[0].rows) == 3


def test_a_skim_that_dropped_a_trigger_is_not_taken_for_a_file_without_it(eras, tmp_path):
    skims = skimmed(tmp_path, {"run": data(*eras[1:])}, 'events.triggers = ["HLT_A"]')
    with pytest.raises(InputError, match="has not kept the branch HLT_B"):
        selected(tmp_path, skims, TRIGGERS)


@pytest.mark.filterwarnings("ignore::Warning:(coffea|dask_awkward|uproot)")
def test_dask_awkward_takes_absent_triggers_and_rejected_nans(eras, tmp_path):
    flawed = write(tmp_path / "4.root", [{}, {"MET_pt": np.nan}], HLT_B=[True, False])
    processor = Prepared(TauCandidates(1, truth=False), triggers=("HLT_A", "HLT_B"))
    paths = [*eras[1:], flawed]
    chunks = [inspect(path, processor.parts).chunks(9)[0] for path in paths]
    with executors.start(executors.Execution("dask-awkward", workers=1)) as pool:
        passed = {
            chunk.file.path: rows.correction for chunk, rows in process(pool, processor, chunks)
        }
    assert [passed[path].tolist() for path in paths] == [[1, 1, 0, 0], [0, 0, 0, 1], [1, 0]]


@pytest.mark.parametrize(
    "config",
    [FLAG, 'events.triggers = ["Flag_good"]', f"[events]\n{MASK}"],
    ids=["flag", "trigger", "mask"],
)
def test_a_rejected_collision_may_hold_a_nan(select, tmp_path, config):
    events = [{"MET_pt": np.inf}, {"MET_phi": np.nan}, {}, {}, {}]
    good = np.arange(5) > 1
    blocks = np.uint32(1 + good)
    path = write(tmp_path / "a.root", events, is_data=True, Flag_good=good, luminosityBlock=blocks)
    (tmp_path / "golden.json").write_text('{"1": [[2, 2]]}')
    [collisions] = shards(select({"run": data(path)}, config), COLLISIONS)
    assert collisions.column("met").tolist() == [150] * 3


def test_a_rejected_simulated_event_with_a_nan_normalises_but_has_no_candidate(select, tmp_path):
    events = [TAU | {"MET_pt": np.nan}, TAU | {"Tau": [{"pt": np.inf}]}, TAU, TAU]
    path = write(tmp_path / "a.root", events, Flag_good=np.arange(4) > 1)
    config = FLAG + '[[variations.energy_scales]]\nname = "met"\nobjects = "met"\nsize = 0.1'
    stage = select({"dy": simulation(path)}, config, processor=TauCandidates(1))
    [kept] = shards(stage)
    assert kept.xsec.sum() == pytest.approx(XSEC / 2)
    assert ak.all((ak.num(kept.rows.candidates) > 0) == kept.column("correction"))
    assert all(np.isfinite(values).all() for values in ak.to_buffers(kept.rows)[2].values())


@pytest.mark.parametrize(
    ("flaw", "column"),
    [
        ({"MET_pt": np.inf}, "met_pt"),
        ({"MET_phi": np.nan}, "met_phi"),
        ({"GenPart": [TRUE_TAU | {"phi": np.nan}]}, "particles_phi"),
        ({"Tau": [{"pt": np.nan}]}, "taus_pt"),
        ({"Tau": [{"pt": 500.0, "eta": np.nan}]}, "taus_eta"),
        ({"Muon": [{"pt": np.nan}]}, "muons_pt"),
        ({"Jet": [{"phi": np.nan}]}, "alljets_phi"),
        ({"genWeight": np.nan}, "weight"),
    ],
)
def test_a_nan_that_an_accepted_event_uses_is_named(select, tmp_path, flaw, column):
    path = write(tmp_path / "a.root", [TAU, TAU | flaw], Flag_good=[True, True])
    with pytest.raises(InputError, match=f"{column} holds a NaN or an infinity"):
        select({"dy": simulation(path)}, FLAG, processor=TauCandidates(1))


def test_a_nan_that_nothing_uses_changes_nothing(select, tmp_path):
    unused = {
        "Tau": [{"pt": 500.0}, {"pt": 19.0, "phi": 2.0, "mass": np.nan}],
        "Muon": [{"pt": np.nan, "looseId": False}],
        "Photon": [{"pt": np.nan}],
    }
    paths = [write(tmp_path / f"{i}.root", [TAU | flaw]) for i, flaw in enumerate(({}, unused))]
    plain, flawed = (
        shards(select({"dy": simulation(path)}, "", processor=TauCandidates(1)))[0].rows.candidates
        for path in paths
    )
    assert flawed.tolist() == plain.tolist() != [[]]


def test_an_ntuple_with_a_rejected_nan_keeps_its_unit(select, tmp_path):
    events = [{"MET_pt": np.nan}, {"MET_pt": -np.inf}, {"MET_pt": 50_000}]
    path = write(tmp_path / "a.root", events, is_data=True, Flag_good=np.arange(3) > 1)
    config = FLAG + (
        '[files.ntuple]\ntree = "Events"\nevent_numbers = ["event"]\nenergy_unit = "MeV"\n'
        'columns = {weight = 1, met_pt = "MET_pt", met_phi = "MET_phi"}'
    )
    assert shards(select({"run": data(path)}, config), COLLISIONS)[0].column("met").tolist() == [50]


def test_features_refuses_a_nan_only_in_a_jet_that_it_writes(rarefind, refusal, tmp_path):
    hard, out = ({}, [{}]), tmp_path / "a.parquet"
    soft = ({"pt": 6.0, "eta": 1.0}, [{"pt": 6.0, "eta": np.nan}])
    rarefind("features", write(tmp_path / "a.root", [nano.jet_event(hard, soft)]), "--out", out)
    assert pd.read_parquet(out).pt.tolist() == [50]
    path = write(tmp_path / "b.root", [nano.jet_event(({}, [{"eta": np.nan}]))])
    assert "constituents_eta holds a NaN" in refusal("features", path, "--out", out)


def test_a_rejected_event_needs_no_weights(tmp_path):
    content = nano.branches([TAU] * 3) | {"Flag_good": np.arange(3) > 1}
    content["PSWeight"] = ak.Array([[], [np.nan], [1.25]])
    config = FLAG + '[[variations.weights]]\nname = "isr"\nup = "PSWeight[0]"'
    stage = selected(tmp_path, {"dy": simulation(nano.write(tmp_path / "a.root", content))}, config)
    assert sorted(shards(stage)[0].column("factors")[:, 0]) == [1, 1, 1.25]


def test_a_track_whose_dz_is_nan_is_unmeasured(tmp_path):
    track = {"pt": 25.0, "d0": 0.1, "d0Err": 0.01, "dz": 0.2, "dzErr": 0.01}
    path = write(tmp_path / "a.root", [nano.jet_event(({}, [track, track | {"dz": np.nan}]))])
    [skim_path] = skimmed(tmp_path, {"dy": simulation(path)}, "")["dy"]["files"]
    members = to_records(read_file(inspect(skim_path, ["jets", "impact"]))).jets.constituents[0, 0]
    assert members.dz.tolist() == pytest.approx([2, 0])
    assert members.dz_error.tolist() == pytest.approx([0.1, 0])
    assert members.d0.tolist() == pytest.approx([-1, -1])


def scale_factor(objects, branch):
    return (
        '[[events.scale_factors]]\nname = "id"\nfile = "sf.json"\ncorrection = "id"\n'
        f'objects = "{objects}"\ninputs = {{x = "{branch}"}}\n'
    )


def test_only_a_tagged_tau_needs_a_scale_factor(select, tmp_path):
    write_correction(tmp_path / "sf.json", category("x", {0: 0.8, 1: 0.9}), x="int")
    config = scale_factor("true_taus", "Tau_decayMode")
    assert corrections(select(write_taus(tmp_path, [5, 1, 0, 6]), config)) == [0.8, 0.9, 1, 1]
    with pytest.raises(InputError, match="cannot be evaluated"):
        select(write_taus(tmp_path, [5, 1, 10]), config)


@pytest.fixture
def photons(tmp_path):
    """The first event's leading photon fails the identification, and has no r9."""
    binned = {"nodetype": "binning", "input": "x", "edges": [0.0, 0.5, 1.0], "flow": "error"}
    write_correction(tmp_path / "sf.json", binned | {"content": [0.8, 0.9]}, x="real")
    content = nano.branches([{"Photon": [{"cutBased": 0}, {}]}, {"Photon": [{}, {}]}])
    content["Photon"]["r9"] = ak.Array([[np.nan, 0.7], [0.2, 0.7]])
    content["genWeight"] = np.ones(2)
    return {"dy": simulation(nano.write(tmp_path / "a.root", content))}


def test_a_photons_branch_is_read_for_the_identified_photons(select, photons):
    stage = select(photons, scale_factor("photons", "Photon_r9"))
    assert corrections(stage) == pytest.approx([0.8 * 0.9, 0.9])


def test_a_skim_without_the_photons_places_opens_but_gives_no_wrong_factor(photons, tmp_path):
    config = scale_factor("photons", "Photon_r9")
    [path] = (skims := skimmed(tmp_path, photons, config))["dy"]["files"]
    columns = read_file(file := inspect(path, None))
    del columns[PHOTON_PLACE]
    (tmp_path / "old.root").write_bytes(skim.to_bytes(columns, file.header))
    skims["dy"]["files"] = ["old.root"]
    assert len(shards(selected(tmp_path, skims, processor=PhotonJet()))[0].rows) == 2
    with pytest.raises(InputError, match="skim its source again"):
        selected(tmp_path, skims, config)


def in_unit(factor):
    jet = ({"pt": 80.0 * factor}, [{"pt": 80.0 * factor}])
    taus = [{"pt": 300.0 * factor}, {"pt": 200.0 * factor, "phi": 3.0}]
    return nano.jet_event(jet, Tau=taus, MET_pt=150.0 * factor)


@pytest.mark.parametrize(("factor", "unit"), [(1e3, "in MeV"), (1e-3, "in TeV")])
def test_momenta_in_another_unit_are_refused_by_every_command(refusal, tmp_path, factor, unit):
    path = write(tmp_path / "a.root", [in_unit(factor)] * 5)
    with pytest.raises(InputError, match=unit):
        selected(tmp_path, {"dy": simulation(path)}, processor=TauCandidates(1))
    with pytest.raises(InputError, match=unit):
        skimmed(tmp_path, {"dy": simulation(path)}, "")
    assert unit in refusal("features", path, "--out", tmp_path / "a.parquet")
    assert unit in refusal("svfit", path, "--out", tmp_path / "a.csv")


def test_a_few_broken_events_show_no_unit(tmp_path):
    broken = [in_unit(1e3)] * 3 + [in_unit(1e-3)] * 3
    for name, events in (("a", [in_unit(1)] * 20), ("b", [{}] * 40)):
        columns = read_file(inspect(write(tmp_path / f"{name}.root", broken + events), None))
        assert ak.max(columns["taus_pt"]) == 300_000


def test_an_ntuple_in_gev_may_not_be_declared_as_mev(tmp_path):
    path = nano.write(tmp_path / "a.root", nano.branches([TAU] * 5))
    columns = {f"taus_{field}": f"Tau_{field}" for field in ("pt", "eta", "phi", "mass")}
    ntuple = {"tree": "Events", "energy_unit": "MeV", "columns": columns | {"taus_tag": 1}}
    with pytest.raises(InputError, match="divided by 1000 once too often"):
        read_file(inspect(path, ["taus"], layout=Layout(ntuple=ntuple)))
