"""``rarefind features``: a Parquet row for each selected jet."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import awkward as ak

from ..processors.cuts import JetCuts, Section
from ..processors.images import IMAGE_SHAPE, to_images
from ..processors.jagged import Vector
from ..processors.jet_features import JetFeatures
from ..processors.layout import Layout
from .config_sections import read_sections
from .executors import Execution
from .tables import write_table


class _FeatureSettings(Section):
    jets: JetCuts = JetCuts()
    files: Layout = Layout()


def feature_processor(config: Path | None, *, truth: bool) -> JetFeatures:
    """Return the processor for the ``[jets]`` and ``[files]`` of a config file."""
    settings = read_sections(_FeatureSettings(), config)
    return JetFeatures(settings.jets, truth=truth).with_layout(settings.files)


def write_features(
    paths: Sequence[str], out: Path, processor: JetFeatures, execution: Execution, *, images: bool
) -> int:
    """Write the jets of the files in their order, and return how many there are."""
    return write_table(
        paths, out, processor, partial(_columns, images=images), execution, command="features"
    )


def _columns(jets: ak.Array, *, images: bool) -> dict[str, Vector]:
    columns = {
        "jet": ak.to_numpy(jets["index"]),
        **{name: ak.to_numpy(jets[name]) for name in ("pt", "eta", "phi")},
    }
    for group, prefix in (("observables", ""), ("truth", "truth_")):
        for name in jets[group].fields if group in jets.fields else ():
            columns[prefix + name] = ak.to_numpy(jets[group, name])
    if images:
        columns["image"] = to_images(jets["deposits"]).reshape(-1, math.prod(IMAGE_SHAPE))
    return columns
