"""The rules of the expression language, on events that can be checked by eye."""

import math

import numpy as np
import pytest
import vector
from memory_source import MemorySource, as_python, defining, evaluate

from rarefind.processors.errors import InputError
from rarefind.processors.expressions import (
    Field,
    Formula,
    Frame,
    PlacedError,
    Scope,
    computed,
    scaled,
    with_fields,
)

MUONS = {
    "pt": [[50.0, 40, 30], [], [20.0]],
    "eta": [[0.0, 1, -1], [], [2.0]],
    "phi": [[0.0, 3, -3], [], [1.0]],
    "mass": [[0.1] * 3, [], [0.1]],
    "charge": [[1, -1, 1], [], [1]],
    "jetIdx": [[1, -1, 7], [], [0]],
    "tight": [[1, 0, 2], [], [0]],
}
JETS = {
    "PT": [[55.0, 100], [33.0], [10.0]],
    "Eta": [[0.1, 2], [1.0], [0.0]],
    "Phi": [[0.0, 1], [1.0], [0.0]],
    "M": [[5.0, 10], [3.0], [1.0]],
    "b": [[True, False], [False], [True]],
    "score": [[0.5, math.nan], [0.25], [0.75]],
}
SOURCE = MemorySource(
    {
        "muons": MUONS,
        "events.Jet": JETS,
        "events.Track": {name: MUONS[name] for name in ("pt", "eta", "phi")},
        "met": {"pt": [10.0, 20, 30], "phi": [0.0, 1, 2]},
        "events": {"run": np.array([1, 2, 4_000_000_000], np.uint32), "a-b": np.int8([-1, 0, 1])},
    },
    absent={"taus": "Keep the branch Tau_pt.", "muons.dxy": "Keep the branch Muon_dxy."},
)
NAMES = {
    "jets": "events.Jet",
    "dimuons": "combinations(muons, 2)",
    "z": "best(dimuons, abs(dimuons.mass - 80))",
}
SCOPE = defining(Scope(SOURCE.catalogue), **NAMES)


def compiled(text, scope=SCOPE):
    return scope.compile(Formula(text, ("cuts", "mine")))


VALUES = {
    "muons[1].pt != 3": [True, False, False],
    "not muons[1].pt > 3": [False, True, True],
    "missing(muons[1])": [False, True, True],
    "jets[1].b": [False, None, None],
    "20 < muons.pt <= 40": [[False, True, True], [], [False]],
    "muons.tight in (0, 2)": [[False, True, True], [], [True]],
    "muons[1].tight not in (1, 2)": [True, False, False],
    "muons.tight & 2 == 2": [[False, False, True], [], [False]],
    "muons.tight & ~1": [[0, 0, 2], [], [0]],
    "all(muons.tight)": [False, True, False],
    "prod(muons.pt)": [60_000, 1, 20],
    "mean(muons.pt)": [40, None, 20],
    "clip(int(muons.pt / 7), 3, 6)": [[6, 5, 4], [], [3]],
    "sign(muons.eta)": [[0, 1, -1], [], [1]],
    "events.run * 2": [2, 4, 8_000_000_000],
    "events['a-b'] * 2**3": [-8, 0, 8],
    "events.Jet_PT[-1]": [100, 33, 10],
    "events.Jet[muons.jetIdx].pt": [[100, None, None], [], [10]],
    "count(events.Jet[muons.jetIdx])": [1, 0, 1],
    "all(events.Jet[muons.jetIdx].b)": [False, True, True],
    "take(muons.pt, muons.tight)": [[40, 50, 30], [], [20]],
    "muons[count(muons) - 2].pt": [40, None, None],
    "jets[jets.pt > 30].pt - jets[ jets.PT>30 ].pt": [[0, 0], [0], []],
    "sort(muons, -muons.charge).pt": [[50, 30, 40], [], [20]],
    "sort(muons, events.Jet[muons.jetIdx].pt).pt": [[50, 40, 30], [], [20]],
    "best(muons, -muons.charge).pt": [50, None, 20],
    "isnan(max(jets.score)) and isnan(min(jets.score))": [True, False, False],
    "jets.score < 9": [[True, False], [True], [True]],
    "z.members.pt": [[40, 30], [], []],
    "sum(dimuons.members.pt)": [[90, 80, 70], [], []],
    "count(dimuons.members) * mean(dimuons.members.pt)": [[90, 80, 70], [], []],
    "dimuons[all(dimuons.members.pt > 35)].second.pt": [[40], [], []],
    "any(dimuons.members.pt > 1.2 * min(dimuons.members.pt) + 3)": [[False, True, True], [], []],
    "max(sum(dimuons.members.charge > 0))": [2, None, None],
    "max(where(dimuons.members.tight == 0, jets[9].pt, dimuons.members.pt))": [
        [50, 50, 30],
        [],
        [],
    ],
    "all(where(dimuons.members.tight == 0, jets[9].b, dimuons.members.pt > 30))": [
        [True, False, False],
        [],
        [],
    ],
    "z.charge": [0, None, None],
    "(muons[0] + muons[1] + jets[0]).third.b": [True, None, None],
    "(z + jets[0]).first.second.pt": [30, None, None],
    "without(concat(jets, muons), z + jets[0]).pt": [[100, 50], [33], [10, 20]],
    "without(muons, muons[muons.pt < 45]).pt": [[50], [], []],
    "without(muons, muons[0] + muons[5]).pt": MUONS["pt"],
    "pairs(muons, muons[:1]).first.pt": [[40, 30], [], []],
    "pairs(dimuons, muons).second.pt": [[30, 40, 50], [], []],
    "count(combinations(dimuons, 2))": [0, 0, 0],
    "clean(jets, muons[0], 0.4).pt": [[100], [33], [10]],
    "default(muons[0], jets[0]).pt": [50, 33, 20],
    "objects(pt=muons.pt / 10, eta=events.Track.eta).eta": MUONS["eta"],
    "without(objects(pt=muons.pt / 10), z).pt": [[5], [], [2]],
    "with_fields(jets, pt=jets.pt + 1)[0].PT": [56, 34, 11],
    "scaled(jets, 2).M": [[10, 20], [6], [2]],
    "\n  met.pt ≥ 20  # hard\n  && met.phi > −1 || False": [False, True, True],
}


