"""The kernels that fill histograms, against a search through the edges."""

import hist
import numpy as np
import pytest

from rarefind.processors.expressions import Values
from rarefind.workflow.analysis.declaration import Variable
from rarefind.workflow.analysis.selection.binning import NO_NAN, Binning, Members

AXES = [
    {"bins": (1, 0, 1)},
    {"bins": (100, 0, 300)},
    {"bins": (24, -2.4, 2.4)},
    {"bins": (30, 0.25, 300), "log": True},
    {"edges": (-1, 0, 0.1, 7, 100)},
]


def filled(binning, values, membership, weights):
    sizes = len(membership), 1 if weights is None else weights.shape[1]
    axes = [hist.axis.Integer(0, size, flow=False) for size in sizes]
    view = hist.Hist(*axes, binning.axis, storage="weight").view(flow=True)
    return view, binning.add(view, values, Members(membership, weights))


@pytest.mark.parametrize("variations", [0, 1, 5])
@pytest.mark.parametrize("axis", AXES, ids=str)
def test_values_on_and_beside_the_edges(axis, variations):
    random, spaced = np.random.default_rng(1), np.geomspace if "log" in axis else np.linspace
    edges = np.array(axis.get("edges") or spaced(*axis["bins"][1:], axis["bins"][0] + 1), float)
    beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    numbers = random.permutation(np.concatenate([edges, *beside, [-np.inf, -1e300, 1e300, np.inf]]))
    valid = random.random(len(numbers)) < 0.9
    owners = np.sort(random.integers(0, 50, len(numbers)))
    membership = np.array([np.ones(50, bool), random.random(50) < 0.5])
    weights = random.normal(1, 1, (50, variations)) if variations else None

    values = Values(numbers, np.searchsorted(owners, np.arange(51)), valid)
    view, first_nan = filled(Binning(Variable(value="x", **axis)), values, membership, weights)
    expected = np.zeros((2, *view.shape))
    for number, event in zip(numbers[valid], owners[valid], strict=True):
        weight = np.ones(1) if weights is None else weights[event]
        for region in np.flatnonzero(membership[:, event]):
            expected[:, region, :, np.count_nonzero(number >= edges)] += weight, weight**2
    assert first_nan == NO_NAN
    np.testing.assert_allclose([view["value"], view["variance"]], expected)


@pytest.mark.parametrize("axis", AXES[1::3], ids=str)
def test_a_nan_counts_only_inside_a_region(axis):
    binning = Binning(Variable(value="x", **axis))
    values = Values(np.float32([1, np.nan, 2, np.nan]), np.array([0, 2, 2, 4]), None)
    assert filled(binning, values, np.array([[False, True, True]]), None)[1] == 2
    assert filled(binning, values, np.array([[False, True, False]]), None)[1] == NO_NAN
