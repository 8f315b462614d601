"""The dataset JSON, in the shapes that coffea and the Analysis Grand Challenge use."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, field_validator, model_validator

from ..processors.errors import InputError
from .dataset_metadata import NOMINAL, Metadata, checked_name
from .file_lists import expand, refuse_repeats, split_tree
from .nested_datasets import by_variation, has_variations
from .validation import read_json, validate

DATA_PROCESS = "data"
_EVENT_FILE = re.compile(r"\.(root|parquet|pq)(\.\d+)?(:.*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """Files of one process. ``files`` pairs each path with its tree's name, if one was given."""

    name: str
    files: tuple[tuple[str, str | None], ...]
    process: str
    is_data: bool = False
    holdout: bool = False
    xsec: float | None = None
    """In pb, with its K-factor and branching fraction, but before the generator's filter."""
    sum_weights: float | None = None
    mass: float | None = None
    """A resonance's pole."""
    study: str | None = None
    """The only stage that sees the dataset, if it is not for the search itself."""
    variation: str = NOMINAL
    replaces: str | None = None
    """For a systematic variation, the nominal dataset in whose place it stands."""
    filter_efficiency: float = 1.0
    xsec_factor: float = 1.0
    """The K-factor and branching fraction by which ``xsec`` differs from the stated one."""
    is_skim: bool | None = None
    """Whether a selection has removed events, if its metadata say."""
    dropped_empty_files: bool = False
    """Whether files without an event were left out, so that the others' ``Runs`` fall short."""
    slice: str | None = None
    """Datasets with different labels share no phase space, however alike they look."""
    era: str | None = None
    """The period of data taking, which has its own luminosity and corrections."""
    parameters: tuple[tuple[str, float], ...] = ()
    """The names and values that stand for a signal point in place of a mass."""
    stated_entries: tuple[tuple[str, str | None, int], ...] = ()
    """The path, tree and number of events of each file whose ``nevts`` the listing gives."""
    is_known_simulation: bool = field(default=True, compare=False)
    """False if nothing in its metadata says whether it is simulation."""

    @property
    def is_nominal(self) -> bool:
        """Whether it is for the search itself, and neither a study's nor a variation."""
        return self.study is None and self.variation == NOMINAL

    @property
    def is_variation(self) -> bool:
        """Whether it stands in for a nominal dataset in a systematic variation."""
        return self.study is None and self.variation != NOMINAL

    @property
    def stated_xsec(self) -> float | None:
        """The cross-section without its factors."""
        return self.xsec and self.xsec / self.xsec_factor

    def metadata(self) -> dict[str, Any]:
        """Return what a dataset JSON must say of it, besides its files."""
        metadata = {
            "process": self.process,
            "isMC": not self.is_data,
            "holdout": self.holdout,
            "xsec": self.stated_xsec,
            "kfactor": None if self.xsec_factor == 1 else self.xsec_factor,
            "sum_genweights": self.sum_weights,
            "filter_efficiency": None if self.filter_efficiency == 1 else self.filter_efficiency,
            "isSkim": self.is_skim,
            "dropped_empty_files": self.dropped_empty_files or None,
            "slice": self.slice,
            "mass": self.mass,
            "parameters": dict(self.parameters) or None,
            "era": self.era,
            "study": self.study,
            "variation": self.variation,
        }
        return {key: value for key, value in metadata.items() if value is not None}


class _FileEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    object_path: str | None = None
    steps: list[tuple[int, int]] | list[int] | None = None
    num_entries: int | None = None
    uuid: Any = None
    format: Any = None
    lfn: Any = None
    pfn: Any = None
    num_selected_entries: Any = None
    nevts: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _cover_the_file(self) -> Self:
        """Files are read whole, which must not give other events than coffea would read."""
        if not self.steps:
            return self
        edges = [step for step in self.steps if isinstance(step, int)]
        ranges = sorted(step for step in self.steps if isinstance(step, tuple))
        starts, stops = zip(*(ranges or list(pairwise(edges)) or [(0, 0)]), strict=True)
        if (*starts, self.num_entries) != (0, *stops):
            raise ValueError(
                "The 'steps' must run from 0 to 'num_entries' without a gap or an overlap, as "
                "files are read whole. Remove them, and use --max-chunks for a trial."
            )
        return self


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    files: Any
    treename: str | None = None
    nevts_total: NonNegativeInt | None = None
    metadata: Metadata | None = None
    form: Any = None
    compressed_form: Any = None
    format: Any = None
    did: Any = None
    preload: Any = None

    @field_validator("files")
    @classmethod
    def _as_pairs(cls, files: object) -> list[tuple[str, object]]:
        """Pair each path with what the listing says of it."""
        listed = [files] if isinstance(files, str) else files
        if isinstance(listed, dict) and listed:
            return list(listed.items())
        if isinstance(listed, list) and listed and all(pairs := [*map(_as_pair, listed)]):
            return list(filter(None, pairs))
        raise ValueError('Expected at least one path, as in ["a.root"] or {"a.root": "Delphes"}.')


def _as_pair(item: object) -> tuple[str, object] | None:
    if isinstance(item, dict) and isinstance(item.get("path"), str):
        return item["path"], {key: value for key, value in item.items() if key != "path"}
    return (item, None) if isinstance(item, str) else None


