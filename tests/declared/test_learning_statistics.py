"""The weights, samples and tests behind a declared model's figures."""

from types import SimpleNamespace

import numpy as np
import pytest
from learning_toys import measured, run, search, write_datasets
from scipy.stats import ks_2samp

from rarefind.models.examples import Examples
from rarefind.stats.roc import Scored
from rarefind.workflow import regroup
from rarefind.workflow.analysis.learning.assessment.statistics import overtraining
from rarefind.workflow.analysis.learning.training import courses, rows


def test_the_overtraining_test_is_scipys_for_equal_weights():
    rng = np.random.default_rng(0)
    test, group = rng.normal(size=4000), rng.integers(50, size=4000)
    check = overtraining(test + 0.1, Scored(test, np.ones(4000), group))
    expected = ks_2samp(test[group % 2 == 0] + 0.1, test[group % 2 == 1])
    assert check.distance == pytest.approx(expected.statistic)
    assert check.p_value == pytest.approx(expected.pvalue, rel=0.1)


def test_the_overtraining_test_allows_for_weights():
    rng, p_values = np.random.default_rng(1), []
    for _ in range(200):
        scores = rng.normal(size=1000)
        sample = Scored(scores, rng.exponential(size=1000), rng.integers(50, size=1000))
        p_values.append(overtraining(scores, sample).p_value)
    assert np.mean(np.array(p_values) < 0.1) == pytest.approx(0.1, abs=0.06)


def test_many_shards_and_a_thinned_sample_keep_the_classes_equal(tmp_path, monkeypatch):
    """The backgrounds weigh as their cross-sections, and signal points of any size the same."""
    listing = write_datasets(tmp_path, background=6000, signal=300)
    rare = listing["qcd"]["files"].pop()
    listing["rare"] = {"files": [rare], "metadata": {"xsec": 2.5}}
    monkeypatch.setattr(regroup, "EVENTS_PER_SHARD", 2500)
    monkeypatch.setattr(rows, "_SAMPLE_ROWS", 3600)
    seen, train_all = SimpleNamespace(), courses.train_all

    def spy(stage, planned, checkpoints):
        shards = planned["model-network-0"].shards
        seen.shards = [Examples.load(path) for path in (*shards.train, *shards.validation)]
        train_all(stage, planned, checkpoints)

    monkeypatch.setattr(courses, "train_all", spy)
    model = {"inputs": ["events.x", "m"], "training": {"epochs": 2, "trees": 5}}
    run(search(model=model), listing, tmp_path / "run", until="score", executor="iterative")
    assert len(seen.shards) == 2 * 3
    target, weight, features = (
        np.concatenate([getattr(shard, name) for shard in seen.shards])
        for name in ("target", "weight", "features")
    )
    assert len(weight) == pytest.approx(6600 * 2 / 3, rel=0.05)
    is_heavy, half = features[:, 1] > 450, len(weight) / 2
    assert weight[target == 0].sum() == pytest.approx(half, rel=0.06)
    for point in (is_heavy, ~is_heavy):
        assert weight[(target == 1) & point].sum() == pytest.approx(half / 2, rel=0.06)
    assert weight[target == 0].max() / weight[target == 0].min() == pytest.approx(4, rel=0.1)
    assert measured(tmp_path / "run")["model"]["events"] == {"signal": 600, "background": 6000}
