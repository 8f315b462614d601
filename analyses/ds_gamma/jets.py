"""The taggers, the classes of jets that they separate, and what they are allowed to see."""

from enum import IntEnum
from typing import NamedTuple

import awkward as ak
import numpy as np

from ...models.examples import Inputs
from ...models.specs import Kind, ModelSpec
from ...processors.images import IMAGE_SHAPE
from ...processors.jagged import Vector, flat, offsets
from ...processors.observables import OBSERVABLES
from ...processors.truth import GLUON
from ...workflow.events import Events
from .settings import Processes

DS_MESON = 431
_HEAVIEST_QUARK = 5


class JetClass(IntEnum):
    """A jet's label; jets that match nothing in their sample are unlabelled."""

    UNLABELLED = -1
    SIGNAL = 0
    QUARK = 1
    GLUON = 2
    SINGLET = 3


class Tagger(NamedTuple):
    """A model of the paper's Table 3, and the background that it is trained against."""

    kind: Kind
    against: str

    @property
    def spec(self) -> ModelSpec:
        """Its architecture and inputs."""
        return ModelSpec(kind=self.kind, features=OBSERVABLES, image_shape=IMAGE_SHAPE)


TRAINING_BACKGROUNDS = {
    "mixed": (JetClass.QUARK, JetClass.GLUON, JetClass.SINGLET),
    "gluon": (JetClass.GLUON,),
    "quark": (JetClass.QUARK,),
}
# The slowest come first, so that the workers finish together.
TAGGERS = {
    "combined": Tagger("combined", "mixed"),
    "cnn": Tagger("cnn", "mixed"),
    "combined_quark": Tagger("combined", "quark"),
    "combined_gluon": Tagger("combined", "gluon"),
    "bdt": Tagger("bdt", "mixed"),
    "dnn": Tagger("dnn", "mixed"),
}
LIMIT_TAGGER = "combined"


def classify(events: Events, processes: Processes) -> Vector:
    """Return the :class:`JetClass` of every jet."""
    event = events.owners("jets")
    meson, flavor = (flat(events.rows["jets", "truth", name]) for name in ("meson", "flavor"))
    rules = {
        JetClass.SIGNAL: ([processes.signal], meson == DS_MESON),
        JetClass.QUARK: ([processes.quarks], (flavor > 0) & (flavor <= _HEAVIEST_QUARK)),
        JetClass.GLUON: ([processes.gluons], flavor == GLUON),
        JetClass.SINGLET: (list(processes.singlets), meson != 0),
    }
    matches = [events.of_process(*names)[event] & matched for names, matched in rules.values()]
    return np.select(matches, list(rules), JetClass.UNLABELLED)


def model_inputs(events: Events, chosen: Vector) -> Inputs:
    """Return the observables and images of the chosen jets: the only way into a model."""
    jets = ak.flatten(events.rows["jets"])[chosen]
    return Inputs(
        features=np.stack([ak.to_numpy(jets["observables", name]) for name in OBSERVABLES], axis=1),
        image_starts=offsets(jets["deposits"]),
        image_cells=flat(jets["deposits", "cell"]),
        image_values=flat(jets["deposits", "value"]),
    )
