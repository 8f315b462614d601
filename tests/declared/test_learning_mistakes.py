"""A model that cannot be trained rightly is refused, with the cause and the mend."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from learning_toys import run, search, toy_events, write_datasets, write_tree
from memory_source import MemorySource

from rarefind.models.model import Model
from rarefind.processors.errors import InputError
from rarefind.processors.expressions import Scope
from rarefind.workflow.analysis.declaration import Declaration
from rarefind.workflow.analysis.learning import check_inputs, model_variables, variable_at
from rarefind.workflow.analysis.sample import Sample

X = {"inputs": ["events.x"]}


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    return write_datasets(tmp_path_factory.mktemp("events"), background=200, signal=60)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({}, "needs inputs"),
        ({"inputs": ["events.x", "events.x"]}, "stands twice"),
        ({"inputs": ["jet.pt"]}, r"inputs.0: .* jets\[0\].pt"),
        ({"inputs": ["jet[0]"]}, "Name a field"),
        ({"inputs": ["events.genWeight"]}, "genWeight"),
        ({"inputs": ["score_xgboost"]}, "No model can use the score"),
        ({"inputs": ["events.x", "sqrt(events.x)"]}, "inputs.1: This is NaN"),
        (X | {"signal": "xx"}, "Did you mean 'x'"),
        (X | {"backgrounds": ["x"]}, "no simulated signal"),
        (X | {"cut": "events.x > 2.5"}, "folds has .* but each needs 10"),
        (X | {"cut": "events.x > 99"}, "0 simulated signal events"),
        (X | {"flat_in": "m", "folds": 5}, "50 effective background events"),
        (X | {"target": "m", "flat_in": "m"}, "neither flat_in"),
        (X | {"bins": [10, 1, 0]}, "low must be below high"),
        (X | {"module": "net"}, "torch.nn.Module"),
        (X | {"module": torch.nn.Linear(3, 1)}, "must take 1 columns"),
        (X | {"module": torch.nn.Linear(1, 2)}, "one number for each event"),
        (X | {"module": torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Sigmoid())}, "logit"),
        ({"collection": "jet[0]"}, "list of objects"),
        ({"collection": "jet", "object_inputs": ["events.x"]}, "belongs under inputs"),
        ({"collection": "jet", "object_inputs": ["jet[:1].pt"]}, "one value for each object"),
    ],
)
def test_a_wrong_model_is_refused(model, message, listing, tmp_path):
    with pytest.raises(InputError, match=message):
        run(search(score=model), listing, tmp_path, executor="iterative")


def test_truth_gets_a_warning_without_collisions(listing, tmp_path, capsys):
    simulated = {name: dataset for name, dataset in listing.items() if name != "data"}
    run(search(peek={"inputs": ["events.genWeight"]}), simulated, tmp_path, until="check")
    assert "reads genWeight" in capsys.readouterr().err


def test_shifted_copies_need_their_event_numbers(listing, tmp_path, capsys):
    events = toy_events(200, 7)
    del events["run"]
    copy = write_tree(tmp_path / "shifted.root", events)
    metadata = {"process": "qcd", "xsec": 10.0, "variation": "jes_up"}
    varied = listing | {"qcd_jes": {"files": [copy], "metadata": metadata}}
    numbers = {"files": {"ntuple": {"event_numbers": ["event"]}}}
    for settings, is_warned in ((numbers, False), ({}, True)):
        run(search(score=X) | settings, varied, tmp_path / "run", until="check")
        assert ("shifted copies" in capsys.readouterr().err) == is_warned


@pytest.mark.parametrize("branch", ["jet_trueflav", "genjets_pt", "EFlowTrack_PID"])
def test_truth_is_known_by_the_names_of_atlas_skims_and_delphes(branch):
    source = MemorySource({"events": {branch: [1.0]}})
    scope = Scope(replace(source.catalogue, format="skim"))
    declaration = Declaration(**search(score={"inputs": [f"events.{branch}"]}))
    with pytest.raises(InputError, match="generator truth"):
        check_inputs(declaration, scope, Sample("qcd", "qcd"), has_data=True)


def test_a_target_may_use_what_collisions_lack(listing, tmp_path):
    run(search(score=X | {"target": "events.genWeight"}), listing, tmp_path, until="select")
    assert list(tmp_path.glob("stages/select-*/rows/score/shard-*"))


def test_a_region_must_name_the_point_of_a_parameterised_model(listing, tmp_path):
    declaration = search(score=X | {"parameterised": True})
    run(declaration | {"regions": {"high": "score_300 > 0.5"}}, listing, tmp_path, until="check")
    with pytest.raises(InputError, match="as in score_300"):
        run(declaration | {"regions": {"high": "score > 0.5"}}, listing, tmp_path, until="check")


def test_each_point_has_its_own_histogram():
    points = {"light": {"mass": 0.5}, "heavy": {"mass": 600.0}}
    declaration = Declaration(**search(score=X | {"parameterised": True, "points": points}))
    assert list(model_variables(declaration)) == ["score_0p5", "score_600"]
    assert variable_at(declaration, "score", "heavy") == "score_600"
    assert variable_at(declaration, "m", "heavy") == "m"


def test_a_stored_model_cannot_bring_a_module(tmp_path):
    spec = '{"kind": "module", "features": [], "blueprint": {"pickled": "x", "columns": 1}}'
    (tmp_path / "net.json").write_text(f'{{"spec": {spec}}}')
    with pytest.raises(ValueError, match="instance of Blueprint"):
        Model.load(tmp_path, "net")


def test_the_package_loads_no_learning_library():
    code = (
        "import sys, rarefind.workflow.analysis.learning;"
        "print(*{'torch', 'xgboost', 'scipy.stats'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code]).strip()
