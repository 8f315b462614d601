"""A workspace fits into 4 GB, or is refused at once by a stated limit."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from workspaces import modifier, sample, signal, workspace

from rarefind.stats import sizes
from rarefind.stats.diagnostics import diagnose
from rarefind.stats.errors import StatsError
from rarefind.stats.likelihood import Likelihood

RUN = Path(__file__).parents[1] / "run.py"
UNDER_A_CAP = """
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")


def spectrum(bins, *kinds, channels=1, samples=1):
    events = np.full(bins, 50.0)

    def channel(index):
        errors = [modifier(f"{kind}{index}", kind, (events / 10).tolist()) for kind in kinds]
        backgrounds = [sample(f"b{number}", events, *errors) for number in range(samples)]
        return events * samples, signal(events / 50), *backgrounds

    return workspace({f"channel{index}": channel(index) for index in range(channels)})


def limit_under_a_cap(spec, folder, *options):
    (folder / "input.json").write_text(json.dumps(spec))
    command = [RUN, "limit", folder / "input.json", "--executor", "iterative", *options]
    return subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *command], capture_output=True, text=True, check=False
    )


@linux_only
def test_the_most_bins_give_a_limit_and_a_report_under_the_cap(tmp_path):
    out = tmp_path / "out"
    finished = limit_under_a_cap(spectrum(sizes.MAX_BINS), tmp_path, "--json", "--out", out)
    assert finished.returncode == 0, finished.stderr
    gaussian = norm.ppf(0.975) * np.sqrt(50 / sizes.MAX_BINS)
    assert json.loads(finished.stdout)["observed"] == pytest.approx(gaussian, rel=0.005)
    assert (out / "figures" / "channel0-post-fit.png").exists()


@linux_only
def test_an_error_for_each_of_the_most_bins_is_refused_under_the_cap(tmp_path):
    finished = limit_under_a_cap(spectrum(sizes.MAX_BINS, "staterror"), tmp_path)
    assert finished.returncode == 2
    assert "10,001 parameters, and the limit is 4,000" in " ".join(finished.stderr.split())


@pytest.mark.parametrize(
    ("spec", "what"),
    [
        (lambda: spectrum(2000, "staterror", "shapesys"), "4,001 parameters"),
        (lambda: spectrum(100, "staterror", channels=50), "5,001 parameters"),
        (lambda: spectrum(10, "staterror", channels=100, samples=50), "x samples x bins"),
        (lambda: spectrum(1, "staterror", channels=400), "x per-bin modifiers x bins"),
    ],
)
def test_other_ways_to_be_too_large_are_refused(spec, what):
    with pytest.raises(StatsError, match=what):
        Likelihood(spec())


def test_the_diagnostics_of_the_most_parameters_extrapolate_to_under_the_cap():
    parameters = 720
    likelihood = Likelihood(spectrum(parameters - 1, "staterror"))
    tracemalloc.start()
    diagnose(likelihood)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak * (sizes.MAX_PARAMETERS / parameters) ** 2 < 3e9
