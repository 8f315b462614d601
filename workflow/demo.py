"""``rarefind demo``: every search on its embedded data, and a page that links their reports."""

from pathlib import Path

from ..processors.errors import InputError
from .executors import Execution, on_demand
from .page import Page, Section, render
from .progress import console
from .run_folder import PROVENANCE, REPORT, SUMMARY, exclusive, publish, refuse_foreign
from .runner import Request, run_search
from .search import DEMO_PRESET, installed_searches, load_search
from .validation import read_json


def run_demo(out: Path, execution: Execution) -> None:
    """Write a run folder for each search, and the index page."""
    refuse_foreign(out, [REPORT], "demo")
    for name in installed_searches():
        _refuse_real_run(out / name)
    with exclusive(out), on_demand(execution) as pool:
        sections = []
        for name in installed_searches():
            title = load_search(name).title
            console.rule(title)
            run_search(Request(name, out / name, execution=execution), pool)
            summary = (out / name / SUMMARY).read_text(encoding="utf-8").splitlines()
            sections.append(Section(title, summary, link=f"{name}/{REPORT}"))
        note = "These runs use small samples, so they fall short of the documented figures."
        publish(out, {REPORT: render(Page("rarefind demo", [note], sections))}, "demo")
    console.print(f"Open {out / REPORT}")


def _refuse_real_run(folder: Path) -> None:
    # A search's default folder is also the demo's.
    if not (folder / PROVENANCE).exists():
        return
    provenance = read_json(folder / PROVENANCE)
    if provenance.get("preset") != DEMO_PRESET or provenance.get("given"):
        raise InputError(
            f"{folder} holds a run with your own files or settings, which the demo would replace. "
            "Move it, or choose another --out."
        )
