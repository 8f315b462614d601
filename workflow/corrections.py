"""Reads the files that ``[events]`` names: the luminosity mask and the scale factors."""

import base64
import json
from collections.abc import Callable
from itertools import chain, pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field, RootModel

from ..processors.errors import InputError, suggest
from ..processors.event_settings import ScaleFactor
from ..processors.jagged import Vector
from ..processors.scale_factors import Evaluator
from .correction_keys import check_keys
from .validation import read_json, validate

_Number = Annotated[int, Field(ge=1, lt=2**32)]
_Blocks = RootModel[dict[_Number, list[tuple[_Number, _Number]]]]


def read_mask(path: Path) -> Callable[[Vector, Vector], Vector]:
    """Return coffea's mask, which gives wrong answers unless each run's ranges are in order."""
    from coffea.lumi_tools import LumiMask  # noqa: PLC0415 - Its import compiles a kernel.

    runs = validate(_Blocks, read_json(path), str(path)).root
    ordered = {run: sorted(ranges) for run, ranges in runs.items()}
    for run, ranges in ordered.items():
        bounds = chain.from_iterable((first - 1, last) for first, last in ranges)
        if any(low > high for low, high in pairwise(bounds)) or any(a > b for a, b in ranges):
            raise InputError(f"{path}: the ranges of run {run} overlap or run backwards.")
    content = base64.b64encode(json.dumps(ordered).encode()).decode()
    mask: Callable[[Vector, Vector], Vector] = LumiMask(f"data:application/json;base64,{content}")
    return mask


def read_scale_factor(settings: ScaleFactor) -> Evaluator:
    """Return the evaluator, which carries only its own correction to the workers."""
    from correctionlib import CorrectionSet  # noqa: PLC0415

    content, name = read_json(settings.file), settings.correction
    try:
        by_name = {each["name"]: each for each in content["corrections"]}
        own = {"schema_version": content["schema_version"], "corrections": [by_name.get(name)]}
        loaded = CorrectionSet.from_string(json.dumps(own)) if name in by_name else None
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{settings.file}: this is no correctionlib file ({error}).") from None
    if loaded is None:
        raise InputError(f"{settings.file} has no correction {name!r}. {suggest(name, by_name)}")
    evaluator = Evaluator(settings, loaded[name])
    check_keys(settings, by_name[name]["data"])
    return evaluator
