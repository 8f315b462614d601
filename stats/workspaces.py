"""HistFactory workspaces: patching, choosing the measurement, and checking the numbers."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jsonpatch
import jsonpointer
import numpy as np
import pyhf

from .errors import StatsError
from .sizes import MAX_BINS, MAX_DERIVATIVE_CELLS, MAX_MODEL_CELLS, MAX_PARAMETERS

Spec = dict[str, Any]

_PER_BIN = {"staterror", "shapesys", "shapefactor"}
_PYHF_ERRORS = tuple(getattr(pyhf.exceptions, name) for name in pyhf.exceptions.__all__)
_INVALID = (*_PYHF_ERRORS, AssertionError, KeyError, IndexError, ValueError, RuntimeError)


def apply_patch(workspace: Mapping[str, Any], patch: Any, name: str | None = None) -> Spec:
    """Apply a JSON patch, or the patch of this ``name`` from a pyhf patch set."""
    try:
        if isinstance(patch, dict):
            patches = pyhf.PatchSet(patch)
            names = [each.name for each in patches]
            if name is None and len(names) == 1:
                [name] = names
            if name not in names:
                raise StatsError(f"Name one of the patch set's patches: {', '.join(names)}.")
            patches.verify(dict(workspace))
            patch = patches[name].patch
        return dict(jsonpatch.apply_patch(dict(workspace), patch))
    except StatsError:
        raise
    except (
        *_INVALID,
        TypeError,
        jsonpatch.JsonPatchException,
        jsonpointer.JsonPointerException,
    ) as error:
        raise StatsError(f"The patch does not fit the workspace: {_one_line(error)}") from None


def prepare(workspace: Mapping[str, Any], measurement: str | None) -> tuple[Spec, list[str]]:
    """Return a checked copy with only the chosen measurement, and notes on what was changed."""
    _check_size(workspace)
    spec = copy.deepcopy(dict(workspace))
    try:
        pyhf.schema.validate(spec, "workspace.json")
    except _INVALID as error:
        raise StatsError(f"This is not a HistFactory workspace: {_one_line(error)}") from None
    names = [each["name"] for each in spec["measurements"]]
    if measurement is not None and measurement not in names:
        raise StatsError(f"There is no measurement {measurement!r}, only {', '.join(names)}.")
    spec["measurements"] = [spec["measurements"][names.index(measurement or names[0])]]
    notes = []
    if measurement is None and len(names) > 1:
        notes.append(f"Using the first of the measurements {', '.join(names)}.")
    _check_names(spec)
    _check_parameters(spec)
    _check_numbers(spec)
    for channel in spec["channels"]:
        notes += _keep_errors_of_empty_bins(channel)
    return spec, notes


def build_model(spec: Spec, batch_size: int | None = None) -> Any:
    """Return pyhf's model of a prepared workspace."""
    try:
        model = pyhf.Workspace(spec, validate=False).model(batch_size=batch_size, validate=False)
    except (*_INVALID, TypeError) as error:
        raise StatsError(f"pyhf cannot build this model: {_one_line(error)}") from None
    if model.config.poi_index is None:
        raise StatsError("The measurement names no parameter of interest ('poi').")
    return model


def signal_uncertainties(spec: Spec) -> list[str]:
    """Return the modifiers that can change the overall yield of a sample with the POI."""
    poi = spec["measurements"][0]["config"]["poi"]
    found = {
        modifier["name"]
        for channel in spec["channels"]
        for sample in channel["samples"]
        if any(each["name"] == poi for each in sample["modifiers"])
        for modifier in sample["modifiers"]
    }
    return sorted(found - {poi})


def _check_size(workspace: Mapping[str, Any]) -> None:
    """Come before the schema's check, which is slow, and leave a wrong shape to it."""
    try:
        channels = workspace["channels"]
        bins = sum(len(channel["samples"][0]["data"]) for channel in channels)
        samples = {sample["name"] for channel in channels for sample in channel["samples"]}
        parameters: dict[str, int] = {}
        modifiers, per_bin = set(), set()
        for channel in channels:
            sizes = {}
            for sample in channel["samples"]:
                for modifier in sample["modifiers"]:
                    name, kind = modifier["name"], modifier["type"]
                    modifiers.add((name, kind))
                    sizes[name] = kind, len(sample["data"]) if kind in _PER_BIN else 1
            per_bin |= {name for name, (kind, _) in sizes.items() if kind in _PER_BIN}
            # A staterror has new parameters in every channel; the other kinds share theirs.
            for name, (kind, size) in sizes.items():
                parameters[name] = size + parameters.get(name, 0) * (kind == "staterror")
        additive = sum(1 for channel in channels for _ in _errors_of_empty_bins(channel))
    except (LookupError, TypeError, ValueError):
        return
    cells = (len(modifiers) + additive) * bins
    for count, most, what in (
        (bins, MAX_BINS, "bins"),
        (sum(parameters.values()) + additive, MAX_PARAMETERS, "parameters"),
        (cells * len(samples), MAX_MODEL_CELLS, "modifiers x samples x bins"),
        (cells * len(per_bin), MAX_DERIVATIVE_CELLS, "modifiers x per-bin modifiers x bins"),
    ):
        if count > most:
            raise StatsError(
                f"It has {count:,} {what}, and the limit is {most:,}. Merge bins, channels or "
                "samples, or drop small uncertainties."
            )


