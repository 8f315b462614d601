"""`rarefind.open` on the shipped searches, on older releases, and on what is no run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import uproot

from rarefind.processors.errors import InputError
from rarefind.results import open_results
from rarefind.workflow.histogram_files import Bins, write_histograms, write_varied

RELEASED = Path(__file__).parents[1] / "reference" / "release-0.1.0" / "wprime"


def write_folder(folder, search, results):
    (folder / "provenance.json").write_text(json.dumps({"search": search}))
    (folder / "results.json").write_text(json.dumps(results))


def test_declared_limits_as_a_table(tmp_path):
    limit = {"mass": 500, "observed": None, "expected": [1, 2, 3, 4, 5], "method": "toys"}
    write_folder(tmp_path, "run", {"limits": {"z": limit}})
    run = open_results(tmp_path)
    write_folder(tmp_path, "run", {"limits": {}})
    row = run.limits.loc["z"]
    assert np.isnan(row.observed)
    assert row[["mass", "minus_2_sigma", "expected", "plus_1_sigma"]].to_list() == [500, 1, 3, 4]
    assert row.unit == "pb"
    bands = ["minus_2_sigma", "minus_1_sigma", "plus_1_sigma", "plus_2_sigma"]
    assert list(run.limits) == ["mass", "observed", "expected", *bands, "unit"]


def test_a_folder_of_the_first_release(tmp_path):
    assert open_results(RELEASED).limits.empty
    folder = shutil.copytree(RELEASED, tmp_path / "run")
    with uproot.recreate(folder / "histograms.root") as file:
        file["symmetric/3000"] = np.array([0.5, 2.5]), np.array([0.0, 1, 3])
    opened = open_results(folder).histograms["signal"]["symmetric"]["3000", "nominal", :]
    assert opened.values().tolist() == [0.5, 2.5]
    assert np.isnan(opened.variances()).all()


def test_the_variations_of_a_shipped_search_stand_apart(tmp_path):
    write_folder(tmp_path, "ds-gamma", {})
    nominal, varied = Bins([4, 2], [1, 1]), Bins([5, 3], [2, 2])
    write_histograms(tmp_path, {"mass/backgrounds/dijets": (nominal, [0, 1, 2])})
    sides = {("nominal", ""): nominal, ("jes", "up"): varied}
    write_varied(tmp_path, [0, 1, 2], {"background": sides})
    histograms = open_results(tmp_path).histograms
    assert list(histograms["backgrounds"]["mass"].axes["variation"]) == ["nominal"]
    assert histograms["variations"]["mass"]["background", "jes_up", :].values().tolist() == [5, 3]


def test_what_is_no_run_is_refused(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "wprime")
    with pytest.raises(InputError, match=r"not a finished run.*Take .*wprime"):
        open_results(tmp_path)
    (tmp_path / "wprime" / "histograms.root").write_bytes(b"no ROOT file" * 100)
    with pytest.raises(InputError, match="damaged"):
        _ = open_results(tmp_path / "wprime").histograms


@pytest.mark.parametrize("search", ["zprime", "wprime", "ds-gamma", "d-radiative"])
def test_every_shipped_search_opens(demo_folder, search):
    run = open_results(demo_folder / search)
    assert run.limits.expected.min() > 0
    assert run.limits.observed.isna().all()
    assert run.cutflow.empty == (search == "d-radiative")
    opened = [
        histogram.project("process").values().tolist()
        for region, histograms in run.histograms.items()
        for histogram in histograms.values()
        if region != "variations"
    ]
    with uproot.open(run.folder / "histograms.root") as file:
        stored = [one.values().sum() for one in file.values(filter_classname="TH1*")]
    assert sorted(np.concatenate(opened)) == pytest.approx(sorted(stored))
