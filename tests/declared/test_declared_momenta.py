"""Jet energy corrections and energy scales against plain event loops."""

import cmath
import json
from operator import itemgetter

import awkward as ak
import correctionlib
import numpy as np
import pytest
import uproot
from corrected_runs import (
    assert_equal,
    bins,
    category,
    correction,
    formula,
    generate,
    generator,
    listing,
    loop,
    write_corrections,
    yields_of,
)

from rarefind.processors.errors import InputError

EVENTS = generate(1)
SAMPLE = (EVENTS, {})
EDGES = np.linspace(0, 200, 201)


def search(settings, **values):
    lines = [
        f'{name} = {{value = "{value}", bins = [200, 0, 200]}}' for name, value in values.items()
    ]
    return "\n".join([settings, "[variables]", *lines])


def scale(objects, more=""):
    return f'[[variations.energy_scales]]\nname = "v"\nobjects = "{objects}"\nsize = 0.1\n{more}\n'


def vector(item):
    return cmath.rect(item["pt"], item["phi"])


def met(event, name="MET"):
    return cmath.rect(event[f"{name}_pt"], event[f"{name}_phi"])


def isolated(event):
    return [muon for muon in event["Muon"] if muon["pfRelIso04_all"] < 0.25]


def check(yields, variation, process="a", events=EVENTS, weight=generator, **values):
    for name, value in values.items():
        assert_equal(bins(yields, process, variation, name), loop(events, weight, value, EDGES))


def test_a_scale_acts_before_the_cuts_on_both_views_and_on_the_met(tmp_path):
    define = 'define.muons = "muons[muons.pt > 30]"\n'
    values = {"hard": "muons.pt", "stored": "events.Muon_pt", "m": "met.pt", "px": "events.MET.px"}
    yields = yields_of(tmp_path, search(define + scale("muons"), **values), a=SAMPLE)
    for variation, change in {"nominal": 0, "v_up": 0.1, "v_down": -0.1}.items():
        k = 1 + change

        def balanced(event, change=change):
            return met(event) - change * sum(map(vector, isolated(event)))

        check(
            yields,
            variation,
            hard=lambda e, k=k: [m["pt"] * k for m in isolated(e) if m["pt"] * k > 30],
            stored=lambda e, k=k: [m["pt"] * k for m in e["Muon"]],
            m=lambda e: abs(balanced(e)),
            px=lambda e: balanced(e).real,
        )
    assert yields.noisy_sources == {"v"}


def test_scales_of_one_name_act_together_with_their_own_sizes(tmp_path):
    muons = scale("events.Muon").replace("0.1", '"where(abs(eta) < 1, 0.05, 0.2)"')
    yields = yields_of(tmp_path, search(muons + scale("events.Jet"), m="met.pt"), a=SAMPLE)

    def balanced(event):
        moved = sum(vector(m) * (0.05 if abs(m["eta"]) < 1 else 0.2) for m in event["Muon"])
        return abs(met(event) + moved + 0.1 * sum(map(vector, event["Jet"])))

    check(yields, "v_down", m=balanced)


def test_the_met_has_a_scale_of_its_own(tmp_path):
    yields = yields_of(tmp_path, search(scale("met"), m="met.pt", n="events.MET_pt"), a=SAMPLE)
    check(yields, "v_up", m=lambda e: 1.1 * e["MET_pt"], n=lambda e: 1.1 * e["MET_pt"])


def test_another_met_must_be_named(tmp_path):
    with pytest.raises(InputError, match=r'met = "events\.PuppiMET"'):
        yields_of(tmp_path, search(scale("muons"), m="events.PuppiMET_pt"), a=SAMPLE)
    text = search(scale("muons", 'met = "events.PuppiMET"'), m="events.PuppiMET_pt")
    balanced = lambda e: abs(met(e, "PuppiMET") - 0.1 * sum(map(vector, isolated(e))))  # noqa: E731
    check(yields_of(tmp_path, text, a=SAMPLE), "v_up", m=balanced)


