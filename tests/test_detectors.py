import json
from functools import partial
from types import SimpleNamespace

import nano_files as nano
import pandas as pd
import pytest

from rarefind.analyses import ds_gamma, tau_mass
from rarefind.analyses.tau_mass import apply as scoring
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect
from rarefind.processors.layout import Layout
from rarefind.processors.tau_candidates import TauCandidates
from rarefind.workflow.apply import Scorer, apply_run
from rarefind.workflow.detectors import record_detectors
from rarefind.workflow.executors import Execution
from rarefind.workflow.runner import Request, run_search
from rarefind.workflow.settings import to_toml

CMS = str(tau_mass.WPRIME.demo_datasets.with_name("wprime_3000.root"))
ATLAS = str(ds_gamma.SEARCH.demo_datasets.with_name("z_ee.root"))


@pytest.fixture
def nanoaod(tmp_path):
    return nano.write(tmp_path / "nano.root", nano.branches([{"Tau": [{}]}], data=True))


def record(folder, *paths, **files):
    stage = SimpleNamespace(settings=SimpleNamespace(files=Layout(**files)), public=folder)
    record_detectors(stage, stage.settings.files, [inspect(str(path), ()) for path in paths])
    return json.loads((folder / "models" / "detectors.json").read_text())


def test_a_run_takes_one_detector_unless_it_insists(tmp_path, stock_delphes, nanoaod):
    [known] = record(tmp_path, stock_delphes, CMS)
    assert known == {"format": "Delphes", "card": "delphes_card_CMS", "jets": "particle-flow"}
    with pytest.raises(InputError, match=r"z_ee\.root is .*ATLAS.*wprime_3000\.root is .*CMS"):
        record(tmp_path, stock_delphes, CMS, ATLAS)
    assert len(record(tmp_path, CMS, nanoaod, ATLAS, CMS, mix_detectors=True)) == 3


def test_a_search_refuses_collision_data_of_another_format(tmp_path, nanoaod):
    listing = tau_mass.WPRIME.demo_datasets
    datasets = json.loads(listing.read_text())
    for entry in datasets.values():
        entry["files"] = [str(listing.parent / each) for each in entry["files"]]
    datasets["run2"] = {"files": [nanoaod], "metadata": {"isMC": False}}
    (path := tmp_path / "sets.json").write_text(json.dumps(datasets))
    request = Request(
        "wprime", tmp_path / "run", path, until="select", execution=Execution("iterative")
    )
    with pytest.raises(InputError, match=r"nano\.root is NanoAOD.*mix_detectors = true"):
        run_search(request)


def test_apply_refuses_another_detector_unless_the_user_insists(tmp_path, nanoaod, monkeypatch):
    """The run's models are replaced by the taus' pT."""
    settings = tau_mass.WPRIME.preset("demo").settings
    settings = settings.model_copy(update={"files": Layout(mix_detectors=True)})
    record(tmp_path, CMS)
    (tmp_path / "models" / "bdt.ubj").touch()
    (tmp_path / "settings.toml").write_text(to_toml(settings))
    (tmp_path / "provenance.json").write_text('{"search": "wprime", "preset": "demo"}')
    selection = TauCandidates(1, truth=False)
    toy = Scorer(selection, "taus", lambda rows: {"pt": rows.taus.pt.layout.content.data})
    monkeypatch.setattr(scoring, "scorer", lambda _: toy)
    out = tmp_path / "scores.parquet"
    applied = partial(apply_run, tmp_path, out=out, execution=Execution("iterative"))

    assert applied([CMS]) > 100
    with pytest.raises(InputError, match=r"is NanoAOD.*trained on Delphes.*CMS.*--mix-detectors"):
        applied([nanoaod])
    record(tmp_path, ATLAS)
    with pytest.raises(InputError, match=r"_CMS.*trained on Delphes.*_ATLAS"):
        applied([CMS])
    assert applied([nanoaod], mix_detectors=True) == 1
    assert pd.read_parquet(out).pt.tolist() == [100]
    (config := tmp_path / "other.toml").write_text('[files.nanoaod]\nmet = "PFMET"')
    with pytest.raises(InputError, match="no branch PFMET_pt"):
        applied([nanoaod], config=config)
