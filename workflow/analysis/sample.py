"""What a worker must know of a dataset."""

from dataclasses import dataclass
from typing import Self

from ..datasets import Dataset


@dataclass(frozen=True)
class Sample:
    """The metadata that decide how a dataset's events are selected and weighted."""

    name: str
    process: str
    is_data: bool = False
    era: str | None = None
    is_variation: bool = False
    """Whether it stands in for another dataset in one variation, and so has none of its own."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Return that of a dataset."""
        return cls(
            dataset.name, dataset.process, dataset.is_data, dataset.era, dataset.is_variation
        )
