from pathlib import Path

import awkward as ak
import dask_awkward as dak
import nano_files
import numpy as np
import pandas as pd
import pytest
import uproot

from rarefind.processors.errors import InputError
from rarefind.processors.svfit import FIELDS, svfit
from rarefind.workflow.svfit import write_masses

REFERENCE = Path(__file__).with_name("reference")
RESULTS = ["mass", "mass_err", "mass_median", "valid"]


def fitted(source, tmp_path, kappa=6.0):
    write_masses(str(source), tmp_path / "masses.csv", kappa)
    return pd.read_csv(tmp_path / "masses.csv")


def deviations(ours, theirs):
    return np.percentile(np.abs(ours / theirs - 1), [50, 90])


@pytest.fixture
def pairs():
    table = pd.read_csv(REFERENCE / "svfit-kappa6.csv")
    for name in ("type1", "type2"):
        table[name] = table[name].map({"had": 15, "e": 11, "mu": 13})
    return {name: table[name].to_numpy(float, copy=True) for name in FIELDS}


def test_the_command_agrees_with_classic_svfit_and_keeps_the_columns(rarefind, tmp_path):
    source, out = REFERENCE / "svfit-kappa6.csv", tmp_path / "masses.csv"
    rarefind("svfit", source, "--out", out)
    for before, after in zip(source.read_text().split(), out.read_text().split(), strict=True):
        assert after.startswith(f"{before},")
    table = pd.read_csv(out)
    assert table.valid.all()
    np.testing.assert_array_less(deviations(table.mass, table.svfit_mass), [0.025, 0.08])
    np.testing.assert_array_less(deviations(table.mass_err, table.svfit_mass_err), [0.08, 0.24])


def test_the_median_agrees_without_the_penalty(tmp_path):
    table = fitted(REFERENCE / "svfit-kappa0.csv", tmp_path, kappa=0)
    np.testing.assert_array_less(deviations(table.mass_median, table.svfit_q50), [0.008, 0.025])


def test_the_order_of_the_legs_and_a_rotation_change_nothing(pairs):
    turned = {name: pairs[name.translate(str.maketrans("12", "21"))] for name in FIELDS}
    turned |= {name: turned[name] + np.pi / 2 for name in ("phi1", "phi2")}
    turned |= {"met_x": -pairs["met_y"], "met_y": pairs["met_x"], "cov_xy": -pairs["cov_xy"]}
    turned |= {"cov_xx": pairs["cov_yy"], "cov_yy": pairs["cov_xx"]}
    for name in RESULTS:
        np.testing.assert_allclose(svfit(turned)[name], svfit(pairs)[name], rtol=1e-6)


def test_a_precise_met_gives_the_collinear_mass():
    z1, z2, angle = 1.8, 1.3, 1.2
    met = (z1 - 1) * 50 * np.array([1, 0]) + (z2 - 1) * 40 * np.array(
        [np.cos(angle), np.sin(angle)]
    )
    row = [15, 0, 50, 0, 0, 0, 15, 0, 40, 0, angle, 0, *met, 1, 0, 1]
    [result] = svfit({name: [value] for name, value in zip(FIELDS, row, strict=True)})
    expected = np.sqrt(2 * z1 * 50 * z2 * 40 * (1 - np.cos(angle)))
    assert result.mass_median == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    "change",
    [
        {"cov_xx": 100, "cov_xy": 100, "cov_yy": 100},
        {"cov_xx": -100, "cov_xy": 0, "cov_yy": -100},
        {"cov_xx": 0, "cov_xy": 0, "cov_yy": 0},
        {"met_x": -3000, "met_y": 0},
        {"pt1": 0},
        {"pt2": -5},
        {"eta1": np.nan},
        {"met_x": np.inf},
        *({name: -9999} for name in FIELDS),
        *({name: -99} for name in ("type1", "dm2", "eta1", "phi2", "m1")),
        {"phi1": -10},
        {"phi2": 143},
        {"eta2": -9},
        {"pt1": 9999},
        {"pt1": 51_810},
        {"m1": -0.8},
        {"m1": -1, "dm1": 0},
        {"m2": 1291},
        {"dm1": 1.5},
        {"dm1": 100},
        {"met_x": -999, "met_y": -999},
        {"met_x": -99, "met_y": -99},
        {"cov_xx": 9999, "cov_xy": 0, "cov_yy": 9999},
        {"cov_xx": 3e8, "cov_xy": 0, "cov_yy": 2e8},
    ],
)
def test_an_impossible_event_is_flagged_and_has_no_mass(pairs, change):
    before = svfit(pairs)
    for name, value in change.items():
        pairs[name][0] = value
    after = svfit(pairs)
    assert not after.valid[0]
    assert np.isnan([after.mass[0], after.mass_err[0], after.mass_median[0]]).all()
    assert after[1:].tolist() == before[1:].tolist()


