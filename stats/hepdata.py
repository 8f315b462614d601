"""A HEPData submission of a limit, with the workspace that gives it."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from .results import BANDS, UpperLimit, missing_bands

_WORKSPACE = "workspace.json"
_METHODS = {"asymptotic": "CLs, asymptotic", "toys": "CLs, toys", "bayes": "Bayesian, flat prior"}
_Table = tuple[str, list[dict[str, Any]], list[dict[str, Any]]]
"""A description, and the independent and the dependent columns."""
BAND_NAMES = tuple(f"expected {band:+d} sigma" if band else "expected" for band in BANDS)


def submission(
    limit: UpperLimit,
    workspace: Mapping[str, Any],
    *,
    quantity: str,
    unit: float = 1.0,
    observed: bool = True,
) -> dict[str, str]:
    """Return the files by name. ``quantity`` is what the POI measures, and ``unit`` its factor."""
    qualifiers = [
        {"name": "CL", "value": f"{100 * limit.level:g}%"},
        {"name": "Method", "value": _METHODS[limit.method]},
    ]
    rows = dict(zip(BAND_NAMES, limit.expected, strict=True)) | (
        {"observed": limit.observed} if observed else {}
    )
    tables = {
        "limit": (
            " ".join([f"Upper limits on {quantity}.", *missing_bands(limit)]),
            [_column("Limit", list(rows))],
            [_column(quantity, [value * unit for value in rows.values()], qualifiers)],
        )
    }
    if scan := limit.scan:
        curves = dict(zip(BAND_NAMES, scan.expected, strict=True)) | (
            {"observed": scan.observed} if observed else {}
        )
        tables["cls"] = (
            f"CLs as a function of {quantity}.",
            [_column(quantity, (scan.poi * unit).tolist())],
            [
                _column(f"CLs, {kind}", curve.tolist(), qualifiers[1:])
                for kind, curve in curves.items()
            ],
        )

    return _files(f"A limit on {quantity}.", tables, {_WORKSPACE: workspace})


class ScanTable(NamedTuple):
    """The limits of several signal points. Each column has a value for each, or None."""

    description: str
    coordinates: Mapping[str, Sequence[float | str]]
    limits: Mapping[str, Sequence[float | None]]
    unit: str
    level: float


def scan_submission(
    tables: Mapping[str, ScanTable], workspaces: Mapping[str, Mapping[str, Any]]
) -> dict[str, str]:
    """Return the files by name, for tables by their name and workspaces by their file's."""
    columns: dict[str, _Table] = {}
    for name, table in tables.items():
        level = [{"name": "CL", "value": f"{100 * table.level:g}%"}]
        columns[name] = (
            table.description,
            [_column(label, values) for label, values in table.coordinates.items()],
            [_column(label, values, level, table.unit) for label, values in table.limits.items()],
        )
    return _files("Upper limits for each signal point.", columns, workspaces)


def _files(
    comment: str, tables: Mapping[str, _Table], workspaces: Mapping[str, Mapping[str, Any]]
) -> dict[str, str]:
    resources = [
        {"description": "The HistFactory workspace", "location": name, "type": "HistFactory"}
        for name in workspaces
    ]
    documents: list[dict[str, Any]] = [{"comment": comment, "additional_resources": resources}]
    files = {name: json.dumps(workspace, indent=1) for name, workspace in workspaces.items()}
    for name, (description, independent, dependent) in tables.items():
        documents.append(
            {"name": name, "description": description, "keywords": [], "data_file": f"{name}.yaml"}
        )
        content = {"independent_variables": independent, "dependent_variables": dependent}
        files[f"{name}.yaml"] = yaml.safe_dump(content, sort_keys=False)
    return files | {"submission.yaml": yaml.safe_dump_all(documents, sort_keys=False)}


def _column(
    name: str, values: Sequence[float | str | None], qualifiers: Sequence[Any] = (), unit: str = ""
) -> dict[str, Any]:
    cells = [{"value": "-" if _is_absent(value) else value} for value in values]
    extra = {"qualifiers": [dict(each) for each in qualifiers]} if qualifiers else {}
    return {"header": {"name": name} | ({"units": unit} if unit else {}), **extra, "values": cells}


def _is_absent(value: float | str | None) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))