IN_MEV = [
    {"met_et": 1000 * e["MET_pt"], "met_phi": e["MET_phi"], "mcWeight": e["genWeight"]}
    | {
        "lep": [
            {"pt": 1000 * m["pt"], "eta": m["eta"], "phi": m["phi"], "m": 0.0} for m in e["Muon"]
        ]
    }
    for e in EVENTS
]
CONVERTED = """
[define]
met = "objects(pt=events.met_et / 1000, phi=events.met_phi)"
leptons = "objects(pt=events.lep.pt / 1000, eta=events.lep.eta, phi=events.lep.phi, mass=0)"
hard = "leptons[leptons.pt > 30]"
"""


@pytest.mark.parametrize("entry", [scale("leptons"), scale("events.lep", 'met = "events.met"')])
def test_a_flat_files_objects_reach_its_met(tmp_path, entry):
    yields = yields_of(tmp_path, search(CONVERTED + entry, m="met.pt", p="hard.pt"), a=(IN_MEV, {}))
    check(
        yields,
        "v_up",
        m=lambda e: abs(met(e) - 0.1 * sum(map(vector, e["Muon"]))),
        p=lambda e: [1.1 * m["pt"] for m in e["Muon"] if 1.1 * m["pt"] > 30],
    )


@pytest.mark.parametrize("named", ["leptons", "events.lep"])
@pytest.mark.parametrize(
    "leptons",
    [
        "scaled(events.lep, 0.001)",
        "with_fields(events.lep, pt=events.lep.pt / 1000)",
        "with_fields(scaled(events.lep, 0.001), central=abs(events.lep.eta) < 1)",
    ],
)
def test_a_scale_acts_on_converted_collections(tmp_path, leptons, named):
    define = f"""
    define.met = "scaled(objects(pt=events.met_et, phi=events.met_phi), 0.001)"
    define.leptons = "{leptons}"
    """
    text = search(define + scale(named), m="met.pt", p="leptons[leptons.pt > 30].pt")
    check(
        yields_of(tmp_path, text, a=(IN_MEV, {})),
        "v_up",
        m=lambda e: abs(met(e) - 0.1 * sum(map(vector, e["Muon"]))),
        p=lambda e: [1.1 * m["pt"] for m in e["Muon"] if 1.1 * m["pt"] > 30],
    )


@pytest.mark.parametrize(
    ("entry", "value", "message"),
    [
        ('x = "scaled(hard, 1.1)"\n' + scale("x"), "x.pt", "before any cut"),
        ('x = "with_fields(events.lep, a=1)"\n' + scale("x"), "met.pt", "different units"),
        ('x = "with_fields(leptons, a=leptons.pt > 9)"\n' + scale("x"), "x.pt", "'a' cuts on"),
        (scale("hard"), "met.pt", "before any cut"),
        (scale("lepton"), "met.pt", "Did you mean 'leptons'"),
        (scale("events.lep"), "met.pt", "different units"),
        (scale("leptons"), "events.met_et", "would not reach"),
        (scale("leptons", 'met = "hard"'), "met.pt", "This must be met"),
        (scale("leptons").replace("0.1", '"pt"'), "met.pt", "relative change"),
        (scale("leptons").replace("0.1", "2"), "met.pt", "between 0 and 0.5"),
    ],
)
def test_a_scale_that_would_act_wrongly_is_refused(tmp_path, entry, value, message):
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, search(CONVERTED + entry, m=value), a=(IN_MEV, {}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (scale("muons"), "no cut, variable or region depends"),
        ('events.triggers = ["HLT_A", "HLT_BB"]', "Did you mean 'HLT_B'"),
    ],
)
def test_an_idle_scale_or_trigger_is_refused_before_any_work(tmp_path, rarefind, settings, message):
    (tmp_path / "s.toml").write_text(search(settings, p="events.Jet.pt"))
    (tmp_path / "d.json").write_text(json.dumps(listing(tmp_path, {"a": SAMPLE})))
    arguments = [tmp_path / "s.toml", "--datasets", tmp_path / "d.json", "--out", tmp_path / "out"]
    assert message in rarefind("run", *arguments, "--until", "check", code=2).stderr


