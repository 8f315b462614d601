"""``rarefind export``: an ONNX file for each network of a finished run."""

import tempfile
from pathlib import Path

from ..models.errors import TrainingError
from ..models.export import export
from ..models.model import Model
from ..processors.errors import InputError
from .finished import DECLARED, open_run
from .progress import console
from .run_folder import exclusive, files_below, publish, refuse_foreign
from .trained import MODELS


def export_run(folder: Path, out: Path) -> None:
    """Write the files once all of them have agreed with PyTorch."""
    run = open_run(folder)
    descriptions: dict[str, str] = {}
    if run.search == DECLARED:
        from .analysis.finished.exporting import describe_models  # noqa: PLC0415

        descriptions = describe_models(run)
    models = {name: run.model(name) for name in run.model_names()}
    trees = [name for name, model in models.items() if model.spec.kind == "bdt"]
    networks = {f"{name}.onnx": model for name, model in models.items() if name not in trees}
    with exclusive(out), tempfile.TemporaryDirectory() as waiting:
        _refuse_strays(out, {*networks, *descriptions})
        for name, text in descriptions.items():
            Path(waiting, name).write_text(text, encoding="utf-8")
        for name, model in networks.items():
            Path(waiting, name).write_bytes(_checked(name, model))
        publish(out, files_below(Path(waiting)), "export")
    for name in trees:
        console.print(f"{name} stays in XGBoost's own format: {folder / MODELS / name}.ubj")
    console.print(f"Wrote {len(networks)} ONNX files to {out}")


def _refuse_strays(out: Path, names: set[str]) -> None:
    """Another run's file could pass for a member of this run's ensemble."""
    if strays := {path.name for path in out.glob("*.onnx")} - names:
        raise InputError(
            f"{out / min(strays)} is not a network of this run. Move it, or choose another --out."
        )
    refuse_foreign(out, names, "export")


def _checked(name: str, model: Model) -> bytes:
    try:
        graph, deviation = export(model)
    except TrainingError as error:
        raise TrainingError(f"{name}: {error} No file was written.") from None
    console.print(f"{name}: agrees with PyTorch to {deviation:.0e}")
    return graph
