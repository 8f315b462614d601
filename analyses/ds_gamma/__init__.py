"""The search for W -> Ds gamma with a tagger for isolated Ds jets."""

from pathlib import Path

from ...models.specs import ImageTraining
from ...simulation.recipes import Collider
from ...workflow.search import Preset, Search, Stage
from .roles import check_datasets
from .samples import SAMPLES
from .settings import Settings

_SAMPLES = ("processes", "split")
_STAGES = (
    Stage("select", f"{__name__}.select", settings=("jets", "photon")),
    Stage("train", f"{__name__}.train", ("select",), (*_SAMPLES, "training", "seed", "device")),
    Stage("evaluate", f"{__name__}.evaluate", ("select", "train"), (*_SAMPLES, "device")),
    Stage("score", f"{__name__}.score", ("select", "train"), (*_SAMPLES, "device")),
    Stage(
        "limit",
        f"{__name__}.limit",
        ("select", "score"),
        (*_SAMPLES, "photon", "limit", "unblind", "seed"),
        cross_sections=True,
    ),
    Stage(
        "report",
        f"{__name__}.report",
        ("select", "train", "evaluate", "limit"),
        ("jets", "photon", "limit", "processes", "training"),
        cross_sections=True,
    ),
)

SEARCH = Search(
    title="W → Ds γ",
    presets={
        "demo": Preset(
            Settings(training=ImageTraining(epochs=15, batch_size=128)), SAMPLES["demo"]
        ),
        "standard": Preset(Settings(), SAMPLES["standard"]),
        "paper": Preset(Settings(), SAMPLES["paper"]),
    },
    collider=Collider(),
    demo_datasets=Path(__file__).parent / "data" / "datasets.json",
    check=check_datasets,
    stages=_STAGES,
)
