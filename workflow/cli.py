"""The ``rarefind`` command. Each command imports what it needs, so that ``--help`` is quick."""

# ruff: noqa: PLC0415, T201

import io
import shlex
import sys
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from ..models.errors import TrainingError
from ..processors.errors import DISK_FULL, InputError
from ..stats.errors import StatsError
from .options import (
    CHUNK_SIZE,
    ChunkSize,
    Config,
    Datasets,
    DeviceChoice,
    ExecutorChoice,
    MaxChunks,
    OutFolder,
    Scheduler,
    Seed,
    SkipBadFiles,
    Unblind,
    Until,
    Workers,
)
from .startup import tune_process

USER_ERROR = 2
INTERRUPTED = 130
"""The exit code into which Typer turns Ctrl-C."""
_OWN_SEARCH = "Your own search"

app = Typer(
    help="From particle-physics event files to a limit with one command.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(*, out: OutFolder = Path("results"), workers: Workers = None) -> None:
    """Run every search on its embedded data."""
    from .demo import run_demo
    from .executors import Execution

    run_demo(out, Execution(workers=workers))


@app.command(rich_help_panel=_OWN_SEARCH)
def new(file: Annotated[Path, Argument(metavar="FILE.toml", help="The file to write.")]) -> None:
    """Write a commented search that runs as it is, as a start for your own."""
    from .analysis.running.example import write_example

    write_example(file)
    print(f"Wrote {file}. Run it with: rarefind run {shlex.quote(str(file))}", file=sys.stderr)


@app.command(rich_help_panel=_OWN_SEARCH)
def run(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The declared search.")],
    *,
    datasets: Datasets = None,
    config: Config = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The output folder; by default results/FILE.")
    ] = None,
    seed: Seed = None,
    until: Until = None,
    device: DeviceChoice = None,
    unblind: Unblind = False,
    skip_bad_files: SkipBadFiles = False,
    max_chunks: MaxChunks = None,
    preset: Annotated[str | None, Option(hidden=True)] = None,
    study: Annotated[list[str] | None, Option(hidden=True)] = None,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = None,
) -> None:
    """Run the search that a file declares."""
    from .analysis.running.command import default_folder, run_declared
    from .executors import Execution
    from .runner import Request, option_settings

    execution = Execution(executor, workers, scheduler, chunk_size)
    overrides = option_settings(
        execution, seed, device, max_chunks, study, skip_bad_files=skip_bad_files
    )
    out = out or default_folder(file)
    run_declared(
        Request("run", out, datasets, config, preset, until, overrides, execution, unblind), file
    )


@app.command(rich_help_panel=_OWN_SEARCH)
def inspect(
    file: Annotated[str, Argument(metavar="FILE[:TREE]", help="A ROOT or Parquet file.")],
    *,
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Its [files] says how the file is read.")
    ] = None,
    match: Annotated[str, Option(metavar="TEXT", help="Only the names that contain this.")] = "",
) -> None:
    """List a file's objects, collections and flags, as expressions spell them."""
    from .inspection import describe_file

    print(describe_file(file, config, match))


def _search_command(name: str) -> Callable[..., None]:
    def search(
        *,
        datasets: Datasets = None,
        config: Config = None,
        preset: Annotated[
            str | None,
            Option(help="demo, standard or paper; by default standard with --datasets, else demo."),
        ] = None,
        out: OutFolder = Path("results") / name,
        seed: Seed = None,
        until: Until = None,
        study: Annotated[
            list[str] | None, Option(metavar="NAME", help="Also run this study; repeatable.")
        ] = None,
        device: DeviceChoice = None,
        unblind: Unblind = False,
        skip_bad_files: SkipBadFiles = False,
        max_chunks: MaxChunks = None,
        executor: ExecutorChoice = None,
        workers: Workers = None,
        scheduler: Scheduler = None,
        chunk_size: ChunkSize = CHUNK_SIZE,
    ) -> None:
        from .executors import Execution
        from .runner import Request, option_settings, run_search

        execution = Execution(executor, workers, scheduler, chunk_size)
        overrides = option_settings(
            execution, seed, device, max_chunks, study, skip_bad_files=skip_bad_files
        )
        run_search(
            Request(name, out, datasets, config, preset, until, overrides, execution, unblind)
        )

    return search


