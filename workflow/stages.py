"""The stage store: runs a stage unless its output exists under the key of all its inputs."""

import dataclasses
import hashlib
import importlib
import io
import json
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_json

from ..processors.jagged import Vector
from ..processors.paths import fingerprint
from ..processors.tasks import remove_leftovers, write_atomically
from .datasets import Dataset
from .executors import Pool
from .progress import console
from .search import SELECT, Stage
from .settings import RunSettings
from .sources import source_hash

Settings = TypeVar("Settings")
PUBLIC = "public"
OUTPUT = "output.json"
_SCRATCH = "scratch"
_DIGEST = "digest.txt"


@dataclass(frozen=True)
class Run(Generic[Settings]):
    """All that a stage may use."""

    settings: Settings
    datasets: Sequence[Dataset]
    pool: Pool
    folder: Path
    """For the stage's output. It keeps what an interrupted attempt wrote, except ``public``."""
    inputs: Mapping[str, Path]
    """The folders of the stages that this one comes after, less the studies not asked for."""
    study_datasets: Sequence[Dataset] = ()
    """The datasets that are for this stage alone."""
    varied_datasets: Sequence[Dataset] = ()
    """The ``variation`` datasets, for a stage that sees variations."""

    @property
    def public(self) -> Path:
        """The folder for the files that appear in the run folder."""
        (self.folder / PUBLIC).mkdir(exist_ok=True)
        return self.folder / PUBLIC

    @property
    def scratch(self) -> Path:
        """The folder for what the stage needs only until it ends."""
        (self.folder / _SCRATCH).mkdir(exist_ok=True)
        return self.folder / _SCRATCH

    def save(self, content: object) -> None:
        """Store the stage's figures as JSON, for later stages."""
        write_atomically(self.folder / OUTPUT, to_json(content, inf_nan_mode="null"))

    def sum_up(self, content: bytes) -> None:
        """State all that the stages ``using`` this one take of it: if that stays, so do they."""
        write_atomically(self.folder / _DIGEST, hashlib.sha256(content).hexdigest())

    def load(self, stage: str) -> Any:
        """Return what an earlier stage saved."""
        return json.loads((self.inputs[stage] / OUTPUT).read_bytes())


@dataclass
class StageStore:
    """The stages of one search in one folder. ``fingerprints`` stand for each dataset's files."""

    folder: Path
    settings: RunSettings
    datasets: Sequence[Dataset]
    fingerprints: Mapping[str, Sequence[str]]
    finished: dict[str, Path] = dataclasses.field(default_factory=dict)
    _without_variations: str = ""
    """The key of ``select`` for the stages that do not see variations, which a new one spares."""

    def ensure(self, stage: Stage, pool: Callable[[], Pool]) -> None:
        """Run the stage if it must; the pool is started only then."""
        output = self.folder / f"{stage.name}-{self._key(stage, varied=stage.sees_variations)}"
        if stage.name == SELECT:
            self._without_variations = self._key(stage, varied=False)
        if output.exists():
            console.print(f"{stage.name}: unchanged")
        else:
            console.print(f"{stage.name} ...")
            started = time.monotonic()
            partial = output.with_suffix(".partial")
            partial.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(partial / PUBLIC, ignore_errors=True)
            remove_leftovers(partial)
            run = self._run(stage, pool(), partial)
            importlib.import_module(stage.module).run(run)
            partial.rename(output)
            shutil.rmtree(output / _SCRATCH, ignore_errors=True)
            console.print(f"{stage.name}: done in {time.monotonic() - started:.0f} s")
        self.finished[stage.name] = output

    def _datasets(self, stage: Stage, *, varied: bool) -> list[Dataset]:
        return [
            each if stage.cross_sections else dataclasses.replace(each, xsec=None, xsec_factor=1.0)
            for each in self.datasets
            if each.study in {None, stage.name} and (varied or not each.is_variation)
        ]

    def _key(self, stage: Stage, *, varied: bool) -> str:
        names = [name for name in stage.all_settings if varied or name != "variations"]
        settings = {name: getattr(self.settings, name) for name in names}
        datasets = self._datasets(stage, varied=varied)
        files = [self.fingerprints[each.name] for each in datasets]
        within = list(_values_within(settings))
        named = [fingerprint(str(value)) for value in within if isinstance(value, Path)]
        # A stage can call its settings' methods without importing their module.
        schemas = {type(value).__module__ for value in within if isinstance(value, BaseModel)}
        sources = {module: source_hash(module) for module in sorted({stage.module, *schemas})}
        earlier = [
            self._without_variations if name == SELECT and not varied else self.finished[name].name
            for name in stage.after
            if name in self.finished
        ]
        used = (self.finished[name] / _DIGEST for name in stage.using if name in self.finished)
        earlier += [digest.read_text(encoding="ascii") for digest in used]
        key = to_json([settings, datasets, files, named, earlier, stage.module, sources])
        return hashlib.sha256(key).hexdigest()[:16]

    def _run(self, stage: Stage, pool: Pool, folder: Path) -> Run[Any]:
        datasets = self._datasets(stage, varied=stage.sees_variations)
        earlier = {*stage.after, *stage.using}
        return Run(
            SimpleNamespace(**{name: getattr(self.settings, name) for name in stage.all_settings}),
            [each for each in datasets if each.is_nominal],
            pool,
            folder,
            {name: folder for name, folder in self.finished.items() if name in earlier},
            [each for each in datasets if each.study is not None],
            [each for each in datasets if each.is_variation],
        )


def write_array(path: Path, array: Vector) -> None:
    """Write a ``.npy`` file. Given the path, NumPy would not say that the disk is full."""
    np.save(content := io.BytesIO(), array)
    write_atomically(path, content.getvalue())


def _values_within(value: object) -> Iterator[object]:
    """Yield some settings, and their sections and values at any depth."""
    yield value
    if isinstance(value, tuple | list | Mapping | BaseModel):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _values_within(item)