@pytest.mark.parametrize("text", VALUES)
def test_value(text):
    assert evaluate(SOURCE, text, **NAMES) == VALUES[text]


ERRORS = {
    "muon.pt": ("Did you mean 'muons'", "muon"),
    "Jet_PT": ("write events.Jet_PT", "Jet_PT"),
    "events.Jett.PT": ("Did you mean 'Jet'", "Jett"),
    "1 + muons.chrage": ("Did you mean 'charge'", "chrage"),
    "count(taus)": ("Keep the branch Tau_pt", "taus"),
    "muons.dxy": ("Keep the branch Muon_dxy", "dxy"),
    "concat(muons, jets).b": ("events.Jet has it", "b"),
    "z.tight": ("z.first.tight", "tight"),
    "z.third": ("no field 'third'", "third"),
    "dimuons.members": ("can only be reduced", "members"),
    "sum(dimuons.members[0].pt)": ("can only be reduced", "members"),
    "(muons[0] + met).mass": ("transverse plane", "mass"),
    "delta_r(muons, met)": ("transverse plane", "met"),
    "combinations(events.Track, 2).mass": ("objects(pt=", "mass"),
    "len(jets)": ("Did you mean 'count'", "len"),
    "np.abs(1)": ("Write abs(", "np.abs"),
    "__import__('os')": ("no function", "__import__"),
    "(lambda: 1)": ("no part of the expression language", "lambda: 1"),
    "clean(jets, muons)": ("clean(items, others, dr)", "clean(jets, muons)"),
    "combinations(jets, 5)": ("2, 3 or 4", "5"),
    "jets[muons.pt > 3]": ("different objects", "muons.pt > 3"),
    "delta_r(jets, muons)": ("pairs(a, b) or clean", "delta_r(jets, muons)"),
    "jets + muons": ("concat(a, b)", "jets + muons"),
    "best(jets[:2], jets.pt)": ("each item of jets[:2]", "jets.pt"),
    "without(jets, z)": ("nothing would be removed", "without(jets, z)"),
    "muons[muons.tight]": ("[muons.tight != 0]", "muons.tight"),
    "jets[:1][muons.jetIdx]": ("whole collections", "muons.jetIdx"),
    "jets[jets.pt]": ("whole number", "jets.pt"),
    "jets[:, 0]": ("about one event", "jets[:, 0]"),
    "~muons.tight": ("'not x'", "~muons.tight"),
    "(muons.pt > 3) & muons.tight": ("(muons.tight != 0)", "muons.tight"),
    "events.run > 1 & events.run < 3": ("in brackets", "1 & events.run"),
    "events.run == 1 or 2": ("x in (1, 2)", "2"),
    "count(jets)^2": ("'**'", "count(jets)^2"),
    "count(jets.pt > 30)": ("sum(jets.pt > 30)", "count(jets.pt > 30)"),
    "met.pt and True": ("Compare it", "met.pt"),
    "jets > 2": ("count(jets)", "jets"),
    "sum(met)": ("one object an event", "met"),
    "!jets.b": ("'not x'", "!"),
    "events.run = 1": ("'=='", "="),
    "met.pt > 30 GeV": ("Leave the unit out", " GeV"),
    "'μ' == muons.pt": ("Leave the quotes out", "'μ'"),
    "svfit(muons[0], muons[1])": ("covariance", "svfit(muons[0], muons[1])"),
    "svfit(jets[0], jets[1])": ("how each tau decayed", "svfit(jets[0], jets[1])"),
}


