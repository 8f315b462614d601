"""The sum of weights that normalises a chunk of coffea's own runners."""

import math
from collections.abc import Mapping
from typing import Any

from ....processors import nanoaod, skim
from ....processors.expressions.catalogue import Catalogue
from ....processors.files import SKIM_WEIGHT, Chunk
from ....processors.inputs import open_input
from ....processors.layout import Layout
from ...totals import weights_before_skim
from ..sample import stated_metadata


def generated_weights(
    stored: float, metadata: Mapping[str, Any], catalogue: Catalogue, layout: Layout
) -> float:
    """Return a chunk's sum of weights before any skim, from that of its ``stored`` events.

    Where that cannot be known it is NaN, which no sum over chunks can hide.
    """
    stated = stated_metadata(metadata)
    is_whole = stated.isSkim is False
    if stated.isSkim or (stated.sum_genweights and not is_whole):
        return math.nan
    if not {"filename", "treename", "entrystart", "entrystop"} <= metadata.keys():
        # Only the file could show a skim's header, or the Runs tree of NanoAOD.
        has_runs = catalogue.format == nanoaod.FORMAT or "genWeight" in catalogue.branches
        is_skim = catalogue.format == skim.FORMAT or SKIM_WEIGHT in catalogue.branches
        return math.nan if is_skim or (has_runs and not is_whole) else stored
    file = open_input(str(metadata["filename"]), metadata["treename"], layout)
    held = file.header.events if file.header else file.entries
    is_short = file.generated != held if file.generated else file.generated_weights and not is_whole
    if is_short or file.is_preselected:
        return math.nan
    return weights_before_skim(Chunk(file, metadata["entrystart"], metadata["entrystop"]), stored)
