import json

import awkward as ak
import nano_files as nano
import numpy as np
import pytest
import toy_nano
import uproot
from pydantic import ValidationError

from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, process_chunk, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.layout import Layout
from rarefind.processors.records import branch_part, to_records
from rarefind.processors.skim import SkimHeader

MEMBERS = ("pt", "eta", "phi", "charge", "em_fraction")
JETS = {f"jets_{name}": f"j_{name}" for name in ("pt", "eta", "phi", "mass", "btag")}
JETS |= {f"constituents_{name}": f"c_{name}" for name in MEMBERS}
TAUS = {"taus_pt": "tau_pt", "taus_eta": 0.5, "taus_phi": "tau_phi", "taus_mass": 0, "taus_tag": 1}
TAUS |= {"met_pt": "met", "met_phi": "tau_phi", "weight": "w"}


def layout(columns, **others):
    return Layout(ntuple={"tree": "nominal", "columns": columns, **others})


@pytest.fixture(scope="module")
def taus(tmp_path_factory):
    content = {"tau_pt": [9e4, 2e5], "tau_phi": [1.0, 5.0], "met": [1.5e5, 3e5], "w": [2.0, -1.0]}
    content |= {"number": [5, 6], "pair": [[1.0, 2.0], [3.0]], "padded": [-999.0, 1.0]}
    content |= {"degrees": [3.0, 143.0], "absent": [0.0, 1.0], "halves": [0.5, 1.5]}
    content = {name: ak.Array(values) for name, values in content.items()}
    return nano.write(tmp_path_factory.mktemp("ntuple") / "taus.root", content, tree="nominal")


@pytest.mark.parametrize("nested", [False, True])
def test_mapped_jets_give_the_rows_of_their_delphes_file(stock_delphes, tmp_path, nested):
    source = inspect(str(stock_delphes), ["jets"])
    columns, mapping = read_file(source), JETS | ({} if nested else {"jets_size": "n"})
    if nested:
        members = to_records(columns).jets.constituents
        columns |= {f"constituents_{name}": members[name] for name in MEMBERS}
    content = {branch: ak.to_packed(columns[name]) for name, branch in mapping.items()}
    kind = "RNTuple" if nested else "TTree"
    path = nano.write(tmp_path / "flat.root", content, kind=kind, tree="nominal")
    processor = JetFeatures().with_layout(layout(mapping))
    chunks = inspect(path, processor.parts, layout=processor.layout).chunks(5)
    rows = ak.concatenate([process_chunk(processor, chunk) for chunk in chunks])
    assert rows.tolist() == process_chunk(JetFeatures(), source.chunks(100)[0]).tolist()


@pytest.mark.parametrize("numbers", [[], ["number"]])
def test_units_constants_single_objects_and_angles(taus, numbers):
    mapped = layout(TAUS, energy_unit="MeV", event_numbers=numbers)
    parts = ["event", "taus", "met", branch_part("number")]
    found = to_records(read_file(inspect(taus, parts, layout=mapped)))
    assert found.taus[1].tolist() == [
        {"pt": 200, "eta": 0.5, "phi": pytest.approx(5 - 2 * np.pi), "mass": 0, "tag": 1}
    ]
    assert (found.met.pt.tolist(), found.weight.tolist()) == ([150, 300], [2, -1])
    assert found.identity[0] != found.identity[1]
    assert found.branches.number.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight": None}, "lacks weight.*constant"),
        ({"met_pt": "mett"}, r"no branch mett.*\[files\.ntuple\]"),
        ({"met_pt": "pair"}, "pair is nested too deeply for met_pt"),
        ({"taus_eta": "pair"}, "taus_eta and taus_pt differ in length"),
        ({"taus_pt": "padded"}, "taus_pt is negative"),
        ({"taus_pt": 100}, "needs a branch"),
        ({"taus_tag": "number"}, "0 or 1"),
        ({"taus_phi": "degrees"}, "degrees gives taus_phi the value 143.*radians"),
        ({"met_phi": "padded"}, "met_phi the value -999"),
        ({"taus_eta": "padded"}, "taus_eta the value -999"),
        ({"taus_mass": "padded"}, "taus_mass the value -999"),
    ],
)
def test_a_wrong_mapping_is_refused(taus, change, message):
    columns = {name: each for name, each in (TAUS | change).items() if each is not None}
    with pytest.raises(InputError, match=message):
        read_file(inspect(taus, ["event", "taus", "met"], layout=layout(columns)))


def test_an_unknown_tree_or_column_says_what_to_do(taus):
    with pytest.raises(InputError, match=r"neither Delphes.*\[files\.ntuple\]"):
        inspect(taus, ["met"], "nominal")
    with pytest.raises(ValidationError, match="Did you mean 'jets_pt'"):
        layout({"jet_pt": "pt"})


def test_an_absent_object_may_have_placeholders(taus):
    columns = TAUS | {"taus_pt": "absent", "taus_phi": "padded", "taus_mass": -0.001}
    read = read_file(inspect(taus, ["taus"], layout=layout(columns, energy_unit="GeV")))
    assert read["taus_phi"][1].tolist() == [1]


def flat_events(size, first=0, number=np.int64, **more):
    ones = np.ones(size, np.float32)
    return {
        "number": np.arange(first, first + size).astype(number),
        "met": 300 + np.linspace(0, 1, size, dtype=np.float32) + first % 7,
        "phi": 3 * ones,
        "tau": toy_nano.one_object(size, pt=300, eta=0.5, phi=0),
        "lep": toy_nano.one_object(size, pt=1, eta=0, phi=0),
    } | more


