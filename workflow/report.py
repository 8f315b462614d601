"""What the report stage of every search writes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .page import Page, Section, Table, render
from .run_folder import REPORT, RESULTS, SUMMARY
from .search import SELECT
from .stages import Run
from .wording import ABSENT, scientific


def write_report(
    stage: Run[Any], page: Page, results: Mapping[str, Any], totals: Mapping[str, Any] | None = None
) -> None:
    """Write the page, its headline and results.json, which has null in place of NaN.

    ``totals`` say what was read of each dataset. By default they are those that ``select`` saved.
    """
    if totals is None and SELECT in stage.inputs:
        totals = stage.load(SELECT)
    if totals is not None:
        page, results = _with_losses(totals, page, results)
    finite = json.loads(json.dumps(results), parse_constant=lambda _: None)
    texts = {
        RESULTS: json.dumps(finite, indent=1),
        SUMMARY: "\n".join(page.summary),
        REPORT: render(page),
    }
    for name, text in texts.items():
        (stage.public / name).write_text(text, encoding="utf-8")


def dataset_results(stage: Run[Any], totals: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the ``datasets`` of results.json, for a stage that comes after ``select``."""
    totals = stage.load(SELECT) if totals is None else totals
    return {
        each.name: {
            "process": each.process,
            "is_data": each.is_data,
            "xsec": each.xsec,
            **({"era": each.era} if each.era else {}),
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


def variation_table(changes: Mapping[str, Mapping[str, Sequence[float]]], caption: str) -> Table:
    """Return the relative changes, up and down, of some yields by source."""
    sources = list(next(iter(changes.values())))
    rows = [
        [source, *(" / ".join(f"{side:+.2%}" for side in own[source]) for own in changes.values())]
        for source in sources
    ]
    return Table(caption, ["Variation, up / down", *changes], rows)


def _with_losses(
    totals: Mapping[str, Any], page: Page, results: Mapping[str, Any]
) -> tuple[Page, Mapping[str, Any]]:
    """Say before all else what was not read, and list the collision events that were removed."""
    skipped = [
        {"dataset": name, "file": path, "reason": reason}
        for name, each in totals.items()
        for path, reason in each["skipped_files"].items()
    ]
    partial = [name for name, each in totals.items() if each["is_trial"]]
    notices, tables = [], []
    if partial:
        notices.append(
            f"Trial run: {len(partial)} of {len(totals)} datasets were read only in part. Yields "
            "are scaled to the whole, but the error bars of any data are those of a full run."
        )
    if skipped:
        notices.append(
            f"Unreadable files skipped: {len(skipped)}. Their datasets are normalised to the "
            "events that were read."
        )
        rows = [[each["dataset"], each["reason"]] for each in skipped]
        tables.append(Table("Skipped files", ["Dataset", "File and cause"], rows))
    if removed := [
        [name, *(f"{each[key]:,}" for key in ("entries", "rejected", "duplicates"))]
        for name, each in totals.items()
        if each["rejected"] or each["duplicates"]
    ]:
        header = ["Dataset", "Events", "Failing the mask, triggers or flags", "Duplicates"]
        tables.append(Table("Collision events removed", header, removed))
    sections = (
        [*page.sections, Section("Events left out", tables=tables)] if tables else page.sections
    )
    losses = {"trial": bool(partial), "skipped_files": skipped}
    return Page(page.title, [*notices, *page.summary], sections), {**results, **losses}
