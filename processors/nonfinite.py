"""Lets a selection run on events with a NaN or an infinity, as long as none reaches a result."""

from collections.abc import Callable, Collection, Iterator

import awkward as ak
import numpy as np

from .errors import InputError
from .jagged import Vector
from .records import RAW, branch_of

FieldPath = tuple[str, ...]
_ANGLES = np.linspace(-3, 3, 16)
"""Closer together than any cone in which objects are matched."""
_MAGNITUDES = np.geomspace(1e-3, 1e4, len(_ANGLES))


def finite_rows(
    select: Callable[[ak.Array], ak.Array],
    records: ak.Array,
    parts: Collection[str],
    accepted: Vector | None = None,
) -> ak.Array:
    """Return the rows of a selection that reads these parts, or raise if they rest on a NaN.

    An event with a NaN that is not ``accepted`` stays, for the denominators of efficiencies. Its
    objects lose their pT, so that none passes a cut or trains a model.
    """
    flawed = _flawed_events(records, parts)
    if not flawed:
        return select(records)
    accepted = np.ones(len(records), bool) if accepted is None else accepted
    is_flawed = np.any(list(flawed.values()), axis=0)
    if in_accepted := [path for path, events in flawed.items() if events[accepted].any()]:
        _refuse_if_used(select, records[is_flawed & accepted], in_accepted)
    records = _with_stand_ins(records, flawed, 0, 0)
    for objects in (name for name in records.fields if name != RAW):
        if "pt" in records[objects].fields:
            pt = records[objects, "pt"] * (accepted | ~is_flawed)
            records = ak.with_field(records, pt, (objects, "pt"))
    return select(records)


def _flawed_events(records: ak.Array, parts: Collection[str]) -> dict[FieldPath, Vector]:
    """Return, for each field that has a NaN or an infinity, the events in which it does."""
    buffers = ak.to_buffers(records)[2].values()
    if all(np.isfinite(buffer).all() for buffer in buffers if buffer.dtype.kind == "f"):
        return {}
    flawed, branches = {}, set(map(branch_of, parts))
    for path in _field_paths(records):
        # A DST leaves the beams to the settings.
        if path[0] == "beam" or (path[0] == RAW and path[1] not in branches):
            continue
        is_bad = ~np.isfinite(records[path])
        while is_bad.ndim > 1:
            is_bad = ak.any(is_bad, axis=-1)
        if ak.any(is_bad):
            flawed[path] = ak.to_numpy(is_bad)
    return flawed


def _field_paths(records: ak.Array, path: FieldPath = ()) -> Iterator[FieldPath]:
    if not records.fields:
        yield path
    for name in records.fields:
        yield from _field_paths(records[name], (*path, name))


def _refuse_if_used(
    select: Callable[[ak.Array], ak.Array], records: ak.Array, paths: list[FieldPath]
) -> None:
    """Raise unless the rows are the same whatever stands in the place of these fields' NaNs.

    No trial shows that an object without a pT is too soft, or that a true one matches nothing.
    """
    needed = [path for path in paths if path[-1] == "pt" or path[0] == "truth"]
    if not needed:
        trials = (
            select(_with_stand_ins(records, paths, angle, magnitude))
            for angle, magnitude in zip(_ANGLES, _MAGNITUDES, strict=True)
        )
        first = next(trials)
        if all(ak.array_equal(first, rows, equal_nan=True) for rows in trials):
            return
    names = ("_".join(path[-2:]).removeprefix(f"{RAW}_") for path in needed or paths)
    raise InputError(
        f"{' or '.join(names)} holds a NaN or an infinity. Mend or remove the events that have "
        "one; a search also leaves out those that fail events.flags."
    )


def _with_stand_ins(
    records: ak.Array, paths: Collection[FieldPath], angle: float, magnitude: float
) -> ak.Array:
    for path in paths:
        value = angle if path[-1] in {"eta", "phi"} else magnitude
        filled = ak.nan_to_num(records[path], nan=value, posinf=value, neginf=value)
        records = ak.with_field(records, filled, path)
    return records
