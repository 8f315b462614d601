"""``rarefind limit``: a limit on any HistFactory workspace."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..processors.errors import InputError
from ..stats import limits
from ..stats.bayes import Uncertainties, workspace_limit
from ..stats.errors import StatsError
from ..stats.likelihood import Likelihood
from ..stats.posterior import Smearing
from ..stats.profile import Profile
from ..stats.results import UpperLimit
from ..stats.sizes import MAX_TOYS
from ..stats.toys import Toys
from ..stats.workspaces import apply_patch
from . import executors
from .executors import Execution, Pool
from .limit_files import WORKSPACE
from .limit_results import Outcome, describe, numbers
from .progress import console, track
from .run_folder import PROVENANCE, REPORT, RESULTS, refuse_foreign
from .validation import read_json

_TYPICAL_TOY_ROUNDS = 26
"""About a dozen points with two hypotheses each, and the discovery test: for the progress bar."""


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
        if (out / PROVENANCE).exists():
            raise InputError(f"{out} holds the results of a search. Choose another --out.")
        refuse_foreign(out, [REPORT, RESULTS, WORKSPACE])
    likelihoods = [_load(path, source) for path in source.workspaces]
    if test.method == "auto":
        few = limits.effective_background(Profile(likelihoods[0])) < limits.MIN_ASYMPTOTIC_EVENTS
        test = dataclasses.replace(test, method="toys" if few else "cls")
    if test.method != "toys" and not out:
        execution = Execution("iterative")
    with executors.start(execution) as pool:
        with _blaming(source.workspaces[0]):
            outcome = (
                _bayesian(likelihoods, test)
                if test.method == "bayes"
                else _cls(likelihoods[0], test, pool)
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


def _load(path: Path, source: Source) -> Likelihood:
    workspace = read_json(path)
    if not isinstance(workspace, dict):
        raise InputError(
            f"{path}: this is not a HistFactory workspace. A patch goes after --patch."
        )
    patches = {patch: read_json(patch) for patch in source.patches}
    if source.patch_name and not any(isinstance(each, dict) for each in patches.values()):
        raise InputError("--patch-name picks from a patch set, but no --patch is one.")
    for patch, content in patches.items():
        with _blaming(patch):
            workspace = apply_patch(workspace, content, source.patch_name)
    with _blaming(path):
        return Likelihood(workspace, measurement=source.measurement)


def _cls(likelihood: Likelihood, test: Test, pool: Pool) -> Outcome:
    if test.method == "toys":
        count = test.toys or Toys.count
        with track("toys", _TYPICAL_TOY_ROUNDS * count) as advance:
            toys = Toys(count, test.seed, pool.executor, advance)
            limit = limits.upper_limit(likelihood, level=test.level, method="toys", toys=toys)
            found = limits.discovery(likelihood, method="toys", toys=toys)
    else:
        limit, found = (
            limits.upper_limit(likelihood, level=test.level),
            limits.discovery(likelihood),
        )
    discovery = dataclasses.asdict(found) | {"significance": numbers([found.significance])[0]}
    return Outcome(likelihood, limit, describe(limit) | {"discovery": discovery})


def _bayesian(likelihoods: Sequence[Likelihood], test: Test) -> Outcome:
    found = workspace_limit(
        *likelihoods, level=test.level, uncertainties=test.uncertainties, seed=test.seed
    )
    notes = tuple(likelihoods[found.chosen].notes)
    limit = UpperLimit(found.observed, found.expected or (), test.level, "bayes", notes=notes)
    content = describe(limit) | {"unsmeared": found.unsmeared, "by_fit": found.by_fit}
    return Outcome(likelihoods[found.chosen], limit, content, found)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except StatsError as error:
        raise StatsError(f"{path}: {error}") from None