@pytest.mark.parametrize(
    ("names", "factor", "message"),
    [
        (["phi1", "phi2"], 180 / np.pi, "phi1 .* degrees"),
        (["phi2"], 180 / np.pi, "phi2 .* degrees"),
        (["pt1", "pt2", "m1", "m2", "met_x", "met_y"], 1000, "pt1 .* MeV"),
        (["pt1", "pt2"], 0.001, "pt1 .* TeV"),
        (["m1"], 1000, "m1 .* MeV"),
        (["met_x", "met_y"], 1000, "MET .* MeV"),
        (["cov_xx", "cov_xy", "cov_yy"], 1e6, "covariance .* MeV²"),
    ],
)
def test_a_column_in_another_unit_is_refused(pairs, names, factor, message):
    with pytest.raises(InputError, match=message):
        svfit(pairs | {name: factor * pairs[name] for name in names})


def test_other_conventions_and_rounding_change_no_mass(pairs):
    changed = {}
    for leg in "12":
        is_lepton = pairs[f"type{leg}"] != 15
        changed[f"phi{leg}"] = pairs[f"phi{leg}"] % (2 * np.pi)
        changed[f"m{leg}"] = np.where(is_lepton, -0.05, pairs[f"m{leg}"])
        changed[f"dm{leg}"] = np.where(is_lepton, -999, pairs[f"dm{leg}"])
    assert (changed["m1"] < 0).any() or (changed["m2"] < 0).any()
    assert ak.all(svfit(pairs | changed).valid)
    np.testing.assert_allclose(svfit(pairs | changed).mass_median, svfit(pairs).mass_median, 1e-6)


@pytest.mark.parametrize("placeholder", [-9999, -10])
def test_placeholders_in_most_rows_are_not_taken_for_degrees(pairs, placeholder):
    pairs["phi2"][5:] = placeholder
    assert svfit(pairs).valid.tolist() == [True] * 5 + [False] * (len(pairs["phi2"]) - 5)


def test_the_command_marks_placeholders_and_refuses_degrees(tmp_path, refusal):
    table = pd.read_csv(REFERENCE / "svfit-kappa6.csv")[:10]
    table.loc[0, "phi1"], table.loc[1, "m2"], table.loc[2, "type2"] = -9999, -5, "-999"
    table.to_csv(source := tmp_path / "in.csv", index=False)
    assert fitted(source, tmp_path).valid.tolist() == [0] * 3 + [1] * 7
    table.assign(phi2=np.degrees(table.phi2) % 360).to_csv(source, index=False)
    assert "in.csv: phi2" in refusal("svfit", source, "--out", tmp_path / "degrees.csv")


def test_awkward_and_dask_arrays_with_missing_pairs(pairs):
    events = ak.mask(ak.zip(pairs)[:6], np.arange(6) != 2)
    lazy = svfit(dak.from_awkward(events, npartitions=2)).compute(scheduler="sync")
    expected = np.where(np.arange(6) == 2, np.nan, svfit(pairs).mass[:6])
    for result in (svfit(events), lazy):
        np.testing.assert_array_equal(result.mass, expected)


