"""The fit's chapter: its results, its sentences and its figures."""

import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest
from fit_yields import XSEC, search
from scipy.stats import norm

from rarefind.workflow.analysis.fitting.chapter import fit_chapter
from rarefind.workflow.analysis.fitting.fitter import fit_search
from rarefind.workflow.analysis.fitting.results import FitResult, PointLimit, Significance
from rarefind.workflow.analysis.fitting.scan import global_significance
from rarefind.workflow.analysis.fitting.showing.figures import p_values
from rarefind.workflow.analysis.fitting.showing.limits import limits_chapter
from rarefind.workflow.analysis.reporting.counts import counts_chapter
from rarefind.workflow.analysis.yields import CutYield, SignalPoint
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
    assert "the 4 points" in page
    assert "Size dropped" in page
    assert "<dy>" not in page
    regions = {f"fit-{region}-mass" for region in ("sr", "top", "check")}
    assert set(chapter.drawings) == {"limits", "p-values", "fit-pulls", "fit-ranking", *regions}
    for name in regions:  # As before the fit, since the order gives the colours.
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


def chapter_of(folder, events, fit, **options):
    """Return the chapter, without drawing it, and the yields."""
    declaration, datasets, yields = search(events, fit, **options)
    settings = SimpleNamespace(view=SimpleNamespace(declaration=declaration))
    with start(Execution("iterative")) as pool:
        stage = Run(settings, datasets, pool, folder, {"fit": folder})
        stage.save(fit_search(stage, declaration, yields))
        return fit_chapter(stage, yields), yields


def test_a_regions_line_has_the_estimate_from_data_in_place_of_its_simulation(tmp_path):
    events = {"top": {"sr": [50], "anti": [100]}, "fakes": {"sr": [7], "anti": [9]}}
    events |= {"z1": {"sr": [10]}, "data": {"anti": [2500]}}
    transfer = {"fakes": {"source": "anti", "factors": {"sr": 0.2}}}
    fit = {"variables": {"sr": "mass"}, "transfer": transfer}
    chapter, yields = chapter_of(tmp_path, events, fit)
    cutflow = {"all events": CutYield(1, 1, 1)}
    yields = dataclasses.replace(yields, cutflow=dict.fromkeys(events, cutflow))
    lines = {line.split(":")[0]: line for line in counts_chapter(yields, chapter.from_data).summary}
    assert "2,500 collision events, 100.0" in lines["Region anti"]
    assert "2,400 ± 50 events of fakes from data" in lines["Region anti"]
    assert "480 ± 10 events of fakes from data" in lines["Region sr"]


def test_no_limit_says_where_the_entries_are(tmp_path):
    events = {"b": {"sr": [0, 0]}, "z1": {"sr": [0, 0]}}
    fit = {"variables": {"sr": "mass"}}
    chapter, _ = chapter_of(tmp_path, events, fit, flow={("b", "sr"): (0, 500)})
    assert "hold no background. All of mass lies above" in chapter.summary[0]


def scan(sigmas, **fields):
    return {
        f"z{mass}": PointLimit(
            process="z",
            mass=mass,
            parameters={"mass": mass},
            xsec=None,
            local_significance=Significance(p_value=norm.sf(sigma), significance=sigma),
            **fields,
        )
        for mass, sigma in enumerate(sigmas, 1)
    }


@pytest.mark.parametrize(
    ("sigma", "words"),
    [(0.7, "the 3 points is common: its probability is up to 56%."), (3, "3 points is ≥ 2.6σ.")],
)
def test_the_summary_explains_the_global_significance_and_the_smoothing(sigma, words):
    limits = scan([0, sigma, 0], untreated_ratio=1.07)
    overall = global_significance({n: p.local_significance for n, p in limits.items()}, None)
    result = FitResult(limits=limits, level=0.95, global_significance=overall)
    excess, smoothing = limits_chapter(result, "").summary
    assert excess.endswith(words)  # 1 - (1 - p)³
    assert "z1, z2, z3 is up to 7% weaker. smooth = false and prune = 0" in smoothing


def test_a_p_value_beyond_the_axis_is_marked():
    [axes] = p_values(list(scan([0, 12.8, 1]).values()), "mass", "", "GeV").axes
    [triangle] = (line for line in axes.lines if line.get_marker() == "v")
    assert list(triangle.get_xdata()) == [2]
    assert axes.get_ylim()[1] == 1
    labels = [text.get_text() for text in axes.texts]
    assert {"0σ", "5σ", "12.8σ"} <= set(labels)
    assert "1σ" not in labels
