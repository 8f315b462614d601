"""What a worker must know of a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ...processors.expressions.catalogue import Catalogue
from ..dataset_metadata import NOMINAL, Metadata, usual_spelling
from ..datasets import DATA_PROCESS, Dataset
from ..validation import validate


@dataclass(frozen=True)
class Sample:
    """The metadata that decide how a dataset's events are selected and weighted."""

    name: str
    process: str
    is_data: bool = False
    era: str | None = None
    is_variation: bool = False
    """Whether it stands in for another dataset in one variation, and so has none of its own."""
    has_stated_sum: bool = False
    """Whether its metadata give the sum of weights that normalises it."""

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Return that of a dataset."""
        return cls(
            dataset.name,
            dataset.process,
            dataset.is_data,
            dataset.era,
            dataset.is_variation,
            has_stated_sum=dataset.sum_weights is not None,
        )

    @classmethod
    def of_metadata(cls, metadata: Mapping[str, Any], catalogue: Catalogue) -> Self:
        """Return that of coffea's events. In doubt they are collisions, which are blinded."""
        name, stated = metadata.get("dataset", ""), stated_metadata(metadata)
        process, is_simulated = stated.process or name, stated.isMC
        if is_simulated is None:
            has_signs = stated.xsec is not None or looks_simulated(catalogue)
            is_simulated = has_signs and process.lower() != DATA_PROCESS
        return cls(
            name,
            process,
            not is_simulated,
            stated.era,
            stated.variation != NOMINAL,
            has_stated_sum=stated.sum_genweights is not None,
        )


def stated_metadata(metadata: Mapping[str, Any]) -> Metadata:
    """Return what rarefind reads of the metadata of coffea's events."""
    known = {key: metadata[key] for key in metadata if usual_spelling(key) in Metadata.model_fields}
    return validate(Metadata, known, f"The metadata of {metadata.get('dataset', '')!r}")


def looks_simulated(catalogue: Catalogue) -> bool:
    """Return whether a file has what only simulation has. A weight may be 0 or 1 in collisions."""
    return "genWeight" in catalogue.branches or "events.Particle" in catalogue.collections