for _name in sorted(entry_points(group="rarefind.analyses").names):
    app.command(_name, help=f"Run the {_name} search.", rich_help_panel="Searches")(
        _search_command(_name)
    )


@app.command()
def simulate(
    search: Annotated[str, Argument(help="An installed search, or a FILE.toml with samples.")],
    *,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The output folder; for a file by default where `run` looks."),
    ] = None,
    preset: Annotated[
        str,
        Option(help="The sample sizes: demo, standard (by default) or paper.", show_default=False),
    ] = "",
    config: Config = None,
    study: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also this study's samples; repeatable.")
    ] = None,
    samples: Annotated[str, Option(metavar="A,B", help="Only these samples.")] = "",
    events: Annotated[int | None, Option(min=1, help="Events for each sample.")] = None,
    lhe: Annotated[
        Path | None, Option(metavar="FILE", help="The hard process of one sample.")
    ] = None,
    seed: Annotated[int, Option(help="Another seed gives independent events.")] = 0,
    keep_delphes: Annotated[
        bool, Option("--keep-delphes", help="Also keep stock Delphes files, at 75 kB an event.")
    ] = False,
    form_factors: Annotated[
        Path | None, Option(metavar="FILE.csv", help="d-radiative: the signal's F_V and F_A.")
    ] = None,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Simulate a search's samples: generator and detector. A rerun resumes."""
    from . import simulate as command
    from .executors import Execution

    names = tuple(samples.replace(",", " ").split())
    choices = (names, events, lhe, seed, keep_delphes, form_factors, config, tuple(study or ()))
    execution = Execution(executor, workers, scheduler)
    if search.lower().endswith(".toml"):
        from .analysis.running.command import default_folder
        from .analysis.running.events import SAMPLES
        from .analysis.running.simulate import simulate_declared

        out = out or default_folder(search) / SAMPLES
        simulate_declared(command.Order(search, out, preset, *choices), execution)
    elif out is None:
        raise InputError("Name the folder for the samples with --out.")
    else:
        command.simulate(command.Order(search, out, preset or "standard", *choices), execution)


@app.command()
def skim(
    *,
    datasets: Annotated[Path, Option(metavar="FILE.json", help="The files to skim.")],
    out: OutFolder,
    config: Config = None,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = CHUNK_SIZE,
) -> None:
    """Store event files as skims, which are smaller and faster and give the same results."""
    from .executors import Execution
    from .skimming import skim_datasets

    execution = Execution(executor, workers, scheduler, chunk_size)
    listing = skim_datasets(datasets, out, execution, config)
    print(f"Wrote {listing}", file=sys.stderr)


@app.command()
def features(
    files: Annotated[list[str], Argument(help="Event files or skims.")],
    *,
    out: Annotated[Path, Option(metavar="JETS.parquet", help="The table to write.")],
    config: Config = None,
    truth: Annotated[bool, Option("--truth", help="Add the truth labels.")] = False,
    images: Annotated[bool, Option("--images", help="Add the flattened jet images.")] = False,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = CHUNK_SIZE,
) -> None:
    """Write the substructure observables of each selected jet."""
    from .executors import Execution
    from .features import feature_processor, write_features

    processor = feature_processor(config, truth=truth)
    execution = Execution(executor, workers, scheduler, chunk_size)
    jets = write_features(files, out, processor, execution, images=images)
    print(f"Wrote {jets:,} jets to {out}", file=sys.stderr)


@app.command()
def apply(
    run: Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")],
    files: Annotated[list[str], Argument(help="Event files or skims; they need no truth.")],
    *,
    out: Annotated[Path, Option(metavar="SCORES.parquet", help="The table to write.")],
    config: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Changes how the files are read.")
    ] = None,
    mix_detectors: Annotated[
        bool, Option("--mix-detectors", help="Score files of another format or detector.")
    ] = False,
    unblind: Annotated[
        bool, Option("--unblind", help="Also write a blind run's signal region.")
    ] = False,
    era: Annotated[
        str | None, Option(metavar="NAME", help="The era of files that a declared run lacks.")
    ] = None,
    simulation: Annotated[
        bool, Option("--simulation", help="Files that a declared run lacks are simulated.")
    ] = False,
    device: DeviceChoice = None,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    chunk_size: ChunkSize = CHUNK_SIZE,
) -> None:
    """Score new files with the cuts and the models of a finished run."""
    from .apply import apply_run
    from .executors import Execution

    execution = Execution(executor, workers, scheduler, chunk_size)
    rows = apply_run(
        run,
        files,
        out,
        execution,
        device,
        config=config,
        mix_detectors=mix_detectors,
        unblind=unblind,
        era=era,
        simulation=simulation,
    )
    print(f"Wrote {rows:,} rows to {out}", file=sys.stderr)


