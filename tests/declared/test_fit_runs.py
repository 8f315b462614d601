"""The fit within a whole run, with eras and a signal's branching fraction."""

import json

import numpy as np
import pytest
import toy_dimuon as toy

FIT = """
[fit]
variables = {signal = "mass", top = "mass"}
binning = {top = "count"}
free = "ttbar"
method = "cls"
uncertainties.early = {size = 0.1, eras = "2017", processes = "zprime"}
"""


def test_a_signal_of_two_eras_has_one_limit_on_its_whole_cross_section(tmp_path, rarefind):
    samples, datasets = toy.Samples(tmp_path), {}
    for name in toy.XSECS:
        whole, datasets[name] = samples.datasets[name], None
        for era, path in zip(("2017", "2018"), whole["files"], strict=True):
            factor = {"branching_fraction": 0.5} if name == "zprime_200" else {}
            metadata = {"process": name, **whole["metadata"], "era": era, **factor}
            datasets[f"{name}_{era}"] = {"files": [path], "metadata": metadata}
    search = toy.SEARCH.replace("= 1000", "= {2017 = 900, 2018 = 100}") + toy.VARIATIONS + FIT
    log = rarefind(*samples.arguments(tmp_path, search, collisions=None, **datasets))

    results = json.loads((tmp_path / "run" / "results.json").read_text())
    [(name, point)] = results["limits"].items()
    assert (name, point["process"], point["xsec"]) == ("zprime_200", "zprime", 0.025)
    assert point["observed"] is None
    assert f"{point['expected'][2]:.3g} pb expected" in log.stdout + log.stderr
    path = tmp_path / "run" / "workspaces" / "zprime_200.json"
    again = json.loads(rarefind("limit", path, "--method", "cls", "--json").stdout)
    assert np.multiply(again["expected"], 0.025) == pytest.approx(point["expected"], rel=1e-4)

    signal = json.loads(path.read_text())["channels"][0]["samples"][-1]
    sizes = {m["name"]: m["data"]["hi"] for m in signal["modifiers"] if m["type"] == "normsys"}
    events = samples.events["zprime_200"]
    early, late = (
        luminosity
        * 0.025
        * toy.loop(part)["signal", "mass"][0][1:-1].sum()
        / sum(event["genWeight"] for event in part)
        for luminosity, part in ((900, events[:170]), (100, events[170:]))
    )
    assert sum(signal["data"]) == pytest.approx(early + late)
    assert sizes["syst_early"] == pytest.approx(1 + 0.1 * early / (early + late))
    assert {"syst_jes", "syst_fsr"} <= results["fit"]["ranking"]["pulls"].keys()
