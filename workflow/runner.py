"""Runs a search from its datasets to its run folder."""

import dataclasses
import functools
import json
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from ..processors.errors import InputError
from ..processors.paths import fingerprint
from . import executors
from .datasets import Dataset, load_datasets
from .executors import Execution, Pool
from .progress import console
from .recorded_jets import with_recorded_jets
from .roles import check_studies
from .run_folder import (
    PROVENANCE,
    REPORT,
    RESULTS,
    SETTINGS,
    SUMMARY,
    earlier_results,
    exclusive,
    files_below,
    publish,
    refuse_foreign,
    refuse_inputs,
)
from .search import DEMO_PRESET, STANDARD_PRESET, load_search
from .settings import SearchSettings, configured, override, to_toml
from .simulated_skims import check_headers
from .skipped_files import noticing_repairs
from .sources import source_hash
from .stages import PUBLIC, StageStore
from .validation import read_json
from .variations import check_variations, pair_variations


@dataclass(frozen=True)
class Request:
    """A run as the user asked for it. ``overrides`` are settings given as options."""

    search: str
    out: Path
    datasets: Path | None = None
    config: Path | None = None
    preset: str | None = None
    until: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    execution: Execution = field(default_factory=Execution)
    unblind: bool = False
    """Show collision data in the signal region, which no config file can ask for."""


def run_search(request: Request, shared: Callable[[], Pool] | None = None) -> None:
    """Check the request, run the stages that have changed, and publish their outputs.

    Several searches can take the ``shared`` workers of one :func:`.executors.on_demand`.
    """
    search = load_search(request.search)
    preset = request.preset or (STANDARD_PRESET if request.datasets else DEMO_PRESET)
    stated = configured(search.preset(preset).settings, request.config)
    settings = _with_options(stated, request)
    stages = search.chosen_stages(request.until, settings.studies)
    refuse_foreign(request.out, [REPORT, RESULTS, SETTINGS, PROVENANCE], request.search)
    _refuse_lesser_run(request, preset, settings)
    check_variations(search, settings, ())  # Before any simulation.
    datasets = pair_variations(load_datasets(_datasets_file(request, preset, settings)))
    if request.datasets:
        settings = with_recorded_jets(settings, datasets)
    settings_file = _settings_file(request, stated, settings)
    search.check(settings, [each for each in datasets if each.is_nominal])
    check_variations(search, settings, datasets)
    check_studies(search, stages, datasets)
    if request.datasets:
        check_headers(search, settings, datasets)
    seen = {path: fingerprint(path) for each in datasets for path, _ in each.files}
    versions = noticing_repairs(seen, request.out / "stages")
    fingerprints = {each.name: [versions[path] for path, _ in each.files] for each in datasets}
    for stage in stages:  # Read now, so that an edit during the run is not taken for what ran.
        source_hash(stage.module)

    workers = nullcontext(shared) if shared else executors.on_demand(request.execution)
    with exclusive(request.out), workers as pool:
        store = StageStore(request.out / "stages", settings, datasets, fingerprints)
        files: dict[str, Path | str] = {
            SETTINGS: settings_file,
            PROVENANCE: _provenance(request, preset, datasets),
        }
        for stage in stages:
            store.ensure(stage, lambda: dataclasses.replace(pool(), fingerprints=seen))
            files |= files_below(store.finished[stage.name] / PUBLIC)
        is_whole = stages == search.chosen_stages(None, settings.studies)
        if not is_whole and earlier_results(request.out, request.search) - files.keys():
            console.print(
                f"{request.out} keeps the results of an earlier run, which went further. These "
                "stages are cached, and a run without --until will replace those results."
            )
            return
        publish(request.out, files, request.search)
    if SUMMARY in files:
        print((request.out / SUMMARY).read_text(encoding="utf-8"))  # noqa: T201
    console.print(f"Wrote {request.out / REPORT if REPORT in files else request.out}")


def _with_options(stated: SearchSettings, request: Request) -> SearchSettings:
    """Unblind, or read only a part, if this very run asks: a config may be an old run's copy."""
    options = {"unblind": request.unblind, "trial": None, **request.overrides}
    for key, option in {"unblind": "--unblind", "trial": "--max-chunks"}.items():
        if getattr(stated, key) and not options[key]:
            console.print(f"{request.config}: {key} is ignored, since only {option} sets it.")
    return override(stated, options, "The command line")


def _refuse_lesser_run(request: Request, preset: str, settings: SearchSettings) -> None:
    """Raise if a trial, or a demo for want of --datasets, would replace a real run's results."""
    if not (request.out / RESULTS).exists() or not (request.out / PROVENANCE).exists():
        return
    earlier = read_json(request.out / PROVENANCE)
    was_demo = earlier["preset"] == DEMO_PRESET and "datasets" not in earlier.get("given", ())
    if settings.trial and not read_json(request.out / RESULTS).get("trial") and not was_demo:
        lesser = "a trial"
    elif preset == DEMO_PRESET and not request.datasets and not was_demo:
        lesser = "a run on the demo's samples"
    else:
        return
    raise InputError(
        f"{request.out} holds the results of a full run, which {lesser} would replace. Choose "
        "another --out."
    )


def _settings_file(request: Request, stated: SearchSettings, used: SearchSettings) -> Path | str:
    """Return the run's settings.toml. If that is also its config, it must stay as it is."""
    earlier = request.out / SETTINGS
    if request.config is None or not earlier.exists():
        return to_toml(used)
    if request.config.samefile(earlier) and stated.model_dump() == used.model_dump():
        return earlier
    refuse_inputs(request.out, [request.config], request.search)
    return to_toml(used)


def _datasets_file(request: Request, preset: str, settings: SearchSettings) -> Path:
    """Without the user's datasets, take the embedded ones, or simulate the preset's samples."""
    if request.datasets:
        return request.datasets
    search = load_search(request.search)
    own, nominal = search.simulation(preset, settings), search.simulation(preset)
    embedded = search.demo_datasets if preset == DEMO_PRESET else None
    if embedded and own == nominal:
        return embedded
    from .embedded import complete_embedded  # noqa: PLC0415
    from .simulate import Order, simulate  # noqa: PLC0415

    folder = request.out / "samples"
    order = Order(request.search, folder, preset, config=request.config, studies=settings.studies)
    if embedded and own.collider == nominal.collider:
        return complete_embedded(embedded, nominal, own, order, request.execution)
    return simulate(order, request.execution)


@functools.cache
def _versions() -> dict[str, str]:
    required = {re.split(r"[^\w-]", each)[0] for each in metadata.requires("rarefind") or ()}
    return {
        name: installed.version
        for name in sorted({"rarefind", *required})
        for installed in metadata.distributions(name=name)
    }


def _provenance(request: Request, preset: str, datasets: Sequence[Dataset]) -> str:
    content = {
        "search": request.search,
        "preset": preset,
        "given": [name for name in ("datasets", "config", "overrides") if getattr(request, name)],
        "python": platform.python_version(),
        "packages": _versions(),
        "datasets": [dataclasses.asdict(dataset) for dataset in datasets],
    }
    return json.dumps(content, indent=1)
