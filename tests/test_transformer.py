import dataclasses
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from pydantic import ValidationError
from scipy.special import softmax
from torch.nn import functional

from rarefind.models.dropout import Dropout
from rarefind.models.ensemble import Ensemble, member_jobs
from rarefind.models.errors import TrainingError
from rarefind.models.examples import Examples, Inputs, Shards
from rarefind.models.model import Model
from rarefind.models.networks import build, initialise
from rarefind.models.packing import Packing
from rarefind.models.pairs import spherical
from rarefind.models.particles import Particles
from rarefind.models.ragged import RaggedPacking
from rarefind.models.resident import Resident
from rarefind.models.specs import Job, ModelSpec, Training, TransformerSizes
from rarefind.models.training import train
from rarefind.processors.tasks import InlineExecutor

CLASSES = ("signal", "first", "second")
CPU = torch.device("cpu")
CENTRES = np.array([[0, 0], [1.5, 0], [0, 1.5]])
SMALL = {
    "embedding": (16,),
    "pair_embedding": (8,),
    "heads": 2,
    "particle_blocks": 1,
    "class_blocks": 1,
    "expansion": 2,
}


def spec(kind="transformer", **sizes):
    sizes = TransformerSizes(**SMALL | sizes)
    return ModelSpec(kind=kind, task="classes", classes=CLASSES, features=tuple("xyz"), sizes=sizes)


def job(kind="transformer", seed=0, epochs=2, **sizes):
    training = Training(epochs=epochs, batch_size=64, learning_rate=0.01, weight_decay=0)
    return Job(spec(kind, **sizes), training, seed, "cpu")


def pions(momentum):
    return np.column_stack([np.sqrt(np.square(momentum).sum(1) + 0.14**2), momentum])


def examples(seed, size=300, fewest=1):
    """One flagged particle holds a unit Gaussian about its class's centre, badly scaled."""
    rng = np.random.default_rng(seed)
    target, counts = rng.integers(0, 3, size), rng.integers(fewest, 8, size)
    telling = rng.normal(CENTRES[target])
    features = np.column_stack([rng.normal(size=(counts.sum(), 2)), np.zeros(counts.sum())])
    features[np.cumsum(counts)[counts > 0] - 1] = np.c_[telling, np.ones(size)][counts > 0]
    momenta = pions(rng.normal(0, 0.4, (counts.sum(), 3)))
    particles = Particles.from_counts(counts, features * [1e3, 1e-3, 1], momenta)
    return Inputs.of_particles(particles, telling).labelled(target, np.ones(size))


def saved(folder, validation, *training):
    paths = [folder / f"{index}.safetensors" for index in range(1 + len(training))]
    for path, shard in zip(paths, (validation, *training), strict=True):
        shard.save(path)
    return Shards(tuple(paths[1:]), (paths[0],))


@pytest.fixture
def shards(tmp_path):
    return saved(tmp_path, examples(0), examples(1), examples(2), examples(3, size=0))


@pytest.fixture(scope="module")
def network():
    """Two blocks of each kind, with no weight left at a value that would hide a mistake."""
    network = build(spec(embedding=(24, 16), heads=4, particle_blocks=2, class_blocks=2))
    initialise(network, examples(0), 0)
    generator = torch.Generator().manual_seed(1)
    for each in network.parameters():
        each.data += 0.2 * torch.randn(each.shape, generator=generator)
    return network.eval()


def untrained(network):
    return Model(network.spec, safetensors.torch.save(network.state_dict()), [], [])


def tensors(inputs):
    padded = inputs.particles.padded(np.arange(len(inputs)))
    return [torch.from_numpy(padded[name]) for name in ("features", "momenta", "mask")]


def plain_logits(network, features, momenta, mask):
    """The textbook computation: every padded particle and pair, with PyTorch's own attention."""

    def norm(values):
        return functional.layer_norm(values, values.shape[-1:])

    def block(layers, tokens, query, key, value, bias):
        by_head = (
            each.unflatten(2, (layers.heads, -1)).transpose(1, 2) for each in (query, key, value)
        )
        attended = functional.scaled_dot_product_attention(*by_head, bias)
        tokens = tokens + layers.mixed_norm(layers.mix(attended.transpose(1, 2).flatten(2)))
        hidden = norm(functional.gelu(layers.widen(norm(tokens))))
        return layers.residual_scale * tokens + layers.narrow(hidden)

    first, second = torch.broadcast_tensors(momenta[:, :, None], momenta[:, None])
    pairs = spherical(first.flatten(0, 2), second.flatten(0, 2)).view(first.shape)
    bias = network.pair_embedding(network.pair_scaling(pairs)).permute(0, 3, 1, 2)
    bias = bias.masked_fill(~mask[:, None, None], -torch.inf)
    particles = network.embedding(network.scaling(features))
    for layers in network.particle_blocks:
        projected = layers.query_key_value(norm(particles)).chunk(3, dim=2)
        particles = block(layers, particles, *projected, bias)
    token = network.class_token.expand(len(mask), 1, -1)
    visible = functional.pad(mask, (1, 0), value=True)[:, None, None]
    for layers in network.class_blocks:
        seen = norm(torch.cat([token, particles], dim=1))
        projected = layers.query(token), layers.key(seen), layers.value(seen)
        token = block(layers, token, *projected, visible)
    return network.head(norm(token[:, 0]))


