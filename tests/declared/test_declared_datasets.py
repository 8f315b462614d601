"""Eras, signal points, variation datasets and the normalisation of a declared search."""

import json
from contextlib import nullcontext
from itertools import product

import pytest
from corrected_runs import (
    assert_equal,
    bins,
    correction,
    declared,
    generate,
    generator,
    listing,
    loop,
    scaled,
    total,
    write_corrections,
    yields_of,
)

from rarefind.processors.errors import InputError
from rarefind.workflow.analysis.dataset_checks import check_datasets, check_opened
from rarefind.workflow.analysis.normalisation import weight_scale
from rarefind.workflow.analysis.processes import Roles
from rarefind.workflow.datasets import Dataset
from rarefind.workflow.totals import Totals

X = 'variables.x = {value = "events.x", bins = [3, 0, 3]}\n'
FIRST, SECOND = generate(1), generate(2, 45)


def normalised(events, expected, weight=generator, **more):
    return scaled(loop(events, weight, **more), expected / total(events))


def test_each_era_has_its_own_luminosity_triggers_and_parameters(tmp_path):
    text = """
    luminosity = {2017 = 40, 2018 = 60}
    define.y = {data = "events.x", 2017 = "events.x / 2", 2018 = "events.x"}
    variables.x = {value = "y", bins = [3, 0, 3]}
    processes.signal = "s"
    events.triggers = {2017 = ["HLT_A"], 2018 = ["HLT_B"]}
    events.scale_factors = [{name = "f", value = {2017 = 0.9, 2018 = 0.8}, up = 1, shared = false}]
    variations.envelopes = [{name = "mu", kind = "scales", shared = false}]
    """
    events, collisions = {"2017": FIRST, "2018": SECOND}, generate(3, data=True)
    datasets = {}
    for era, simulated in events.items():
        datasets[f"b_{era}"] = (simulated, {"process": "b", "xsec": 2, "era": era})
        datasets[f"s_{era}_500"] = (simulated, {"process": "s", "xsec": 3, "era": era, "mass": 500})
        datasets[f"run_{era}"] = (collisions, {"isMC": False, "era": era})
    yields = yields_of(tmp_path, text, **datasets)
    early = normalised(FIRST, 80, lambda e: generator(e) * e["HLT_A"], value=lambda e: e["x"] / 2)
    late = normalised(SECOND, 120, lambda e: generator(e) * e["HLT_B"])
    assert_equal(bins(yields, "b"), scaled(early, 0.9) + scaled(late, 0.8))
    assert_equal(bins(yields, "b", "f_2017_up"), early + scaled(late, 0.8))
    assert_equal(bins(yields, "s_500", "f_2018_up"), scaled(scaled(early, 0.9) + late, 1.5))
    assert_equal(
        bins(yields, "data"), sum(loop(collisions, lambda e, t=t: e[t]) for t in ("HLT_A", "HLT_B"))
    )
    assert_equal(
        yields.by_era["2018"]["x"]["b", "all", "nominal", :].values(flow=True), 0.8 * late[0]
    )
    assert bins(yields, "b", "mu_2017_up")[0, 3] == pytest.approx(0.8 * late[0, 3])
    assert yields.sides["mu_2018_down"] == ("mu_2018", "down")
    assert yields.signals == {"s_500": (3, 500, {"mass": 500})}
    assert yields.luminosity == 100
    assert yields.cutflow["b"]["all events"][:2] == (105, pytest.approx(200))


def test_a_variations_files_stand_in_but_keep_a_signals_cross_section(tmp_path):
    text = f'luminosity = 10\n{X}processes = {{signal = "s", xsec = {{b = 2}}}}'
    yields = yields_of(
        tmp_path,
        text,
        b=(FIRST, {"kfactor": 1.5}),
        b_me=(SECOND, {"process": "b", "variation": "ME_var", "kfactor": 1.5}),
        c=(FIRST, {"xsec": 8, "filter_efficiency": 0.5, "sum_genweights": 4 * total(FIRST)}),
        s=(FIRST, {"xsec": 1}),
        s_up=(SECOND, {"process": "s", "xsec": 1.3, "variation": "scaleup"}),
        s_down=(FIRST, {"process": "s", "xsec": 0.7, "variation": "scaledown"}),
    )
    assert_equal(bins(yields, "b", "ME_var_up"), normalised(SECOND, 30))
    assert_equal(bins(yields, "b", "scale_up"), normalised(FIRST, 30))
    assert_equal(bins(yields, "c", "ME_var_up"), normalised(FIRST, 10))
    assert_equal(bins(yields, "s", "scale_up"), normalised(SECOND, 10))
    assert set(yields.sides) == {"ME_var_up", "scale_up", "scale_down"}
    assert yields.noisy_sources == {"ME_var", "scale"}
    assert yields.backgrounds == ("b", "c")


