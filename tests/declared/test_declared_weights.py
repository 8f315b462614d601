"""Event weights, scale factors and their variations against plain event loops."""

import json
import math

import correctionlib
import numpy as np
import pytest
from corrected_runs import (
    assert_equal,
    bins,
    category,
    correction,
    formula,
    generate,
    generator,
    loop,
    scaled,
    total,
    without,
    write_corrections,
    yields_of,
)

from rarefind.processors.errors import InputError

X = 'variables.x = {value = "events.x", bins = [3, 0, 3]}\n'
NORMALISED = f"luminosity = 100\n{X}"
EVENTS = generate(1)
SAMPLE = (EVENTS, {"xsec": 2})


def expected(weight, events=EVENTS, summed=generator, **more):
    return scaled(loop(events, weight, **more), 200 / sum(map(summed, events)))


@pytest.mark.parametrize(
    ("text", "weight", "summed"),
    [
        ("events.genWeight * events.puWeight", lambda e: e["genWeight"] * e["puWeight"], generator),
        ("events.puWeight * w / 4", lambda e: e["genWeight"] * e["puWeight"] / 2, generator),
        (
            "events.genWeight × (events.x ≥ 1 && events.HLT_A)",
            lambda e: e["genWeight"] * (e["x"] >= 1 and e["HLT_A"]),
            generator,
        ),
        ("1", lambda _: 1, lambda _: 1),
        ("count(jets) * events.x", lambda e: len(e["Jet"]) * e["x"], lambda e: e["x"]),
        (
            "events.genWeight / abs(events.genWeight) * events.puWeight",
            lambda e: np.sign(e["genWeight"]) * e["puWeight"],
            lambda e: np.sign(e["genWeight"]),
        ),
        ("events.x * (events.x > 1)", lambda e: e["x"] * (e["x"] > 1), lambda e: e["x"]),
    ],
)
def test_only_the_generators_part_of_a_weight_is_normalised(tmp_path, text, weight, summed):
    define = '[define]\nw = "2 * events.genWeight"\njets = "events.Jet"'
    yields = yields_of(tmp_path, f'weight = "{text}"\n{NORMALISED}{define}', a=SAMPLE)
    assert_equal(bins(yields, "a"), expected(weight, summed=summed))


@pytest.mark.parametrize(
    ("text", "metadata", "message"),
    [
        ("events.x * events.puWeight", {}, "not clear which part"),
        ("events.puWeight", {}, "looks like a scale factor"),
        ("where(events.x > 1, events.genWeight, 0)", {}, "mixes the generator's weight"),
        ("events.genWeight / abs(events.genWeight)", {"sum_genweights": 500}, "replaces them"),
        ("1", {"sum_genweights": 500}, "replaces them"),
        ("events.genWeight * muons[0].pt", {}, "missing, NaN or infinite"),
        ("muons.pt", {}, "one number for each event"),
        ("events.genWeight * events.XSection / events.SumWeights", {}, "seems to normalise"),
    ],
)
def test_an_unclear_weight_is_refused(tmp_path, text, metadata, message):
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, f'weight = "{text}"\n{NORMALISED}', a=(EVENTS, {"xsec": 2, **metadata}))


def test_a_stated_sum_normalises_a_product_of_unknown_branches(tmp_path):
    events = [{"x": e["x"], "w": abs(e["genWeight"]), "sf": 1.2} for e in EVENTS]
    stated = sum(event["w"] for event in events)
    metadata = {"xsec": 2, "sum_genweights": stated}
    yields = yields_of(
        tmp_path, f'weight = "events.w * events.sf"\n{NORMALISED}', a=(events, metadata)
    )
    assert_equal(bins(yields, "a"), scaled(loop(events, lambda e: e["w"] * 1.2), 200 / stated))


def test_collisions_weigh_one_and_pass_the_mask_triggers_and_flags(tmp_path):
    (tmp_path / "golden.json").write_text(json.dumps({"1": [[2, 4]], "2": [[5, 5], [1, 2]]}))
    text = f"""weight = "events.genWeight * 3"\n{NORMALISED}
    [events]
    luminosity_mask = "golden.json"
    triggers = ["HLT_A", "HLT_B", "HLT_Later"]
    flags = ["Flag_good"]
    scale_factors = [{{name = "pileup", value = "puWeight"}}]
    """
    collisions = generate(2, data=True)
    yields = yields_of(tmp_path, text, a=SAMPLE, data=(collisions, {}))

    def passes(event):
        return (event["HLT_A"] or event["HLT_B"]) and event["Flag_good"]

    def is_certified(event):
        return event["luminosityBlock"] in {1: (2, 3, 4), 2: (1, 2, 5)}[event["run"]]

    assert_equal(bins(yields, "data"), loop(collisions, lambda e: passes(e) and is_certified(e)))
    assert_equal(
        bins(yields, "a"), expected(lambda e: passes(e) * 3 * generator(e) * e["puWeight"])
    )


