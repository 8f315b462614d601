"""What a search consists of, and how rarefind finds the installed ones."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from ..processors.errors import InputError, suggest
from ..simulation.bes3.recipes import StorageRing
from ..simulation.recipes import BaseSample, Collider
from .datasets import Dataset
from .settings import SearchSettings
from .sources import ENTRY_POINTS

DEMO_PRESET = "demo"
STANDARD_PRESET = "standard"
SELECT = "select"


@dataclass(frozen=True)
class Stage:
    """A step of a search: the function ``run(Run)`` of a module, imported only if it must run.

    The stage sees only the top-level ``settings`` that it names, and the datasets' cross-sections
    only if it asks, so that nothing outside its key can change its output.
    """

    name: str
    module: str
    after: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    cross_sections: bool = False
    study: bool = False
    """Whether it runs only when ``--study`` names it."""
    own_datasets: bool = False
    """Whether the study needs datasets whose metadata name it."""
    variations: bool = False
    """Whether it applies the triggers, scale factors and systematic variations of the config."""
    using: tuple[str, ...] = ()
    """Earlier stages that count by their :meth:`.Run.sum_up`, and not by all their inputs."""

    @property
    def sees_variations(self) -> bool:
        """``select`` writes their events for the stages that apply them."""
        return self.variations or self.name == SELECT

    @property
    def all_settings(self) -> tuple[str, ...]:
        """Those that it names, and for a stage that reads event files those that govern that."""
        reading = ("files", "trial", "skip_bad_files")
        if self.name == SELECT:
            return (*self.settings, *reading, "events", "variations", "simulation")
        return (*self.settings, *reading) if self.own_datasets else self.settings


class Simulation(NamedTuple):
    """The beams and detector, and the samples to simulate with them."""

    collider: Collider | StorageRing
    samples: Sequence[BaseSample]


@dataclass(frozen=True)
class Preset:
    """The settings and the simulated samples of a search at one scale."""

    settings: SearchSettings
    samples: Sequence[BaseSample]


@dataclass(frozen=True)
class Search:
    """A search, as registered in the entry-point group ``rarefind.analyses``."""

    title: str
    presets: Mapping[str, Preset]
    collider: Collider | StorageRing
    demo_datasets: Path | None
    """The embedded data. Without any, the demo simulates its samples."""
    check: Callable[[Any, Sequence[Dataset]], None]
    """Raises, before any work, if the settings and datasets do not suit the search."""
    stages: Sequence[Stage]
    retarget: Callable[[Any, Simulation], Simulation] | None = None
    """Adapts the simulation to a user's settings."""
    scoring: str | None = None
    """For ``rarefind apply``: a module with a function ``scorer(FinishedRun) -> Scorer``."""

    def __post_init__(self) -> None:
        for index, stage in enumerate(self.stages):
            earlier = [each.name for each in self.stages[:index]]
            for name in {*stage.after, *stage.using} - set(earlier):
                raise InputError(
                    f"The stage {stage.name!r} comes after {name!r}, which is no earlier stage. "
                    f"{suggest(name, earlier)}"
                )

    def simulation(self, preset: str, settings: SearchSettings | None = None) -> Simulation:
        """Return what a preset simulates, by default with its own settings."""
        nominal = Simulation(self.collider, self.preset(preset).samples)
        if settings is None:
            return nominal
        collider, samples = self.retarget(settings, nominal) if self.retarget else nominal
        if energy := settings.simulation.energy:
            if not isinstance(collider, Collider):
                raise InputError("simulation.energy is for proton collisions. Remove it.")
            collider = collider.model_copy(update={"energy": energy})
        return Simulation(collider, samples)

    def preset(self, name: str) -> Preset:
        """Return the preset of this name."""
        if name not in self.presets:
            raise InputError(f"There is no preset {name!r}. {suggest(name, self.presets)}")
        return self.presets[name]

    def check_studies(self, studies: Iterable[str]) -> None:
        """Raise for a name that is not that of a study."""
        offered = [stage.name for stage in self.stages if stage.study]
        for study in studies:
            if study not in offered:
                hint = suggest(study, offered) if offered else "This search has none."
                raise InputError(f"There is no study {study!r}. {hint}")

    def chosen_stages(self, last: str | None, studies: Collection[str]) -> Sequence[Stage]:
        """Return the stages up to and including the named one, with only these studies."""
        self.check_studies(studies)
        stages = [stage for stage in self.stages if not stage.study or stage.name in studies]
        return stages_until(stages, last)


def stages_until(stages: Sequence[Stage], last: str | None) -> Sequence[Stage]:
    """Return the stages up to and including the named one, or all."""
    names = [stage.name for stage in stages]
    if last is not None and last not in names:
        raise InputError(f"There is no stage {last!r}. {suggest(last, names)}")
    return stages[: names.index(last or names[-1]) + 1]


def installed_searches() -> list[str]:
    """Return the names of all searches."""
    return sorted(entry_points(group=ENTRY_POINTS).names)


def load_search(name: str) -> Search:
    """Return the search of this name."""
    if name not in installed_searches():
        raise InputError(f"There is no search {name!r}. {suggest(name, installed_searches())}")
    search: Search = entry_points(group=ENTRY_POINTS)[name].load()
    return search
