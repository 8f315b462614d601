"""``rarefind limit``: a limit on any HistFactory workspace."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..processors.errors import InputError
from ..stats import limits
from ..stats.bayes import Uncertainties, workspace_limit
from ..stats.errors import StatsError
from ..stats.likelihood import Likelihood
from ..stats.poisson import is_fractional
from ..stats.posterior import Smearing
from ..stats.profile import Profile
from ..stats.results import UpperLimit, missing_bands
from ..stats.sizes import MAX_TOYS
from ..stats.toys import Toys, default_count
from ..stats.workspaces import apply_patch
from . import executors
from .blind_workspaces import MARK, holds_asimov_data, is_marked, measurement_names
from .executors import Execution, Pool
from .limit_files import WORKSPACE
from .limit_results import Outcome, describe, numbers
from .progress import console, track
from .run_folder import PROVENANCE, REPORT, RESULTS, refuse_foreign, refuse_inputs
from .validation import read_json

_TYPICAL_TOY_ROUNDS = 22
"""About ten points with two hypotheses each, and the discovery test: for the progress bar."""
_MARKED = (
    f"There is no observed limit: a blind run wrote this workspace, as the {MARK} in its "
    "measurement's name says, and its data are simulated. A run with --unblind writes the data, "
    "unless its fit fails to describe them."
)
_ASIMOV = (
    "There is no observed limit: the data are not whole numbers but the expected background "
    "(Asimov data) or pseudo-data, as in a blind analysis. Put the observed counts in their place."
)


@dataclass(frozen=True)
class Source:
    """A workspace and its alternatives, and what is applied to each."""

    workspaces: Sequence[Path]
    patches: Sequence[Path] = ()
    patch_name: str | None = None
    measurement: str | None = None


@dataclass(frozen=True)
class Test:
    """How the limit is set."""

    method: Literal["auto", "cls", "toys", "bayes"]
    level: float
    toys: int | None
    seed: int
    uncertainties: Uncertainties


def parse_smearing(options: Iterable[str], smearing: Smearing) -> Uncertainties:
    """Return the uncertainties that ``--smear`` gave, as in ``0.05`` or ``tracking=5%``."""
    relative = {}
    for option in options:
        name, _, size = (each.strip() for each in option.rpartition("="))
        if name in relative:
            raise InputError(f"--smear {option}: give each uncertainty a name of its own.")
        try:
            relative[name] = float(size.removesuffix("%")) / (100 if size.endswith("%") else 1)
        except ValueError:
            raise InputError(f"--smear {option}: write it as 0.05 or as tracking=0.05.") from None
    return Uncertainties(relative, smearing)


def run_limit(
    source: Source, test: Test, out: Path | None, execution: Execution, *, as_json: bool
) -> str:
    """Set the limit, write the report if there is a folder for it, and return the text to print."""
    limits.check_level(test.level)
    if test.toys and test.toys > MAX_TOYS:
        raise InputError(f"--toys {test.toys}: the limit is {MAX_TOYS:,} for each hypothesis.")
    if test.method != "bayes" and (test.uncertainties.relative or len(source.workspaces) > 1):
        raise InputError("--smear and --alternative need --method bayes.")
    if out:
        refuse_foreign(out, [REPORT, RESULTS, WORKSPACE, PROVENANCE], "limit")
        refuse_inputs(out, [*source.workspaces, *source.patches], "limit")
    likelihoods, reasons = zip(*(_load(path, source) for path in source.workspaces), strict=True)
    blind = next(filter(None, reasons), None)
    with _blaming(source.workspaces[0]):
        profile = None if test.method == "bayes" else Profile(likelihoods[0])
        toys = _choose_toys(profile, test) if profile else None
    if not toys and not out:
        execution = Execution("iterative")
    with executors.start(execution) as pool, _blaming(source.workspaces[0]):
        outcome = (
            _cls(profile, test.level, toys, pool, blind)
            if profile
            else _bayesian(likelihoods, test, blind)
        )
        outcome.content["poi"] = outcome.likelihood.config.poi_name
        for note in outcome.limit.notes:
            console.print(f"Note: {note}")
        if out:
            from .limit_report import write_report  # noqa: PLC0415 - matplotlib takes a second.

            write_report(pool, outcome, out)
            console.print(f"Wrote {out / REPORT}")
    printed = {key: value for key, value in outcome.content.items() if key != "scan"}
    return json.dumps(printed, indent=1) if as_json else "\n".join(outcome.lines)


def _load(path: Path, source: Source) -> tuple[Likelihood, str | None]:
    """Return the patched workspace's likelihood, and why it is blind if it is."""
    with _blaming(path):
        original = workspace = read_json(path)
        patches = {patch: read_json(patch) for patch in source.patches}
    if not isinstance(workspace, dict):
        raise InputError(
            f"{path}: this is not a HistFactory workspace. A patch goes after --patch."
        )
    if source.patch_name and not any(isinstance(each, dict) for each in patches.values()):
        raise InputError("--patch-name picks from a patch set, but no --patch is one.")
    for patch, content in patches.items():
        with _blaming(patch):
            workspace = apply_patch(workspace, content, source.patch_name)
    with _blaming(path):
        likelihood = _likelihood(workspace, source.measurement)
        return likelihood, _why_blind(original, workspace, likelihood, source)