@pytest.fixture
def factors(tmp_path):
    def by_side(node, name="side"):
        return category(name, {"sf": node(1), "up": node(1.1), "down": node(0.8)})

    def muon(k):
        content = [formula(f"{k}*(0.9+x/1000)", "pt"), k * 0.95]
        binned = {"nodetype": "binning", "input": "eta", "edges": [0.0, 1.2, 2.1]}
        return binned | {"content": content, "flow": "error"}

    inputs = {"year": "string", "eta": "real", "pt": "real", "side": "string"}
    write_corrections(
        tmp_path / "sf.json",
        correction("muon", category("year", {"2018": by_side(muon)}), **inputs),
        correction(
            "pileup", by_side(lambda k: formula(f"0.5+{k}*x/60", "n")), n="real", side="string"
        ),
    )
    return correctionlib.CorrectionSet.from_file(str(tmp_path / "sf.json"))


MUON = """
[[events.scale_factors]]
name = "muon"
file = "sf.json"
correction = "muon"
fixed = {year = "2018"}
switch = "side"
nominal = "sf"
"""
PILEUP = """
[[events.scale_factors]]
name = "pileup"
file = "sf.json"
correction = "pileup"
inputs = {n = "Pileup_nTrueInt"}
switch = "side"
nominal = "sf"
"""


@pytest.mark.parametrize(
    "keys",
    [
        'objects = "muons"\nmax_eta = 2.1\nmin_pt = 20\ninputs = {eta = "abs_eta", pt = "Muon_pt"}',
        'objects = "good"\ninputs = {eta = "abs(good.eta)", pt = "pt"}',
        'objects = "good[good.pt > 0]"\ninputs = {eta = "abs(eta)", pt = "pt"}',
    ],
)
def test_scale_factors_are_those_of_correctionlib(tmp_path, factors, keys):
    define = 'define.good = "muons[(muons.pt > 20) & (abs(muons.eta) < 2.1)]"\n'
    yields = yields_of(tmp_path, NORMALISED + define + PILEUP + MUON + keys, a=SAMPLE)

    def weight(event, muon="sf", pileup="sf"):
        good = [m for m in event["Muon"] if m["pt"] > 20 and abs(m["eta"]) < 2.1]
        of_muons = math.prod(
            factors["muon"].evaluate("2018", abs(m["eta"]), m["pt"], muon)
            for m in good
            if m["pfRelIso04_all"] < 0.25
        )
        of_event = factors["pileup"].evaluate(event["Pileup_nTrueInt"], pileup)
        return event["genWeight"] * of_muons * of_event

    assert_equal(bins(yields, "a"), expected(weight))
    assert_equal(bins(yields, "a", "muon_down"), expected(lambda e: weight(e, muon="down")))
    assert_equal(bins(yields, "a", "pileup_up"), expected(lambda e: weight(e, pileup="up")))


