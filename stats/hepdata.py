"""A HEPData submission of a limit, with the workspace that gives it."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from .results import BANDS, UpperLimit, missing_bands

_WORKSPACE = "workspace.json"
_METHODS = {"asymptotic": "CLs, asymptotic", "toys": "CLs, toys", "bayes": "Bayesian, flat prior"}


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
    kinds = [f"expected {band:+d} sigma" if band else "expected" for band in BANDS]
    rows = dict(zip(kinds, limit.expected, strict=True)) | (
        {"observed": limit.observed} if observed else {}
    )
    tables = {
        "limit": (
            " ".join([f"Upper limits on {quantity}.", *missing_bands(limit)]),
            _column("Limit", list(rows)),
            [_column(quantity, [value * unit for value in rows.values()], qualifiers)],
        )
    }
    if scan := limit.scan:
        curves = dict(zip(kinds, scan.expected, strict=True)) | (
            {"observed": scan.observed} if observed else {}
        )
        tables["cls"] = (
            f"CLs as a function of {quantity}.",
            _column(quantity, (scan.poi * unit).tolist()),
            [
                _column(f"CLs, {kind}", curve.tolist(), qualifiers[1:])
                for kind, curve in curves.items()
            ],
        )

    resource = {
        "description": "The HistFactory workspace",
        "location": _WORKSPACE,
        "type": "HistFactory",
    }
    documents: list[dict[str, Any]] = [
        {"comment": f"A limit on {quantity}.", "additional_resources": [resource]}
    ]
    files = {_WORKSPACE: json.dumps(workspace, indent=1)}
    for name, (description, independent, dependent) in tables.items():
        documents.append(
            {"name": name, "description": description, "keywords": [], "data_file": f"{name}.yaml"}
        )
        content = {"independent_variables": [independent], "dependent_variables": dependent}
        files[f"{name}.yaml"] = yaml.safe_dump(content, sort_keys=False)
    return files | {"submission.yaml": yaml.safe_dump_all(documents, sort_keys=False)}


def _column(
    name: str, values: Sequence[float | str], qualifiers: Sequence[Any] = ()
) -> dict[str, Any]:
    cells = [
        {"value": "-" if isinstance(each, float) and not math.isfinite(each) else each}
        for each in values
    ]
    extra = {"qualifiers": [dict(each) for each in qualifiers]} if qualifiers else {}
    return {"header": {"name": name}, **extra, "values": cells}
