"""The files that publish a limit: its workspace and its HEPData submission."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..processors.tasks import write_atomically
from ..stats import hepdata
from ..stats.results import UpperLimit
from .blind_workspaces import marked

WORKSPACE, HEPDATA = "workspace.json", "hepdata"


def write_workspace(path: Path, workspace: Mapping[str, Any], *, observed: bool = True) -> None:
    """Write a workspace, which ``rarefind limit`` and pyhf can read.

    Unless its data were ``observed``, it is marked as blind.
    """
    write_atomically(path, json.dumps(marked(workspace, blind=not observed), indent=1))


def write_hepdata(
    folder: Path,
    limit: UpperLimit,
    workspace: Mapping[str, Any],
    *,
    quantity: str,
    unit: float = 1.0,
    observed: bool = True,
) -> None:
    """Write the folder of :func:`.hepdata.submission`."""
    workspace = marked(workspace, blind=not observed)
    files = hepdata.submission(limit, workspace, quantity=quantity, unit=unit, observed=observed)
    for name, text in files.items():
        write_atomically(folder / name, text)
