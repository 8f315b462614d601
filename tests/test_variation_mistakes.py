"""No uncertainty may vanish or change its meaning: switches, lists of weights and names."""

import json

import awkward as ak
import nano_files as nano
import pytest
from test_event_weights import XSEC, selected, simulation, varied_xsecs

from rarefind.processors.errors import InputError
from rarefind.processors.event_settings import ScaleFactor
from rarefind.workflow.corrections import read_scale_factor
from rarefind.workflow.variation_names import sides_of

NINE = [0.7, 0.8, 0.85, 0.95, 1.0, 1.02, 1.05, 1.1, 1.3]
EIGHT = NINE[:4] + NINE[5:]
TRUE_TAU = {"pdgId": 15, "status": 2, "pt": 120.0, "mass": 1.777}


def category(name, values, default=None):
    content = [{"key": key, "value": value} for key, value in values.items()]
    return {"nodetype": "category", "input": name, "content": content, "default": default}


def write_correction(path, data, **types):
    correction = {
        "name": "id",
        "version": 1,
        "inputs": [{"name": name, "type": kind} for name, kind in types.items()],
        "output": {"name": "sf", "type": "real"},
        "data": data,
    }
    path.write_text(json.dumps({"schema_version": 2, "corrections": [correction]}))
    return path


@pytest.fixture
def tau_factors(tmp_path):
    """As TauPOG's: by pT there is "up", by decay mode only named sources, and defaults."""
    by_mode = {
        mode: category("syst", {"nom": 0.9, f"dm{mode}_up": 0.95, f"dm{mode}_down": 0.8}, 0.9)
        for mode in (0, 1, 10)
    }
    by_pt = category("syst", {"up": 1.0, "down": 0.7}, 0.85)
    mixed = category("dm", {0: by_pt, 1: by_mode[1]})
    kinds = category("flag", {"pt": by_pt, "dm": category("dm", by_mode), "mixed": mixed, "no": 1})
    points = category("wp", {"Medium": kinds}, 1.0)
    types = {"dm": "int", "wp": "string", "syst": "string", "flag": "string"}
    return write_correction(tmp_path / "tau.json", points, **types)


def tau_config(flag="dm", wp="Medium", **words):
    return (
        '[[events.scale_factors]]\nname = "id"\nfile = "tau.json"\ncorrection = "id"\n'
        'objects = "true_taus"\ninputs = {dm = "Tau_decayMode"}\nswitch = "syst"\n'
        f'fixed = {{wp = "{wp}", flag = "{flag}"}}\n'
    ) + "".join(f'{key} = "{value}"\n' for key, value in words.items())


def write_taus(folder, modes):
    events = [
        {"Tau": [{"decayMode": mode}], "GenPart": [TRUE_TAU], "genWeight": 1} for mode in modes
    ]
    return {"dy": simulation(nano.write(folder / "taus.root", nano.branches(events)))}


@pytest.mark.usefixtures("tau_factors")
@pytest.mark.parametrize(
    ("config", "up", "down"),
    [
        (tau_config(up="dm1_up", down="dm1_down"), 0.925, 0.85),
        (tau_config(nominal="default", up="dm0_up", down="dm0_down"), 0.925, 0.85),
        (tau_config("pt"), 1.0, 0.7),
    ],
)
def test_a_switch_may_use_a_default_for_the_nominal_and_for_other_bins(tmp_path, config, up, down):
    stage = selected(tmp_path, write_taus(tmp_path, [0, 1]), config)
    expected = {("id", "up"): XSEC * up, ("id", "down"): XSEC * down}
    assert varied_xsecs(stage, -1) == pytest.approx(expected)


