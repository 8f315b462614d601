"""What the studies of another generator or detector share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import awkward as ak
import numpy as np

from ....models.model import Model
from ....processors.errors import InputError
from ....processors.jagged import Vector
from ....workflow.datasets import Dataset
from ....workflow.events import Events
from ....workflow.selection import select_own
from ....workflow.stages import Run
from .. import select
from ..jets import ROC_CLASSES, JetClass, classify
from ..learning import train_taggers
from ..scoring import ScoredJets, score_labelled
from ..settings import Settings
from ..taggers import Tagger
from ..train_transformer import check_impact_parameters


def by_variation(stage: Run[Settings]) -> dict[str, list[Dataset]]:
    """Return the study's datasets by variation, each with the three processes of a ROC curve."""
    processes = stage.settings.processes
    needed = (processes.signal, processes.quarks, processes.gluons)
    found: dict[str, list[Dataset]] = {}
    for each in stage.study_datasets:
        if each.is_data or each.process not in needed:
            raise InputError(
                f"The study {each.study!r} cannot use dataset {each.name!r}. It takes simulation "
                f"whose 'process' is one of {', '.join(needed)}."
            )
        found.setdefault(each.variation, []).append(each)
    for variation, datasets in found.items():
        if missing := set(needed) - {each.process for each in datasets}:
            raise InputError(
                f"The variation {variation!r} of the study {datasets[0].study!r} has no dataset "
                f"of the process {min(missing)!r}."
            )
    return found


def select_variation(
    stage: Run[Settings], datasets: Sequence[Dataset], *, any_dz: bool = False
) -> Run[Settings]:
    """Return a stage whose shards hold these datasets, selected as the search's are."""
    folder = f"select-{[each.name for each in stage.study_datasets].index(datasets[0].name)}"
    own = select_own(stage, select.processor(stage.settings, truth=True), datasets, folder)
    if stage.settings.inputs.impact_parameters:
        check_impact_parameters(own, any_dz=any_dz)
    return own


def with_jets(events: Events, jets: ak.Array) -> Events:
    """Return the events with altered copies of their jets."""
    return replace(events, rows=ak.with_field(events.rows, jets, "jets"))


def retrain(
    stage: Run[Settings], taggers: Mapping[str, Tagger], shards: Iterable[Events], prefix: str
) -> dict[str, Model]:
    """Return the taggers trained on other shards. They are published as ``prefix_name``."""
    renamed = {f"{prefix}_{name}": tagger for name, tagger in taggers.items()}
    return dict(zip(taggers, train_taggers(stage, renamed, shards).values(), strict=True))


def score_tests(
    stage: Run[Settings], models: Mapping[str, Model], shards: Iterable[Events]
) -> ScoredJets:
    """Return the test jets that enter a ROC curve, with their scores."""
    return score_labelled(stage, models, shards, labeller=_roc_class)


def _roc_class(events: Events, settings: Settings) -> Vector:
    label = classify(events, settings)
    return np.where(np.isin(label, ROC_CLASSES), label, JetClass.UNLABELLED)
