"""``rarefind simulate FILE.toml``: the samples of a declared search, without the search."""

from pathlib import Path

from ....processors.errors import InputError, suggest
from ...executors import Execution
from ...progress import console
from ...run_folder import DATASETS
from ...simulate import Order
from ..declaration import Declaration
from .reading import Sources, read_declaration
from .samples import points_of, simulate_points

_NOT_FOR_A_FILE = {
    "lhe": "Give the file as lhe in its [samples.NAME].",
    "form_factors": "Remove it.",
    "studies": "Remove it.",
    "preset": "The file gives each sample's events, and --events changes them.",
}


def simulate_declared(order: Order, execution: Execution) -> None:
    """Simulate what the folder lacks of the samples in the file that the order names."""
    for key, mend in _NOT_FOR_A_FILE.items():
        if getattr(order, key):
            option = "study" if key == "studies" else key.replace("_", "-")
            raise InputError(f"--{option} is for the installed searches. {mend}")
    file = Path(order.search)
    declaration = _as_ordered(read_declaration(file, order.config), order)
    with Sources(file, order.config).placing_errors():
        points = points_of(declaration)
        if not points:
            raise InputError(f"{file} has no [samples.NAME] to simulate.")
        names = [*declaration.samples, *(point.name for point in points)]
        if unknown := [name for name in order.samples if name not in names]:
            raise InputError(f"There is no sample {unknown[0]!r}. {suggest(unknown[0], names)}")
        wanted = set(order.samples or names)
        chosen = [point for point in points if wanted & {point.name, point.section}]
        simulate_points(chosen, declaration, order.out, execution, keep_delphes=order.keep_delphes)
    console.print(f"Wrote {order.out / DATASETS}")


def _as_ordered(declaration: Declaration, order: Order) -> Declaration:
    samples = {
        name: sample.model_copy(update={"events": order.events or sample.events})
        for name, sample in declaration.samples.items()
    }
    seed = order.seed or declaration.simulation.seed
    simulation = declaration.simulation.model_copy(update={"seed": seed})
    return declaration.model_copy(update={"samples": samples, "simulation": simulation})