@pytest.mark.usefixtures("tau_factors")
@pytest.mark.parametrize(
    ("config", "message"),
    [
        (tau_config(), "no value 'up' for its input 'syst'"),
        (tau_config("mixed"), "no value 'up' for its input 'syst'"),
        (tau_config("pt", up="Up"), "no value 'Up'.*'up'"),
        (tau_config(up="dm1_up", down="dm1_dwon"), "no value 'dm1_dwon'.*'dm1_down'"),
        (tau_config("pt", wp="medium"), "no value 'medium' for its input 'wp'.*'Medium'"),
        (tau_config("no"), "does not depend on 'syst'"),
        (tau_config(up="dm10_up", down="dm10_down"), "is the same .* in every event"),
        (tau_config("pt", down="up"), "the same up and down"),
    ],
)
def test_a_word_that_would_fall_to_a_default_is_refused(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        selected(tmp_path, write_taus(tmp_path, [0, 1]), config)


def test_the_nominal_word_may_not_fall_to_another_default(tmp_path):
    data = category("syst", {"sf": 0.9, "sfup": 1.0, "sfdown": 0.8}, 1.0)
    path = write_correction(tmp_path / "sf.json", data, pt="real", syst="string")
    words = {"switch": "syst", "up": "sfup", "down": "sfdown"}
    settings = ScaleFactor(name="id", file=path, correction="id", inputs={"pt": "pt"}, **words)
    with pytest.raises(InputError, match="no value 'nominal'"):
        read_scale_factor(settings)


def write_weights(folder, **lists):
    """Write a file for each name, with an event for each of its lists of scale weights."""
    paths = {}
    for number, (name, weights) in enumerate(lists.items()):
        content = nano.branches([{"genWeight": 1, "MET_pt": 50 + number}] * len(weights))
        content |= {"LHEScaleWeight": ak.Array(weights), "event": content["event"] + 100 * number}
        paths[name] = nano.write(folder / f"{name}.root", content)
    return paths


def scale(up, down, more=""):
    sides = f'up = "LHEScaleWeight[{up}]"\ndown = "LHEScaleWeight[{down}]"'
    return f'[[variations.weights]]\nname = "scale"\n{sides}\n{more}\n'


@pytest.mark.parametrize(("up", "down"), [(7, 1), (8, 0), (5, 3)])
@pytest.mark.parametrize(
    "lists",
    [{"a": [NINE], "b": [EIGHT]}, {"a": [EIGHT, NINE, EIGHT]}, {"a": [EIGHT]}],
    ids=["files", "events", "only eight"],
)
def test_eight_scale_weights_are_nine_without_the_central_one(tmp_path, lists, up, down):
    datasets = {"dy": simulation(*write_weights(tmp_path, **lists).values())}
    expected = {("scale", "up"): XSEC * NINE[up], ("scale", "down"): XSEC * NINE[down]}
    assert varied_xsecs(selected(tmp_path, datasets, scale(up, down)), -1) == pytest.approx(
        expected
    )


def test_scale_weights_lose_a_common_factor_that_the_central_one_shows(tmp_path):
    datasets = {"dy": simulation(*write_weights(tmp_path, a=[[w / 2 for w in NINE]]).values())}
    varied = varied_xsecs(selected(tmp_path, datasets, scale(7, 1)), -1)
    assert varied["scale", "up"] == pytest.approx(XSEC * NINE[7])


def test_places_that_are_opposite_among_eight_are_taken_as_they_stand(tmp_path):
    paths = write_weights(tmp_path, a=[EIGHT], b=[NINE])
    stage = selected(tmp_path, {"dy": simulation(paths["a"])}, scale(7, 0))
    assert varied_xsecs(stage, -1)["scale", "up"] == pytest.approx(XSEC * 1.3)
    with pytest.raises(InputError, match="lengths differ: 8 in 'dy' and 9 in 'dy'"):
        selected(tmp_path, {"dy": simulation(*paths.values())}, scale(7, 0))


def test_lists_of_other_lengths_need_places_of_their_own(tmp_path):
    paths = write_weights(tmp_path, a=[NINE], b=[[*NINE, 1.2, 0.6]])
    datasets = {"dy": simulation(paths["a"]), "top": simulation(paths["b"], process="top")}
    with pytest.raises(InputError, match="lengths differ: 9 in 'dy' and 11 in 'top'"):
        selected(tmp_path, datasets, scale(8, 0))
    config = scale(8, 0, 'processes = ["dy"]') + scale(9, 10, 'processes = ["top"]')
    expected = {("scale", "up"): XSEC * (1.3 + 1.2), ("scale", "down"): XSEC * (0.7 + 0.6)}
    assert varied_xsecs(selected(tmp_path, datasets, config), -1) == pytest.approx(expected)


def test_placeholders_for_weights_are_refused(tmp_path):
    paths = write_weights(tmp_path, a=[NINE], b=[[1.0] * 9])
    datasets = {"dy": simulation(paths["a"]), "top": simulation(paths["b"], process="top")}
    with pytest.raises(InputError, match="changes no event of the process 'top'"):
        selected(tmp_path, datasets, scale(8, 0))


def test_a_plain_weight_must_change_some_process(tmp_path):
    datasets = {}
    for name, factor in (("dy", 1.0), ("top", 1.5)):
        content = nano.branches([{"MET_pt": factor, "genWeight": 1}]) | {"top": ak.Array([factor])}
        datasets[name] = simulation(nano.write(tmp_path / f"{name}.root", content), process=name)
    config = 'variations.weights = [{name = "top", up = "top"}]'
    changed = varied_xsecs(selected(tmp_path, datasets, config), -1)
    assert changed == pytest.approx({("top", "up"): XSEC * 2.5})
    with pytest.raises(InputError, match="changes no event of the process 'dy'"):
        selected(tmp_path, {"dy": datasets["dy"]}, config)


@pytest.mark.parametrize(
    ("up", "down", "source"),
    [
        ("scaleup", "scaledown", "scale"),
        ("scale_up", "scale_down", "scale"),
        ("scaleUp", "scaleDn", "scale"),
        ("SCALEUP", "SCALEDOWN", "SCALE"),
        ("JES_up", "jes_Down", "JES"),
        ("JES__1up", "JES__1down", "JES"),
        ("up_jes", "down_jes", "jes"),
        ("jes_up_2018", "jes_down_2018", "jes_2018"),
        ("pileupup", "pileupdown", "pileup"),
        ("pileupUp", "pileupDown", "pileup"),
        ("pileup_up", "pileup_dn", "pileup"),
        ("hdampUP", "hdampDOWN", "hdamp"),
        ("tes_plus", "tes_minus", "tes"),
        ("tes+1sigma", "tes-1sigma", "tes"),
        ("up", "down", "variation"),
    ],
)
def test_two_spellings_are_the_sides_of_one_source(up, down, source):
    assert sides_of([up, down, "tune"]) == {
        up: (source, "up"),
        down: (source, "down"),
        "tune": ("tune", "up"),
    }


@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("pileup", ("pileup", "up")),
        ("PileUp", ("PileUp", "up")),
        ("pileupDown", ("pileup", "down")),
        ("scaledown", ("scale", "down")),
        ("JES__1down", ("JES", "down")),
        ("down_jes", ("jes", "down")),
        ("coupling", ("coupling", "up")),
    ],
)
def test_a_name_alone(name, side):
    assert sides_of([name]) == {name: side}