def test_the_pair_features_are_those_of_equation_7():
    photon, pion = [0.5, 0, 0, 0.5], [1.0, 0.6, 0, -0.6]
    opening = 1 + np.sqrt(0.5)
    expected = [opening, 0.5 * opening, 1 / 3, 1.5**2 - 0.6**2 - 0.1**2]
    both_ways = spherical(torch.tensor([photon, pion]), torch.tensor([pion, photon]))
    np.testing.assert_allclose(both_ways.exp() - 1e-3, [expected, expected], rtol=1e-5)


def test_logits_and_gradients_match_a_plain_padded_computation(network):
    inputs = examples(5, 40, fewest=0)
    compiled = network.outputs(Resident(inputs, CPU), np.arange(40))
    plain, *own = (
        [logits, *torch.autograd.grad(logits.square().mean(), [*network.parameters()])]
        for logits in (plain_logits(network, *tensors(inputs)), network(*tensors(inputs)), compiled)
    )
    torch.testing.assert_close(own, [plain, plain], atol=2e-5, rtol=1e-4)


def test_the_compiled_attention_drops_weights_as_pytorch_does_with_the_same_mask():
    torch.manual_seed(0)
    mask = torch.ones(3, 5, dtype=torch.bool)  # Without padding, the masks differ only in order.
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((15, 48), (45, 2))]
    factors, results = 2.0 * (torch.rand(3, 2, 5, 5) < 0.5), []
    for kind, ordered in ((Packing, factors), (RaggedPacking, factors.transpose(1, 2))):
        packing, dropout = kind(mask, CPU), Dropout(0.5)
        dropout.factors = lambda *_, ordered=ordered: ordered.flatten()
        attended = packing.attend(inputs[0], packing.bias(inputs[1]), dropout)
        results.append([attended, *torch.autograd.grad(attended.square().sum(), inputs)])
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-4)


def test_the_order_of_the_particles_and_the_padding_change_nothing(network):
    features, momenta, mask = arrays = tensors(examples(5, 40))
    expected = network(*arrays)
    assert expected.std(0).min() > 0.01
    features[~mask], momenta[~mask] = torch.nan, torch.nan
    longer = (
        functional.pad(features, (0, 0, 0, 5), value=7),
        functional.pad(momenta, (0, 0, 0, 5), value=7),
        functional.pad(mask, (0, 5)),
    )
    order = np.random.default_rng(0).permutation(longer[2].shape[1])
    torch.testing.assert_close(network(*(each[:, order] for each in longer)), expected)


def test_the_rest_of_the_batch_changes_nothing(network, monkeypatch):
    monkeypatch.setattr("rarefind.models.transformer._CPU_VALUES", 2**15)
    model, inputs = untrained(network), examples(5, 900, fewest=0)
    assert len(network.pieces(Resident(inputs, CPU), np.arange(len(inputs)))) > 1
    rows = np.arange(0, len(inputs), 20)
    assert 0 in inputs.particles.counts[rows]
    alone = np.concatenate([model.score(inputs.take(rows[[each]])) for each in range(len(rows))])
    np.testing.assert_allclose(model.score(inputs)[rows], alone, atol=1e-5)
    assert model.score(examples(5, 0)).shape == network(*tensors(examples(5, 0))).shape == (0, 3)


@pytest.mark.parametrize("kind", ["transformer", "bdt"])
def test_three_classes_get_nearly_their_true_probabilities(kind, tmp_path):
    shards = saved(tmp_path, examples(0, 1000), examples(1, 5000))
    train(job(kind, epochs=4), shards, InlineExecutor()).save(tmp_path, "model")
    model, test = Model.load(tmp_path, "model"), examples(9, 2000)
    true = softmax(-np.square(test.features[:, None] - CENTRES).sum(2) / 2, axis=1)
    assert np.abs(model.score(test) - true).mean() < 0.07
    assert model.score(examples(9, 0)).shape == (0, 3)


def test_two_classes_are_told_apart_by_an_opening_angle_alone(tmp_path):
    def pairs(seed, size):
        rng = np.random.default_rng(seed)
        target, momentum = rng.integers(0, 2, size), rng.normal(size=(size, 3, 3))
        momentum[target == 1, 1] = momentum[target == 1, 0] + rng.normal(0, 0.05, (target.sum(), 3))
        features = np.tile(np.eye(3), (size, 1))
        particles = Particles.from_counts([3] * size, features, pions(momentum.reshape(-1, 3)))
        return Inputs.of_particles(particles).labelled(target, np.ones(size))

    binary = spec().model_copy(update={"task": "binary", "classes": ()})
    shards, test = saved(tmp_path, pairs(0, 300), pairs(1, 3000)), pairs(2, 500)
    model = train(dataclasses.replace(job(epochs=3), spec=binary), shards, InlineExecutor())
    assert np.mean((model.score(test) > 0.5) == test.target) > 0.9


