import awkward as ak
import nano_files as nano
import numpy as np
import pytest
from pydantic import ValidationError

from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, process_chunk, read_file
from rarefind.processors.jet_features import JetFeatures
from rarefind.processors.layout import Layout
from rarefind.processors.records import branch_part, to_records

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
