"""Reads the masks and the correctionlib files that a declaration names, on the driver."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from ....processors.acceptance import Mask
from ....processors.errors import InputError, suggest
from ....processors.expressions import CorrectionFiles, Formula, named_corrections
from ....processors.expressions.formula import Place, PlacedError
from ...corrections import CorrectionFile, read_mask
from ..declaration import Declaration
from ..declaration.corrections import JetCorrections
from .eras import all_values

_PLAIN_TEXT = ("title", "label", "unit", "samples")


@dataclass(frozen=True)
class Loaded:
    """The content of those files, so that workers need not reach them."""

    masks: Mapping[Path, Mask]
    corrections: CorrectionFiles
    """The JSON of each correction, by its file and its name."""

    @classmethod
    def of(cls, declaration: Declaration) -> Self:
        """Read each file once."""
        opened, corrections = cache(CorrectionFile), {}
        for file, name, place in _calls(declaration):
            with blaming(place):
                corrections[file, name] = opened(declaration.locate(file)).only(name)
        for paths, names, place in _settings(declaration):
            with blaming(place):
                for name in names:
                    # Which file goes with which name depends on the datasets' eras.
                    holders = [path for path in paths if name in opened(path).names] or paths[:1]
                    corrections |= {(str(path), name): opened(path).only(name) for path in holders}
        for (file, name), text in list(corrections.items()):
            if step := offset_level(text, name):
                corrections[file, step] = opened(declaration.locate(file)).only(step)
        for number, jets in enumerate(declaration.events.jet_corrections):
            _check_inputs(jets, corrections, ("events", "jet_corrections", number, "inputs"))
        with blaming(("events", "luminosity_mask")):
            paths = list(dict.fromkeys(all_values(declaration.events.luminosity_mask)))
            return cls({path: read_mask(path) for path in paths}, corrections)

    def text(self, file: Path | str, name: str, place: Place) -> str:
        """Return the JSON of a correction that a setting names."""
        if (str(file), name) not in self.corrections:
            raise PlacedError(f"{file} has no correction {name!r}.", place)
        return self.corrections[str(file), name]


def expression_files(declaration: Declaration) -> set[Path]:
    """Return the files that the expressions name in their calls of ``correction``."""
    return {declaration.locate(file) for file, _, _ in _calls(declaration)}


@lru_cache(maxsize=64)
def _outline(text: str) -> dict[str, tuple[list[str], list[str]]]:
    content = json.loads(text)
    return {
        entry["name"]: ([given["name"] for given in entry["inputs"]], entry.get("stack", []))
        for entry in (*content["corrections"], *content.get("compound_corrections", ()))
    }


def input_names(text: str, name: str) -> list[str]:
    """Return the inputs of a correction, given the JSON of its file."""
    return _outline(text)[name][0]


def offset_level(text: str, name: str) -> str | None:
    """Return the step of a compound correction that takes off the pileup, if it has one."""
    return next((step for step in _outline(text)[name][1][:1] if "L1" in step), None)


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Give this place to the errors that have none."""
    try:
        yield
    except InputError as error:
        if isinstance(error, PlacedError) and error.place:
            raise
        raise PlacedError(str(error), place) from None


def _calls(declaration: Declaration) -> list[tuple[str, str, Place]]:
    calls = []
    for text, place in _texts(declaration, ()):
        with suppress(InputError):  # Compiling it will say what is wrong.
            named = named_corrections(Formula(text, place)) if "correction" in text else ()
            calls += [(file, name, place) for file, name in sorted(named)]
    return calls


def _texts(setting: object, place: Place) -> Iterator[tuple[str, Place]]:
    """Yield each text within a setting that may be an expression."""
    if isinstance(setting, str):
        yield setting, place
    elif isinstance(setting, BaseModel):
        for key, value in setting:
            yield from () if key in _PLAIN_TEXT else _texts(value, (*place, key))
    elif isinstance(setting, dict | tuple):
        for step, value in setting.items() if isinstance(setting, dict) else enumerate(setting):
            yield from _texts(value, (*place, step))


def _names_of(jets: JetCorrections) -> list[str]:
    settings = (jets.simulation, jets.data, jets.resolution, jets.resolution_factor)
    return [name for setting in settings for name in all_values(setting)]


def _check_inputs(jets: JetCorrections, corrections: CorrectionFiles, place: Place) -> None:
    used = [(text, name) for (_, name), text in corrections.items() if name in _names_of(jets)]
    wanted = [given for correction in used for given in input_names(*correction)]
    if unknown := [name for name in jets.inputs if name not in wanted]:
        raise PlacedError(f"There is no input {unknown[0]!r}. {suggest(unknown[0], wanted)}", place)


def _settings(declaration: Declaration) -> Iterator[tuple[list[Path], list[str], Place]]:
    """Yield the files and the names of each correction in ``[events]`` and ``[variations]``."""
    events, of_jets = declaration.events, list[Path]()
    for number, factor in enumerate(events.scale_factors):
        place = ("events", "scale_factors", number)
        yield [*all_values(factor.file)], [*all_values(factor.correction)], place
    for number, jets in enumerate(events.jet_corrections):
        names = _names_of(jets)
        yield [*all_values(jets.file)], names, ("events", "jet_corrections", number)
        of_jets += all_values(jets.file)
    for number, scale in enumerate(declaration.variations.energy_scales):
        place = ("variations", "energy_scales", number)
        yield [*all_values(scale.file)] or of_jets, [*all_values(scale.correction)], place