def is_tau(jet):
    return jet["area"] > 0.5


@pytest.fixture
def delphes_file(tmp_path):
    """The events as Delphes writes them, with a generated tau behind each first jet."""

    def branch(collection, value):
        return ak.Array([[value(item) for item in collection(event)] for event in EVENTS])

    leaves = {"PT": "pt", "Eta": "eta", "Phi": "phi", "Mass": "mass"}
    branches = {f"Jet.{k}": branch(itemgetter("Jet"), itemgetter(v)) for k, v in leaves.items()}
    branches["Jet.TauTag"] = branch(itemgetter("Jet"), lambda jet: 2 + is_tau(jet))
    branches |= {f"Particle.{k}": branches[f"Jet.{k}"][:, :1] for k in leaves}
    branches["Particle.PID"] = branch(lambda event: event["Jet"][:1], lambda _: -15)
    branches["Weight.Weight"] = branch(lambda e: np.multiply(e["PSWeight"], generator(e)), float)
    leaves = {"MissingET.MET": "MET_pt", "MissingET.Phi": "MET_phi", "MissingET.Eta": "x"}
    leaves |= {"Event.Weight": "genWeight", "Event.Number": "event", "Event.ProcessID": "run"}
    branches |= {k: branch(lambda event: [event], itemgetter(v)) for k, v in leaves.items()}
    with uproot.recreate(path := tmp_path / "delphes.root") as file:
        file.mktree("Delphes", {k: v.type.content for k, v in branches.items()}).extend(branches)
    return path


def test_delphes_has_whole_weights_and_true_taus(tmp_path, delphes_file):
    settings = """
    events.scale_factors = [{name = "id", objects = "true_taus", value = 0.5}]
    variations.weights = [{name = "v", up = "Weight.Weight[2]"}]
    """
    yields = yields_of(tmp_path, search(settings, m="met.pt"), a=(delphes_file, {}))

    def weight(event):
        first = event["Jet"][:1]
        matched = [
            jet
            for jet in filter(is_tau, event["Jet"])
            if abs(
                cmath.phase(vector(jet) / vector(first[0])) + 1j * (jet["eta"] - first[0]["eta"])
            )
            < 0.4
            and first[0]["pt"] > 0.7 * jet["pt"]
        ]
        return generator(event) * event["PSWeight"][2] * 0.5 ** len(matched)

    check(yields, "v_up", weight=weight, m=itemgetter("MET_pt"))


def test_the_taus_of_delphes_are_a_part_of_its_jets(tmp_path, delphes_file):
    values = {"j": "events.Jet.PT", "t": "taus.pt", "m": "met.pt", "n": "events.MissingET.MET"}
    yields = yields_of(tmp_path, search(scale("taus"), **values), a=(delphes_file, {}))

    def balanced(event):
        return abs(met(event) - 0.1 * sum(map(vector, filter(is_tau, event["Jet"]))))

    check(
        yields,
        "v_up",
        j=lambda event: [jet["pt"] * (1.1 if is_tau(jet) else 1) for jet in event["Jet"]],
        t=lambda event: [jet["pt"] * 1.1 for jet in event["Jet"] if is_tau(jet)],
        m=balanced,
        n=balanced,
    )


JEC = """
files.nanoaod.overlap = 0
[events.jet_corrections]
file = "jerc.json"
simulation = "MC_L1L2L3Res_AK4PFchs"
data = "DATA_L1L2L3Res_AK4PFchs"
[[variations.energy_scales]]
name = "jes"
objects = "jets"
correction = "MC_Total"
"""