def _check_names(spec: Spec) -> None:
    """Refuse namesakes, of which pyhf would keep only the last."""
    lists = {"channels": spec["channels"], "observations": spec["observations"]}
    lists |= {f"samples of {each['name']!r}": each["samples"] for each in spec["channels"]}
    for kind, items in lists.items():
        for name, count in Counter(each["name"] for each in items).items():
            if count > 1:
                raise StatsError(f"{count} {kind} are named {name!r}. Give each its own name.")


def _check_parameters(spec: Spec) -> None:
    for parameter in spec["measurements"][0]["config"]["parameters"]:
        for key in ("inits", "auxdata", "sigmas", "factors", "bounds"):
            values = np.array(parameter.get(key, ()), float)
            if np.any(np.isnan(values) if key == "bounds" else ~np.isfinite(values)):
                raise StatsError(f"The {key} of {parameter['name']!r} hold a NaN or infinity.")


def _check_numbers(spec: Spec) -> None:
    observed = {each["name"]: each["data"] for each in spec["observations"]}
    for channel in spec["channels"]:
        where = f"Channel {channel['name']!r}"
        if channel["name"] not in observed:
            raise StatsError(f"{where} has no entry in 'observations'.")
        data = np.array(observed[channel["name"]], float)
        for index in np.flatnonzero(~np.isfinite(data) | (data < 0)):
            raise StatsError(f"{where}, bin {index}: the observation is {data[index]}.")
        for sample in channel["samples"]:
            if len(sample["data"]) != len(data):
                raise StatsError(
                    f"{where}: sample {sample['name']!r} has {len(sample['data'])} bins, but the "
                    f"observation has {len(data)}."
                )
            for values in _numbers(sample):
                for index in np.flatnonzero(~np.isfinite(values)):
                    raise StatsError(
                        f"{where}, bin {index}: sample {sample['name']!r} has a NaN or infinity."
                    )
            for modifier in sample["modifiers"]:
                if modifier["type"] == "normsys" and min(modifier["data"].values()) <= 0:
                    raise StatsError(f"{where}: normsys {modifier['name']!r} needs hi, lo > 0.")


def _numbers(sample: Spec) -> Iterator[Sequence[float]]:
    yield sample["data"]
    for modifier in sample["modifiers"]:
        content = modifier["data"] or []
        yield from content.values() if isinstance(content, dict) else [content]


def _errors_of_empty_bins(channel: Spec) -> Iterator[tuple[Spec, Spec, int, float]]:
    """Yield the sample, modifier, bin and yield of each per-bin error that pyhf would drop."""
    per_bin = [
        (sample, modifier)
        for sample in channel["samples"]
        for modifier in sample["modifiers"]
        if modifier["type"] in {"staterror", "shapesys"}
        and len(modifier["data"]) == len(sample["data"])
    ]
    for sample, modifier in per_bin:
        yields = np.sum([s["data"] for s, m in per_bin if m["name"] == modifier["name"]], axis=0)
        for index in np.flatnonzero((yields <= 0) & (np.array(modifier["data"]) > 0)).tolist():
            yield sample, modifier, index, yields[index]


def _keep_errors_of_empty_bins(channel: Spec) -> list[str]:
    """Make per-bin errors additive where the yield is not positive."""
    notes = []
    for sample, modifier, index, events in _errors_of_empty_bins(channel):
        shift = np.where(np.arange(len(sample["data"])) == index, modifier["data"], 0)
        shifted = {
            "hi_data": (sample["data"] + shift).tolist(),
            "lo_data": (sample["data"] - shift).tolist(),
        }
        name = f"{modifier['name']}_{channel['name']}_{sample['name']}_bin{index}"
        sample["modifiers"].append({"name": name, "type": "histosys", "data": shifted})
        modifier["data"][index] = 0.0
        notes.append(
            f"Channel {channel['name']!r}, bin {index}: {modifier['name']!r} acts on a yield "
            f"of {events:g}, so the error of {sample['name']!r} is made additive."
        )
    return notes


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