def test_dropout_keeps_the_mean_and_draws_new_masks():
    dropout, ones = Dropout(0.2), torch.ones(500, 400)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == [0, 1.25]
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.04, abs=0.003)
    assert dropout.eval()(ones) is ones


def test_the_seed_alone_decides_the_members_on_every_executor(shards, tmp_path, monkeypatch):
    jobs = member_jobs("part", job(), 3)
    expected = [train(each, shards, InlineExecutor()) for each in jobs.values()]
    assert len({model.weights for model in expected}) == 3
    without_dropout = dataclasses.replace(jobs["part-0"], spec=spec(dropout=0))
    assert train(without_dropout, shards, InlineExecutor()).weights != expected[0].weights
    for name, model in zip(jobs, expected, strict=True):
        model.save(tmp_path, name)
    ensemble, test = Ensemble.load(tmp_path, "part", 3), examples(9)
    scores = [model.score(test) for model in expected]
    monkeypatch.setattr("rarefind.models.ensemble._CHUNK", 70)
    monkeypatch.setattr("rarefind.models.ensemble._IN_FLIGHT", 4)
    np.testing.assert_allclose(ensemble.score(test), np.mean(scores, axis=0), atol=1e-5)

    spawn = multiprocessing.get_context("spawn")
    for executor in (InlineExecutor(), ThreadPoolExecutor(3), ProcessPoolExecutor(1, spawn)):
        with executor, ThreadPoolExecutor(3) as drivers:
            models = drivers.map(train, jobs.values(), [shards] * 3, [executor] * 3)
            assert list(models) == expected
            np.testing.assert_allclose(ensemble.member_scores(test, executor), scores, atol=1e-5)


def test_a_resumed_training_draws_the_same_dropout(shards, tmp_path):
    checkpoint = tmp_path / "checkpoint"

    def interrupt(_):
        if checkpoint.exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(job(), shards, InlineExecutor(), checkpoint=checkpoint, advance=interrupt)
    assert checkpoint.exists()
    resumed = train(job(), shards, InlineExecutor(), checkpoint=checkpoint)
    assert resumed == train(job(), shards, InlineExecutor())


@pytest.mark.parametrize("kind", ["transformer", "bdt"])
def test_other_weights_train_as_a_copy_with_them_would(kind, shards, tmp_path):
    paths = (*shards.validation, *shards.train)
    weights = {path: 1.0 + Examples.load(path).target for path in paths}
    (tmp_path / "copy").mkdir()
    copies = (dataclasses.replace(Examples.load(path), weight=weights[path]) for path in paths)
    sets = dataclasses.replace(shards, weights=weights), saved(tmp_path / "copy", *copies), shards
    shared, copied, plain = (train(job(kind), each, InlineExecutor()) for each in sets)
    assert shared == copied != plain


def test_too_many_particles_are_refused_before_any_work(shards):
    with pytest.raises(TrainingError, match=r"has 7 particles.*max_particles is 6"):
        train(job(max_particles=6), shards, executor=None)
    model = Model(spec(max_particles=6), b"", [], [])
    for scorer in (model, Ensemble((model,))):
        with pytest.raises(TrainingError, match="max_particles"):
            scorer.score(examples(0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": np.arange(300) % 2}, "training set has no second examples"),
        ({"target": np.arange(300) % 4}, "has the target 3"),
        ({"weight": np.ones(299)}, "needs one finite weight"),
        ({"weight": np.full(300, np.nan)}, "needs one finite weight"),
        ({"particles": None}, "needs particles"),
        ({"particles": examples(1, 5).particles}, "5 lists of particles for 300"),
        (
            {
                "particles": Particles.from_counts(
                    [1] * 300, np.ones((300, 2)), [[1, 0, 0, 1]] * 300
                )
            },
            "takes 3 features a particle, not 2",
        ),
    ],
)
def test_bad_examples_get_a_message(change, message, tmp_path):
    with pytest.raises(TrainingError, match=message):
        saved(tmp_path, examples(0), dataclasses.replace(examples(1), **change)).check(spec())


@pytest.mark.parametrize(
    ("counts", "features", "momentum", "message"),
    [
        ([2], [0], [1, 0, 0, 1], "2 particles need"),
        ([2, -1], [0], [1, 0, 0, 1], "negative"),
        ([1], [np.inf], [1, 0, 0, 1], "NaN or infinite"),
        ([1], [0], [0.3, 0, 0.4, 0.5], r"order is \(E, px, py, pz\)"),
    ],
)
def test_bad_particles_get_a_message(counts, features, momentum, message):
    with pytest.raises(TrainingError, match=message):
        Particles.from_counts(counts, [features], [momentum])


def test_impossible_specs_are_refused():
    with pytest.raises(ValidationError, match="3 heads do not divide the width 128"):
        TransformerSizes(heads=3)
    with pytest.raises(ValidationError, match="two or more classes"):
        ModelSpec(kind="bdt", task="classes", features=("x",))
    with pytest.raises(TrainingError, match="same spec"):
        Ensemble((Model(spec(), b"", [], []), Model(spec("bdt"), b"", [], [])))
