"""Asymptotic CLs limits, against pyhf and closed formulae."""

import copy
from functools import partial

import numpy as np
import pytest
from scipy.stats import norm
from workspaces import (
    every_modifier,
    modifier,
    one_bin,
    pyhf_cls,
    sample,
    signal,
    workspace,
)

from rarefind.stats import asymptotic, limits
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood
from rarefind.stats.profile import Profile
from rarefind.stats.toys import Toys

upper_limit = partial(limits.upper_limit, method="asymptotic")
cls_scan = partial(limits.cls_scan, method="asymptotic")

pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")


@pytest.mark.parametrize("seed", range(8))
def test_pyhf_finds_the_confidence_level_at_our_limits(seed):
    spec, level = every_modifier(seed, events=[30, 5, 300, 30][seed % 4]), [0.95, 0.9][seed % 2]
    limit, band = upper_limit(spec, level=level), seed % 5
    assert pyhf_cls(spec, limit.observed) == pytest.approx(1 - level, rel=0.005)
    expected = pyhf_cls(spec, limit.expected[band], return_expected_set=True)[1]
    assert expected[band] == pytest.approx(1 - level, rel=0.005)
    assert cls_scan(spec, limit.observed).observed == pytest.approx([1 - level], rel=1e-4)


def test_the_level_is_not_ignored():
    spec = one_bin(6, 9, 9, 3)
    assert upper_limit(spec).observed == pytest.approx(1.454, abs=5e-4)
    assert upper_limit(spec, level=0.9).observed == pytest.approx(1.205, abs=1e-3)


@pytest.mark.parametrize("case", [(0.33, 0.57, 0.57, 0.057), (1, 0.43, 0, 0.16), (0.01, 50, 55, 5)])
def test_limits_beyond_the_bounds_of_the_poi_and_without_events(case):
    limit = upper_limit(one_bin(*case))
    assert pyhf_cls(one_bin(*case), limit.observed) == pytest.approx(0.05, rel=0.005)
    assert np.all(np.diff(limit.expected) > 0)


@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e4, 1e8])
def test_the_scale_and_settings_of_the_poi_do_not_matter(unit):
    spec = every_modifier(1)
    scaled = copy.deepcopy(spec)
    for channel in scaled["channels"][:2]:
        channel["samples"][0]["modifiers"].append(modifier("unit", "normfactor"))
    scaled["measurements"][0]["config"]["parameters"] += [
        {"name": "unit", "inits": [unit], "bounds": [[unit / 2, unit * 2]], "fixed": True},
        {"name": "mu", "bounds": [[-1, 1]], "fixed": True},
    ]
    limit, reference = upper_limit(scaled), upper_limit(spec)
    assert limit.observed * unit == pytest.approx(reference.observed, rel=1e-4)
    assert np.multiply(limit.expected, unit) == pytest.approx(reference.expected, rel=1e-4)


def test_huge_counts_reach_the_gaussian_limit():
    limit = upper_limit(one_bin(1, 1e12, 1e12))
    bands = [1e6 * (n + norm.isf(0.05 * norm.cdf(n))) for n in (-2, -1, 0, 1, 2)]
    assert limit.expected == pytest.approx(bands, rel=1e-4)


def test_no_limit_without_signal_or_with_a_background_that_absorbs_it():
    with pytest.raises(StatsError, match="no signal"):
        upper_limit(one_bin(0, 5, 5))
    free = [{"name": "norm", "bounds": [[-1e30, 1e30]]}]
    spec = workspace(
        {"x": ([5], signal([1]), sample("b", [5], modifier("norm", "normfactor")))}, free
    )
    with pytest.raises(StatsError):
        upper_limit(spec)


@pytest.mark.parametrize("truth", [1.0, 3.0])
def test_asymptotic_limits_cover(truth):
    """A limit lies above the truth where CLs at the truth exceeds 1 - level."""
    background = sample("b", [200, 300], modifier("n", "normfactor"))
    likelihood = Likelihood(workspace({"x": ([200, 300], signal([30, 10]), background)}))
    rng, trials = np.random.default_rng(5), 150
    counts = rng.poisson(truth * np.array([30, 10]) + [200, 300], (trials, 2)).astype(float)
    scans = (asymptotic.scan(Profile(likelihood, each), np.array([truth])) for each in counts)
    covered = np.mean([each.observed > 0.1 for each in scans])
    assert covered > 0.9 - 2 * np.sqrt(0.09 / trials)
    assert truth < 2 or covered < 0.97


def test_an_unbounded_band_is_infinite_and_the_others_stand():
    spec = workspace(
        {"x": ([50], signal([10], modifier("stat", "staterror", [3.0])), sample("b", [50]))}
    )
    for limit in (upper_limit(spec), upper_limit(spec, method="toys", toys=Toys(1000))):
        assert limit.expected[4] == np.inf
        assert limit.observed == pytest.approx(1.85, rel=0.15)


def test_a_bounded_free_efficiency_takes_its_lowest_value():
    spec = workspace(
        {"x": ([50], signal([10], modifier("k", "normfactor")), sample("b", [50]))},
        [{"name": "k", "bounds": [[0.8, 1.2]]}],
    )
    assert upper_limit(spec).observed == pytest.approx(
        upper_limit(one_bin(8, 50, 50)).observed, rel=1e-5
    )