@pytest.mark.parametrize("text", ERRORS)
def test_a_mistake_is_marked_and_gets_its_mend(text):
    with pytest.raises(PlacedError) as caught:
        compiled(text)
    message, shown, marks = caught.value.message.split("\n")
    assert caught.value.place == ("cuts", "mine")
    assert ERRORS[text][0] in message
    assert shown.strip() == text
    assert shown[marks.index("^") : len(marks)] == ERRORS[text][1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("best(jets, jets.score).pt", "key of best.. is NaN"),
        ("sort(jets, jets.score).pt", "key of sort.. is NaN"),
        ("int(jets.score)", "NaN"),
        ("objects(pt=jets.pt, eta=muons.eta).eta", "differ in length"),
    ],
)
def test_what_only_the_events_show_stops_the_run(text, message):
    with pytest.raises(PlacedError, match=f"cuts.mine: .*{message}"):
        Frame(SOURCE).evaluate(compiled(text))


def test_limits_on_size_give_refusals_and_chains_below_them_work():
    for text, message in [
        ("1 + " * 3000 + "1", "characters"),
        ("-" * 200 + "1", "nested"),
        ("(" * 300 + "1" + ")" * 300, "nested"),
        ("-" * 9000 + "1", "nested"),
    ]:
        with pytest.raises(PlacedError, match=message):
            compiled(text)

    def chain(first, step, length):
        names = {f"x{n + 1}": step.format(f"x{n}") for n in range(length)}
        return evaluate(SOURCE, f"x{length}.pt[0]", x0=first, **names)

    assert chain("muons", "objects(pt={0}.pt + {0}.pt)", 80) == [50 * 2**80, None, 20 * 2**80]
    assert chain("muons", "{0}[{0}.pt > 25]", 90) == [50, None, None]
    for step, message in [("{0}", "100 names"), ("concat({0}, {0})", "joined"), ("{0}+{0}", "32")]:
        with pytest.raises(PlacedError, match=message):
            chain("muons", step, 500 if step == "{0}" else 50)


def test_too_many_combinations_are_refused_and_the_most_allowed_work():
    def jets(number):
        return MemorySource({"jets": {"pt": [np.arange(float(number))]}})

    fours = {"c": "combinations(jets, 4)"}
    assert evaluate(jets(125), "best(c, -c.first.pt).fourth.pt", **fours) == [124]
    with pytest.raises(PlacedError, match="10,000,000 combinations"):
        evaluate(jets(126), "count(c)", **fours)


def test_a_long_list_is_sorted_with_its_ties_in_order():
    keys = np.random.default_rng(0).integers(0, 50, 3000)
    source = MemorySource({"jets": {"key": [keys], "place": [np.arange(len(keys))]}})
    assert evaluate(source, "sort(jets, jets.key).place") == [
        np.argsort(keys, kind="stable").tolist()
    ]


@pytest.mark.parametrize(
    "stored",
    [
        {"PT": "pt", "Eta": "eta", "Phi": "phi", "m": "mass"},
        {"pt": "pt", "eta": "eta", "phi": "phi", "E": "energy"},
        {"Px": "px", "Py": "py", "Pz": "pz", "e": "energy"},
    ],
)
def test_four_vectors_agree_with_the_vector_library(stored):
    rng = np.random.default_rng(3)
    ranges = {"pt": (5, 500), "eta": (-4, 4), "phi": (-3.1, 3.1), "mass": (5, 50)}
    pairs = vector.array({name: rng.uniform(*ends, (50, 2)) for name, ends in ranges.items()})
    source = MemorySource({"jets": {name: getattr(pairs, of) for name, of in stored.items()}})
    first, second = pairs[:, 0], pairs[:, 1]
    names = ("pt", "eta", "phi", "mass", "energy", "px", "py", "pz", "p", "rapidity", "et", "mt")
    expected = {
        **{f"jets[0].{name}": getattr(first, name) for name in names},
        **{f"(jets[0] + jets[1]).{name}": getattr(first + second, name) for name in names},
        "sum(jets).mass": (first + second).mass,
        "delta_r(jets[0], jets[1])": first.deltaR(second),
        "delta_phi(jets[0], jets[1])": first.deltaphi(second),
        "mt(jets[0], jets[1])": (2 * first.pt * second.pt * (1 - np.cos(first.deltaphi(second))))
        ** 0.5,
    }
    for text, values in expected.items():
        np.testing.assert_allclose(evaluate(source, text), values, rtol=1e-7, err_msg=text)


