"""The bump hunt's likelihood against an independent fit, and its choices against toys."""

import pickle
from math import comb

import numpy as np
import pytest
from iminuit import Minuit
from scipy.special import ndtr, xlogy

from rarefind.stats import limits
from rarefind.stats.bump.checks import goodness
from rarefind.stats.bump.choice import Chooser
from rarefind.stats.bump.fits import Spectrum
from rarefind.stats.bump.likelihood import CurveLikelihood, with_spurious_signal
from rarefind.stats.profile import Profile

EDGES = np.linspace(200, 1000, 41)
FINE = np.linspace(200, 1000, 8001)[:-1] + 0.05
PEAK = np.diff(ndtr((EDGES - 600) / 25))
U, LOG = (FINE - 200) / 800, np.log(FINE / 500)
DENSITIES = {
    "exponential": lambda p: np.exp(p[0] + p[1] * U + p[2] * U**2),
    "power": lambda p: np.exp(p[0] + p[1] * LOG + p[2] * LOG**2),
    "dijet": lambda p: np.exp(p[0]) * (1 - FINE / 2000) ** p[1] * (FINE / 500) ** p[2],
    "bernstein": lambda p: (
        50 * sum(p[k] * comb(2, k) * U**k * (1 - U) ** (2 - k) for k in range(3))
    ),
}


def binned(density):
    return density.reshape(40, -1).mean(axis=1)


def profile_of(counts, function, spurious=0.0):
    signal = {
        "name": "s",
        "data": PEAK.tolist(),
        "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
    }
    spec = {
        "version": "1.0.0",
        "channels": [{"name": "c", "samples": [signal]}],
        "observations": [{"name": "c", "data": counts.tolist()}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
    }
    curve = function.fit.curve.centred(function.fit.parameters)
    return Profile(CurveLikelihood(with_spurious_signal(spec, spurious * PEAK), curve))


def minuit(family, counts, aux=0.0, mu=None):
    """Return the least deviance, the expectation and the pull, with a spurious signal of 10."""

    def expected(p):
        return binned(DENSITIES[family](p[2:])) + (p[0] + 10 * p[1]) * PEAK

    def deviance(p):
        mean = np.maximum(expected(p), 1e-9)
        return 2 * np.sum(mean - counts + xlogy(counts, counts / mean)) + (p[1] - aux) ** 2

    fit = Minuit(deviance, [mu or 0, 0, 4, 1, 1])
    fit.limits[0], fit.fixed[0], fit.tol, fit.strategy = (0, None), mu is not None, 1e-3, 2
    assert fit.migrad().valid
    return fit.fval, expected(np.array(fit.values)), fit.values[1]


@pytest.mark.parametrize("family", DENSITIES)
def test_limit_and_significance_agree_with_minuit(family):
    truth = binned(200 * np.exp(-1.5 * U)) + 50 * PEAK
    counts = np.random.default_rng(3).poisson(truth).astype(float)
    function = Chooser(Spectrum(EDGES, counts), PEAK, 8, 2000).function(family, 2)
    profile = profile_of(counts, function, spurious=10)
    limit = limits.upper_limit(profile, method="asymptotic")

    best, (null, asimov, pull) = minuit(family, counts)[0], minuit(family, counts, mu=0)
    assert profile.q_zero() == pytest.approx(null - best, abs=2e-3)
    assert null - best > 1
    q = minuit(family, counts, mu=limit.observed)[0] - best
    q_asimov = minuit(family, asimov, pull, limit.observed)[0]
    assert ndtr(-(q**0.5)) / ndtr(q_asimov**0.5 - q**0.5) == pytest.approx(0.05, rel=3e-3)
    assert minuit(family, asimov, pull, limit.expected[2])[0] == pytest.approx(1.96**2, rel=2e-3)

    copy = pickle.loads(pickle.dumps(profile.likelihood))
    assert Profile(copy).least_deviance == pytest.approx(best, abs=2e-3)


@pytest.mark.parametrize("signal", [0, 3000])
def test_the_order_is_that_of_the_background_whatever_the_signal(signal):
    counts = binned(3000 * np.exp(-2 * U + 8 * (U - 0.5) ** 3)) + signal * PEAK
    chosen = Chooser(Spectrum(EDGES, counts), PEAK, 8).function("exponential")
    assert chosen.order == 3
    assert chosen.fit.peak == pytest.approx(signal, abs=0.1)


def test_the_spurious_signal_covers_a_wrong_function():
    counts = binned(3000 * np.exp(-2 * U - 0.6 * U**2))
    chooser = Chooser(Spectrum(EDGES, counts), PEAK, 8)
    stiff, right = (chooser.function("exponential", order) for order in (1, 2))
    assert stiff.fit.peak > 100
    assert chooser.largest_spurious_signal(stiff, ()) == pytest.approx(stiff.fit.peak, rel=0.01)
    assert chooser.largest_spurious_signal(right, ()) < 0.1
    assert goodness(profile_of(counts, stiff), 3) < 0.5 < goodness(profile_of(counts, right), 4)


def test_toys_find_an_injected_signal_without_bias():
    """The truth is of another family than the function, whose order each toy chooses."""
    truth, rng = binned(400 * (1 - FINE / 2000) ** 6 * (FINE / 500) ** -2), np.random.default_rng(0)
    toys = rng.poisson(truth + 80 * PEAK, (60, 40)).astype(float)
    fitted = [Chooser(Spectrum(EDGES, toy), PEAK, 8).function("power").fit.peak for toy in toys]
    assert abs(np.mean(fitted) - 80) < 0.4 * np.std(fitted)
