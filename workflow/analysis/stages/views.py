"""The part of a declaration that each stage depends on, so that an edit redoes no more."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ConfigDict

from ..corrections import expression_files
from ..declaration import Declaration, Variable
from ..learning import variable_at

_UNUSED = ("title", "datasets", "samples", "simulation", "studies")
_TRAINING = ("seed", "device", "processes")
_SELECTION = ("weight", "define", "cuts", "variables", "folder")


class View(NamedTuple):
    """A pruned declaration, and the files that its expressions name."""

    declaration: Declaration
    files: tuple[Path, ...]


class Views(Declaration):
    """A declaration with a property for each stage, which is what that stage's key holds."""

    model_config = ConfigDict(defer_build=True)  # It validates nothing, and that takes 0.1 s.

    @classmethod
    def of(cls, declaration: Declaration) -> Self:
        """Return the views of a declaration."""
        return cls.model_construct(declaration.model_fields_set, **dict(declaration))

    @property
    def for_check(self) -> View:
        """All expressions."""
        models = {name: model.for_training() for name, model in self.models.items()}
        unused = ("luminosity", "fit", "unblind", "trial", "seed", "device")
        return self._view(*unused, variables=self._variables(binned=()), models=models)

    @property
    def fitted_variables(self) -> tuple[str, ...]:
        """Those that must have one value for each event."""
        return tuple(sorted(self.fit.used_variables)) if self.fit else ()

    @property
    def for_select(self) -> View:
        """What decides the duplicates and the training rows."""
        later = ("luminosity", "fit", "unblind", "regions", "variations", "seed", "device")
        if not self.models:
            events = self.events.model_copy(update={"scale_factors": (), "jet_corrections": ()})
            return self._view(*later, *_SELECTION, "processes", events=events)
        models = {name: model.for_rows() for name, model in self.models.items()}
        return self._view(*later, variables=self._model_inputs(), models=models)

    @property
    def for_train(self) -> View:
        """What decides the models."""
        later = ("fit", "unblind", "regions", "variations")
        if not self.models:
            return self._view(*later, *_SELECTION, *_TRAINING, "events", "luminosity")
        models = {name: model.for_training() for name, model in self.models.items()}
        return self._view(*later, variables=self._model_inputs(), models=models)

    @property
    def for_fill(self) -> View:
        """What decides the histograms before they are normalised."""
        unused = ("luminosity", "fit", "seed", "processes", *["device"] * (not self.models))
        return self._view(*unused, variables=self._variables(binned=self.variables))

    @property
    def for_fit(self) -> View:
        """The same but for the bins that are not fitted, with the normalisation and the fit."""
        if self.fit is None:
            unused = ("luminosity", "events", "variations", "models", "regions")
            return self._view(*_SELECTION, *_TRAINING, *unused)
        fitted = {*self.fit.used_variables}
        for name in fitted & self.models.keys():  # [variables] may bin the score at each point.
            fitted |= {variable_at(self, name, point) for point in self.models[name].points}
        return self._view(variables=self._variables(binned=fitted))

    @property
    def for_report(self) -> View:
        """All of it."""
        declaration = Declaration.model_construct(self.model_fields_set, **dict(self))
        return View(declaration, ())

    def _view(self, *left_out: str, **changed: Any) -> View:
        """Return the declaration with these settings at their defaults, and those changed."""
        settings = {**dict(self), "regions": self.all_regions, **changed}
        kept = {key: value for key, value in settings.items() if key not in {*_UNUSED, *left_out}}
        declaration = Declaration.model_construct(**{"variables": {}, **kept})
        return View(declaration, tuple(sorted(expression_files(declaration))))

    def _variables(self, binned: Collection[str]) -> dict[str, Variable]:
        unlabelled: Mapping[str, Any] = {"label": "", "unit": "", "log_y": None}
        one_bin = {**unlabelled, "bins": (1, 0.0, 1.0), "edges": None, "log": False}
        return {
            name: variable.model_copy(update=unlabelled if name in binned else one_bin)
            for name, variable in self.variables.items()
        }

    def _model_inputs(self) -> dict[str, Variable]:
        """Return the variables whose names stand in the models, or in other such variables."""
        variables, used = self._variables(binned=()), set[str]()
        waiting = [value for model in self.models.values() for _, value in model]
        while waiting:
            setting = waiting.pop()
            if callable(setting):  # It may take any of them.
                return variables
            if isinstance(setting, tuple):
                waiting += setting
            elif isinstance(setting, str):
                named = (set(re.findall(r"\w+", setting)) & variables.keys()) - used
                used |= named
                waiting += [variables[name].value for name in named]
        return {name: variable for name, variable in variables.items() if name in used}
