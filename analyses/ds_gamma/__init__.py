"""The search for W -> Ds gamma with a tagger for isolated Ds jets."""

from pathlib import Path

from ...models.specs import TAGGER_LAYERS, ImageTraining, Training
from ...simulation.recipes import Collider
from ...workflow.search import Preset, Search, Stage
from .roles import check_datasets
from .samples import SAMPLES, retarget
from .settings import Fit, Settings, Transformer
from .studies.grid_settings import Grid

_LABELS = ("signal", "processes", "split", "device")
_LEARNING = (*_LABELS, "inputs", "seed")
_SELECTING = (*_LABELS, "jets", "photon", "inputs")
_TRAININGS = ("seed", "training", "transformer")
_MODELS = ("select", "train", "train-transformer")
_COUNTING = (*_LABELS, "photon", "limit", "unblind", "seed")
_YIELDS = {"cross_sections": True, "variations": True}


def _stage(name: str, after: tuple[str, ...], settings: tuple[str, ...], **flags: bool) -> Stage:
    package = f"{__name__}.studies" if flags.get("study") else __name__
    return Stage(name, f"{package}.{name.replace('-', '_')}", after, settings, using=(), **flags)


_STUDIES = (
    _stage("rates", _MODELS, _SELECTING, study=True, own_datasets=True),
    _stage("tunes", (*_MODELS, "evaluate"), _SELECTING, study=True, own_datasets=True),
    _stage("pileup", (), (*_SELECTING, *_TRAININGS), study=True, own_datasets=True),
    _stage("resolution", (*_MODELS, "evaluate"), (*_LEARNING, *_TRAININGS), study=True),
    _stage("projection", ("limit",), ("signal", "limit", "projection", "seed"), study=True),
    _stage("grid", ("select",), (*_LEARNING, "training", "grid"), study=True),
)
_STAGES = (
    _stage("select", (), ("signal", "processes", "jets", "photon", "inputs")),
    _stage("train", ("select",), (*_LEARNING, "training")),
    _stage("train-transformer", ("select",), (*_LEARNING, "training", "transformer")),
    _stage("evaluate", _MODELS, (*_LABELS, "histograms")),
    _stage("score", _MODELS, _LABELS, variations=True),
    _stage("limit", ("select", "score"), _COUNTING, **_YIELDS),
    _stage("fit", ("select", "score"), (*_COUNTING, "fit"), **_YIELDS),
    *_STUDIES,
    _stage(
        "report",
        (*_MODELS, "evaluate", "limit", "fit", *(study.name for study in _STUDIES)),
        (*_SELECTING, *_TRAININGS, "histograms", "limit"),
        cross_sections=True,
    ),
)
# The paper names its grid's three networks and their winners, but not the values that it scanned.
_PAPER_GRID = Grid(
    networks=("dnn", "cnn", "combined"), hidden=(*Grid().hidden, TAGGER_LAYERS["combined"])
)
_DEMO = Settings(
    training=ImageTraining(epochs=15, batch_size=128),
    transformer=Transformer(training=Training(epochs=4, batch_size=128, learning_rate=0.003)),
    fit=Fit(categories=(0.6, 0.75), control=0.9),
)

SEARCH = Search(
    title="W → Ds γ",
    presets={
        "demo": Preset(_DEMO, SAMPLES["demo"]),
        "standard": Preset(Settings(), SAMPLES["standard"]),
        "paper": Preset(Settings(grid=_PAPER_GRID), SAMPLES["paper"]),
    },
    collider=Collider(),
    demo_datasets=Path(__file__).parent / "data" / "datasets.json",
    check=check_datasets,
    stages=_STAGES,
    retarget=retarget,
    scoring=f"{__name__}.apply",
)
