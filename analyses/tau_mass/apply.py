"""``rarefind apply``: every mass estimator for the tagged taus of new files."""

from collections.abc import Mapping
from functools import partial

import awkward as ak
import numpy as np

from ...processors.jagged import Vector, counts
from ...processors.met_resolution import MetResolution
from ...processors.tau_candidates import TauCandidates
from ...processors.tau_masses import LEG_FIELDS
from ...workflow.apply import Scorer
from ...workflow.finished import FinishedRun
from .calibrate import MET_FILE
from .candidates import candidate_table
from .estimators import REGRESSORS, Estimators, fit_variables
from .region import in_region
from .settings import Settings

_RENAMED = {"low": "symmetric_low", "high": "symmetric_high"}


def scorer(run: FinishedRun[Settings]) -> Scorer:
    """Return the run's selection and estimators. Without truth an event has one candidate."""
    settings = run.settings
    models = {kind: run.model(kind) for kind in REGRESSORS[settings.legs]}
    resolution = MetResolution(**run.read(MET_FILE)) if settings.legs == 2 else None
    columns = partial(_columns, settings, Estimators(models, resolution, settings.device))
    selection = TauCandidates(settings.legs, settings.taus, truth=False)
    return Scorer(selection, "candidates", columns, signal_region=partial(_is_blind, settings))


def _is_blind(settings: Settings, columns: Mapping[str, Vector]) -> Vector:
    # As in the report, only events outside the signal region and below the fit's range show.
    masses = [columns[_RENAMED.get(name, name)] for name in fit_variables(settings.legs).values()]
    return np.asarray(columns["in_region"] | (np.max(masses, axis=0) >= settings.limit.min_mass))


def _columns(settings: Settings, estimators: Estimators, rows: ak.Array) -> dict[str, Vector]:
    table = candidate_table(rows)
    jet_sums = np.repeat(ak.to_numpy(rows["jet_sums"]), counts(rows["candidates"]), axis=0)
    legs = [f"{name}{leg}" for leg in range(1, settings.legs + 1) for name in LEG_FIELDS]
    masses = estimators.masses(table, jet_sums)
    return {
        **{name: table[name] for name in (*legs, "met_x", "met_y")},
        **{_RENAMED.get(name, name): values for name, values in masses.items()},
        "in_region": in_region(table, settings.region),
    }