def test_datasets_named_scaleup_and_scaledown_are_one_source(tmp_path):
    paths = write_weights(tmp_path, a=[NINE], b=[NINE], c=[NINE], d=[NINE], e=[NINE])
    datasets = {
        "dy": simulation(paths["a"]),
        "high": simulation(paths["b"], variation="scaleup", xsec=8),
        "low": simulation(paths["c"], variation="scaledown", xsec=5),
    }
    expected = {("scale", "up"): 8, ("scale", "down"): 5}
    assert varied_xsecs(selected(tmp_path, datasets), -1) == pytest.approx(expected)
    datasets["top"] = simulation(paths["d"], process="top")
    datasets["top_high"] = simulation(paths["e"], process="top", variation="ScaleUp")
    with pytest.raises(InputError, match="'top' on only one of its two sides"):
        selected(tmp_path, datasets)


def test_two_weights_may_not_be_the_sides_of_one_source(tmp_path):
    config = (
        'variations.weights = [{name = "muRup", up = "LHEScaleWeight[7]"}, '
        '{name = "muRdown", up = "LHEScaleWeight[1]"}]'
    )
    with pytest.raises(InputError, match="two sides of one source"):
        selected(tmp_path, {"dy": simulation(*write_weights(tmp_path, a=[NINE]).values())}, config)
