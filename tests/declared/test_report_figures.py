"""What the figure of a region and variable shows."""

import hist
import numpy as np
import pytest
from made_yields import made_yields
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.stats import chi2

from rarefind.workflow.analysis.reporting.binning import Binning
from rarefind.workflow.analysis.reporting.distributions import distributions_chapter
from rarefind.workflow.analysis.reporting.marks import poisson_interval
from rarefind.workflow.analysis.reporting.ranges import range_warnings
from rarefind.workflow.analysis.reporting.stacks import Stack, draw_stack

TEN_BINS = Binning(np.linspace(0, 100, 11), "m", "GeV")


def dots(axes):
    (line,) = (line for line in axes.lines if line.get_marker() == "o")
    return line.get_ydata()


def test_error_bars_are_garwoods():
    counts = np.array([0, 1, 2, 5, 30, 1e4])
    low, high = poisson_interval(counts)
    exact_low = np.nan_to_num(chi2.ppf(0.158655, 2 * counts) / 2)
    np.testing.assert_allclose(counts - low, counts - exact_low, rtol=0.01)
    np.testing.assert_allclose(high - counts, chi2.ppf(0.841345, 2 * counts + 2) / 2 - counts, 0.01)


def test_the_band_adds_statistics_and_sources_in_quadrature():
    yields = made_yields()
    chapter = distributions_chapter("Z", yields, {"mass": Binning(np.linspace(200, 2200, 21))})
    blind, shown = (drawing.args[0] for drawing in chapter.drawings.values())
    assert blind.data is None
    total = shown.total
    expected = np.sqrt(0.25 * total + (0.08 * total) ** 2 + (0.225 * total) ** 2)
    np.testing.assert_allclose(shown.error, expected)


@pytest.mark.parametrize(
    ("binning", "heights", "label"),
    [
        (Binning(np.array([0, 10, 20, 30.0]), unit="GeV"), [60, 60, 60], "Events / 10 GeV"),
        (Binning(np.array([0, 10, 30, 60.0]), unit="GeV"), [60, 30, 20], "Events / 10 GeV"),
        (Binning(np.array([1, 10, 100, 1e3]), log=True), [60, 60, 60], "Events / bin"),
        (Binning(np.array([0, 10, 30, 60.0]), per_width=False), [60, 60, 60], "Events / bin"),
    ],
)
def test_unequal_bins_show_a_density(binning, heights, label):
    figure = draw_stack(Stack(binning, {"b": np.full(3, 50.0)}, data=np.full(3, 60.0)))
    np.testing.assert_allclose(dots(figure.axes[0]), heights)
    np.testing.assert_allclose(dots(figure.axes[1]), 1.2)
    assert label in [text.get_text() for text in figure.texts]


@pytest.mark.parametrize("slope", [0, 1.5])
@pytest.mark.parametrize("backgrounds", [1, 14])
def test_the_legend_lies_inside_and_above_the_data(slope, backgrounds):
    shape = 50 * np.exp(slope * np.arange(10))
    stacked = {f"a long background name {index}": shape for index in range(backgrounds)}
    figure = draw_stack(Stack(TEN_BINS, stacked, 0.1 * shape, backgrounds * shape, {"s": shape}))
    FigureCanvasAgg(figure).draw()
    axes = figure.axes[0]
    box = axes.get_legend().get_window_extent()
    assert axes.get_yscale() == ("log" if slope else "linear")
    assert box.y0 > axes.transData.transform((0, dots(axes).max()))[1]
    assert box.x0 > axes.bbox.x0


def test_a_tiny_signal_says_its_factor():
    stack = Stack(TEN_BINS, {"b": np.full(10, 500.0)}, signals={"s": np.full(10, 0.3)})
    axes = draw_stack(stack).axes[0]
    assert [text.get_text() for text in axes.get_legend().texts] == ["b", "s × 1000"]
    np.testing.assert_allclose(axes.lines[-1].get_ydata(), 300)


