"""The signal points that share their backgrounds, with the data to which they are fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ....stats.counting import signal_statistics
from ....stats.errors import StatsError
from ....stats.goodness import Goodness, goodness_of_fit
from ....stats.jackknife import Vector
from ....stats.workspaces import Spec
from ..declaration import Declaration
from .background import BackgroundFit, check_free, fit_regions
from .model.channels import Backgrounds, build_backgrounds
from .model.signal import Signal, build_signal
from .model.templates import Templates
from .model.workspace import workspace


@dataclass
class Hypotheses:
    """The points with the same ``variables``: all, unless a model takes their mass as an input."""

    declaration: Declaration
    templates: Templates
    variables: Mapping[str, str]
    """By fitted region."""
    points: Sequence[str]

    def __post_init__(self) -> None:
        fit = self.templates.fit
        self.controls = [n for n, region in self.declaration.all_regions.items() if region.control]
        validation = [name for name in self.controls if name not in fit.disjoint_regions]
        self.backgrounds = build_backgrounds(self.templates, self.variables, validation)
        self.channels = self.backgrounds.fitted
        self.notes = [*self.backgrounds.notes, *check_free(self.channels, fit.free)]
        self.signals: dict[str, Signal] = {}
        self.workspace_errors: dict[str, str] = {}
        for name in self.points:
            try:
                signal = build_signal(self.templates, name, self.channels)
                signal_statistics(signal.error)  # It refuses too few simulated events.
                self.signals[name] = signal
            except StatsError as error:
                self.workspace_errors[name] = str(error)

    @cached_property
    def goodness(self) -> Goodness | None:
        """That of the best-fitting point, if whole collision data are seen in every region."""
        data = {c.region: c.data for c in self.channels if c.data is not None}
        if len(data) < len(self.channels) or self.declaration.trial or not self.signals:
            return None
        models = [workspace(self.channels, signal, data) for signal in self.signals.values()]
        return goodness_of_fit(*models, seed=self.declaration.seed)

    @property
    def is_observed(self) -> bool:
        """Whether the workspaces hold the collision data of all regions."""
        goodness = self.goodness
        return bool(goodness and (goodness.acceptable or not self.templates.fit.require_good_fit))

    @cached_property
    def background_fit(self) -> BackgroundFit:
        """The fit to all data that may be seen, whether or not it describes them."""
        return fit_regions(self.channels, self.templates.fit.disjoint_regions, self._free)

    @cached_property
    def data(self) -> dict[str, Vector]:
        """The workspaces' data. Withheld ones would spoil the expected limits through the fit."""
        if self.is_observed:
            return {c.region: c.data for c in self.channels if c.data is not None}
        if self.goodness:
            return fit_regions(self.channels, self.controls, self._free).data(self.channels)
        return self.background_fit.data(self.channels)

    def workspace(self, point: str) -> Spec:
        """Return a point's workspace."""
        return workspace(self.channels, self.signals[point], self.data)

    def untreated_workspace(self, point: str) -> Spec | None:
        """Return the same without smoothing and pruning, if they changed it."""
        concerned = {point, *self.templates.yields.backgrounds}
        if not any(entry.process in concerned for entry in self.templates.log.values()):
            return None
        templates, backgrounds = self._untreated
        signal = build_signal(templates, point, backgrounds.fitted)
        return workspace(backgrounds.fitted, signal, self.data)

    @cached_property
    def _untreated(self) -> tuple[Templates, Backgrounds]:
        templates = replace(self.templates, is_treated=False)
        return templates, build_backgrounds(templates, self.variables)

    @property
    def _free(self) -> Sequence[str]:
        return self.templates.fit.free
