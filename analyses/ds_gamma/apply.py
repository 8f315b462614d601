"""``rarefind apply``: every tagger's score for the jets of new files, and the jet-photon mass."""

from collections.abc import Mapping
from functools import partial

import awkward as ak
import numpy as np

from ...models.model import Model
from ...processors.jagged import Vector, counts, flat, offsets
from ...processors.jet_variables import KINEMATICS
from ...processors.photon_jet import pair_mass
from ...workflow.apply import Scorer
from ...workflow.finished import FinishedRun
from .impact_check import check_tracks, count_tracks
from .inputs import model_inputs
from .select import processor
from .settings import Settings
from .taggers import new_taggers, paper_taggers
from .tallies import in_window


def scorer(run: FinishedRun[Settings]) -> Scorer:
    """Return the run's selection and its own taggers, without those that a study has trained."""
    settings = run.settings
    names = sorted(paper_taggers(settings) | new_taggers(settings))
    columns = partial(_columns, settings, {name: run.model(name) for name in names})
    selection = processor(settings, truth=False)
    return Scorer(selection, "jets", columns, signal_region=partial(_is_blind, settings))


def _is_blind(settings: Settings, columns: Mapping[str, Vector]) -> Vector:
    return in_window(columns["pair_mass"], settings)


def _columns(settings: Settings, models: Mapping[str, Model], rows: ak.Array) -> dict[str, Vector]:
    jets = ak.to_packed(ak.flatten(rows["jets"]))
    if settings.inputs.impact_parameters:
        check_tracks(count_tracks(jets), "this file", "apply a run that was trained with")
    return {
        "jet": ak.to_numpy(jets["index"]),
        **{name: ak.to_numpy(jets[name]) for name in KINEMATICS},
        **{
            name: model.score(model_inputs(jets, model.spec), settings.device)
            for name, model in models.items()
        },
        **_pairing(rows),
    }


def _pairing(rows: ak.Array) -> dict[str, Vector]:
    """Return for each jet whether it is its event's partner of the photon, and that pair."""
    starts, pairs = offsets(rows["jets"]), rows["pair"]
    partner = np.repeat(starts[:-1], counts(pairs)) + flat(pairs["jet"])
    photon_pt, mass = np.full((2, starts[-1]), np.nan)
    photon_pt[partner] = flat(pairs["pt"])
    mass[partner] = pair_mass(ak.flatten(pairs), photon_pt[partner])
    return {"paired": ~np.isnan(photon_pt), "photon_pt": photon_pt, "pair_mass": mass}
