"""The files of a run, as the stage ``check`` found them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import TypeAdapter
from pydantic_core import to_json

from ....processors.files import EventFile
from ....processors.layout import Layout
from ...datasets import Dataset
from ...stages import Run
from ..sample import Sample
from ..stages import CHECK


@dataclass(frozen=True)
class OpenedFile:
    """A file that suits every expression."""

    file: EventFile
    bytes_per_event: float
    """Of the columns that the search reads."""
    has_event_numbers: bool


@dataclass(frozen=True)
class Opened:
    """The readable files by dataset, and why each of the others is skipped."""

    files: Mapping[str, Sequence[OpenedFile]]
    skipped_files: Mapping[str, str]
    notes: Sequence[str] = ()
    """What the report says of how the files are read."""

    def save(self, stage: Run[Any]) -> None:
        """Store them for the later stages, which have the layout in their settings."""
        without_layout = {"files": {"__all__": {"__all__": {"file": {"layout"}}}}}
        content = TypeAdapter(Opened).dump_python(self, exclude=without_layout)
        # A jet radius may have no upper bound.
        stage.save(json.loads(to_json(content, inf_nan_mode="strings")))
        stage.sum_up(json.dumps(sorted(self.skipped_files)).encode())

    @classmethod
    def load(cls, stage: Run[Any], layout: Layout) -> Self:
        """Return the files of a stage that is using ``check``."""
        stored = TypeAdapter(Opened).validate_python(stage.load(CHECK))
        files = {}
        for dataset in (*stage.datasets, *stage.varied_datasets):
            read_by = layout_of(dataset, layout)
            files[dataset.name] = [
                replace(opened, file=replace(opened.file, layout=read_by))
                for opened in stored.files[dataset.name]
            ]
        return cls(files, stored.skipped_files)


def layout_of(dataset: Dataset | Sample, layout: Layout) -> Layout:
    """Return the layout that a dataset is read by."""
    return layout.unweighted() if dataset.is_data else layout
