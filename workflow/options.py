"""The command-line options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

_PANEL = "Execution"

Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Settings to change.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The output folder.")]
ExecutorChoice = Annotated[
    Literal["iterative", "futures", "dask", "dask-awkward"] | None,
    Option(help="How to spread the work; by default futures.", rich_help_panel=_PANEL),
]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        help="Local processes, by default all cores; or those that a cluster will have.",
        rich_help_panel=_PANEL,
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A running Dask scheduler.", rich_help_panel=_PANEL)
]
ChunkSize = Annotated[
    int | None, Option(min=1, help="The most events in a task.", rich_help_panel=_PANEL)
]
CHUNK_SIZE = 20_000

Datasets = Annotated[Path | None, Option(metavar="FILE.json", help="The event files, by dataset.")]
Seed = Annotated[int | None, Option(help="Seeds the training.")]
Until = Annotated[str | None, Option(metavar="STAGE", help="Stop after this stage.")]
DeviceChoice = Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Where networks run.")]
Unblind = Annotated[bool, Option("--unblind", help="Show collision data in the signal region.")]
SkipBadFiles = Annotated[
    bool, Option("--skip-bad-files", help="Go on without unreadable simulated files.")
]
MaxChunks = Annotated[
    int | None, Option(min=1, help="A trial run on this many chunks of each dataset.")
]
