"""Time limits and toys beside pyhf's, on a falling spectrum with a peak and staterror.

    python benchmarks/limits.py [BINS...]

pyhf runs on each back end that is installed. Times are CPU time on one thread, from the workspace's
JSON to the result, with imports left out and anything that a second run compiles again left in.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")

import importlib.util
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pyhf
from pyhf.infer.intervals import upper_limits

from rarefind.stats.limits import cls_scan, upper_limit
from rarefind.stats.toys import Toys

OUR_TOYS = 10_000
BACKENDS = {"numpy": "numpy", "pytorch": "torch", "jax": "jax"}
PEER_SECONDS = 300
"""pyhf's limit is stopped after this long, and its time given as a lower bound."""


def workspace(bins: int) -> dict[str, Any]:
    """Return a workspace with a nuisance parameter for each bin and two for the normalisations."""
    x = (np.arange(bins) + 0.5) / bins
    background, signal = 20 + 200 * np.exp(-3 * x), np.exp(-(((x - 0.5) / 0.08) ** 2) / 2)
    signal *= 1.5 / np.sqrt(np.sum(signal**2 / background))

    def sample(name: str, yields: np.ndarray, size: float, own: dict[str, Any]) -> dict[str, Any]:
        norm = {"name": f"{name}_norm", "type": "normsys", "data": {"hi": 1 + size, "lo": 1 - size}}
        return {"name": name, "data": yields.tolist(), "modifiers": [own, norm]}

    errors = {"name": "stat", "type": "staterror", "data": (0.05 * background).tolist()}
    samples = [
        sample("signal", signal, 0.1, {"name": "mu", "type": "normfactor", "data": None}),
        sample("background", background, 0.05, errors),
    ]
    data = np.random.default_rng(bins).poisson(background).tolist()
    return {
        "version": "1.0.0",
        "channels": [{"name": "mass", "samples": samples}],
        "observations": [{"name": "mass", "data": data}],
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
    }


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """Return a call's result and its CPU time."""
    started = time.process_time()
    return call(*arguments, **options), time.process_time() - started


def pyhf_model(spec: dict[str, Any]) -> tuple[list[float], Any]:
    """Return the data and the model."""
    loaded = pyhf.Workspace(spec)
    model = loaded.model()
    return loaded.data(model), model


def pyhf_limit(spec: dict[str, Any]) -> list[float] | None:
    """Return the observed and expected limits as pyhf's documentation gets them, if in time."""
    deadline, hypotest = time.process_time() + PEER_SECONDS, upper_limits.hypotest

    def until_deadline(*arguments: Any, **options: Any) -> Any:
        if time.process_time() > deadline:
            raise TimeoutError
        observed, expected = hypotest(*arguments, **options)
        return float(observed), [float(each) for each in expected]  # SciPy takes no torch tensors.

    upper_limits.hypotest = until_deadline
    try:
        observed, expected = upper_limits.upper_limit(*pyhf_model(spec))
    except TimeoutError:
        return None
    finally:
        upper_limits.hypotest = hypotest
    return [float(observed), *map(float, expected)]


def pyhf_toys(spec: dict[str, Any], poi: float, count: int) -> None:
    """Fit this many toys for each of the two hypotheses."""
    calculator = pyhf.infer.calculators.ToyCalculator(
        *pyhf_model(spec), ntoys=count, track_progress=False
    )
    calculator.distributions(poi)


def compare_limits(spec: dict[str, Any]) -> float:
    """Print the times for a limit with its bands, and return the limit."""
    limit, own = timed(upper_limit, spec, method="asymptotic")
    print(f"  limit with bands: {own:.3f} s")
    for backend, module in BACKENDS.items():
        if importlib.util.find_spec(module) is None:
            print(f"    pyhf on {backend}: not installed")
            continue
        pyhf.set_backend(backend, precision="64b")
        pyhf.infer.hypotest(1.0, *pyhf_model(workspace(2)))  # Loads the back end.
        theirs, peer = timed(pyhf_limit, spec)
        if theirs:
            np.testing.assert_allclose([limit.observed, *limit.expected], theirs, rtol=0.005)
        more = "" if theirs else "over "
        print(f"    pyhf on {backend}: {more}{peer:.2f} s, {more}{peer / own:.0f}x as long")
    pyhf.set_backend("numpy")
    return limit.observed


def compare_toys(spec: dict[str, Any], bins: int, poi: float) -> None:
    """Print the time for a toy. pyhf fits its toys one by one, so a few give its rate."""
    own = timed(cls_scan, spec, poi, method="toys", toys=Toys(OUR_TOYS))[1] / (2 * OUR_TOYS)
    count = max(400 // bins, 3)
    # pyhf's two fits to the observed data are paid once, and not for each toy.
    peer = (timed(pyhf_toys, spec, poi, count + 1)[1] - timed(pyhf_toys, spec, poi, 1)[1]) / (
        2 * count
    )
    print(
        f"  toy: {1e3 * own:.3f} ms; pyhf on numpy: {1e3 * peer:.1f} ms, {peer / own:.0f}x as long"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.stdout.reconfigure(line_buffering=True)
    upper_limit(workspace(2), method="asymptotic")  # Loads pyhf's schemas and the BLAS controller.
    for size in [int(each) for each in sys.argv[1:]] or [1, 40, 200]:
        print(f"{size} bins")
        compare_toys(workspace(size), size, compare_limits(workspace(size)))
