"""The search for D+ -> gamma e+ nu with double tags and a Particle Transformer."""

from ...models.specs import Training, TransformerSizes
from ...workflow.search import Preset, Search, Stage
from .roles import check_datasets
from .samples import COLLIDER, SAMPLES
from .settings import Closure, Inputs, Limit, Network, Settings


def _stage(name: str, after: str, settings: str, module: str | None = None) -> Stage:
    path = f"{__name__}.{module or name}"
    return Stage(name, path, tuple(after.split()), tuple(settings.split()), name != "select")


_LEARNING = "network training seed device"
_CHOOSING = "decorrelation reweightings"
_MEASURING = f"reconstruction {_CHOOSING} seed"
_STAGES = (
    _stage("select", "", "reconstruction"),
    _stage("tags", "select", "reconstruction processes normalisation", "single_tags"),
    _stage("gather", "select tags", "processes normalisation split inputs"),
    _stage("train", "gather", _LEARNING),
    _stage("reweight", "gather train", f"{_LEARNING} reweightings"),
    _stage("choose", "gather train reweight", _CHOOSING),
    _stage("compare", "tags gather train choose", f"reconstruction {_CHOOSING} limit"),
    _stage("validate", "tags gather choose", f"{_MEASURING} normalisation"),
    _stage("limit", "tags gather choose validate", f"{_MEASURING} systematics limit unblind"),
    _stage("closure", "tags gather choose", f"{_MEASURING} normalisation closure"),
    _stage(
        "report",
        "select tags train choose compare validate limit closure",
        "reconstruction inputs network",
    ),
)

_SMALL = TransformerSizes(
    embedding=(64, 32),
    pair_embedding=(32,),
    heads=4,
    particle_blocks=2,
    class_blocks=1,
    expansion=2,
    dropout=0,
)
_MERGED = Inputs(merge_tag=True)
_SETTINGS = {
    "demo": Settings(
        inputs=_MERGED,
        network=Network(members=2, sizes=_SMALL),
        training=Training(epochs=12, batch_size=64, learning_rate=0.01, trees=150),
        reweightings=1,
        limit=Limit(smearing="lognormal"),
        closure=Closure(experiments=20),
    ),
    "standard": Settings(
        inputs=_MERGED,
        network=Network(members=5, sizes=_SMALL),
        training=Training(epochs=10, batch_size=256, learning_rate=0.01, weight_decay=0.05),
    ),
    "paper": Settings(),
}

SEARCH = Search(
    title="D⁺ → γ e⁺ ν",
    presets={name: Preset(settings, SAMPLES[name]) for name, settings in _SETTINGS.items()},
    collider=COLLIDER,
    demo_datasets=None,
    check=check_datasets,
    stages=_STAGES,
    scoring=f"{__name__}.apply",
)