def test_without_a_luminosity_the_weights_stay_raw(tmp_path):
    varied = (SECOND, {"process": "b", "variation": "tune", "xsec": 5})
    yields = yields_of(tmp_path, X, b=(FIRST, {"xsec": 5}), b_tune=varied)
    assert_equal(bins(yields, "b"), loop(FIRST, generator))
    assert_equal(bins(yields, "b", "tune_up"), normalised(SECOND, total(FIRST)))


def test_comparable_simulation_lacks_what_is_blinded(tmp_path):
    regions = 'regions = {hidden = "events.x > 1.5", shown = {cut = "True", control = true}}\n'
    weights = 'variations.weights = [{name = "v", up = "puWeight"}]'
    yields = yields_of(tmp_path, X + regions + weights, b=(FIRST, {}))
    left = [event for event in FIRST if event["x"] <= 1.5]
    shown = bins(yields, "b", "v_up", region="shown", of="comparable")
    assert_equal(shown, loop(left, lambda event: generator(event) * event["puWeight"]))
    assert not shown[:, 3].any()
    assert_equal(bins(yields, "b", region="shown"), loop(FIRST, generator))


def test_a_run_with_eras_notices_an_edited_correction(tmp_path, rarefind):
    (tmp_path / "search.toml").write_text(
        f"""{X}luminosity = {{2017 = 400, 2018 = 600}}
        weight = 'events.genWeight * correction("k.json", "k", events.x)'
        processes.signal = "s"
        fit = {{variables = {{all = "x"}}, method = "cls"}}
        [variations]
        envelopes = [{{name = "mu", kind = "scales", shared = false, normalise = true}}]
        """
    )
    datasets = {
        f"{process}_{era}": (generate(seed), {"process": process, "xsec": xsec, "era": era})
        for seed, ((process, xsec), era) in enumerate(
            product({"b": 1, "s": 0.1}.items(), ["2017", "2018"])
        )
    }
    (tmp_path / "sets.json").write_text(json.dumps(listing(tmp_path, datasets)))
    arguments = [tmp_path / "search.toml", "--datasets", tmp_path / "sets.json", "--until", "fit"]
    for factor in (1.0, 2.0):
        write_corrections(tmp_path / "k.json", correction("k", factor, x="real"))
        rarefind("run", *arguments, "--out", tmp_path / "run")
        [channel] = json.loads((tmp_path / "run/workspaces/s.json").read_text())["channels"]
        samples = {sample["name"]: sample for sample in channel["samples"]}
        assert sum(samples["b"]["data"]) == pytest.approx(1000 * factor)
        assert {"syst_mu_2017", "syst_mu_2018"} <= {m["name"] for m in samples["b"]["modifiers"]}


def test_a_trial_stands_for_the_whole(tmp_path):
    declaration, totals = declared(f"luminosity = 10\n{X}", tmp_path), Totals(50, 20, 50, 0.25)
    assert weight_scale(declaration, dataset("d", is_data=True), totals) == 4
    assert weight_scale(declaration, dataset("b", xsec=3), totals) == 1.5
    assert weight_scale(declaration, dataset("b", xsec=3, sum_weights=400), totals) == 0.3


def dataset(name, process=None, **metadata):
    return Dataset(name, (), process or name, **metadata)


def signal(name, **metadata):
    return dataset(name, "s", **{"xsec": 1.0} | metadata)


