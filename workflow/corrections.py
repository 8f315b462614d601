"""Reads the files that ``[events]`` names: the luminosity mask and the scale factors."""

import base64
import json
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field, RootModel

from ..processors.acceptance import Mask
from ..processors.errors import InputError, suggest
from ..processors.event_settings import ScaleFactor
from ..processors.scale_factors import Evaluator
from .correction_keys import check_keys
from .validation import read_json, validate

_Number = Annotated[int, Field(ge=1, lt=2**32)]
_Blocks = RootModel[dict[_Number, list[tuple[_Number, _Number]]]]


def read_mask(path: Path) -> Mask:
    """Return coffea's mask, which gives wrong answers unless each run's ranges are in order."""
    from coffea.lumi_tools import LumiMask  # noqa: PLC0415 - Its import compiles a kernel.

    runs = validate(_Blocks, read_json(path), str(path)).root
    ordered = {run: sorted(ranges) for run, ranges in runs.items()}
    for run, ranges in ordered.items():
        bounds = chain.from_iterable((first - 1, last) for first, last in ranges)
        if any(low > high for low, high in pairwise(bounds)) or any(a > b for a, b in ranges):
            raise InputError(f"{path}: the ranges of run {run} overlap or run backwards.")
    content = base64.b64encode(json.dumps(ordered).encode()).decode()
    mask: Mask = LumiMask(f"data:application/json;base64,{content}")
    return mask


class CorrectionFile:
    """A correctionlib file, from which single corrections are cut for the workers."""

    def __init__(self, path: Path) -> None:
        self._path, content = path, read_json(path)
        try:
            self._version = content["schema_version"]
            self._simple = {entry["name"]: entry for entry in content["corrections"]}
            compounds = content.get("compound_corrections") or ()
            self._compound = {entry["name"]: entry for entry in compounds}
        except (KeyError, TypeError) as error:
            raise self._unreadable(error) from None

    @property
    def names(self) -> list[str]:
        """Those of its corrections, the compound ones too."""
        return [*self._simple, *self._compound]

    def only(self, name: str) -> str:
        """Return the JSON of a file with this correction, and those that it is made of."""
        from correctionlib import CorrectionSet  # noqa: PLC0415

        if name not in self.names:
            raise InputError(
                f"{self._path} has no correction {name!r}. {suggest(name, self.names)}"
            )
        try:
            content = {"schema_version": self._version}
            if name in self._simple:
                content["corrections"] = [self._simple[name]]
            else:
                stack = dict.fromkeys(self._compound[name]["stack"])
                content["corrections"] = [self._simple[part] for part in stack]
                content["compound_corrections"] = [self._compound[name]]
            CorrectionSet.from_string(text := json.dumps(content))
        except (KeyError, TypeError, RuntimeError) as error:
            raise self._unreadable(error) from None
        return text

    def _unreadable(self, error: Exception) -> InputError:
        return InputError(f"{self._path}: this is no correctionlib file ({error}).")


def read_scale_factor(settings: ScaleFactor) -> Evaluator:
    """Return the evaluator, which carries only its own correction to the workers."""
    return scale_factor_from(settings, CorrectionFile(settings.file).only(settings.correction))


def scale_factor_from(settings: ScaleFactor, text: str) -> Evaluator:
    """Return the evaluator of a correction's JSON, or raise if the settings do not suit it."""
    from correctionlib import CorrectionSet  # noqa: PLC0415

    loaded, name = CorrectionSet.from_string(text), settings.correction
    evaluator = Evaluator(settings, loaded.compound[name] if loaded.compound else loaded[name])
    parts = [correction["data"] for correction in json.loads(text)["corrections"]]
    check_keys(settings, {"nodetype": "compound", "content": parts})
    return evaluator
