"""Keeps a run, and its models, to one format and detector."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_json

from ..processors.detector import Detector
from ..processors.errors import InputError
from ..processors.files import EventFile
from ..processors.layout import Layout
from ..processors.tasks import write_atomically
from .stages import Run
from .trained import MODELS

DETECTORS = "detectors.json"


def record_detectors(stage: Run[Any], layout: Layout, files: Iterable[EventFile]) -> None:
    """Refuse files that differ in their detector, and publish it beside the models."""
    detectors: list[Detector] = []
    known_from = ""
    for file in files:
        for place, detector in enumerate(detectors):
            if joined := detector.joined(file.detector):
                detectors[place] = joined
                known_from = known_from if joined == detector else file.path
                break
        else:
            if detectors and not layout.mix_detectors:
                raise InputError(
                    f"{file.path} is {file.detector}, but {known_from} is {detectors[0]}. "
                    "Efficiencies and models of one do not hold for the other. Take files of one "
                    "kind, or insist by mix_detectors = true under [files] in the config."
                )
            detectors.append(file.detector)
            known_from = file.path
    write_atomically(stage.public / MODELS / DETECTORS, to_json(sorted(detectors, key=str)))


def check_detector(trained_on: Sequence[Detector], file: EventFile) -> None:
    """Raise if a file is of none of a run's detectors."""
    if not any(each.joined(file.detector) for each in trained_on):
        raise InputError(
            f"{file.path} is {file.detector}, but the models were trained on "
            f"{' and '.join(map(str, trained_on))}, so their scores would not mean the same. "
            "Train on files like this one, or insist by --mix-detectors."
        )