@app.command()
def export(
    run: Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")],
    *,
    out: OutFolder,
) -> None:
    """Write a run's networks as ONNX files, each checked against PyTorch."""
    from .export import export_run

    export_run(run, out)


@app.command()
def svfit(
    events: Annotated[str, Argument(help="A CSV file of tau pairs, or a NanoAOD file.")],
    *,
    out: Annotated[Path, Option(metavar="MASSES.csv", help="The table to write.")],
    kappa: Annotated[float, Option(help="The penalty on large masses; 0 for none.")] = 6.0,
    config: Config = None,
) -> None:
    """Reconstruct di-tau masses with SVfit."""
    from .svfit import write_masses

    rows, valid = write_masses(events, out, kappa, config)
    print(f"Wrote {rows:,} pairs to {out}; {rows - valid:,} are not valid", file=sys.stderr)


@app.command()
def limit(
    workspace: Annotated[Path, Argument(help="A HistFactory workspace in pyhf's JSON.")],
    *,
    method: Annotated[
        Literal["auto", "cls", "toys", "bayes"],
        Option(
            help="Asymptotic CLs (cls), CLs with toys, or a Bayesian scan with a flat prior. "
            "auto takes toys where the events are too few for the formulae."
        ),
    ] = "auto",
    cl: Annotated[float, Option(help="The confidence level.")] = 0.95,
    patch: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A JSON patch or a patch set; repeatable.")
    ] = None,
    patch_name: Annotated[str | None, Option(help="The patch to take from a patch set.")] = None,
    measurement: Annotated[str | None, Option(help="By default the first.")] = None,
    toys: Annotated[
        int | None,
        Option(min=100, help="For each hypothesis; by default 10,000, or fewer in a large model."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the toys.")] = 0,
    smear: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FRACTION", help="bayes: an uncertainty that the workspace lacks."),
    ] = None,
    smearing: Annotated[
        Literal["gaussian", "lognormal"], Option(help="bayes: its form.")
    ] = "gaussian",
    alternative: Annotated[
        list[Path] | None, Option(metavar="FILE", help="bayes: another fit; the weakest is kept.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a report with fit diagnostics.")
    ] = None,
    executor: ExecutorChoice = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Set an upper limit on the parameter of interest of any workspace."""
    from . import limit as command
    from .executors import Execution

    source = command.Source([workspace, *(alternative or ())], patch or (), patch_name, measurement)
    test = command.Test(method, cl, toys, seed, command.parse_smearing(smear or (), smearing))
    print(
        command.run_limit(source, test, out, Execution(executor, workers, scheduler), as_json=json)
    )


@app.command()
def config(
    search: Annotated[str, Argument(help="The search whose settings to print.")],
    *,
    preset: Annotated[str, Option(help="demo, standard or paper.")] = "standard",
) -> None:
    """Print a search's default settings as commented TOML."""
    from .search import load_search
    from .settings import to_toml

    print(to_toml(load_search(search).preset(preset).settings), end="")


def main() -> None:
    """Run the command line; a user's mistake ends with its message and exit code 2."""
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Results hold Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="rarefind")
    except Exception as error:
        if full := _full_disk(error):
            message = f"Cannot write ({full}). Free some space, and run the command again."
        elif isinstance(error, InputError | TrainingError | StatsError | OSError):
            message = str(error)
        else:
            raise
        print(f"rarefind: {message}", file=sys.stderr)
        sys.exit(USER_ERROR)
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            print("rarefind: interrupted. Run the command again to go on.", file=sys.stderr)
        raise


def _full_disk(error: BaseException | None) -> OSError | None:
    """Find a full disk behind an error: a library may fail again as it closes its file."""
    if error is None or (isinstance(error, OSError) and error.errno in DISK_FULL):
        return error
    return _full_disk(error.__context__)