def test_a_spreadsheets_export_gives_the_same_masses(tmp_path):
    lines = (REFERENCE / "svfit-kappa6.csv").read_text().splitlines()[:20]
    lines = [line.replace(",", "; ").replace(".", ",").upper() for line in lines]
    (tmp_path / "excel.csv").write_text(
        "\r\n".join([*lines, ";" * 26, ""]), "utf-8-sig", newline=""
    )
    expected = fitted(REFERENCE / "svfit-kappa6.csv", tmp_path)[RESULTS][:19]
    pd.testing.assert_frame_equal(fitted(tmp_path / "excel.csv", tmp_path)[RESULTS], expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cov_xy", "covxy", "needs the columns cov_xy"),
        ("51.81", "51.81 GeV", "Line 2 has pt1 = '51.81 GeV'"),
        ("had", "tau", "Line 2 has type1 = 'tau', which must be had, e or mu"),
        ("true_mass", "mass", "'mass' would stand twice"),
        ("51.81", "51,81", "line 2"),
    ],
)
def test_mistakes_in_a_table_are_named(tmp_path, old, new, message):
    (tmp_path / "in.csv").write_text(
        (REFERENCE / "svfit-kappa6.csv").read_text().replace(old, new, 1)
    )
    with pytest.raises(InputError, match=rf"in\.csv: .*{message}"):
        fitted(tmp_path / "in.csv", tmp_path)
    assert not (tmp_path / "masses.csv").exists()


def test_nanoaod_takes_the_two_hardest_taus_under_a_renamed_met(tmp_path):
    taus = {"pt": [[30.0], [20.0, 45.0, 35.0]], "eta": [[0.0], [1.0, 0.2, -0.3]]}
    taus |= {
        "phi": [[0.0], [1.0, 0.5, 2.6]],
        "mass": [[1.0], [1.0, 0.8, 0.1]],
        "decayMode": [[1], [1, 1, 0]],
    }
    met = {"pt": 20.0, "phi": 1.0, "covXX": 300.0, "covXY": 10.0, "covYY": 250.0}
    branches = {f"PFMET_{leaf}": np.full(2, value) for leaf, value in met.items()}
    branches |= {name: np.array([6, 7]) for name in ("run", "luminosityBlock", "event")}
    with uproot.recreate(tmp_path / "nano.root") as file:
        file.mktree("Events", branches | {"Tau": ak.zip(taus)})
    row = [
        15,
        1,
        45,
        0.2,
        0.5,
        0.8,
        15,
        0,
        35,
        -0.3,
        2.6,
        0.1,
        20 * np.cos(1),
        20 * np.sin(1),
        300,
        10,
        250,
    ]
    expected = svfit({name: [value] for name, value in zip(FIELDS, row, strict=True)})
    table = fitted(tmp_path / "nano.root", tmp_path)
    assert table.event.tolist() == [7]
    assert table.mass_median.tolist() == pytest.approx(expected.mass_median.tolist())
    for name, tree in {
        "a.root": ":Events",
        "a.root.2": "",
        "b.root.2": ":Events",
        "3f9a": "",
    }.items():
        (tmp_path / name).write_bytes((tmp_path / "nano.root").read_bytes())
        pd.testing.assert_frame_equal(fitted(f"{tmp_path / name}{tree}", tmp_path), table)
    with pytest.raises(InputError, match="no tree named Other"):
        fitted(f"{tmp_path}/a.root:Other", tmp_path)


def test_a_placeholder_for_the_mets_angle_is_no_measurement(tmp_path):
    taus = [{"pt": 45.0, "phi": 0.5}, {"pt": 35.0, "phi": 2.6}]
    content = nano_files.branches([{"Tau": taus, "MET_phi": phi} for phi in (1.0, -9999.0)])
    table = fitted(nano_files.write(tmp_path / "nano.root", content), tmp_path)
    assert table.valid.tolist() == [1, 0]


def test_a_cms_nanoaod_file(reference_data, tmp_path):
    table = fitted(reference_data / "cms-nanoaod-dy.root", tmp_path)
    assert (len(table), table.valid.sum()) == (8, 8)
    assert 60 < table.mass.median() < 200
