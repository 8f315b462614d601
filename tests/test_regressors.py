import numpy as np
import pytest
import torch
from scipy.stats import norm

from rarefind.analyses.tau_mass.estimators import model_inputs, model_spec, regress
from rarefind.models.examples import Examples, Shards
from rarefind.models.networks import build, initialise
from rarefind.models.specs import QUANTILES, Job, Training
from rarefind.models.training import train
from rarefind.processors.tasks import InlineExecutor

SPREAD = 0.2


def toy(seed, size, legs=2, scale=(100, 1000)):
    """The mass is a known function of the momenta, times a log-normal factor."""
    rng = np.random.default_rng(seed)
    size_of = np.exp(rng.uniform(*np.log(scale), size))
    table = {name: size_of * rng.normal(size=size) for name in ("met_x", "met_y")}
    for leg in range(1, legs + 1):
        table |= {
            f"pt{leg}": size_of * rng.uniform(0.5, 2, size),
            f"eta{leg}": rng.uniform(-2, 2, size),
            f"phi{leg}": rng.uniform(-np.pi, np.pi, size),
            f"m{leg}": np.zeros(size),
        }
    median = sum(table[f"pt{n}"] * (1 + abs(table[f"eta{n}"])) for n in range(1, legs + 1))
    table |= dict.fromkeys(("mt", "mvis", "mvismet", "mttot"), size_of)
    return table, median, median * np.exp(SPREAD * rng.normal(size=size))


def trained(kind, legs, folder):
    spec = model_spec(kind, legs)
    for name, seed, size in (("train", 0, 6000), ("validation", 1, 1000)):
        table, _, mass = toy(seed, size, legs)
        inputs = vars(model_inputs(spec, table))
        Examples(**inputs, target=mass, weight=np.ones(size)).save(folder / name)
    training = Training(epochs=15, batch_size=128, learning_rate=0.01, weight_decay=0, trees=150)
    shards = Shards((folder / "train",), (folder / "validation",))
    return train(Job(spec, training, 0, "cpu"), shards, InlineExecutor())


@pytest.mark.parametrize(("kind", "legs"), [("bdt", 2), ("dnn", 2), ("adversarial", 1)])
def test_the_regressors_learn_a_known_mass(kind, legs, tmp_path):
    table, median, _ = toy(2, 2000, legs)
    miss = np.log(regress(trained(kind, legs, tmp_path), table, "cpu") / median)
    assert np.median(abs(miss)) < SPREAD / 1.5


@pytest.mark.parametrize("legs", [1, 2])
def test_the_symmetric_model_finds_the_quantiles_far_beyond_its_training_masses(legs, tmp_path):
    table, median, _ = toy(2, 2000, legs, scale=(3000, 6000))
    found = regress(trained("symmetric", legs, tmp_path), table, "cpu") / median[:, None]
    expected = np.exp(SPREAD * norm.ppf(QUANTILES))
    np.testing.assert_allclose(np.median(found, axis=0), expected, rtol=0.03)
    assert np.std(found[:, 1]) < SPREAD / 3


def untrained(kind, legs):
    spec = model_spec(kind, legs)
    table, _, mass = toy(0, 200, legs)
    network = build(spec)
    sample = Examples(**vars(model_inputs(spec, table)), target=mass, weight=np.ones(200))
    initialise(network, sample, 1)
    return network, table, torch.tensor(mass, dtype=torch.float32)


def outputs(network, table):
    return network(torch.tensor(model_inputs(network.spec, table).features))


def rotated(table):
    met = (table["met_x"] + 1j * table["met_y"]) * np.exp(1.3j)
    return {
        "met_x": met.real,
        "met_y": met.imag,
        **{n: table[n] + 1.3 for n in table if "phi" in n},
    }


SYMMETRIES = {
    "rotation": (rotated, 1),
    "scale": (lambda t: {n: 7 * t[n] for n in t if n.startswith(("pt", "met_"))}, 7),
    "exchange": (lambda t: {n: t[n.translate({49: 50, 50: 49})] for n in t if "pt2" in t}, 1),
    "beam reflection": (lambda t: {n: -t[n] for n in t if n.startswith("eta")}, 1),
    "mirror": (lambda t: {n: -t[n] for n in t if n.startswith(("phi", "met_y"))}, 1),
}


@pytest.mark.parametrize("name", SYMMETRIES)
def test_the_symmetric_model_has_its_symmetries_whatever_its_weights(name):
    change, factor = SYMMETRIES[name]
    for legs in (1, 2):
        network, table, _ = untrained("symmetric", legs)
        before, after = outputs(network, table), outputs(network, table | change(table))
        torch.testing.assert_close(after, factor * before, rtol=2e-3, atol=0)
        assert not torch.allclose(outputs(network, table | {"eta1": 0.5 * table["eta1"]}), before)


def test_the_networks_have_the_layers_of_tables_1_3_and_4():
    def shapes(kind, legs):
        weights = [each for each in build(model_spec(kind, legs)).parameters() if each.ndim == 2]
        return [tuple(reversed(each.shape)) for each in weights]

    generator = [(6, 32), (32, 16), (16, 16), (16, 32), (32, 1)]
    assert shapes("dnn", 2) == [(10, 16), (16, 32), (32, 32), (32, 16), (16, 1)]
    assert shapes("dnn", 1) == generator
    assert shapes("adversarial", 1) == [*generator, (1, 256), (256, 128), (128, 1)]


def test_the_generator_descends_equation_1_and_the_discriminator_climbs_it():
    network, table, mass = untrained("adversarial", 1)
    x, g = (
        ((each - mass.mean()) / mass.std(correction=0))[:, None]
        for each in (mass, outputs(network, table))
    )
    true, generated = (torch.sigmoid(network.discriminator(each)) for each in (x, g))
    equation = (true.log() + (1 - generated).log() + (g - x) ** 2 / 2).mean()
    loss = network.loss(outputs(network, table), mass).mean()
    torch.testing.assert_close(loss, equation)
    weights = [network.layers[0].weight, network.discriminator[0].weight]
    ours, plain = (torch.autograd.grad(each, weights) for each in (loss, equation))
    torch.testing.assert_close(ours, (plain[0], -plain[1]))
