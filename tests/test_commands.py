"""The commands beside the searches, and the package that carries them."""

import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

from rarefind.analyses.ds_gamma.settings import Settings
from rarefind.processors.files import inspect
from rarefind.processors.jet_variables import OBSERVABLES

ROOT = Path(__file__).parents[1]
COLUMNS = ["file", "event", "jet", "pt", "eta", "phi", *OBSERVABLES]


def test_features_name_each_jets_place_in_its_file(rarefind, stock_delphes, tmp_path):
    (tmp_path / "cuts.toml").write_text("[jets]\nmin_pt = 30\n[limit]\nluminosity = 5\n")
    options = ["--config", tmp_path / "cuts.toml", "--chunk-size", 5, "--truth", "--images"]
    rarefind("features", stock_delphes, "--out", tmp_path / "jets.parquet", *options)
    table = pq.read_table(tmp_path / "jets.parquet")
    with uproot.open(stock_delphes) as file:
        pts, etas = (file["Delphes"][name].array().tolist() for name in ("Jet.PT", "Jet.Eta"))
    expected = [
        {"event": event, "jet": jet, "pt": pt}
        for event, own in enumerate(pts)
        for jet, pt in enumerate(own)
        if pt > 30 and abs(etas[event][jet]) < 2.1
    ]
    assert table.select(["event", "jet", "pt"]).to_pylist() == expected
    assert table.column_names[: len(COLUMNS)] == COLUMNS
    assert 431 in table["truth_meson"].to_pylist()
    assert np.shape(table["image"].to_pylist()) == (len(expected), 1200)


def test_features_of_a_file_without_photons_or_missing_energy(rarefind, reference_data, tmp_path):
    (tmp_path / "wide.toml").write_text("[jets]\nradius = 0.5\n")
    options = ("--config", tmp_path / "wide.toml", "--out", tmp_path / "jets.parquet")
    rarefind("features", reference_data / "delphes-ttbar-2020.root", *options)
    table = pq.read_table(tmp_path / "jets.parquet")
    assert (table.column_names, table.num_rows) == (COLUMNS, 47)


def test_skims_keep_the_features_and_the_metadata(rarefind, stock_delphes, tmp_path):
    entry = {"files": [str(stock_delphes)], "metadata": {"process": "ds_gamma", "xsec": "2.5"}}
    (tmp_path / "sets.json").write_text(json.dumps({"../signal": entry}))
    rarefind(
        "skim", "--datasets", tmp_path / "sets.json", "--out", tmp_path / "out", "--chunk-size", 7
    )
    [skimmed] = json.loads((tmp_path / "out" / "datasets.json").read_text()).values()
    paths = [tmp_path / "out" / name for name in skimmed["files"]]
    assert (skimmed["metadata"]["xsec"], len(paths)) == (2.5, 2)
    assert sum(inspect(str(path), None).header.sum_weights for path in paths) == 12

    rarefind("features", stock_delphes, *paths, "--out", tmp_path / "jets.parquet")
    rows = pq.read_table(tmp_path / "jets.parquet", columns=COLUMNS[2:]).to_pylist()
    assert rows[: len(rows) // 2] == rows[len(rows) // 2 :] != []


def test_features_refuse_a_missing_or_cut_file_and_never_replace_an_input(
    refusal, stock_delphes, tmp_path
):
    cut = tmp_path / "cut.root"
    cut.write_bytes(stock_delphes.read_bytes()[:300_000])
    out = tmp_path / "jets.parquet"
    assert "absent.root: there is no such file" in refusal("features", "absent.root", "--out", out)
    assert "cut.root: " in refusal("features", cut, "--out", out)
    assert "must end in .parquet" in refusal("features", stock_delphes, "--out", cut)
    assert list(tmp_path.iterdir()) == [cut]


def test_the_printed_config_is_the_default(rarefind):
    text = rarefind("config", "ds-gamma").stdout
    assert Settings.model_validate(tomllib.loads(text)) == Settings()
    assert "# GeV.\nhalf_window = 10.0" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["config", "ds_gamma"], "Did you mean 'ds-gamma'"),
        (["ds-gamma", "--preset", "standrad"], "Did you mean 'standard'"),
        (["ds-gamma", "--until", "training"], "Did you mean 'train'"),
        (
            ["simulate", "ds-gamma", "--samples", "qq,dsgamma", "--out", "x"],
            "Did you mean 'ds_gamma'",
        ),
        (["ds-gamma", "--executor", "futures", "--scheduler", "x"], "--scheduler needs"),
    ],
)
def test_misspelt_options(refusal, arguments, message):
    assert message in refusal(*arguments)


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    folders = ("analyses", "models", "processors", "simulation", "stats", "workflow", "interface")
    source = tmp_path / "source"
    for folder in folders:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    names = (path.relative_to(source).as_posix() for path in source.rglob("*.*"))
    expected = {f"rarefind/{name.removeprefix('interface/')}" for name in names}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("rarefind/")} == expected
