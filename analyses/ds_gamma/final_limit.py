"""Sets a limit on a workspace, and publishes that with its HEPData tables."""

from functools import partial
from pathlib import Path
from typing import Any

from ...stats.goodness import goodness_of_fit
from ...stats.limits import upper_limit, with_scan
from ...stats.toys import Toys
from ...workflow.limit_files import HEPDATA, WORKSPACE, write_hepdata, write_workspace
from ...workflow.limit_results import describe
from ...workflow.stages import Run
from .counting import UNIT
from .settings import Settings


def publish_limit(
    stage: Run[Settings],
    folder: Path,
    toys: Toys,
    simulated: dict[str, Any],
    with_data: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the expected limit and the final one, and write the latter's files.

    Data that the model does not describe give no limit, and the expected one is then final.
    """
    set_limit = partial(upper_limit, method=stage.settings.limit.method, toys=toys)
    goodness = goodness_of_fit(with_data, seed=stage.settings.seed) if with_data else None
    is_observed = goodness is not None and goodness.acceptable
    model = with_data if with_data and is_observed else simulated
    expected = set_limit(simulated)
    final = with_scan(set_limit(model) if is_observed else expected, model)
    quantity = stage.settings.signal.quantity
    write_workspace(folder / WORKSPACE, model, observed=is_observed)
    write_hepdata(
        folder / HEPDATA, final, model, quantity=quantity, unit=UNIT, observed=is_observed
    )
    return {
        "expected": describe(expected, unit=UNIT, observed=False),
        "cls": describe(final, unit=UNIT, observed=is_observed),
        "goodness_of_fit": goodness and goodness.p_value,
        "observed_unavailable": goodness and goodness.reason,
        "workspace": model,
    }
