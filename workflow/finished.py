"""Reads a run folder: the published files, and never the cache of its stages."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from ..models.model import Model
from ..processors.detector import Detector
from ..processors.errors import InputError
from .detectors import DETECTORS
from .run_folder import PROVENANCE, SETTINGS
from .search import load_search
from .settings import Schema, read_toml
from .trained import MODELS
from .validation import read_json, validate

Settings = TypeVar("Settings")
DECLARED = "run"
"""The search of every run folder that a declaration has made."""
_WEIGHTS = (".safetensors", ".ubj")
_REMEDY = "Run the search into this folder again, without --until."


@dataclass(frozen=True)
class FinishedRun(Generic[Settings]):
    """A run folder that holds trained models, with the name and the settings of its search."""

    folder: Path
    search: str
    settings: Settings

    def model_names(self) -> list[str]:
        """Return the names of all models, each member of an ensemble among them."""
        files = (self.folder / MODELS).glob("*")
        return sorted(path.stem for path in files if path.suffix in _WEIGHTS)

    def model(self, name: str) -> Model:
        """Return one of the models."""
        try:
            return Model.load(self.folder / MODELS, name)
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} is missing. {_REMEDY}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            path = self.folder / MODELS / f"{name}.json"
            raise InputError(f"{path} is damaged, or of another version. {_REMEDY}") from None

    def detectors(self) -> list[Detector]:
        """Return those of the run's files."""
        try:
            return [Detector(**each) for each in self.read(DETECTORS)]
        except TypeError:
            raise InputError(f"{self.folder / MODELS / DETECTORS} is damaged. {_REMEDY}") from None

    def files(self, *, is_data: bool) -> list[str]:
        """Return the paths of the run's collision data, or of its simulation."""
        datasets = read_json(self.folder / PROVENANCE).get("datasets", ())
        chosen = (dataset for dataset in datasets if dataset["is_data"] == is_data)
        return [path for dataset in chosen for path, _ in dataset["files"]]

    def read(self, name: str) -> Any:
        """Return a JSON file that a stage has published beside the models."""
        if not (path := self.folder / MODELS / name).exists():
            raise InputError(f"{path} is missing. {_REMEDY}")
        return read_json(path)

    def read_as(self, schema: type[Schema], name: str) -> Schema:
        """Return such a file as a typed object."""
        try:
            return schema.model_validate(self.read(name))
        except ValidationError:
            path = self.folder / MODELS / name
            raise InputError(f"{path} is damaged, or of another version. {_REMEDY}") from None


def open_run(folder: Path, overrides: Mapping[str, Any] | None = None) -> FinishedRun[Any]:
    """Return the run in a folder, or raise if there is none or it has trained nothing.

    A declared search needs no models, and its settings are its declaration.
    """
    for name in (PROVENANCE, SETTINGS):
        if not (folder / name).is_file():
            inside = sorted(path.parent for path in folder.glob(f"*/{PROVENANCE}"))
            hint = f"Take {' or '.join(map(str, inside))}." if inside else "Give a search's --out."
            raise InputError(f"{folder} is not a finished run: it has no {name}. {hint}")
    provenance = read_json(folder / PROVENANCE)
    if not isinstance(provenance, dict) or not {"search", "preset"} <= provenance.keys():
        raise InputError(f"{folder} is not a finished run: its {PROVENANCE} names no search.")
    if provenance["search"] == DECLARED:
        from .analysis.running.reading import read_declaration  # noqa: PLC0415 - It imports this.

        return FinishedRun(folder, DECLARED, read_declaration(folder / SETTINGS, python=True))
    schema = type(load_search(provenance["search"]).preset(provenance["preset"]).settings)
    content = {**read_toml(folder / SETTINGS), **(overrides or {})}
    settings = validate(schema, content, str(folder / SETTINGS))
    run = FinishedRun(folder, provenance["search"], settings)
    if not run.model_names():
        raise InputError(f"{folder}: the run stopped before it had trained a model. {_REMEDY}")
    return run
