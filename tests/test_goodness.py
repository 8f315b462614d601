"""The goodness of fit, against the Poisson and chi-squared distributions."""

import numpy as np
import pytest
from scipy.stats import binom, chi2, poisson

from rarefind.stats.counting import counting_workspace, modifier, normsys
from rarefind.stats.goodness import goodness_of_fit


def spectrum(signal, background, data):
    samples = [
        {"name": "signal", "data": list(signal), "modifiers": [modifier("mu", "normfactor")]},
        {"name": "background", "data": list(background), "modifiers": []},
    ]
    return {
        "version": "1.0.0",
        "channels": [{"name": "mass", "samples": samples}],
        "observations": [{"name": "mass", "data": list(data)}],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
    }


@pytest.mark.parametrize(("observed", "acceptable"), [(5, True), (2, True), (0, False)])
def test_a_deficit_has_its_poisson_probability(observed, acceptable):
    goodness = goodness_of_fit(counting_workspace(1, 9, observed=observed))
    assert goodness.acceptable == acceptable
    assert goodness.p_value == pytest.approx(poisson.cdf(observed, 9), rel=0.5, abs=3e-4)


def test_many_events_give_the_chi_squared_probability():
    data = 10_000 + 100 * np.array([0.0, 1.5, -1.5, 1, -2, 1])
    goodness = goodness_of_fit(spectrum([1, 0, 0, 0, 0, 0], [9000] + [10_000] * 5, data))
    assert goodness.p_value == pytest.approx(chi2.sf(10.5, 5), rel=0.4)


def test_one_event_among_many_almost_empty_bins_is_no_alarm():
    """Chi-squared with one degree of freedom gives 0.007 for one such bin, and 1 for thirty."""
    for bins in (1, 30):
        data = [5, 1] + [0] * (bins - 1)
        goodness = goodness_of_fit(spectrum([1] + [0] * bins, [0.1] + [0.01] * bins, data))
        assert goodness.acceptable
        assert goodness.p_value == pytest.approx(poisson.sf(0, 0.01 * bins), rel=0.4)


def test_four_events_where_a_hundredth_is_expected_fail_among_many_bins():
    goodness = goodness_of_fit(spectrum([1] + [0] * 30, [0.1] + [0.01] * 30, [5, 4] + [0] * 29))
    assert "bin 1 fits worst, with 4 events against 0.01" in goodness.reason


def test_a_true_model_is_doubted_no_more_often_than_the_p_value_says_at_low_counts():
    rng, background = np.random.default_rng(0), np.array([3, 1, 0.3, 0.1, 0.03])
    workspace, p_values = spectrum([0, 0.1, 0.3, 0.4, 0.2], background, background), []
    workspace["channels"][0]["samples"][1]["modifiers"] = normsys("rate", 0.2)
    for seed in range(60):
        data = rng.poisson(background * 1.2 ** rng.normal())
        workspace["observations"][0]["data"] = data.tolist()
        p_values.append(goodness_of_fit(workspace, seed=seed).p_value)
    for level in (0.02, 0.1, 0.3):
        assert np.sum(np.less(p_values, level)) <= binom.ppf(0.99, 60, level)
    assert np.sum(np.less(p_values, 0.5)) >= binom.ppf(0.01, 60, 0.5)


def test_a_signal_at_this_mass_or_another_is_no_failure():
    background, data = [100, 20, 2], [100, 20, 40]
    light, heavy = (spectrum(signal, background, data) for signal in ([0, 1, 0], [0, 0, 1]))
    assert goodness_of_fit(heavy).acceptable
    assert not goodness_of_fit(light).acceptable
    assert goodness_of_fit(light, heavy).acceptable


def test_the_uncertainties_count():
    deficit = {"signal": 1, "background": 1000, "observed": 700}
    assert goodness_of_fit(counting_workspace(**deficit, background_uncertainty=0.2)).acceptable
    reason = goodness_of_fit(counting_workspace(**deficit)).reason
    assert "hold 700 events, and the background before the fit 1,000" in reason


def test_events_where_none_can_be_fail():
    goodness = goodness_of_fit(spectrum([1, 0], [5, 0], [5, 1]))
    assert goodness.p_value == 0
    assert "expects none" in goodness.reason
