"""Lets a rerun notice that a remote file, which an earlier run skipped, has been repaired."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..processors.paths import read_start
from .search import SELECT
from .stages import OUTPUT

_READING = (SELECT, "fill")
"""The stages that save the totals of the datasets."""


def noticing_repairs(fingerprints: Mapping[str, str], stages: Path) -> dict[str, str]:
    """Return the fingerprints, with the server's time added to those of the skipped files.

    A sound copy has the size and the first bytes of one that is damaged further on.
    """
    skipped: set[str] = set()

    def collect(table: dict[str, Any]) -> dict[str, Any]:
        skipped.update(table.get("skipped_files", ()))
        return table

    for stage in _READING:
        for output in stages.glob(f"{stage}-*/{OUTPUT}"):
            json.loads(output.read_bytes(), object_hook=collect)
    return {
        path: f"{version}/{read_start(path).stamps}"
        if path in skipped and "://" in path
        else version
        for path, version in fingerprints.items()
    }