def test_only_selected_events_must_lie_in_a_corrections_range(tmp_path, factors):
    keys = 'objects = "events.Muon[0]"\ninputs = {eta = "abs_eta", pt = "pt"}\n'
    cuts = '[cuts]\nfirst = "events.x > 1"\nsecond = "not abs(events.Muon[0].eta) >= 2.1"'
    yields = yields_of(tmp_path, NORMALISED + MUON + keys + cuts, a=SAMPLE)

    def weight(event):
        covered = [m for m in event["Muon"][:1] if abs(m["eta"]) < 2.1]
        factor = math.prod(
            factors["muon"].evaluate("2018", abs(m["eta"]), m["pt"], "sf") for m in covered
        )
        return event["genWeight"] * factor * (event["x"] > 1)

    assert yields.cutflow["a"]["first"].expected == pytest.approx(expected(weight)[0].sum())
    inside = [e for e in EVENTS if all(abs(m["eta"]) < 2.1 for m in e["Muon"][:1])]
    assert_equal(bins(yields, "a"), scaled(loop(inside, weight), 200 / total(EVENTS)))
    with pytest.raises(InputError, match="has no value for an object"):
        yields_of(tmp_path, NORMALISED + MUON + keys, a=SAMPLE)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("events.Muon[0].pt", "is missing"),
        ("default(correction('narrow.json', 'narrow', events.x), 1)", "has no value"),
    ],
)
def test_a_stand_in_of_the_cutflow_never_weights_a_selected_event(tmp_path, value, message):
    data = {"nodetype": "binning", "input": "x", "edges": [0.0, 2.0], "content": [1.1]}
    data["flow"] = "error"
    write_corrections(tmp_path / "narrow.json", correction("narrow", data, x="real"))
    factor = f'events.scale_factors = [{{name = "f", value = "{value}"}}]\n'
    cuts = '[cuts]\nfirst = "events.x > 0.5"\nsecond = "events.x > 1"'
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, NORMALISED + factor + cuts, a=SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PILEUP + 'up = "upp"', "no value 'upp'"),
        (PILEUP.replace("{n =", "{m ="), "has no input 'm'"),
        (PILEUP.replace('n = "pileup"', 'n = "pilup"'), "Did you mean 'pileup'"),
        (PILEUP + 'processes = ["b"]', "names the process 'b'"),
        (MUON + 'objects = "muons"\ninputs = {eta = "jets.eta", pt = "pt"}', "not of the scale"),
        ('events.scale_factors = [{name = "f", value = "events.genWeight"}]', "negative"),
        ('events.scale_factors = [{name = "f", value = "muons[0].pt"}]', "is missing"),
        ('events.scale_factors = [{name = "f", value = "1", up = "1.0"}]', "no selected event"),
    ],
)
@pytest.mark.usefixtures("factors")
def test_a_wrong_scale_factor_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, NORMALISED + text, a=SAMPLE)


@pytest.mark.parametrize(
    "text",
    [
        'events.scale_factors = [{name = "pu", value = "puWeight", up = "puWeightUp"}]',
        'weight = "events.genWeight * events.puWeight"\n'
        'variations.weights = [{name = "pu", up = "puWeightUp", nominal = "puWeight"}]',
    ],
)
def test_a_weight_of_zero_keeps_its_variations(tmp_path, text):
    events = [event | {"puWeight": event["puWeight"] * (event["x"] > 1)} for event in EVENTS]
    yields = yields_of(tmp_path, NORMALISED + text, a=(events, {"xsec": 2}))
    assert not bins(yields, "a")[0, 1]
    assert_equal(bins(yields, "a", "pu_up"), expected(lambda e: generator(e) * e["puWeightUp"]))
    assert yields.sides == {"pu_up": ("pu", "up")}


def test_a_factor_counts_for_each_object_of_its_processes(tmp_path):
    factor = '{name = "f", objects = "events.Jet", min_pt = 30, value = 0.9, processes = "a"}'
    yields = yields_of(
        tmp_path, f"{NORMALISED}events.scale_factors = [{factor}]", a=SAMPLE, b=SAMPLE
    )
    weight = lambda e: generator(e) * 0.9 ** sum(jet["pt"] > 30 for jet in e["Jet"])  # noqa: E731
    assert_equal(bins(yields, "a"), expected(weight))
    assert_equal(bins(yields, "b"), expected(generator))


def nine(event):
    weights = event["LHEScaleWeight"]
    return np.divide(weights, weights[4]) if len(weights) == 9 else np.insert(weights, 4, 1)


def test_weight_variations_count_nine_scales_and_may_keep_a_total(tmp_path):
    text = f"""{NORMALISED}
    processes.signal = "s"
    variations.weights = [
        {{name = "mu", up = "LHEScaleWeight[7]", down = "LHEScaleWeight[1]", normalise = true}},
        {{name = "fsr", up = "events.PSWeight[1]", processes = ["a"], normalise = ["a"]}},
        {{name = "tag", up = "1 + 0.1 * count(events.Jet)"}},
    ]
    cuts.high = "events.x > 1"
    """
    short = generate(2, scales=8)
    yields = yields_of(tmp_path, text, a=(short, {"xsec": 2}), s=SAMPLE)
    selected = {"value": lambda event: event["x"] if event["x"] > 1 else None}

    def scale(event):
        return generator(event) * nine(event)[7]

    def shower(event):
        return generator(event) * event["PSWeight"][1]

    assert_equal(bins(yields, "a", "mu_up"), expected(scale, short, **selected))
    assert_equal(bins(yields, "s", "mu_up"), expected(scale, summed=scale, **selected))
    assert_equal(bins(yields, "a", "fsr_up"), expected(shower, short, shower, **selected))
    assert_equal(bins(yields, "s", "fsr_up"), bins(yields, "s"))
    tagged = expected(lambda e: generator(e) * (1 + 0.1 * len(e["Jet"])), **selected)
    assert_equal(bins(yields, "s", "tag_up"), tagged)


