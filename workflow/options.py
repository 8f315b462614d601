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
ChunkSize = Annotated[int, Option(min=1, help="The most events in a task.", rich_help_panel=_PANEL)]
CHUNK_SIZE = 20_000
