"""Progress on standard error: bars on a terminal, and a line every few seconds in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TimeElapsedColumn

from ..processors.tasks import Advance

_SECONDS_BETWEEN_LINES = 5
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def track(description: str, total: float) -> Iterator[Advance]:
    """Show the progress of some work, and yield the callback that advances it."""
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(f"  {escape(description)}", total=total)
        last_line = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            if not console.is_terminal and time.monotonic() > last_line + _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                console.print(f"  {description}: {bar.tasks[0].percentage:.0f}%")

        yield advance
        bar.update(task, completed=total)
