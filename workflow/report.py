"""What the report stage of every search writes."""

import json
from collections.abc import Mapping
from typing import Any

from .page import Page, Table, render
from .run_folder import REPORT, RESULTS, SUMMARY
from .stages import Run
from .wording import ABSENT, scientific


def write_report(stage: Run[Any], page: Page, results: Mapping[str, Any]) -> None:
    """Write the page, its headline and results.json."""
    texts = {
        RESULTS: json.dumps(results, indent=1),
        SUMMARY: "\n".join(page.summary),
        REPORT: render(page),
    }
    for name, text in texts.items():
        (stage.public / name).write_text(text, encoding="utf-8")


def dataset_results(stage: Run[Any]) -> dict[str, Any]:
    """Return the ``datasets`` of results.json, for a stage that comes after ``select``."""
    totals = stage.load("select")
    return {
        each.name: {
            "process": each.process,
            "is_data": each.is_data,
            "xsec": each.xsec,
            **totals[each.name],
        }
        for each in stage.datasets
    }


def dataset_table(results: Mapping[str, Any]) -> Table:
    """Return the size and normalisation of each dataset."""
    rows = [
        [
            name,
            each["process"],
            f"{each['events']:,}",
            f"{each['entries']:,}",
            f"{each['sum_weights']:,.6g}",
            scientific(each["xsec"], digits=4) if each["xsec"] else ABSENT,
        ]
        for name, each in results["datasets"].items()
    ]
    header = ["Dataset", "Process", "Events", "Stored", "Sum of weights", "Cross-section [pb]"]
    return Table("Datasets, with their cross-sections as listed", header, rows)
