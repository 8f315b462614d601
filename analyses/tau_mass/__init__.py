"""The searches for Z' -> tau tau and W' -> tau nu, which differ in the number of taus."""

from pathlib import Path
from typing import Literal

from ...models.specs import Training
from ...simulation.recipes import scaled
from ...workflow.search import Preset, Search, Stage
from .labels import TITLES
from .roles import check_datasets
from .samples import COLLIDER, SAMPLES
from .settings import Limit, Processes, Settings

_SAMPLES = ("legs", "processes", "regression", "split")
_TRAINING = (*_SAMPLES, "training", "seed", "device")
_MEASURING = (*_SAMPLES, "tuning")
_ESTIMATED = ("select", "calibrate", "estimate")
_STAGES = (
    Stage("select", f"{__name__}.select", settings=("legs", "taus", "processes")),
    Stage("calibrate", f"{__name__}.calibrate", ("select",), (*_SAMPLES, "events")),
    Stage("train", f"{__name__}.train", ("select",), _TRAINING),
    Stage(
        "estimate",
        f"{__name__}.estimate",
        ("select", "calibrate", "train"),
        (*_MEASURING, "device"),
        variations=True,
    ),
    Stage("evaluate", f"{__name__}.evaluate", _ESTIMATED, _MEASURING, cross_sections=True),
    Stage(
        "limit",
        f"{__name__}.limit",
        _ESTIMATED,
        (*_MEASURING, "taus", "region", "limit", "unblind", "seed"),
        cross_sections=True,
        variations=True,
    ),
    Stage(
        "per-mass",
        f"{__name__}.per_mass",
        ("select", "calibrate", "train"),
        (*_TRAINING, "limit"),
        cross_sections=True,
        study=True,
    ),
    Stage(
        "report",
        f"{__name__}.report",
        ("select", "calibrate", "train", "evaluate", "limit", "per-mass"),
        ("legs", "taus", "processes", "tuning", "region", "training", "limit", "unblind"),
        cross_sections=True,
    ),
)


def _search(name: str, legs: Literal[1, 2]) -> Search:
    [other] = set(SAMPLES) - {name}
    processes = Processes(
        signal=name, continuum=f"{name}_continuum", ignored=(other, f"{other}_continuum")
    )

    def preset(size: float, epochs: int, limit: Limit) -> Preset:
        training = Training(epochs=epochs, batch_size=128, learning_rate=0.003, weight_decay=0.01)
        settings = Settings(legs=legs, processes=processes, training=training, limit=limit)
        return Preset(settings, scaled(SAMPLES[name], size))

    return Search(
        title=TITLES[legs],
        presets={
            "demo": preset(0.1, 60, Limit(bin_ratio=1.3, toys=1000)),
            "standard": preset(1, 100, Limit()),
            "paper": preset(20, 100, Limit(toys=20_000)),
        },
        collider=COLLIDER,
        demo_datasets=Path(__file__).parent / "data" / f"{name}.json",
        check=check_datasets,
        stages=_STAGES,
        scoring=f"{__name__}.apply",
    )


ZPRIME = _search("zprime", 2)
WPRIME = _search("wprime", 1)