def test_envelopes_are_taken_of_the_summed_datasets(tmp_path):
    text = f"""{NORMALISED}
    variations.envelopes = [
        {{name = "scale", kind = "scales"}},
        {{name = "hessian", kind = "hessian", members = 10, alpha_s = [11, 12]}},
        {{name = "replicas", kind = "replicas", members = 10}},
        {{name = "shape", kind = "scales", normalise = ["a"]}},
    ]
    """
    slices = {2: EVENTS, 5: generate(2, scales=8)}
    datasets = {f"a{xsec}": (e, {"xsec": xsec, "process": "a"}) for xsec, e in slices.items()}
    yields = yields_of(tmp_path, text, **datasets)

    def summed(factor):
        return sum(
            loop(events, lambda e: generator(e) * factor(e))[0] * 100 * xsec / total(events)
            for xsec, events in slices.items()
        )

    nominal = summed(lambda _: 1)
    scales = np.array([summed(lambda e, k=k: nine(e)[k]) for k in (0, 1, 3, 4, 5, 7, 8)])
    shapes = scales * nominal.sum() / scales.sum(axis=1, keepdims=True)
    pdfs = [summed(lambda e, k=k: e["LHEPdfWeight"][k] / e["LHEPdfWeight"][0]) for k in range(13)]
    hessian = np.sqrt(
        sum((pdf - nominal) ** 2 for pdf in pdfs[1:11]) + (pdfs[11] - pdfs[12]) ** 2 / 4
    )
    for variation, values in {
        "scale_up": scales.max(axis=0),
        "scale_down": scales.min(axis=0),
        "shape_down": shapes.min(axis=0),
        "hessian_up": nominal + hessian,
        "replicas_down": nominal - np.std(pdfs[1:11], axis=0, ddof=1),
    }.items():
        assert_equal(bins(yields, "a", variation)[0], values)
    assert len(yields.histograms["x"].axes["variation"]) == 9
    assert not yields.noisy_sources


@pytest.mark.parametrize(
    ("entry", "changed", "message"),
    [
        ('weights = [{name = "v", up = "PSWeight[1]"}]', {"PSWeight": [1.0] * 4}, "placeholders"),
        ('weights = [{name = "v", up = "PSWeight[1]"}]', {"PSWeight": [1.1] * 5}, "lengths differ"),
        ('weights = [{name = "v", up = "PSWeight[1]"}]', {"PSWeight": [1.0]}, "only 1 values"),
        ('weights = [{name = "v", up = "PSWeight[1]"}]', {"PSWeight": [40.0] * 4}, "whole weights"),
        ('weights = [{name = "v", up = "PSWeight[1]"}]', {"PSWeight": [np.nan] * 4}, "NaN"),
        ('weights = [{name = "v", up = "PSWeight"}]', {}, "is a list"),
        ('weights = [{name = "v", up = "PSWeigt[1]"}]', {}, "PSWeight"),
        ('weights = [{name = "v", up = "puWeight", normalise = true}]', {}, "acts on no signal"),
        ('weights = [{name = "v", up = "puWeight"}, {name = "V", up = "x"}]', {}, "the name"),
        ('weights = [{name = "vUp", up = "x"}, {name = "vDown", up = "x"}]', {}, "two sides"),
        ('envelopes = [{name = "v", kind = "hessian", members = 5}]', {}, "too small"),
        ('envelopes = [{name = "v", kind = "hessian", members = 30}]', {}, "only 13 values"),
        ('envelopes = [{name = "v", kind = "hessian"}]', {}, "needs members"),
        (
            'envelopes = [{name = "v", kind = "scales"}]',
            {"LHEScaleWeight": [1.0] * 9},
            "placeholders",
        ),
    ],
)
def test_misread_weights_are_refused(tmp_path, entry, changed, message):
    other = [event | changed for event in EVENTS]
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, f"{NORMALISED}variations.{entry}", a=SAMPLE, b=(other, {"xsec": 1}))


def test_a_file_without_any_trigger_is_refused(tmp_path):
    lacking = (without(EVENTS, "HLT_A"), {"xsec": 1})
    with pytest.raises(InputError, match="none of the triggers"):
        yields_of(tmp_path, f'{NORMALISED}events.triggers = ["HLT_A"]', a=lacking)