B, DATA = dataset("b", xsec=1.0), dataset("data", is_data=True)
B17, B18 = (dataset(f"b{era}", "b", xsec=1.0, era=era) for era in ("17", "18"))
D17, D18 = (dataset(f"d{era}", is_data=True, era=era) for era in ("17", "18"))
L, ERAS, S = "luminosity = 1\n", "luminosity = {17 = 1, 18 = 2}\n", 'processes.signal = "s"\n'


@pytest.mark.parametrize(
    ("text", "datasets", "message"),
    [
        ("", [B, DATA], "Set luminosity"),
        (S + 'fit.variables = {all = "x"}', [B, signal("s")], "Set luminosity"),
        (L, [dataset("b")], "needs 'xsec'"),
        (L + "unblind = true", [B], "needs a dataset of collision data"),
        (L, [B, dataset("b_ext1", "b", xsec=1.0)], "count twice"),
        (
            L + 'processes.backgrounds = ["b"]',
            [B, dataset("c", xsec=1.0)],
            "Add that to backgrounds",
        ),
        (L + 'processes.backgrounds = ["b", "c"]', [B], "No simulated dataset has the process 'c'"),
        (L + "processes.xsec = {b = 2}", [B], "Remove one of the two"),
        (L + "processes.xsec = {b = 2}", [dataset("c", "b"), dataset("d", "b")], "would each get"),
        (L, [dataset("b", study="tunes")], "no studies"),
        (L, [dataset("b", "data", xsec=1.0)], "name is taken"),
        (L, [B17, B18], "its own luminosity"),
        (ERAS, [B17], "era '18' has no dataset of 'b'"),
        (ERAS, [B17, B18, D17], "era '18' has no dataset of 'data'"),
        (ERAS, [B17, B18, DATA], "'data' needs 'era'"),
        ("luminosity = {17 = 1}", [B17, B18], "era '18' has datasets"),
        (ERAS + 'define.y = {simulation = "1", dta = "2"}', [B17, B18], "Did you mean 'data'"),
        (ERAS + S, [B17, B18, signal("s", era="17", mass=5)], "no dataset of 's'"),
        (
            ERAS + S,
            [B17, B18, signal("s", era="17"), signal("t", era="18", xsec=2)],
            "mean neither",
        ),
        (L + S, [signal("low", mass=5), signal("high", mass=5, xsec=0.1)], "both the signal"),
        (L + S, [dataset("x", "b", xsec=1.0), signal("b")], "would be named 'b'"),
        (L, [B, dataset("v", "c", xsec=1.0, variation="tune")], "nominal simulation has 0"),
        (
            L + 'variations.weights = [{name = "tune", up = "w"}]',
            [B, dataset("v", "b", xsec=1.0, variation="tune_up")],
            "Two variations have the name",
        ),
    ],
)
def test_datasets_that_do_not_fit_are_refused(tmp_path, text, datasets, message):
    with pytest.raises(InputError, match=message):
        check_datasets(declared(X + text, tmp_path), datasets)


def test_a_point_joins_its_slices_and_data_may_have_eras_of_their_own(tmp_path):
    slices = [signal(name, mass=500, slice=name) for name in ("low", "high")]
    declaration = declared(X + L + S, tmp_path)
    datasets = check_datasets(declaration, [B, D17, D18, *slices, signal("light", mass=90)])
    points = Roles.of(declaration, datasets).signals
    assert {name: len(group) for name, group in points.items()} == {"light": 1, "s_500": 2}


@pytest.mark.parametrize(
    ("triggers", "menus", "message"),
    [
        ('["A", "B"]', ["A", "A", "A", "A"], "No file has the trigger B"),
        ('["A", "B"]', ["A", "AB", "AB", "AB"], "can pass by the trigger B"),
        ('["A", "B"]', ["A", "AB", "A", "AB"], None),
        ('{17 = ["A"], 18 = ["A", "B"]}', ["A", "AB", "A", "AB"], None),
    ],
)
def test_triggers_are_compared_within_an_era(tmp_path, triggers, menus, message):
    declaration, datasets = (
        declared(f"{X}events.triggers = {triggers}", tmp_path),
        [B17, B18, D17, D18],
    )
    present = {d.name: {frozenset(menu)} for d, menu in zip(datasets, menus, strict=True)}
    with pytest.raises(InputError, match=message) if message else nullcontext():
        check_opened(declaration, datasets, present)
