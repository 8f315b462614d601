"""The files that publish a fit: a workspace for each point, and the HEPData submission."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ....processors.tasks import write_atomically
from ....stats.hepdata import BAND_NAMES, ScanTable, scan_submission
from ....stats.workspaces import Spec
from ...blind_workspaces import marked
from ...limit_files import HEPDATA
from ...limit_results import METHODS
from ..reporting.names import distinct, file_stem
from .model.workspace import with_poi_range
from .results import MEDIAN, FitResult, PointLimit
from .scan import by_process, scanned_parameters

WORKSPACES = "workspaces"
_PLAIN_NAME = re.compile(r"\w[\w.+-]{0,199}", re.ASCII)
_ROOM = 3
"""The POI's bound over the weakest limit. Much further out, pyhf's CLs becomes 0 / 0."""


def published(workspace: Spec, point: PointLimit, *, observed: bool) -> Spec:
    """Return the workspace with a range of the POI around its limits, and marked if it is blind."""
    limits = [limit / (point.xsec or 1) for limit in (point.observed, *point.expected) if limit]
    if limits and (median := point.expected[MEDIAN]):
        workspace = with_poi_range(workspace, median / (point.xsec or 1) / 100, _ROOM * max(limits))
    return marked(workspace, blind=not observed)


def write_files(folder: Path, result: FitResult, workspaces: Mapping[str, Spec]) -> None:
    """Write the workspaces and the HEPData submission, and tell each point its ``workspace``."""
    stems = distinct(n if _PLAIN_NAME.fullmatch(n) else file_stem(n) for n in workspaces)
    by_file = {}
    for (name, workspace), stem in zip(workspaces.items(), stems, strict=True):
        by_file[f"{stem}.json"] = workspace
        result.limits[name].workspace = path = f"{WORKSPACES}/{stem}.json"
        write_atomically(folder / path, json.dumps(workspace, indent=1))
    families = by_process({name: p for name, p in result.limits.items() if p.method})
    names = distinct(f"limits_{file_stem(process)[:40]}" for process in families)
    tables = [_table(process, points, result.level) for process, points in families.items()]
    if tables:
        for name, text in scan_submission(dict(zip(names, tables, strict=True)), by_file).items():
            write_atomically(folder / HEPDATA / name, text)


def _table(process: str, points: Mapping[str, PointLimit], level: float) -> ScanTable:
    rows = list(points.values())
    coordinates = {n: [row.parameters[n] for row in rows] for n in scanned_parameters(points)}
    columns = {
        "observed": [row.observed for row in rows],
        **{name: [row.expected[band] for row in rows] for band, name in enumerate(BAND_NAMES)},
        "theory": [row.xsec for row in rows],
    }
    methods = " or ".join(sorted({METHODS[row.method] for row in rows if row.method}))
    return ScanTable(
        f"Upper limits on {process} ({methods}).",
        coordinates or {"signal": list(points)},
        {name: values for name, values in columns.items() if any(values)},
        rows[0].unit,
        level,
    )
