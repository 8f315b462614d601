"""The fit's chapter: its results, its sentences and its figures."""

import json
from types import SimpleNamespace

import numpy as np
from fit_yields import XSEC, search
from scipy.stats import norm

from rarefind.workflow.analysis.fitting.chapter import fit_chapter
from rarefind.workflow.analysis.fitting.fitter import fit_search
from rarefind.workflow.analysis.yields import SignalPoint
from rarefind.workflow.executors import Execution, start
from rarefind.workflow.figures import write_figures
from rarefind.workflow.page import Page, render
from rarefind.workflow.stages import Run

X = np.arange(12)
DY, TOP = 3000 * np.exp(-X / 3), 900 * np.exp(-X / 4)
FIT = {
    "variables": {"sr": "mass", "top": "mass"},
    "free": "ttbar",
    "uncertainties": {"luminosity": 0.016, "<dy>": {"size": 0.05, "processes": "dy"}},
}


def backgrounds():
    rng = np.random.default_rng(3)
    dy = {"sr": DY, "top": DY / 20, "check": DY / 5}
    top = {"sr": TOP / 3, "top": TOP, "check": TOP / 2}
    data = {region: rng.poisson(dy[region] + 1.2 * top[region]) for region in dy}
    return {"dy": dy, "ttbar": top, "data": data}


def report(folder, events, fit=FIT, **options):
    """Return the chapter and its page, with the figures in `folder`."""
    declaration, datasets, yields = search(events, fit, weights={"dy": 0.3}, **options)
    settings = SimpleNamespace(view=SimpleNamespace(declaration=declaration))
    with start(Execution("iterative")) as pool:
        stage = Run(settings, datasets, pool, folder, {"fit": folder})
        stage.save(fit_search(stage, declaration, yields))
        chapter = fit_chapter(stage, yields)
        pictures = write_figures(pool, chapter.drawings, folder)
    return chapter, render(Page("", chapter.summary, chapter.sections(pictures)))


def test_an_unblinded_scan_has_its_range_its_excess_and_its_figures(tmp_path):
    signals = {
        f"z{mass}": {"sr": 3000 * np.exp(-mass / 200) * norm.pdf(X + 0.5, mass / 100, 0.8)}
        for mass in (200, 500, 800, 1100)
    }
    varied = {"jes_up": {"dy": {"sr": DY * (1 + X / 100)}}, "tiny_up": {"dy": {"sr": DY * 1.0001}}}
    chapter, page = report(tmp_path, backgrounds() | signals, varied=varied, unblind=True)
    results = json.loads(json.dumps(chapter.results, allow_nan=False))
    point = results["limits"]["z500"]
    assert (point["mass"], len(point["expected"])) == (500, 5)
    assert point["expected"][0] < point["observed"] < point["expected"][4]
    [excluded] = results["fit"]["excluded"]["zprime"]["observed"]
    assert f"at 95% CL: 200 to {excluded['high']:.0f} GeV observed" in page
    assert "no limit just below 200 GeV" in page
    assert "among 4 points" in page
    assert "Size dropped" in page
    assert "<dy>" not in page
    regions = {f"fit-{region}-mass" for region in ("sr", "top", "check")}
    assert set(chapter.drawings) == {"limits", "p-values", "fit-pulls", "fit-ranking", *regions}
    for name in regions:  # As before the fit, since the place in the stack gives the colour.
        assert list(chapter.drawings[name].args[0].backgrounds) == ["ttbar", "dy"]


def test_two_parameters_give_a_map_and_a_blind_run_no_observed_number(tmp_path):
    grid = [(mass, width) for mass in (300, 700, 1100) for width in (1, 3)]
    points = {f"z{m}_{w}": SignalPoint(XSEC, None, {"mass": m, "width": w}) for m, w in grid}
    signals = {
        name: {"sr": 3000 * np.exp(-mass / 200) * norm.pdf(X + 0.5, mass / 100, width)}
        for name, (mass, width) in zip(points, grid, strict=True)
    }
    chapter, page = report(tmp_path, backgrounds() | signals, points=points)
    assert "limits" in chapter.drawings
    assert "p-values" not in chapter.drawings
    assert "bserved" not in page
    assert chapter.results["limits"]["z700_3"]["parameters"] == {"mass": 700, "width": 3}
    assert not chapter.results["fit"]["excluded"]
