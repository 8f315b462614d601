"""``rarefind apply``: the classifiers' scores and decisions for the double tags of new files."""

from collections.abc import Mapping
from dataclasses import dataclass

import awkward as ak
import numpy as np

from ...models.ensemble import Ensemble, member_names
from ...processors.bes3.double_tag import DoubleTag
from ...processors.jagged import Vector, counts, flat
from ...workflow.apply import Scorer
from ...workflow.finished import FinishedRun
from .inputs import cut_variables, event_inputs
from .learning import CLASS_NAMES, ensemble_name, member_scores
from .published import SELECTIONS_FILE, Published
from .selections import BLIND, default_iteration, default_selection
from .settings import Settings

_KINEMATICS = ("mode", "charge", "delta_e", "mbc", "umiss", "photon_energy", "positron_energy")


def scorer(run: FinishedRun[Settings]) -> Scorer:
    """Return the run's reconstruction, and the three classifiers that its results name."""
    settings, described = run.settings, run.read(SELECTIONS_FILE)
    names = {"cuts": "cuts", "bdt": "bdt", "part": default_selection(settings)}
    selections = {name: Published.read(key, described[key]) for name, key in names.items()}
    members = member_names(ensemble_name(default_iteration(settings)), settings.network.members)
    models = {"bdt": Ensemble((run.model("bdt"),)), "part": Ensemble((*map(run.model, members),))}
    columns = _Classifiers(settings, models, selections)
    selection = DoubleTag(settings.reconstruction, truth=False)
    return Scorer(selection, "candidate", columns, signal_region=_is_blind)


def _is_blind(columns: Mapping[str, Vector]) -> Vector:
    return np.abs(columns["umiss"]) <= BLIND


@dataclass(frozen=True)
class _Classifiers:
    settings: Settings
    models: Mapping[str, Ensemble]
    selections: Mapping[str, Published]

    def __call__(self, rows: ak.Array) -> dict[str, Vector]:
        rows = rows[counts(rows["candidate"]) > 0]
        inputs = event_inputs(rows, self.settings.inputs)
        columns = {name: flat(rows["candidate", name]) for name in _KINEMATICS}
        columns["passes_cuts"] = self.selections["cuts"].cuts(cut_variables(rows))
        for name, ensemble in self.models.items():
            scores = member_scores(ensemble, inputs, None, self.settings.device).mean(axis=0)
            columns |= self._decide(name, scores, columns["umiss"])
        return columns

    def _decide(self, name: str, scores: Vector, umiss: Vector) -> dict[str, Vector]:
        selection, backgrounds = self.selections[name], CLASS_NAMES[1:]
        vetoes = selection.maps(scores, umiss) if selection.maps else scores[:, 1:]
        titles = [name, *(f"{name}{kind}_{each}" for kind in ("", "_veto") for each in backgrounds)]
        values = np.hstack([scores, vetoes], dtype=np.float64).T
        return {**dict(zip(titles, values, strict=True)), f"passes_{name}": selection.cuts(vetoes)}