def test_single_precision_columns_are_computed_in_double_precision():
    columns = {"pt": [1500, 1500], "eta": [2, 2], "phi": [0, 5e-4], "mass": [0.14, 0.14]}
    pions = {name: np.float32([values]) for name, values in columns.items()}
    pions["E"] = np.hypot(pions["pt"] * np.cosh(pions["eta"]), pions["mass"])
    source = MemorySource({"jets": pions})
    assert evaluate(source, "(jets[0] + jets[1]).mass") == [pytest.approx(math.hypot(0.28, 0.75))]
    assert evaluate(source, "jets[0].mass > 0.14") == [float(np.float32(0.14)) > 0.14]


@pytest.mark.parametrize("function", ["sin", "cos", "sinh", "tan", "arctan", "arcsinh", "expm1"])
def test_functions_agree_with_numpy(function):
    rng = np.random.default_rng(4)
    x = np.concatenate([rng.normal(0, width, 2000) for width in (1e-6, 1, 80)])
    x = np.concatenate([x, np.arange(-40, 40) * np.pi / 2, [np.nan]])
    result = evaluate(MemorySource({"events": {"x": x}}), f"{function}(events.x)")
    np.testing.assert_allclose(result, getattr(np, function)(x), rtol=2e-15)


def test_a_replaced_collection_moves_all_its_spellings_and_nothing_else():
    varied = SCOPE.with_names({"events.Jet": lambda: scaled(SCOPE.term("events.Jet"), 2.0)})
    frame = Frame(SOURCE)
    for text, factor in [("_PT", 2), (".pt", 2), (".M", 2), (".energy", 2), (".Eta", 1)]:
        before, after = (frame.evaluate(compiled(f"events.Jet{text}", s)) for s in (SCOPE, varied))
        np.testing.assert_allclose(after.values, factor * before.values)
    assert compiled("z.mass", varied) == compiled("z.mass")
    harder = with_fields(SCOPE.term("jets"), pt=compiled("2 * jets.pt"))
    pz, mass = (frame.evaluate(harder.field(name)).values for name in ("pz", "mass"))
    np.testing.assert_allclose(pz, 2 * frame.evaluate(compiled("jets.pz")).values)
    assert mass.tolist() == [5, 10, 3, 1]


def test_a_number_does_not_hide_the_object_of_its_name():
    text = "met + met.pt + mt(met, met) + (jets[0] + met).second.pt"
    assert evaluate(SOURCE, text, **NAMES, met="met.pt * 2") == [40, 80, 120]


def test_a_name_is_compiled_only_when_used_and_a_term_knows_its_columns():
    scope = defining(SCOPE, truth="events.GenPart.pt")
    expected = {Field("muons", name) for name in ("", "pt", "phi")}
    assert compiled("max(dimuons.pt)", scope).reads == expected
    with pytest.raises(PlacedError, match=r"define\.truth"):
        compiled("truth", scope)


def test_a_computed_term_is_shared_and_follows_its_list_through_selections():
    calls = []

    def doubled(frame, values):
        calls.append(len(frame))
        return 2 * values.values

    def score():
        return computed(doubled, compiled("dimuons.first.pt"), like=SCOPE.term("dimuons"), name="x")

    scope, whole = SCOPE.with_names({"x": score, "y": score}), Frame(SOURCE)
    part = whole.where(np.array([True, False, True]))
    assert as_python(whole.evaluate(compiled("x", scope))) == [[100, 100, 80], [], []]
    assert as_python(part.evaluate(compiled("y[dimuons.charge == 0]", scope))) == [[100, 80], []]
    assert calls == [3]


def test_a_column_that_does_not_fit_its_collection_is_refused():
    source = MemorySource({"jets": {"pt": [[1.0], []], "eta": [[1.0], [2.0]]}})
    with pytest.raises(InputError, match="1 values where 2"):
        evaluate(source, "sum(jets.pt)")