def _likelihood(workspace: Mapping[str, Any], measurement: str | None) -> Likelihood:
    if measurement and measurement + MARK in measurement_names(workspace):
        measurement += MARK
    return Likelihood(workspace, measurement=measurement)


def _why_blind(
    original: Mapping[str, Any], patched: Mapping[str, Any], likelihood: Likelihood, source: Source
) -> str | None:
    """Return the reason. A blind workspace stays so unless a patch replaces all of its data."""
    before, after = original.get("observations") or [], patched["observations"]
    keeps_data = any(channel in before for channel in after)
    is_counted = not any(is_fractional(channel["data"]).any() for channel in after)
    if (is_marked(original) or is_marked(patched)) and (keeps_data or not is_counted):
        return _MARKED
    if holds_asimov_data(likelihood):
        return _ASIMOV
    if source.patches and keeps_data and not is_counted:
        with suppress(StatsError):  # Before its patch, a workspace may lack the signal.
            return _ASIMOV if holds_asimov_data(Likelihood(original)) else None
    return None


def _choose_toys(profile: Profile, test: Test) -> Toys | None:
    """Return the toys to draw, if any, and say why they are."""
    if test.method == "cls" or (test.method == "auto" and not limits.needs_toys(profile)):
        return None
    if test.method == "auto":
        console.print(
            f"The limit rests on about {limits.effective_background(profile):.2g} background "
            "events, too few for the asymptotic formulae (--method cls), so it is set with toys."
        )
    count = test.toys or default_count(profile.likelihood)
    console.print(f"Drawing {count:,} toys for each hypothesis; --toys sets their number.")
    return Toys(count, test.seed)


def _cls(
    profile: Profile, level: float, toys: Toys | None, pool: Pool, blind: str | None
) -> Outcome:
    method: limits.Choice = "toys" if toys else "asymptotic"
    with ExitStack() as stack:
        if toys:
            advance = stack.enter_context(track("toys", _TYPICAL_TOY_ROUNDS * toys.count))
            toys = dataclasses.replace(toys, executor=pool.executor, advance=advance)
        limit = _noting(limits.upper_limit(profile, level=level, method=method, toys=toys), blind)
        content = describe(limit, observed=not blind) | {"discovery": None}
        if not blind:
            excess = limits.discovery(profile, method=method, toys=toys)
            [significance] = numbers([excess.significance])
            content["discovery"] = dataclasses.asdict(excess) | {"significance": significance}
    return Outcome(profile.likelihood, limit, content)


def _bayesian(likelihoods: Sequence[Likelihood], test: Test, blind: str | None) -> Outcome:
    bayesian = workspace_limit(
        *likelihoods, level=test.level, uncertainties=test.uncertainties, seed=test.seed
    )
    chosen = likelihoods[bayesian.chosen]
    limit = UpperLimit(bayesian.observed, bayesian.expected or (), test.level, "bayes")
    limit = _noting(limit, *chosen.notes, *missing_bands(limit), blind)
    others = {"unsmeared": bayesian.unsmeared, "by_fit": bayesian.by_fit}
    content = describe(limit, observed=not blind) | (dict.fromkeys(others) if blind else others)
    return Outcome(chosen, limit, content, bayesian)


def _noting(limit: UpperLimit, *notes: str | None) -> UpperLimit:
    return dataclasses.replace(limit, notes=(*limit.notes, *filter(None, notes)))


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except StatsError as error:
        raise StatsError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(
            f"{path}: there is too little memory for it. Allow each process 4 GB, or merge bins."
        ) from None