def simulated(size, first):
    return flat_events(
        size, first, w=np.full(size, 2.0), gen=toy_nano.one_object(size, pt=400, eta=0.5, phi=0)
    )


WPRIME = {"weight": "w", "met_pt": "met", "met_phi": "phi", "taus_mass": 0, "taus_tag": 1}
WPRIME |= {"alljets_pt": "tau_pt", "alljets_phi": "tau_phi", "particles_pdg": 15}
WPRIME |= {"particles_mass": 1.777, "electrons_charge": 1, "muons_charge": 1}
WPRIME |= {
    f"{ours}_{leaf}": f"{theirs}_{leaf}"
    for ours, theirs in {
        "taus": "tau",
        "particles": "gen",
        "electrons": "lep",
        "muons": "lep",
    }.items()
    for leaf in ("pt", "eta", "phi")
}


def write_config(folder):
    columns = "".join(f"{name} = {json.dumps(source)}\n" for name, source in WPRIME.items())
    ntuple = '[files.ntuple]\ntree = "t"\nevent_numbers = ["number"]\n[files.ntuple.columns]\n'
    (folder / "flat.toml").write_text(toy_nano.CONFIG + ntuple + columns)
    return "--config", folder / "flat.toml"


@pytest.mark.parametrize("weight", [{}, {"w": np.zeros(100)}])
def test_collision_data_have_weights_of_one_directly_and_as_skims(rarefind, tmp_path, weight):
    samples = {"wprime_continuum": {}, "wprime": {"xsec": 0.01, "mass": 3000}}
    samples |= {"w_taunu": {"xsec": 1}}
    datasets = {"data": [nano.write(tmp_path / "data.root", flat_events(100, **weight), tree="t")]}
    for place, (name, metadata) in enumerate(samples.items(), 1):
        path = nano.write(tmp_path / f"{name}.root", simulated(20, 1000 * place), tree="t")
        datasets[name] = {"files": [path], "metadata": metadata}
    (listing := tmp_path / "sets.json").write_text(json.dumps(datasets))
    config = write_config(tmp_path)
    rarefind("skim", "--datasets", listing, *config, "--out", tmp_path / "skims")
    for name, listed in {"direct": listing, "skimmed": tmp_path / "skims/datasets.json"}.items():
        out = tmp_path / name
        rarefind("wprime", "--datasets", listed, *config, "--until", "select", "--out", out)
        [saved] = out.glob("stages/select-*/output.json")
        totals = json.loads(saved.read_text())
        assert (totals["data"]["sum_weights"], totals["data"]["duplicates"]) == (100, 0)
        assert totals["wprime"]["sum_weights"] == 40


def test_only_a_file_without_truth_may_lack_its_weight(tmp_path):
    mapped, events = Layout(ntuple={"tree": "t", "columns": WPRIME}), simulated(3, 0)
    del events["w"]
    with pytest.raises(InputError, match="no branch w,"):
        inspect(nano.write(tmp_path / "mc.root", events, tree="t"), ["event"], layout=mapped)
    data = nano.write(tmp_path / "data.root", flat_events(3), tree="t")
    assert read_file(inspect(data, ["event"], layout=mapped))["weight"].tolist() == [1, 1, 1]


def test_event_numbers_may_be_floats_only_while_they_are_exact(tmp_path, taus):
    mapped = Layout(ntuple={"tree": "t", "columns": WPRIME, "event_numbers": ["number"]})

    def identities(first, number):
        path = tmp_path / f"{first}-{number.__name__}.root"
        nano.write(path, flat_events(100, first, number), tree="t")
        return read_file(inspect(str(path), ["event"], layout=mapped))["identity"].tolist()

    assert identities(10**9, np.float64) == identities(10**9, np.int64)
    assert identities(10**6, np.float32) == identities(10**6, np.int64)
    with pytest.raises(InputError, match="number holds 1000000000 as a float32"):
        identities(10**9, np.float32)
    with pytest.raises(InputError, match=r"halves holds 0\.5"):
        read_file(inspect(taus, ["event"], layout=layout(TAUS, event_numbers=["halves"])))


def test_a_skim_is_of_its_own_tree_and_kind_of_dataset(rarefind, tmp_path):
    with uproot.recreate(tmp_path / "both.root") as file:
        for tree, met in {"nominal": 200.0, "TES_up": 300.0}.items():
            file.mktree(tree, simulated(10, 0) | {"met": np.full(10, met)})
    config, out = write_config(tmp_path), tmp_path / "out"

    def skimmed(tree, *, is_simulation):
        entry = {"files": [f"both.root:{tree}"], "metadata": {"isMC": is_simulation}}
        (tmp_path / "sets.json").write_text(json.dumps({"w": entry}))
        rarefind("skim", "--datasets", tmp_path / "sets.json", *config, "--out", out)
        [name] = json.loads((out / "datasets.json").read_text())["w"]["files"]
        columns = read_file(inspect(str(out / name), None))
        return columns["met_pt"][0], columns["weight"][0]

    assert skimmed("TES_up", is_simulation=True) == (300, 2)
    assert skimmed("nominal", is_simulation=True) == (200, 2)
    assert skimmed("nominal", is_simulation=False) == (200, 1)


def test_a_skim_of_collision_data_may_have_had_another_weight():
    def mapped(**changes):
        return Layout(ntuple={"columns": WPRIME | changes})

    choices = mapped(weight=1).model_dump(mode="json", include={"ntuple"})
    header = SkimHeader(origin={}, events=0, sum_weights=0, entries=0, choices=choices)
    header.check_choices(mapped().unweighted())
    for other in (mapped(), mapped(met_pt="other").unweighted()):
        with pytest.raises(InputError, match=r"made with files\.ntuple\.columns"):
            header.check_choices(other)
