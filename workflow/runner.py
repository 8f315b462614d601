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
from .datasets import Dataset, in_one_era, load_datasets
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
from .search import DEMO_PRESET, STANDARD_PRESET, Stage, load_search, stages_until
from .settings import RunSettings, SearchSettings, configured, override, to_toml
from .simulated_skims import check_headers
from .skipped_files import noticing_repairs
from .sources import source_hash
from .stages import PUBLIC, StageStore
from .validation import read_json
from .variations import check_variations, pair_variations

OPTIONS = "The command line"
"""Where a wrong option is said to stand."""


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


@dataclass(frozen=True)
class Plan:
    """A request that has passed its checks."""

    settings: RunSettings
    datasets: Sequence[Dataset]
    stages: Sequence[Stage]
    """All of the search, wherever the request stops."""
    settings_file: Path | str
    origin: Mapping[str, str | None]
    """What provenance.json says of the search besides its name."""


def option_settings(
    execution: Execution,
    seed: int | None = None,
    device: str | None = None,
    max_chunks: int | None = None,
    studies: Sequence[str] | None = None,
    *,
    skip_bad_files: bool = False,
) -> dict[str, Any]:
    """Return the ``overrides`` of a request with these options."""
    trial = {"chunks": max_chunks, "chunk_size": execution.fixed_chunk_size}
    given = {
        "seed": seed,
        "device": device,
        "studies": studies,
        "skip_bad_files": skip_bad_files or None,
        "trial": None if max_chunks is None else trial,
    }
    return {key: value for key, value in given.items() if value is not None}


def run_search(request: Request, shared: Callable[[], Pool] | None = None) -> None:
    """Check the request for an installed search, and carry it out.

    Several searches can take the ``shared`` workers of one :func:`.executors.on_demand`.
    """
    search = load_search(request.search)
    preset = request.preset or (STANDARD_PRESET if request.datasets else DEMO_PRESET)
    stated = configured(search.preset(preset).settings, request.config)
    settings = override(stated, options_in_force(request, stated, request.config), OPTIONS)
    stages = search.chosen_stages(request.until, settings.studies)
    check_folder(request, settings, is_demo=preset == DEMO_PRESET and not request.datasets)
    check_variations(search, settings, ())  # Before any simulation.
    datasets = pair_variations(in_one_era(load_datasets(_datasets_file(request, preset, settings))))
    if request.datasets:
        settings = with_recorded_jets(settings, datasets)
    is_as_stated = stated.model_dump() == settings.model_dump()
    written = settings_file(request, to_toml(settings), [request.config], is_as_stated=is_as_stated)
    search.check(settings, [dataset for dataset in datasets if dataset.is_nominal])
    check_variations(search, settings, datasets)
    check_studies(search, stages, datasets)
    if request.datasets:
        check_headers(search, settings, datasets)
    all_stages = search.chosen_stages(None, settings.studies)
    carry_out(request, Plan(settings, datasets, all_stages, written, {"preset": preset}), shared)


def carry_out(request: Request, plan: Plan, shared: Callable[[], Pool] | None = None) -> None:
    """Run the stages that have changed, and publish their outputs."""
    datasets, stages = plan.datasets, stages_until(plan.stages, request.until)
    seen = {path: fingerprint(path) for dataset in datasets for path, _ in dataset.files}
    versions = noticing_repairs(seen, request.out / "stages")
    fingerprints = {
        dataset.name: [versions[path] for path, _ in dataset.files] for dataset in datasets
    }
    for stage in stages:  # Read now, so that an edit during the run is not taken for what ran.
        source_hash(stage.module)

    workers = nullcontext(shared) if shared else executors.on_demand(request.execution)
    with exclusive(request.out), workers as pool:
        store = StageStore(request.out / "stages", plan.settings, datasets, fingerprints)
        files = {SETTINGS: plan.settings_file, PROVENANCE: _provenance(request, plan)}
        for stage in stages:
            store.ensure(stage, lambda: dataclasses.replace(pool(), fingerprints=seen))
            files |= files_below(store.finished[stage.name] / PUBLIC)
        is_whole = len(stages) == len(plan.stages)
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


def options_in_force(request: Request, stated: RunSettings, config: object) -> dict[str, Any]:
    """Unblind, or read only a part, if this very run asks: a config may be an old run's copy."""
    options = {"unblind": request.unblind, "trial": None, **request.overrides}
    for key, option in {"unblind": "--unblind", "trial": "--max-chunks"}.items():
        if getattr(stated, key) and not options[key]:
            console.print(f"{config}: {key} is ignored, since only {option} sets it.")
    return options


def check_folder(request: Request, settings: RunSettings, *, is_demo: bool) -> None:
    """Raise if the run would replace another's files, or a trial or a demo a real run's results."""
    refuse_foreign(request.out, [REPORT, RESULTS, SETTINGS, PROVENANCE], request.search)
    if not (request.out / RESULTS).exists() or not (request.out / PROVENANCE).exists():
        return
    earlier = read_json(request.out / PROVENANCE)
    was_demo = earlier["preset"] == DEMO_PRESET and "datasets" not in earlier.get("given", ())
    if settings.trial and not read_json(request.out / RESULTS).get("trial") and not was_demo:
        lesser = "a trial"
    elif is_demo and not was_demo:
        lesser = "a run on the demo's samples"
    else:
        return
    raise InputError(
        f"{request.out} holds the results of a full run, which {lesser} would replace. Choose "
        "another --out."
    )


def settings_file(
    request: Request, text: str, configs: Sequence[Path | None], *, is_as_stated: bool
) -> Path | str:
    """Return the run's settings.toml. If that is also its only config, it must stay as it is."""
    earlier, given = request.out / SETTINGS, [path for path in configs if path]
    if not given or not earlier.exists():
        return text
    if is_as_stated and all(map(earlier.samefile, given)):
        return earlier
    refuse_inputs(request.out, given, request.search)
    return text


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


def _provenance(request: Request, plan: Plan) -> str:
    content = {
        "search": request.search,
        **plan.origin,
        "given": [name for name in ("datasets", "config", "overrides") if getattr(request, name)],
        "python": platform.python_version(),
        "packages": _versions(),
        "datasets": [dataclasses.asdict(dataset) for dataset in plan.datasets],
    }
    return json.dumps(content, indent=1)
