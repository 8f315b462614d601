"""Which simulation a model trains on, and as what."""

from collections.abc import Sequence
from typing import Literal

from ...datasets import Dataset
from ..declaration import Declaration, DeclaredModel
from ..sample import Sample

Role = Literal["signal", "background"]


def role_of(declaration: Declaration, model: DeclaredModel, sample: Sample) -> Role | None:
    """Return the class of a sample's events, or ``None`` if the model does not train on them."""
    if sample.is_data or sample.is_variation:
        return None
    names, processes = {sample.name, sample.process}, declaration.processes
    if names.intersection(model.backgrounds or ()):
        return "background"
    is_point = sample.process in processes.signal
    if is_point if model.signal is None else names.intersection(model.signal):
        return "signal"
    is_background = processes.backgrounds is None or sample.process in processes.backgrounds
    return "background" if model.backgrounds is None and is_background and not is_point else None


def training_datasets(
    declaration: Declaration, model: DeclaredModel, datasets: Sequence[Dataset]
) -> dict[Dataset, Role]:
    """Return the datasets that a model trains on, by name, and none that is held out."""
    roles = {
        dataset: role_of(declaration, model, Sample.of(dataset))
        for dataset in sorted(datasets, key=lambda dataset: dataset.name)
        if dataset.is_nominal and not dataset.holdout
    }
    return {dataset: role for dataset, role in roles.items() if role}


def parameters_of(dataset: Dataset) -> dict[str, float]:
    """Return a signal's parameters by name, or else its mass, or nothing."""
    if dataset.parameters:
        return dict(sorted(dataset.parameters))
    return {} if dataset.mass is None else {"mass": dataset.mass}