def load_datasets(path: Path) -> list[Dataset]:
    """Return the datasets by name, with globs expanded and paths relative to the JSON file."""
    if _EVENT_FILE.search(path.name):
        listing = {"events": {"files": [str(path.absolute())], "metadata": {"isMC": False}}}
        raise InputError(
            f"{path} is an event file, but the datasets are a JSON file that lists such files. For "
            f"collision data, write {json.dumps(listing, ensure_ascii=False)} into files.json, and "
            'give that. For simulation, put "xsec", in pb, in place of "isMC".'
        )
    return listed_datasets(read_json(path), path)


def listed_datasets(content: object, path: Path) -> list[Dataset]:
    """Return the datasets of a dataset JSON's content, as if it stood at ``path``."""
    if not isinstance(content, dict) or not content:
        raise InputError(f'{path}: expected datasets, as in {{"name": {{"files": [...]}}}}.')
    entries: dict[str, object] = {}
    for key, listed in content.items():
        with _blaming(f"{path}, dataset {key!r}"):
            for name, entry in (
                by_variation(key, listed) if has_variations(listed) else [(key, listed)]
            ):
                if name in entries:
                    raise InputError(f"Two datasets have the name {name!r}. Rename one.")
                entries[name] = entry
    datasets = [_dataset(name, entries[name], path) for name in sorted(entries)]
    with _blaming(str(path)):
        refuse_repeats((each.name, *file) for each in datasets for file in each.files)
    return datasets


def _dataset(name: str, content: object, source: Path) -> Dataset:
    where = f"{source}, dataset {name!r}"
    entry = validate(_Entry, content if isinstance(content, dict) else {"files": content}, where)
    metadata = entry.metadata or Metadata()
    files, stated_entries = [], []
    with _blaming(where):
        checked_name(name)
        for item, details in entry.files:
            pattern, tree = split_tree(item)
            stated = _file_entry(details, item)
            trees = {each.strip() for each in (tree, stated.object_path) if each}
            if len(trees) > 1:
                raise InputError(f"{item} is given two trees: {' and '.join(sorted(trees))}.")
            tree = next(iter(trees), entry.treename and entry.treename.strip()) or None
            paths = expand(pattern, source.parent)
            files += [(file, tree) for file in paths]
            if stated.nevts is not None:
                if len(paths) > 1:
                    raise InputError(f"{item} stands for several files, so remove its 'nevts'.")
                stated_entries.append((paths[0], tree, stated.nevts))
        if len(stated_entries) == len(files) and not metadata.sum_genweights:
            _check_total(entry.nevts_total, sum(events for *_, events in stated_entries))
    process = metadata.process or name.strip()
    factor = (metadata.kfactor or 1.0) * (metadata.branching_fraction or 1.0)
    return Dataset(
        name=name,
        files=tuple(sorted(files, key=lambda file: file[0])),
        process=process,
        is_data=process.lower() == DATA_PROCESS if metadata.isMC is None else not metadata.isMC,
        holdout=metadata.holdout,
        xsec=metadata.xsec and metadata.xsec * factor,
        sum_weights=metadata.sum_genweights,
        mass=metadata.mass,
        study=metadata.study,
        variation=metadata.variation,
        filter_efficiency=metadata.filter_efficiency or 1.0,
        xsec_factor=factor,
        is_skim=metadata.isSkim,
        dropped_empty_files=metadata.dropped_empty_files,
        slice=metadata.slice,
        era=metadata.era,
        parameters=tuple((metadata.parameters or {}).items()),
        stated_entries=tuple(stated_entries),
        is_known_simulation=metadata.isMC is not None or metadata.xsec is not None,
    )


def _file_entry(details: object, item: str) -> _FileEntry:
    if details is None or isinstance(details, str):
        return _FileEntry(object_path=details)
    return validate(_FileEntry, details, item)


def _check_total(stated: int | None, listed: int) -> None:
    if stated is not None and stated != listed:
        raise InputError(
            f"'nevts_total' is {stated:,}, but the 'nevts' of its files add up to {listed:,}. If "
            "you have shortened the list, remove 'nevts_total': simulation is normalised by the "
            "files that are read, and the luminosity must be that of the listed collision data. "
            "If the files are skims, give the 'sum_genweights' from before the skimming."
        )


def check_entries(dataset: Dataset, path: str, tree: str, entries: int) -> None:
    """Raise if an opened file of a dataset has another number of events than its ``nevts``."""
    for listed_path, listed_tree, stated in dataset.stated_entries:
        if listed_path == path and listed_tree in {None, tree} and stated != entries:
            raise InputError(
                f"{path} has {entries:,} events, but dataset {dataset.name!r} lists it with an "
                f"'nevts' of {stated:,}. If it is the right file, mend or remove 'nevts'; if it "
                "is a skim of that one, also give the dataset's 'sum_genweights'."
            )


def in_one_era(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return the datasets for a search that has one luminosity, and knows no eras or parameters."""
    first_of: dict[str, Dataset] = {}
    for dataset in datasets:
        if dataset.era and not dataset.is_data:
            first = first_of.setdefault(dataset.process, dataset)
            if first.era != dataset.era:
                raise InputError(
                    f"Datasets {first.name!r} and {dataset.name!r} have the same process in the "
                    f"eras {first.era!r} and {dataset.era!r}. This search has one luminosity, so "
                    "that process would count twice. Run each year apart, with its luminosity."
                )
    return [replace(dataset, era=None, parameters=()) for dataset in datasets]


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
