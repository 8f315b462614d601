"""Sets a limit on a workspace, and publishes that with its HEPData tables."""

from functools import partial
from pathlib import Path
from typing import Any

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
    """Return the expected limit and the final one, and write the latter's files."""
    set_limit = partial(upper_limit, method=stage.settings.limit.method, toys=toys)
    model, unblinded = with_data or simulated, with_data is not None
    expected = set_limit(simulated)
    final = with_scan(set_limit(model) if unblinded else expected, model)
    quantity = stage.settings.signal.quantity
    write_workspace(folder / WORKSPACE, model, observed=unblinded)
    write_hepdata(folder / HEPDATA, final, model, quantity=quantity, unit=UNIT, observed=unblinded)
    return {
        "expected": describe(expected, unit=UNIT, observed=False),
        "cls": describe(final, unit=UNIT, observed=unblinded),
        "workspace": model,
    }