@pytest.mark.parametrize("events", [0.0, -1.0])
def test_empty_and_negative_histograms_are_drawn(events):
    stack = Stack(TEN_BINS, {"b": np.full(10, events)}, np.zeros(10), np.zeros(10))
    low, high = draw_stack(stack).axes[0].get_ylim()
    assert low <= events < high


def test_the_smallest_background_lies_lowest_and_keeps_its_colour():
    def lowest_and_colours(a, b):
        axes = draw_stack(Stack(TEN_BINS, {"a": np.full(10, a), "b": np.full(10, b)})).axes[0]
        legend = axes.get_legend()
        names = [text.get_text() for text in legend.texts]
        colours = [handle.get_facecolor() for handle in legend.legend_handles]
        assert set(axes.patches[0].xy[:, 1]) == {0, min(a, b)}
        assert axes.patches[0].get_facecolor() == colours[-1]
        return names[-1], dict(zip(names, colours, strict=True))

    lowest, colours = lowest_and_colours(1.0, 9.0)
    assert (lowest, lowest_and_colours(9.0, 1.0)) == ("a", ("b", colours))


@pytest.mark.parametrize(
    ("events", "error", "top"), [(1e4, 0, 1.13), (70, 0, 1.28), (1e4, 0.4, 1.65)]
)
def test_the_ratio_panel_holds_error_bars_and_band(events, error, top):
    flat = np.full(10, float(events))
    figure = draw_stack(Stack(TEN_BINS, {"b": flat}, error * flat, 1.05 * flat))
    assert figure.axes[1].get_ylim() == pytest.approx((2 - top, top))


@pytest.mark.parametrize(
    ("log", "log_y", "scale"),
    [(False, None, "linear"), (True, None, "log"), (False, True, "log"), (True, False, "linear")],
)
def test_the_vertical_axis(log, log_y, scale):
    binning = Binning(np.geomspace(1, 300, 11), log=log, per_width=False, log_y=log_y)
    spectrum = np.array([200, 300, 4000, 300, 400, 800, 500, 2500, 150, 3.0])
    assert draw_stack(Stack(binning, data=spectrum)).axes[0].get_yscale() == scale
    assert draw_stack(Stack(binning, data=0 * spectrum)).axes[0].get_yscale() == "linear"


def test_millions_of_events_leave_room_for_the_label():
    axes = draw_stack(Stack(TEN_BINS, {"b": np.full(10, 2.5e6)})).axes[0]
    assert "2e6" in [text.get_text() for text in axes.texts]


@pytest.mark.parametrize(
    ("low", "high", "sentence"),
    [
        (0.2, 2.2, "All of mass lies above 2.2, beyond its bins. Is the file in MeV?"),
        (0, 191, "Nearly all of mass lies above 191, beyond its bins. Is the file in MeV?"),
        (2e5, 2e6, "All of mass lies below 200000, beyond its bins. Check them and its unit."),
        (
            400,
            401,
            "Nearly all of mass lies outside 400 to 401, beyond its bins. Check them and its unit.",
        ),
        (0, 220, ""),
    ],
)
def test_bins_that_miss_the_entries_are_named(low, high, sentence):
    yields = made_yields(variables={"mass": hist.axis.Regular(2, low, high, name="value")})
    assert "".join(range_warnings(yields)) == sentence
    chapter = distributions_chapter("Z", yields, {"mass": Binning(np.linspace(low, high, 3))})
    assert [drawing.args[0].warning for drawing in chapter.drawings.values()] == [sentence] * 2


def test_data_alone_may_have_another_unit_and_one_region_may_lie_elsewhere():
    yields = made_yields(blind=())
    cells = yields.comparable["mass"].view(flow=True)
    for region, summary in enumerate([[], ["All of mass in the data lies above 2200"]]):
        cells[3, region, 0, :] = np.zeros(22, cells.dtype)
        cells[3, region, 0, -1] = 3000, 3000
        assert [warning.split(",")[0] for warning in range_warnings(yields)] == summary