@pytest.fixture
def jerc(tmp_path):
    of_jet = {"JetEta": "real", "JetPt": "real"}
    offset = formula("1-0.1*x*y/z", "JetA", "Rho", "JetPt")

    def compound(kind, *stack):
        inputs = {"JetA": "real", **of_jet, "Rho": "real"} | (
            {"run": "real"} if kind == "DATA" else {}
        )
        entry = correction(f"{kind}_L1L2L3Res_AK4PFchs", None, **inputs)
        rules = {"inputs_update": ["JetPt"], "input_op": "*", "output_op": "*", "stack": stack}
        return {key: entry[key] for key in ("name", "inputs", "output")} | rules

    write_corrections(
        tmp_path / "jerc.json",
        correction("MC_L1FastJet", offset, JetA="real", **of_jet, Rho="real"),
        correction("MC_L2Relative", formula("1.1+0.02*x*x+2/y", "JetEta", "JetPt"), **of_jet),
        correction("DATA_Residual", formula("1+0.03*x", "run"), run="real"),
        correction("MC_Total", formula("0.02+0.01*abs(x)+1/y", "JetEta", "JetPt"), **of_jet),
        correction("Unit", 1.0, JetPt="real"),
        correction("Resolution", 0.1, **of_jet, Rho="real"),
        correction(
            "Wider",
            category("systematic", {"nom": 1.25, "up": 1.5, "down": 0.9}),
            JetEta="real",
            systematic="string",
        ),
        compounds=[
            compound("MC", "MC_L1FastJet", "MC_L2Relative"),
            compound("DATA", "MC_L1FastJet", "MC_L2Relative", "DATA_Residual"),
        ],
    )
    return correctionlib.CorrectionSet.from_file(str(tmp_path / "jerc.json"))


def recorrected(event, jerc, sign=0):
    """Return the jets' pT and the type-1 MET, by the recipe of CMS."""
    pts, missing = [], met(event, "RawMET")
    for jet in (*event["Jet"], *event["CorrT1METJet"]):
        raw = jet["rawPt"] if "rawPt" in jet else jet["pt"] * (1 - jet["rawFactor"])
        inputs = (jet["area"], jet["eta"], raw, event["fixedGridRhoFastjetAll"])
        if "genWeight" in event:
            factor = jerc.compound["MC_L1L2L3Res_AK4PFchs"].evaluate(*inputs)
        else:
            factor = jerc.compound["DATA_L1L2L3Res_AK4PFchs"].evaluate(*inputs, float(event["run"]))

        def shifted(pt, eta=jet["eta"]):
            return pt * (1 + sign * jerc["MC_Total"].evaluate(eta, pt))

        pts += [shifted(raw * factor)] * ("pt" in jet)
        bare = raw * (1 - jet["muonSubtrFactor"])
        if bare * factor > 15 and jet.get("chEmEF", 0) + jet.get("neEmEF", 0) < 0.9:
            offset = bare * jerc["MC_L1FastJet"].evaluate(*inputs)
            missing -= cmath.rect(shifted(bare * factor) - offset, jet["phi"])
    return pts, missing


def test_jet_corrections_and_their_uncertainty_reach_the_met(tmp_path, jerc):
    collisions, raw = generate(2, data=True), "events.Jet.pt * (1 - events.Jet.rawFactor)"
    values = {"p": "jets.pt", "q": "events.Jet_pt", "m": "met.pt", "y": "events.MET.py", "r": raw}
    xsec = sum(map(generator, EVENTS))
    datasets = {"a": (EVENTS, {"xsec": xsec}), "data": (collisions, {})}
    yields = yields_of(tmp_path, search(f"luminosity = 1\n{JEC}", **values), **datasets)
    for process, variation, sign in [
        ("data", "jes_up", 0),
        ("a", "nominal", 0),
        ("a", "jes_down", -1),
    ]:

        def part(event, place, sign=sign):
            return recorrected(event, jerc, sign)[place]

        check(
            yields,
            variation,
            process,
            collisions if process == "data" else EVENTS,
            lambda event: event.get("genWeight", 1),
            p=lambda event: part(event, 0),
            q=lambda event: part(event, 0),
            m=lambda event: abs(part(event, 1)),
            y=lambda event: part(event, 1).imag,
        )
    check(yields, "nominal", r=lambda e: [jet["pt"] * (1 - jet["rawFactor"]) for jet in e["Jet"]])


@pytest.mark.usefixtures("jerc")
def test_smearing_widens_the_resolution_by_its_factor(tmp_path):
    rng = np.random.default_rng(0)
    text = """
    [events.jet_corrections]
    file = "jerc.json"
    simulation = "Unit"
    resolution = "Resolution"
    resolution_factor = "Wider"
    [variations]
    energy_scales = [{name = "jer", objects = "events.Jet", resolution = true}]
    """
    events = []
    for event in EVENTS:
        jet = {"eta": 0.0, "mass": 0.0, "rawFactor": 0.0, "genJetIdx": -1}
        lone = [jet | {"pt": 100.0, "phi": phi} for phi in rng.uniform(-3, 3, 50)]
        matched = jet | {"pt": 50 + event["x"], "phi": 0.0, "genJetIdx": 0}
        truth = [{"pt": 44.0, "eta": 0.1, "phi": 0.0, "mass": 0.0}]
        events.append(event | {"Jet": [matched, *lone], "GenJet": truth, "genWeight": 1.0})
    values = {"first": "events.Jet[0].pt", "others": "events.Jet[1:].pt"}
    yields = yields_of(tmp_path, search(text, **values), a=(events, {}))
    for variation, wider in {"nominal": 1.25, "jer_up": 1.5, "jer_down": 0.9}.items():
        check(yields, variation, events=events, first=lambda e, k=wider: 44 + k * (6 + e["x"]))
        counts = bins(yields, "a", variation, "others")[0, 1:-1]
        spread = np.sqrt(np.average((EDGES[:-1] + 0.5 - 100) ** 2, weights=counts))
        assert spread == pytest.approx(10 * np.sqrt(max(wider**2 - 1, 0)), rel=0.04, abs=0.5)


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        ('files.nanoaod.met = "PuppiMET"' + JEC, "met.pt", "another treatment of pileup"),
        (JEC, "events.PuppiMET_pt", "would not reach"),
        (JEC.replace("simulation =", "#"), "met.pt", "needs the name of its correction"),
        (JEC.replace("MC_Total", "MC_Totl"), "met.pt", "Did you mean 'MC_Total'"),
    ],
)
@pytest.mark.usefixtures("jerc")
def test_jet_corrections_that_do_not_fit_are_refused(tmp_path, text, value, message):
    with pytest.raises(InputError, match=message):
        yields_of(tmp_path, search(text, m=value), a=SAMPLE)


@pytest.mark.parametrize("name", ["cms-nanoaod-dy.root", "cms-nanoaod-v15-ttbar.root"])
def test_real_nanoaod_takes_all_corrections(tmp_path, reference_data, jerc, name):
    stored = uproot.open(reference_data / name)["Events"]
    density = next(key for key in stored.keys() if key.endswith("fixedGridRhoFastjetAll"))  # noqa: SIM118
    arrays = stored.arrays(["Jet_area", "Jet_eta", "Jet_pt", "Jet_rawFactor", density, "genWeight"])
    arrays = ak.values_astype(arrays, np.float64)
    raw = arrays.Jet_pt * (1 - arrays.Jet_rawFactor)
    compound = jerc.compound["MC_L1L2L3Res_AK4PFchs"]
    pts = raw * compound.evaluate(arrays.Jet_area, arrays.Jet_eta, raw, arrays[density])
    envelope = '[[variations.envelopes]]\nname = "scale"\nkind = "scales"\n'
    text = search(JEC + envelope, p="events.Jet.pt", m="met.pt")
    yields = yields_of(tmp_path, text, a=(reference_data / name, {}))
    events = [
        {"genWeight": w, "pts": p} for w, p in zip(arrays.genWeight, pts.tolist(), strict=True)
    ]
    check(yields, "nominal", events=events, p=lambda event: event["pts"])
    assert (bins(yields, "a", "jes_up", "m") != bins(yields, "a", "nominal", "m")).any()
